use purser_core::spec::AppName;

#[test]
fn a_name_is_derived_only_where_no_letter_is_lost() {
    for (source, name) in [
        ("My Blog (2)", Some("my-blog-2")),
        ("ghcr.io/team/my_blog:2", Some("my-blog")),
        ("localhost:5000/api@sha256:00", Some("api")),
        ("blog.prod", Some("blog-prod")),
        ("日本-app", None),
        ("__", None),
        (&"a".repeat(64), None),
    ] {
        assert_eq!(AppName::derive(source).as_ref().map(AppName::as_str), name, "{source}");
    }
}

#[test]
fn a_bad_name_gets_a_remedy() {
    let refusal = |text: &str| text.parse::<AppName>().unwrap_err().to_string();
    assert_eq!(refusal("My_App"), "`My_App` cannot be an app's name; use a-z, 0-9 and `-`, as in `my-app`");
    assert!(refusal(" shop\u{200b}").contains("remove the spaces"));
    assert!(refusal("019b0000-0000-7000-8000-000000000001").contains("lease id"));
    assert!(serde_json::from_str::<AppName>(r#""-a""#).is_err());
    assert_eq!(serde_json::to_string(&"blog".parse::<AppName>().unwrap()).unwrap(), r#""blog""#);
}
