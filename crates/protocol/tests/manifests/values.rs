use purser_protocol::manifest::{Domain, FredCompatibility, FredPolicy, ImageRef};

#[test]
fn images_are_normalised() {
    let digest = format!("sha256:{}", "5e".repeat(32));
    for (text, full) in [
        ("nginx", "docker.io/library/nginx"),
        ("index.docker.io/nginx:1.27", "docker.io/library/nginx:1.27"),
        ("team/a__b--c.d:V_1", "docker.io/team/a__b--c.d:V_1"),
        ("localhost/a", "localhost/a"),
        ("Host/a", "Host/a"),
        ("[::1]:5000/a", "[::1]:5000/a"),
        (&format!("r.example:5000/a:1@{digest}"), &format!("r.example:5000/a:1@{digest}")),
    ] {
        assert_eq!(text.parse::<ImageRef>().unwrap().to_string(), full);
    }
    let image: ImageRef = format!("ghcr.io/a/b:1@{digest}").parse().unwrap();
    assert_eq!(
        (image.registry(), image.path(), image.tag(), image.digest()),
        ("ghcr.io", "a/b", Some("1"), Some(&*digest))
    );
    assert!(image.is_on_default_registry());
}

#[test]
fn malformed_images_are_refused() {
    for text in [
        "",
        "a:",
        "a:-1",
        "a/",
        "/a",
        "a..b",
        "a___b",
        "a-",
        "a@sha256:12",
        "a b",
        "x:y/a",
        &"a".repeat(64),
        &"x".repeat(256),
    ] {
        assert!(text.parse::<ImageRef>().is_err(), "{text}");
    }
}

#[test]
fn a_domain_is_trimmed_and_lowered_or_its_fault_is_named() {
    assert_eq!(" App.Example.COM\n".parse::<Domain>().unwrap().as_str(), "app.example.com");
    for (text, fault) in [
        (" ", "empty"),
        ("https://a.com", "no scheme"),
        ("a.com:443", "port"),
        ("*.a.com", "wildcards"),
        ("bücher.de", "xn--"),
        ("localhost", "two parts"),
        ("a.com.", "final dot"),
        ("a..com", "each part"),
        ("a_b.com", "each part"),
        ("a.1x", "start with a letter"),
        (&format!("{}com", "a.".repeat(126)), "253"),
    ] {
        let message = text.parse::<Domain>().unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_url_map_is_matched_after_normalising() {
    let map: FredCompatibility = r#"{"HTTPS://Fred.Example:443/api/Fred//": "pr240"}"#.parse().unwrap();
    assert_eq!(map.stated_for("https://fred.example/api/Fred/"), Some(FredPolicy::Pr240));
    assert_eq!(map.stated_for("https://fred.example/api/fred"), None);
    for name in [" pr240 ", "v0.14"] {
        assert_eq!(name.parse::<FredCompatibility>().unwrap().stated_for("anything"), Some(FredPolicy::Pr240));
    }
    assert_eq!(FredCompatibility::default().stated_for("https://fred.example"), None);
}

#[test]
fn a_bad_setting_is_refused_without_its_url() {
    for text in [
        "https://secret.example",
        r#"{"secret.example": "pr240"}"#,
        r#"{"ftp://secret.example": "pr240"}"#,
        r#"{"https://secret.example": "v0.15"}"#,
        r#"{"https://secret.example": "pr240", "https://secret.example/": "pr240"}"#,
        r#"{"https://secret.example": "pr240", "https://secret.example": "v0.13"}"#,
    ] {
        assert!(!text.parse::<FredCompatibility>().unwrap_err().to_string().contains("secret"));
    }
}
