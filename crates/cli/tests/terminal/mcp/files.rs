//! Apps from files, which a model can write.

use std::{net::TcpListener, os::unix::fs::symlink, sync::mpsc, thread};

use serde_json::json;

use super::client::{Client, OLDER, verdict};
use crate::user::User;

fn compose(service: &str) -> String {
    format!("name: shop\nservices:\n  web:\n    image: nginx:1.27\n    ports: ['80:80']\n    {service}\n")
}

#[test]
fn a_compose_file_sees_its_env_files_and_neither_the_environment_nor_pursers_own_variables() {
    let mut user = User::new();
    user.set("OF_PROCESS", "hunter2");
    user.write(
        ".env",
        "MODE=test\nMANIFEST_KEY_PASSWORD=hunter2\nMANIFEST_OTHER=hunter2\nPURSER_SERVICE_TOKEN=hunter2\n",
    );
    user.write("app.env", "MODE=live\nCOSMOS_MNEMONIC=hunter2\n");
    let all = "ALL=${OF_PROCESS}${MANIFEST_OTHER}${PURSER_SERVICE_TOKEN}";
    user.write(
        "compose.yaml",
        compose(&format!("env_file: .env\n    environment: [OF_PROCESS, '{all}', 'M=${{MODE}}']")),
    );
    let mut client = Client::start(&user, OLDER);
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
        ("label_file: .env", "purser's own"),
        ("label_file: near.env", "purser's own"),
        ("env_file: data/note.env", "purser's own"),
        (mounted, "purser's own"),
        ("env_file: far.env", "outside the working folder"),
    ] {
        user.write("compose.yaml", compose(service));
        client.begin("up", &json!({})).fails("INVALID_CONFIG", text);
    }
    user.write("compose.yaml", compose(""));
    client.begin("plan", &json!({"file": ".env"})).fails("INVALID_CONFIG", "purser's own");
    client
        .begin("plan", &json!({"file": neighbour.path("hello.json")}))
        .fails("INVALID_CONFIG", "outside the working folder");
    client.begin("plan", &json!({"file": "hello.json", "spec": {}})).fails("INVALID_CONFIG", "described twice");
    assert_eq!(client.read("plan", json!({"file": "hello.json"}))["name"], "hello");
}

#[test]
fn before_approval_an_env_files_value_reaches_neither_the_model_nor_a_registry() {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = registry.local_addr().unwrap();
    let (sender, connections) = mpsc::channel();
    thread::spawn(move || registry.incoming().try_for_each(|_| sender.send(())));
    let mut user = User::new();
    user.set("PURSER_IMAGE_CHECK", "on");
    user.set("PURSER_ALLOW_LOOPBACK", "1");
    let write = |image: &str, top: &str| {
        user.write("compose.yaml", format!("name: shop\nservices: {{web: {{image: '{image}', ports: [80]}}}}\n{top}"));
    };
    let arguments = json!({"env_file": "app.env"});
    let mut client = Client::start(&user, OLDER);

    user.write("app.env", "S=hunter2\nSIZE=docker-small");
    write(&format!("{host}/a:${{S}}"), "x-purser: {size: $SIZE}");
    let plan = client.read("plan", arguments.clone()).to_string();
    assert!(plan.contains("/a:${S}") && plan.contains("docker-small") && !plan.contains("hunter2"), "{plan}");
    write(&format!("{host}/a:${{S}}"), "x-purser: {size: $S}");
    client.begin("plan", &arguments).fails("QUERY_FAILED", "not on offer");
    write(&format!("{host}/a:${{S}}"), "x-purser: {domain: '${S}.example.com'}");
    client.begin("plan", &arguments).fails("INVALID_CONFIG", "x-purser.domain");
    assert_eq!(connections.try_iter().count(), 0);

    write(&format!("{host}/a:1"), "");
    client.read("plan", arguments);
    assert_ne!(connections.try_iter().count(), 0, "this registry is never asked, so the test shows nothing");
}

#[test]
fn only_the_person_who_approves_sees_an_images_whole_name() {
    let user = User::new();
    user.write("compose.yaml", compose("").replace("1.27", "${TAG}"));
    user.write("app.env", "TAG=first");
    let arguments = json!({"env_file": "app.env"});
    let mut client = Client::start(&user, OLDER);
    let form = client.begin("up", &arguments).asks(&["verdict"], "the image of `web` is nginx:first");
    let form = client.answer(&form, verdict("confirm"));
    client.answer(&form, verdict("yes")).done();

    for tag in ["hunter2".to_owned(), "hunter2".repeat(18)] {
        user.write("compose.yaml", compose("").replace("nginx:1.27", "a/${TAG}:${TAG}"));
        user.write("app.env", format!("TAG={tag}"));
        let plan = client.read("plan", arguments.clone()).to_string();
        assert!(plan.contains("nginx:first -> a/${TAG}:${TAG}") && !plan.contains("hunter2"), "{plan}");
    }
}

#[test]
fn a_spec_in_the_arguments_keeps_the_running_size_and_does_not_take_over_another_app() {
    let user = User::new();
    user.run("up --image ghcr.io/one/app:1 --port 80 --size docker-small --yes").exits(0);
    let mut client = Client::start(&user, OLDER);
    let mut plan = |image: &str| client.read("plan", json!({"spec": {"image": image, "port": 80}}));
    assert_eq!(plan("ghcr.io/one/app:1")["action"], "unchanged");
    assert!(plan("ghcr.io/two/app:1")["risks"].to_string().contains("other-project"));
}
