//! `purser init`.

use std::fs;

use serde_json::json;

use crate::user::User;

const FILE: &str = "compose.purser.yaml";

fn with_a_project() -> User {
    let user = User::new();
    user.write("compose.yaml", "services:\n  web:\n    image: example/web:1\n    ports: ['80:8080']\n");
    user
}

#[test]
fn a_running_app_stays_the_same_app() {
    let user = with_a_project();
    let name = user.json("up --yes")["name"].as_str().unwrap().to_owned();
    user.run("init").exits(0).prints(&format!("Wrote {FILE} for the app {name}.")).says("`purser up`").hides("warning");
    assert_eq!(user.json("up --yes")["action"], "unchanged");
}

#[test]
fn a_guessed_name_is_still_checked_against_another_project() {
    let user = User::new();
    user.write("a/app/compose.yaml", "services: {web: {image: 'team/one:1', ports: ['80:80']}}");
    user.write("b/app/compose.yaml", "services: {web: {image: 'team/two:1', ports: ['80:80']}}");
    let run = |folder, line| crate::user::Ran::from(user.command(line).current_dir(user.path(folder)).spawn().unwrap());
    run("a/app", "up --yes").exits(0);
    run("b/app", "init").exits(0);
    run("b/app", "up --yes").exits(3).says("--accept-risk other-project");
}

#[test]
fn it_never_overwrites() {
    for file in [FILE, "compose.purser.yml"] {
        let user = with_a_project();
        user.write(file, "name: mine\n");
        user.run("init --name other").exits(2).says("is there already");
        assert_eq!(fs::read_to_string(user.path(file)).unwrap(), "name: mine\n");
        assert_eq!(user.path(FILE).exists(), file == FILE);
    }
}

#[test]
fn it_says_what_is_left_to_do_and_what_is_no_longer_read() {
    let user = User::new();
    user.write("compose.yaml", "name: old\nservices: {web: {image: a, privileged: true}}");
    user.write("compose.override.yaml", "services: {web: {cap_add: [NET_ADMIN]}}");
    let ran = user.run("init --name shop").exits(0).says("to do: compose.yaml:2: web: privileged").hides("cap_add");
    ran.says("no longer reads compose.override.yaml").says("`purser down old`").says("`purser check`");
}

#[test]
fn every_name_and_every_suggested_setting_is_read_back() {
    for name in ["null", "007"] {
        let user = with_a_project();
        let written = user.json(&format!("init --name {name}"));
        assert_eq!((&written["file"], &written["valid"]), (&json!(FILE), &json!(true)));
        let text = fs::read_to_string(user.path(FILE)).unwrap();
        let text = text.replace("\n  # ", "\n  ").replace("# services:", "services:").replace("\n#  ", "\n ");
        user.write(FILE, text);
        let spec = user.json("check --show-values")["spec"].take();
        assert_eq!((&spec["name"], &spec["customDomain"]), (&json!(name), &json!("app.example.com")));
    }
}

#[test]
fn a_name_from_the_environment_is_said_to_win() {
    let mut user = with_a_project();
    user.set("COMPOSE_PROJECT_NAME", "other");
    user.run("init --name shop").exits(0).says("COMPOSE_PROJECT_NAME names the app `other`");
}

#[test]
fn nothing_is_written_where_there_is_no_readable_compose_file() {
    let user = User::new();
    user.run("init").exits(2).says("the folder that has your compose.yaml");
    user.write("compose.yaml", "services: [");
    user.run("init").exits(2).says("compose.yaml:").says("--name");
    user.write("purser.yaml", "{image: a, port: 80}");
    user.run("init").exits(2).says("is an app spec");
    assert!(!user.path(FILE).exists());
}

#[test]
fn a_project_that_builds_gets_its_registry_or_is_told_to_name_one() {
    let user = User::new();
    user.write("Dockerfile", "FROM scratch\nEXPOSE 8080\n");
    user.run("init --registry ghcr.io/me/shop:1").exits(2).says("with no tag");
    user.run("init --name shop").exits(0).says("`x-purser.registry`");
    fs::remove_file(user.path(FILE)).unwrap();
    user.run("init --name shop --registry ghcr.io/me/shop").exits(0).hides("x-purser.registry").hides("to do");
    assert!(fs::read_to_string(user.path(FILE)).unwrap().contains("\n  registry: \"ghcr.io/me/shop\"\n"));
    assert_eq!(user.json("check")["spec"]["name"], "shop");
}

#[test]
fn the_settings_of_the_compose_file_stay_in_force() {
    let user = User::new();
    user.write("compose.yaml", "x-purser: {size: docker-nano}\nservices: {web: {image: a}}");
    user.run("init --name shop").exits(0);
    assert_eq!(user.json("check")["spec"]["size"], "docker-nano");
}
