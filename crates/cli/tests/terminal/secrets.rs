//! Secrets and the app's address, from `init` to `secret show`.

use std::fs;

use serde_json::{Value, json};

use crate::user::User;

const COMPOSE: &str = "name: guestbook
services:
  web:
    image: example/web:1
    ports: ['8080:8000']
    env_file: .env
    environment:
      DATABASE_URL: postgres://app:${POSTGRES_PASSWORD}@db:5432/app
  db:
    image: postgres:15
    environment: {POSTGRES_USER: app, POSTGRES_PASSWORD: '${POSTGRES_PASSWORD}'}
    volumes: ['pgdata:/var/lib/postgresql/data']
volumes: {pgdata: }
";

/// A project that runs under Docker Compose, with its passwords in `.env`.
pub(crate) fn with_a_project() -> User {
    let user = User::new();
    user.write("compose.yaml", COMPOSE);
    user.write(".env", "POSTGRES_PASSWORD=made-up-db-pass\nSECRET_KEY=made-up-dev-key\nTITLE=Guestbook\n");
    user
}

pub(crate) fn variable(user: &User, service: &str, name: &str) -> String {
    let manifest: Value = serde_json::from_slice(&user.ledger().leases.pop().unwrap().running.unwrap()).unwrap();
    manifest["services"][service]["env"][name].as_str().unwrap().to_owned()
}

pub(crate) fn asking_for_a_key() -> User {
    let user = User::new();
    let web = "{image: example/web:1, ports: ['80:80'], environment: {PAYMENTS: '${STRIPE_KEY}'}}";
    user.write(
        "compose.yaml",
        format!("name: shop\nx-purser: {{secrets: {{STRIPE_KEY: ask}}}}\nservices: {{web: {web}}}"),
    );
    user
}

#[test]
fn after_init_a_new_app_gets_secrets_of_its_own_that_no_machine_needs_to_know() {
    let user = with_a_project();
    user.run("init")
        .exits(0)
        .says("will generate POSTGRES_PASSWORD, SECRET_KEY")
        .says("needs .env too")
        .hides("made-up");
    assert!(!fs::read_to_string(user.path("compose.purser.yaml")).unwrap().contains("made-up"));
    let ran = user.run("up --yes --verbose").exits(0).says("Generated, and kept with the app");
    let password = variable(&user, "db", "POSTGRES_PASSWORD");
    let key = variable(&user, "web", "SECRET_KEY");
    ran.hides(&password).hides(&key);
    assert_eq!((password.len(), key.len()), (64, 64));
    assert_eq!(variable(&user, "web", "DATABASE_URL"), format!("postgres://app:{password}@db:5432/app"));

    user.write(".env", "TITLE=Guestbook\n");
    user.run("check").exits(0).hides("not set");
    assert_eq!(user.json("up --yes")["action"], "unchanged");
    assert_eq!(user.run("secret show SECRET_KEY").exits(0).stdout, format!("{key}\n"));
    user.run("secret ls").exits(0).prints("POSTGRES_PASSWORD  db, web");
    for read in ["secret ls", "status", "releases", "doctor", "history", "plan", "logs"] {
        user.run(&format!("{read} --json --verbose")).exits(0).hides(&password).hides(&key);
    }
}

#[test]
fn after_init_an_app_that_runs_keeps_its_values() {
    let user = with_a_project();
    user.run("up --yes").exits(0);
    user.run("init").exits(0);
    user.run("up --yes").exits(0).says("Kept as the app has it").hides("variable").hides("made-up");
    assert_eq!(user.json("secret show guestbook POSTGRES_PASSWORD")["value"], "made-up-db-pass");
    assert_eq!(variable(&user, "web", "SECRET_KEY"), "made-up-dev-key");
}

#[test]
fn with_no_terminal_a_secret_is_taken_from_the_environment_once_and_never_from_dotenv() {
    let mut user = asking_for_a_key();
    user.write(".env", "STRIPE_KEY=of-dotenv");
    user.run("check").exits(0);
    user.run("up --yes").exits(2).says("no value yet for STRIPE_KEY");
    assert_eq!(user.ledger().leases.len(), 0);
    user.set("STRIPE_KEY", "first-value");
    user.run("up --yes").exits(0).hides("first-value");
    user.set("STRIPE_KEY", "second-value");
    assert_eq!(user.json("up --yes")["action"], "unchanged");
    assert_eq!(variable(&user, "web", "PAYMENTS"), "first-value");
}

#[test]
fn set_reads_standard_input_as_people_save_it_and_refuses_a_value_on_the_command_line() {
    let mut user = asking_for_a_key();
    user.set("STRIPE_KEY", "first-value");
    user.run("up --yes").exits(0);
    user.pipe("new-value\n", "secret set STRIPE_KEY").exits(3).says("--yes");
    let ran = user.pipe("\u{feff}new-value\r\n", "secret set STRIPE_KEY --yes").exits(0);
    ran.says("A database keeps the password").hides("new-value");
    assert_eq!(variable(&user, "web", "PAYMENTS"), "new-value");
    user.pipe("new-value", "secret set shop STRIPE_KEY").exits(0).prints("has that value already");
    user.pipe("\n", "secret set STRIPE_KEY --yes").exits(2).says("cannot be blank");
    for slip in ["STRIPE_KEY=hunter2", "STRIPE_KEY hunter2"] {
        user.pipe("", &format!("secret set {slip} --yes")).exits(2).hides("hunter2");
    }
    user.run("secret set STRIPE_KEY --generate --yes").exits(0);
    assert_eq!(variable(&user, "web", "PAYMENTS").len(), 64);
    user.run("secret show STRIPE").exits(2).says("name one of STRIPE_KEY");
}

#[test]
fn init_puts_the_apps_address_in_place_of_localhost() {
    let user = User::new();
    let web = "{image: example/web:1, ports: ['3000:80'], environment: {BASE_URL: 'http://localhost:3000/app'}}";
    user.write("compose.yaml", format!("name: shop\nservices: {{web: {web}}}"));
    user.run("check").exits(0).says("write `${PURSER_URL}`");
    user.run("init").exits(0).says("BASE_URL of web is now ${PURSER_URL}/app").hides("warning");
    let up = user.json("up --yes");
    assert_eq!(json!([variable(&user, "web", "BASE_URL").replace("/app", "/")]), up["urls"]);
    assert_eq!(user.json("up --yes")["action"], "unchanged");
}
