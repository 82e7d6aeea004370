use purser_core::spec::{Position, SpecText};
use purser_protocol::manifest::FredPolicy;

const FLAT: &str = "image: a\nport: 80\nsize: s\n";

fn manifest(text: &str) -> String {
    SpecText::parse(text).unwrap().spec().unwrap().manifest_json(None)
}

fn refusal(text: &str) -> String {
    SpecText::parse(text).and_then(|text| text.check(FredPolicy::V0_13)).unwrap_err().to_string()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for text in [
        "\u{feff}# mine\r\n---\r\nimage: 'a'  \r\nport: \"80\"\r\n\r\nsize: s # small\r\n---\r\n",
        "{\n\t\"$schema\": \"x\",\n\t\"image\":\"a\",\n\t\"port\":\t80,\n\t\"size\": \"s\",\n}",
        "{image: a, port: 80.0, size: s, env: null}",
    ] {
        assert_eq!(manifest(text), manifest(FLAT), "{text}");
    }
}

#[test]
fn values_without_quotes_stay_as_they_were_typed() {
    let text =
        format!("{FLAT}env: {{V: 1.10, ZIP: 007, ON: no, port: 0x10, E: ''}}\nargs: [10]\nuser: 1000\ninit: yes");
    assert_eq!(
        manifest(&text),
        r#"{"image":"a","ports":{"80/tcp":{}},"env":{"V":"1.10","ZIP":"007","ON":"no","port":"0x10","E":""},"args":["10"],"user":"1000","init":true}"#
    );
}

#[test]
fn anchors_and_merges_are_written_out() {
    let text = "size: s\nx-base: &base {image: a, user: me}\nservices:\n  web:\n    user: you\n    <<: *base\n    ports:\n      80/tcp:\n  db: *base\n";
    assert_eq!(
        manifest(text),
        r#"{"services":{"web":{"image":"a","ports":{"80/tcp":{}},"user":"you"},"db":{"image":"a","ports":{},"user":"me"}}}"#
    );
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let text =
        "services:\n  web:\n    imgae: a\n    tmpfs: [/a, /run]\n    environment: {}\n  db:\n    replicas: many\n";
    assert_eq!(
        refusal(text).lines().collect::<Vec<_>>(),
        [
            "line 3, column 5: services.web.imgae: unknown key; did you mean `image`?",
            "line 4, column 17: services.web.tmpfs[1]: the provider mounts /tmp and /run already; remove this",
            "line 5, column 5: services.web.environment: unknown key; did you mean `env`?",
            "line 6, column 3: services.db.image: an image is required; give one, such as \"nginx:1.27\"",
            "line 7, column 5: services.db.replicas: must be a whole number from 1 to 1024; leave it out for one",
            "size: a size is required; name one from the catalog, such as \"docker-nano\"",
        ]
    );
}

#[test]
fn a_providers_rules_are_checked_under_its_policy() {
    let text = SpecText::parse(&format!("{FLAT}labels:\n  com.docker.compose.x: y\n")).unwrap();
    assert!(text.check(FredPolicy::V0_13).is_ok());
    let error = text.check(FredPolicy::Pr240).unwrap_err();
    assert_eq!(error.problems()[0].position, Some(Position { line: 5, column: 3 }));
}

#[test]
fn a_given_size_wins_and_a_default_one_only_fills_in() {
    let mut text = SpecText::parse(&format!("{FLAT}skuUuid: 019b0000-0000-7000-8000-000000000001")).unwrap();
    text.default_size("default");
    assert_eq!((text.spec().unwrap().size(), text.position("size")), ("s", Some(Position { line: 3, column: 1 })));
    text.set_size("given");
    let spec = text.spec().unwrap();
    assert_eq!((spec.size(), spec.sku_uuid(), text.position("size")), ("given", None, None));

    for (text, size) in [("image: a\nport: 80", "default"), ("services: {a: {image: a, size: own}}", "own")] {
        let mut text = SpecText::parse(text).unwrap();
        text.default_size("default");
        assert_eq!(text.spec().unwrap().size(), size);
    }
}

#[test]
fn what_could_be_misread_is_refused_without_its_value() {
    for (tail, reason) in [
        ("env:\n  A: hunter2\n  A: hunter2", "line 6, column 3: `A` is given twice, first on line 5"),
        ("env:\n  A: !hunter2", "no YAML tags"),
        ("env:\n  A: *hunter2", "no such anchor"),
        ("env:\n  A: &hunter2", "has no value"),
        ("env:\n  A: #hunter2", "has no value"),
        ("env:\n  A: @hunter2", "not valid JSON or YAML"),
        ("env:\n  A: \"hunter2", "not valid JSON or YAML"),
        ("env:\n  A: {hunter2}", "must be a string"),
        ("env:\n  A: {{hunter2}}", "a key must be text"),
        ("env:\n  A: “hunter2”", "typographic quote"),
        ("env:\n  - A=hunter2", "must be an object"),
        ("env: {A=hunter2}", "has no value"),
        ("env: {\n  // hunter2\n  \"A\": \"1\"}", "JSON has no comments"),
        ("env:\n\u{a0}\u{a0}A: hunter2", "plain spaces"),
        ("env:\n  \u{a0}A: hunter2", "line 5, column 3: this line has a no-break"),
        ("user:\u{a0}hunter2\ninit: true", "line 4, column 1: this line has a no-break"),
        ("// hunter2\ninit: true", "line 4, column 1: JSON has no comments"),
        ("env:\n\tA: hunter2", "indent with spaces"),
        ("```", "Markdown fence"),
        ("env: &a {A: *a}", "inside what it refers to"),
        ("---\nimage: hunter2", "second document"),
        ("env:\n  A: \"hunter2\u{7f}\"", "control character"),
        ("\0env: hunter2", "NUL"),
    ] {
        let message = refusal(&format!("{FLAT}{tail}\n"));
        assert!(message.contains(reason) && !message.contains("hunter2"), "{tail}: {message}");
    }
    assert!(refusal("# nothing\n").contains("empty"));
}

#[test]
fn text_past_a_limit_is_refused() {
    let doubling = |first: &str, line: fn(usize) -> String| {
        format!("x-0: &a0 {first}\n") + &(1..40).map(|i| format!("x-{i}: &a{i} {}\n", line(i - 1))).collect::<String>()
    };
    for (text, reason) in [
        (doubling("a", |i| format!("[*a{i}, *a{i}, *a{i}, *a{i}]")), "aliases written out"),
        (doubling(&"a".repeat(500_000), |i| format!("[*a{i}, *a{i}]")), "aliases written out"),
        (doubling("a", |i| format!("[*a{i}]")), "nested"),
        ("[".repeat(100_000), "nested"),
        ("- ".repeat(100_000), "nested"),
        ("#".repeat(SpecText::MAX_BYTES + 1), "over 1048576 bytes"),
    ] {
        assert!(refusal(&text).contains(reason), "{}", refusal(&text));
    }
    let flood: String = (0..1000).map(|i| format!("k{i}: v\n")).collect();
    assert_eq!(refusal(&flood).lines().count(), 201);
}

#[test]
fn the_manuals_examples_are_valid() {
    let blocks = include_str!("../../../../docs/reference/spec.md").split("```").skip(1).step_by(2);
    let examples: Vec<_> =
        blocks.filter_map(|block| block.strip_prefix("yaml").or(block.strip_prefix("json"))).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        SpecText::parse(example).unwrap().check(FredPolicy::Pr240).unwrap();
    }
}
