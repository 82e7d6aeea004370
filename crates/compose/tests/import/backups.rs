//! `x-purser.backup`.

use serde_json::json;

use crate::folder::{Import, compose};

const BUCKET: &str =
    "repository: 's3:https://s3.example.com/b', credentials: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]";

fn with(settings: &str) -> Import {
    compose(&format!("x-purser: {{{settings}}}\nservices: {{web: {{image: app, ports: ['80:80']}}}}"))
}

#[test]
fn it_becomes_the_specs_key_with_composes_own_units() {
    let import = with(&format!("secrets: {{AWS_ACCESS_KEY_ID: ask}}, backup: {{{BUCKET}, every: 1d, keep: 3}}"));
    let backup = &import.spec()["backup"];
    assert_eq!([&backup["every"], &backup["keep"]], [&json!("24h"), &json!(3)]);
    import.hides("no service uses");
}

#[test]
fn a_slip_is_an_error_and_never_an_app_without_backups() {
    with("backup: ").says("error", "must be a map with a `repository`");
    with("backup: {}").says("error", "a repository is required");
    with("backup: {repository: /mnt/backups}").says("error", "must start with `s3:`");
    with(&format!("backup: {{{BUCKET}, evry: 1h}}")).says("error", "did you mean `every`?");
    with(&format!("secrets: {{AWS_ACCESS_KEY_ID: generate}}, backup: {{{BUCKET}}}")).says("error", "would be lost");
}
