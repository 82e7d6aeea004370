//! A model deploys a project with secrets, and never learns one.

use serde_json::json;

use super::client::{Client, OLDER, verdict};
use crate::secrets::{asking_for_a_key, variable, with_a_project};

#[test]
fn a_project_that_reads_its_dotenv_is_deployed_and_the_plan_names_that_file() {
    let user = with_a_project();
    let mut client = Client::start(&user, OLDER);
    let plan = client.read("plan", json!({}));
    assert_eq!(plan["files"], json!([".env", "compose.yaml"]));
    assert!(!plan.to_string().contains("made-up") && !plan.to_string().contains("Guestbook"), "{plan}");
    let form = client.begin("up", &json!({})).asks(&["verdict"], "read from .env, compose.yaml");
    let form = client.answer(&form, verdict("confirm"));
    client.answer(&form, verdict("yes")).done();
    assert_eq!(variable(&user, "web", "DATABASE_URL"), "postgres://app:made-up-db-pass@db:5432/app");
    assert_eq!(user.json("up --yes")["action"], "unchanged");
}

#[test]
fn a_model_generates_lists_and_replaces_secrets_and_no_message_holds_one() {
    let user = with_a_project();
    user.run("init").exits(0);
    let mut client = Client::start(&user, OLDER);
    let mut answers = vec![client.deploy("up", &json!({})).done()];
    let first = variable(&user, "web", "SECRET_KEY");
    answers.push(client.call("set_secret", &json!({"name": "SECRET_KEY", "generate": true}), [verdict("yes")]).done());
    client.begin("set_secret", &json!({"name": "SECRET_KEY"})).fails("INVALID_CONFIG", "no value was given");
    let app = json!({"lease_uuid": "guestbook"});
    answers.extend(
        ["app_releases", "app_status", "get_logs", "app_diagnostics"].map(|tool| client.read(tool, app.clone())),
    );
    answers.extend(["plan", "history", "list_secrets"].map(|tool| client.read(tool, json!({}))));
    assert_eq!(answers.last().unwrap()["secrets"][1], json!({"name": "SECRET_KEY", "services": ["web"]}));
    assert!(!client.ask("tools/list", json!({})).to_string().contains("show_secret"));

    let second = variable(&user, "web", "SECRET_KEY");
    assert_ne!(first, second);
    let said = format!("{answers:?} {:?}", client.hang_up());
    assert!([first, second, variable(&user, "db", "POSTGRES_PASSWORD")].iter().all(|secret| !said.contains(secret)));
}

#[test]
fn a_model_cannot_take_a_secret_from_the_environment_and_needs_none_once_a_person_has_given_it() {
    let mut user = asking_for_a_key();
    user.set("STRIPE_KEY", "made-up-key");
    let mut client = Client::start(&user, OLDER);
    client.begin("up", &json!({})).fails("INVALID_CONFIG", "no value yet for STRIPE_KEY");
    user.run("up --yes").exits(0);
    assert_eq!(client.call("up", &json!({}), []).done()["action"], "unchanged");
}
