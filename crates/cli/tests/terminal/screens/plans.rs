//! Plans and questions.

use super::{COLUMNS, assert_screens, screen, screen_at_level, with_a_project, with_a_running_project};
use crate::{person::Person, user::User};

/// All that a person sees before they answer, the question included.
fn up_to_the_question(user: &mut User, line: &str, question: &str) -> String {
    user.set("COLUMNS", &COLUMNS.to_string());
    let shown = Person::runs(user, line).answers(question, "n").waits().exits(3).stderr.replace('\r', "");
    let end = shown.find("[N]o: ").unwrap();
    format!("{}[N]o:", &shown[..end])
}

#[test]
fn a_first_deploy_takes_at_most_15_lines() {
    let shown = up_to_the_question(&mut User::new(), "up hello.json", "Deploy?");
    assert!(shown.lines().count() <= 15, "{shown}");
    assert_screens("first_deploy_question", &[shown]);
}

#[test]
fn an_image_change_of_three_services_takes_at_most_15_lines() {
    let mut user = with_a_running_project();
    user.set("TAG", "9be0d13");
    let shown = up_to_the_question(&mut user, "up", "Update?");
    assert!(shown.lines().count() <= 15, "{shown}");
    assert_screens("image_change_question", &[shown]);
}

#[test]
fn a_deploy_shows_its_steps_and_a_second_one_changes_nothing() {
    let user = with_a_project();
    let shown = screen_at_level(&user, "up --yes", "info");
    // Whether a wait is seen at all depends on the machine's speed.
    let steady: Vec<_> = shown.lines().filter(|line| !line.contains("s waiting for ")).collect();
    assert_screens("project_deployed", &[steady.join("\n") + "\n", screen(&user, "up"), screen(&user, "plan")]);
}

#[test]
fn progress_names_the_services_that_it_waits_for() {
    let user = with_a_project();
    user.sandbox().hold_leases(true).unwrap();
    user.run("up --yes --wait 1s").exits(4).says("proxy, web and db");
}

#[test]
fn each_change_has_its_sign() {
    let user = with_a_running_project();
    let overlay = "services:\n  web:\n    environment: {STRIPE_KEY: sk, MODE: live}\n    command: [serve]\n  \
                   proxy:\n    ports: !override ['8081:8081']\n";
    user.write("prod.yaml", overlay);
    user.write("more.yaml", "services:\n  cache: {image: 'redis:8'}\n  web: {deploy: {replicas: 2}}\n");
    let plans = ["plan -f compose.yaml -f prod.yaml", "plan -f compose.yaml -f more.yaml"];
    assert_screens("changes", &plans.map(|line| screen(&user, line)));
}

#[test]
fn ids_hashes_and_notes_wait_behind_verbose() {
    assert_screens("verbose_plan", &[screen(&with_a_project(), "plan --verbose")]);
}

#[test]
fn a_raw_manifest_is_an_app() {
    let user = User::new();
    user.write("game.json", r#"{"image": "example/game:1", "ports": {"8080/tcp": {}}, "tmpfs": ["/var/cache/nginx"]}"#);
    assert_screens("raw_manifest", &[screen(&user, "up game.json --yes")]);
    assert!(user.ledger().leases[0].ready);
}

#[test]
fn other_changes_ask_briefly_and_take_the_folders_app() {
    let mut user = with_a_running_project();
    user.set("TAG", "9be0d13");
    user.run("up --yes").exits(0);
    let lines = [
        "restart --yes",
        "rollback --yes",
        "domain set www.example.com --service proxy --yes",
        "domain clear --yes",
        "down guestbook --yes",
        "down guestbook --yes --accept-risk data-loss",
    ];
    assert_screens("other_changes", &lines.map(|line| screen(&user, line)));
}
