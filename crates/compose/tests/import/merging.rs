//! Overrides, anchors, `extends`, `include` and profiles.

use serde_json::json;

use crate::folder::{Folder, Import, compose, files};

const BASE: &str = "
services:
  web:
    image: app
    command: [serve, --debug]
    ports: ['80:80']
    environment: [A=1, B=1]
    labels: {a: b}
    volumes: ['./src:/app']
    healthcheck: {test: [CMD, old], retries: 2}
  debug: {image: debugger, privileged: true}
";

fn overridden(web: &str) -> Import {
    files(&[("compose.yaml", BASE), ("compose.override.yaml", &format!("services:\n  debug: !reset\n  web: {web}"))])
}

#[test]
fn maps_merge_lists_join_commands_are_replaced_and_mounts_go_by_target() {
    let web = "{command: [run], ports: ['81:80', '90'], environment: {B: 2, C: 2}, labels: [c=d], volumes: [/app], \
               healthcheck: {test: [CMD, new]}}";
    let expected = json!({
        "image": "app", "args": ["run"], "ports": {"80/tcp": {}, "90/tcp": {}}, "env": {"A": "1", "B": "2", "C": "2"},
        "labels": {"a": "b", "c": "d"}, "volumes": ["/app"], "health_check": {"test": ["CMD", "new"], "retries": 2},
    });
    assert_eq!(overridden(web).spec()["services"], json!({"web": expected}));
}

#[test]
fn reset_removes_and_override_replaces() {
    let web = "{volumes: !reset [], command: !reset null, ports: !override ['90'], environment: {A: !reset ''}, \
               labels: !override [x=y], healthcheck: !reset {}}";
    let expected = json!({"image": "app", "ports": {"90/tcp": {}}, "env": {"B": "1"}, "labels": {"x": "y"}});
    assert_eq!(overridden(web).web(), expected);
}

#[test]
fn a_finding_names_the_file_that_the_value_came_from() {
    overridden("{cap_add: [X]}")
        .says("error", "compose.yaml:9: web: volumes")
        .says("error", "compose.override.yaml:3: web: cap_add");
}

#[test]
fn anchors_and_further_documents_are_written_out() {
    let text = "x-a: &a {image: a, init: true}\nx-b: &b {image: b, user: u}\n\
        services: {web: {<<: [*a, *b], init: false}}\n\
                ---\nservices: {web: {tmpfs: /cache}}";
    assert_eq!(compose(text).web(), json!({"image": "a", "user": "u", "init": false, "tmpfs": ["/cache"]}));
}

#[test]
fn a_service_extends_another_whose_paths_start_at_its_own_file() {
    let text = "services:\n  web: {extends: mid, environment: {C: 3}, user: !reset null}\n  \
                mid: {extends: {file: lib/common.yaml, service: base}, environment: [B=2]}";
    let common =
        "services: {root: {image: '${I}', user: u}, base: {extends: root, env_file: base.env}, other: {build: .}}";
    let import =
        files(&[("compose.yaml", text), ("lib/common.yaml", common), ("lib/base.env", "A=1\nB=1"), (".env", "I=app")]);
    assert_eq!(import.web(), json!({"image": "app", "env": {"A": "1", "B": "2", "C": "3"}}));
    assert_eq!(import.services(), ["web", "mid"]);
    compose("services: {base: {image: a}, web: {extends: bsae}}").says("error", "did you mean `base`?");
}

#[test]
fn an_included_project_has_its_own_folder_and_variables() {
    let import = files(&[
        (
            "compose.yaml",
            "include: [db/compose.yaml, {path: [c/a.yaml, c/b.yaml], env_file: c.env}]\n\
             services: {web: {image: app, depends_on: [db]}}",
        ),
        (".env", "TAG=outer"),
        ("db/compose.yaml", "name: ignored\nservices: {db: {image: '$NAME:$TAG', env_file: db.env}}"),
        ("db/.env", "NAME=store\nTAG=inner"),
        ("db/db.env", "A=1"),
        ("c/a.yaml", "include: [../db/compose.yaml]\nservices: {cache: {image: old}}"),
        ("c/b.yaml", "services: {cache: {image: $NAME}}"),
        ("c.env", "NAME=cache"),
    ]);
    let spec = import.hides("another file").spec();
    assert_eq!(spec["services"]["db"], json!({"image": "store:outer", "env": {"A": "1"}}));
    assert_eq!((&spec["services"]["cache"]["image"], &spec["name"]), (&json!("cache"), &json!("shop")));
}

#[test]
fn what_an_include_cannot_bring_is_said() {
    let other = "x-purser: {size: large}\nservices: {web: {image: a}}";
    let import = files(&[("compose.yaml", "include: [b.yaml]\nservices: {web: {user: u}}"), ("b.yaml", other)]);
    assert_eq!(
        import.says("warning", "b.yaml:1: x-purser").says("warning", "merged").web(),
        json!({"image": "a", "user": "u"})
    );
    compose("include: ['oci://example.com/app']").says("error", "nothing is fetched");
}

#[test]
fn profiles_choose_services() {
    let text = "services: {web: {image: a}, x: {image: a, profiles: [one, two]}, y: {build: ., profiles: [three]}}";
    let folder = Folder::with(&[("compose.yaml", text)]);
    assert_eq!(folder.load(|r| r).says("note", "x: profiles: left out").services(), ["web"]);
    assert_eq!(folder.load(|r| r.profile("two").variables([("COMPOSE_PROFILES", "three")])).services(), ["web", "x"]);
    folder.load(|r| r.profile("*")).says("error", "y: build");
    folder.load(|r| r.profile("tow")).says("warning", "did you mean `two`?");
}
