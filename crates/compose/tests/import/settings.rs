//! `x-purser`.

use serde_json::{Value, json};

use crate::folder::{Folder, Import, WEB, compose};

const ID: &str = "019b0000-0000-7000-8000-000000000001";

fn with(top: &str, web: &str, api: &str) -> Import {
    compose(&format!(
        "x-purser: {{{top}}}\nservices:\n  web: {{image: a, ports: [80], x-purser: \
         {{{web}}}}}\n  my_api: {{image: a, {api}}}"
    ))
}

#[test]
fn a_service_has_its_own_size_else_the_requests_else_the_apps_else_the_default() {
    let spec = with("size: small", "size: large", "").spec();
    assert_eq!((&spec["size"], &spec["services"]["web"]["size"]), (&json!("small"), &json!("large")));
    assert_eq!(compose(WEB).spec()["size"], "docker-nano");
    assert_eq!(with("", "size: large", "x-purser: {size: small}").spec()["size"], Value::Null);
    let folder = Folder::with(&[("compose.yaml", &format!("x-purser: {{size: small}}\n{WEB}"))]);
    assert_eq!(folder.load(|r| r.size("given")).spec()["size"], "given");
    assert_eq!(folder.load(|r| r.size(ID)).spec()["skuUuid"], ID);
    assert_eq!(
        folder.load(|r| r).0.place("size").map(|(file, position)| (file, position.line)),
        Some(("compose.yaml", 1))
    );
}

#[test]
fn a_size_that_nobody_stated_is_left_to_the_plan() {
    let is_stated = |import: Import| import.0.require_spec().unwrap().has_stated_size();
    assert!(!is_stated(with("", "size: large", "volumes: [/data]")));
    assert!(!is_stated(with("size: '${SIZE:-}'", "", "")));
    assert!(is_stated(with("size: docker-nano", "", "")));
    let folder = Folder::with(&[("purser.yaml", "{image: app, port: 80}")]);
    assert!(!is_stated(folder.load(|r| r)));
    assert!(!is_stated(folder.load(|r| r.image("app", 80))));
    assert!(is_stated(folder.load(|r| r.size("docker-nano"))));
}

#[test]
fn a_domain_leads_to_the_service_that_is_named_or_the_only_public_one() {
    let target = |import: Import| (import.spec()["customDomain"].take(), import.spec()["serviceName"].take());
    let expected = |service| (json!("a.example.com"), json!(service));
    assert_eq!(target(with("domain: a.example.com", "", "")), expected("web"));
    assert_eq!(target(with("", "domain: a.example.com", "ports: [80]")), expected("web"));
    assert_eq!(target(with("domain: a.example.com, service: my_api", "", "ports: [80]")), expected("my-api"));
    assert_eq!(target(with("domain: '${DOMAIN:-}'", "", "")), (Value::Null, Value::Null));
    with("domain: a.example.com", "", "ports: [80]").says("error", "several services are public");
    with("domain: a.example.com", "domain: b.example.com", "").says("error", "one domain");
    with("", "", "x-purser: {domain: a.example.com}").says("error", "no public TCP port");
    with("domain: 'https://a.example.com'", "", "").says("error", "compose.yaml:1: x-purser.domain");
}

#[test]
fn an_app_has_one_provider() {
    assert_eq!(with("", &format!("provider: {ID}"), "").spec()["providerUuid"], ID);
    with(&format!("provider: {ID}"), "provider: other", "").says("error", "one provider");
    with("provider: acme", "", "").says("error", "x-purser.provider");
}

#[test]
fn a_slip_in_a_setting_is_refused() {
    with("szie: small", "", "").says("error", "did you mean `size`?");
    with("", "size: ", "").says("error", "web: x-purser.size");
}

#[test]
fn the_manuals_examples_are_valid() {
    let blocks = include_str!("../../../../docs/reference/compose.md").split("```yaml\n").skip(1);
    let examples: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let folder =
        Folder::with(&[("compose.yaml", examples[0]), ("compose.live.yaml", examples[1]), (".env", "DB_PASSWORD=a")]);
    folder.load(|r| r).says("error", "volumes");
    let import = folder.load(|r| r.file("compose.yaml").file("compose.live.yaml")).hides("Warning");
    assert_eq!(import.spec()["customDomain"], "notes.example.com");
}
