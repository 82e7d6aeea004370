//! Apps from files, which a model can write.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::client::{Client, OLDER};
use crate::user::User;

fn compose(service: &str) -> String {
    format!("name: shop\nservices:\n  web:\n    image: nginx:1.27\n    ports: ['80:80']\n    {service}\n")
}

#[test]
fn a_compose_file_sees_its_own_variables_and_neither_the_environment_nor_dotenv() {
    let mut user = User::new();
    user.set("OF_PROCESS", "hunter2");
    user.write(".env", "OF_DOTENV=hunter2\nCOSMOS_MNEMONIC=hunter2\nMANIFEST_KEY_PASSWORD=hunter2\n");
    user.write("app.env", "MODE=live\nCOSMOS_MNEMONIC=hunter2\n");
    user.write(
        "compose.yaml",
        compose("environment: [OF_PROCESS, OF_DOTENV, 'ALL=${OF_PROCESS}${OF_DOTENV}', 'M=${MODE}']"),
    );
    let mut client = Client::start(&user, OLDER);
    let plan = client.read("plan", json!({}))["text"].to_string();
    assert!(plan.contains("`.env` is not read here") && !plan.contains("in `.env`"), "{plan}");
    assert_eq!(client.deploy("up", &json!({})).done()["name"], "shop");
    client
        .deploy("up", &json!({"file": "compose.yaml", "env_file": "app.env", "name": "other", "size": "vault-small"}))
        .done();
    let manifests = user.ledger().leases.into_iter().map(|lease| String::from_utf8(lease.running.unwrap()).unwrap());
    let seen: Vec<_> =
        manifests.map(|manifest| (manifest.contains("hunter2"), manifest.contains(r#""M":"live""#))).collect();
    assert_eq!(seen, [(false, false), (false, true)]);
}

#[test]
fn files_outside_the_folder_and_pursers_own_are_refused() {
    let (user, neighbour) = (User::new(), User::new());
    neighbour.write("outside.env", "A=hunter2");
    user.write(".env", "A=hunter2");
    user.write(".manifest/key.json", r#"{"mnemonic": "hunter2"}"#);
    user.write("data/note.env", "A=hunter2");
    symlink(neighbour.path("outside.env"), user.path("far.env")).unwrap();
    symlink(".env", user.path("near.env")).unwrap();
    let mounted =
        "environment: {KEY_FILE: /run/secrets/key}\n    secrets: [key]\nsecrets: {key: {file: .manifest/key.json}}";
    let mut client = Client::start(&user, OLDER);
    for (service, text) in [
        ("env_file: .env", "purser's own"),
        ("env_file: near.env", "purser's own"),
        ("env_file: data/note.env", "purser's own"),
        (mounted, "purser's own"),
        ("env_file: far.env", "outside the working folder"),
    ] {
        user.write("compose.yaml", compose(service));
        client.begin("up", &json!({})).fails("INVALID_CONFIG", text);
    }
    user.write("compose.yaml", compose(""));
    client.begin("plan", &json!({"env_file": ".env"})).fails("INVALID_CONFIG", "purser's own");
    client
        .begin("plan", &json!({"file": neighbour.path("hello.json")}))
        .fails("INVALID_CONFIG", "outside the working folder");
    client.begin("plan", &json!({"file": "hello.json", "spec": {}})).fails("INVALID_CONFIG", "in place of `file`");
    assert_eq!(client.read("plan", json!({"file": "hello.json"}))["name"], "hello");
}
