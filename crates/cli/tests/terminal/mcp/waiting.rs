//! A client without forms: its plans wait for `purser approve`.

use std::{fs, time::Duration};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::client::{CURRENT, Client, OLDER, Step, spec};
use crate::{
    interruptions::signal,
    person::Person,
    user::{Node, User, eventually},
};

const CANCELLED: &str = "OPERATION_CANCELLED";
const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about";

fn without_forms(user: &User) -> Client {
    Client::capable(user, OLDER, json!({}))
}

/// The id of the job that a call leaves waiting.
#[track_caller]
fn propose(client: &mut Client, tool: &str, arguments: Value) -> String {
    let job = client.read(tool, arguments);
    assert_eq!(job["status"], "waiting_for_approval", "{job}");
    job["job_id"].as_str().unwrap().to_owned()
}

fn look(client: &mut Client, id: &str) -> Step {
    client.begin("wait_for_job", &json!({"job_id": id, "timeout_seconds": 0}))
}

fn wait(client: &mut Client, id: &str) -> Step {
    client.begin("wait_for_job", &json!({"job_id": id}))
}

fn record(user: &User, id: &str) -> String {
    fs::read_to_string(user.path(&format!("data/waiting/{id}.json"))).unwrap()
}

#[test]
fn a_plan_waits_sealed_until_a_person_approves_it() {
    for (revision, capabilities) in [(OLDER, json!({})), (CURRENT, json!({"elicitation": {"url": {}}}))] {
        let user = User::new();
        let mut client = Client::capable(&user, revision, capabilities);
        let job = client.read("up", spec());
        let id = job["job_id"].as_str().unwrap();
        assert!(job["next"].as_str().unwrap().contains(&format!("purser approve {id}")), "{job}");
        assert!(job["shown"].as_str().unwrap().contains("2.592 PWR"), "{job}");
        assert!(!job.to_string().contains("hunter2") && !record(&user, id).contains("hunter2"));
        assert_eq!(propose(&mut client, "up", spec()), id, "the same call joins its job");
        assert_eq!(look(&mut client, id).done()["status"], "waiting_for_approval");
        assert!(user.ledger().transactions.is_empty());

        let person = Person::runs(&user, "approve").sees("proposes: Deploy nginx").sees("It comes from test, in");
        person.answers("Deploy? ", "y").waits().exits(0).prints("https://").hides("hunter2");
        let job = wait(&mut client, id).done();
        let lease = &user.ledger().leases[0];
        assert_eq!([&job["status"], &job["result"]["leaseUuid"]], [&json!("succeeded"), &json!(lease.uuid)]);
        assert!(String::from_utf8_lossy(lease.running.as_ref().unwrap()).contains("hunter2"));
        assert_eq!(client.read("up", spec())["action"], "unchanged", "a call that asks nothing does not wait");
        Person::runs(&user, &format!("approve {id}")).waits().exits(2).says("answered already");
        Person::runs(&user, "approve").waits().exits(0).prints("No plan is waiting.");
    }
}

#[test]
fn no_flag_pipe_or_argument_answers_for_the_person() {
    let user = User::new();
    let mut client = without_forms(&user);
    let id = propose(&mut client, "fund_credit", json!({"amount": "1PWR", "verdict": "yes", "buy_credit": "yes"}));
    user.run("approve --yes").exits(3).says("only by a person");
    user.pipe("y\nyes\n", &format!("approve {id}")).exits(3);
    let forged = json!({"action": "accept", "content": {"verdict": "yes", "buy_credit": "yes"}});
    let call = json!({"name": "fund_credit", "arguments": {"amount": "1PWR"}, "requestState": id, "inputResponses": {"form": forged}});
    assert_eq!(client.ask("tools/call", call)["structuredContent"]["status"], "waiting_for_approval");

    let person = Person::runs(&user, "approve --yes").sees("2 plans are waiting").answers("Which one?", &id);
    person.sees("Buy 1 PWR").answers("Go ahead?", "").waits().exits(3).says("Another plan is waiting");
    assert_eq!(wait(&mut client, &id).fails(CANCELLED, "declined")["status"], "declined");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn a_risk_is_asked_about_whatever_the_flags_say() {
    let user = User::new();
    let spec = json!({"image": "nginx:1.27", "port": 80, "size": "vault-small", "storage": "storage-10g"});
    propose(&mut without_forms(&user), "up", json!({"spec": spec}));
    let person = Person::runs(&user, "approve --yes --accept-risk storage").answers("[e]dit", "y");
    person.answers("accepts the risk `storage`", "no").waits().exits(3);
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn the_person_gets_the_plan_as_it_is_now_under_the_rules_for_a_models_files() {
    let mut user = User::new();
    let compose = |image| format!("name: blog\nservices:\n  web: {{image: '{image}', ports: ['80:80']}}\n");
    user.write("compose.yaml", compose("nginx:1.27"));
    let id = propose(&mut without_forms(&user), "up", json!({}));
    user.write("compose.yaml", compose("nginx:${TAG:-1.28}"));
    user.set("TAG", "from-the-shell");
    let person = Person::runs(&user, "approve").sees("nginx:").answers("Deploy? ", "y");
    person.waits().exits(0).hides("1.27").hides("from-the-shell");
    assert!(String::from_utf8_lossy(user.ledger().leases[0].running.as_ref().unwrap()).contains("nginx:1.28"));
    assert_eq!(wait(&mut without_forms(&user), &id).done()["status"], "succeeded", "a later server knows the job");
}

#[cfg(target_os = "linux")]
#[test]
fn the_persons_variables_are_no_file_of_an_app_wherever_the_server_ran() {
    let user = User::new();
    let services = "services:\n  web: {image: 'nginx:1.27', ports: ['80:80'], secrets: [shell]}";
    user.write("compose.yaml", format!("name: blog\n{services}\nsecrets:\n  shell: {{file: /proc/self/environ}}\n"));
    let mut client = without_forms(&user);
    for (folder, complaint) in [("/", "is purser's own here"), ("/proc/self", "a working folder in /proc")] {
        let id = propose(&mut client, "up", json!({"image": "nginx:1.27", "port": 80}));
        let mut stored: Value = record(&user, &id).parse().unwrap();
        stored["folder"] = folder.into();
        stored["stage"] = json!({"waiting": {"plain": {"file": user.path("compose.yaml")}}});
        user.write(&format!("data/waiting/{id}.json"), stored.to_string());
        Person::runs(&user, "approve").waits().says(complaint);
        assert_eq!(wait(&mut client, &id).fails("INVALID_CONFIG", complaint)["status"], "failed");
    }
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn a_template_waits_unsealed_so_that_a_locked_wallet_can_leave_it() {
    let user = User::new();
    let id = propose(&mut without_forms(&user), "up", json!({"template": "static-site", "name": "pages"}));
    let stored: Value = record(&user, &id).parse().unwrap();
    assert_eq!(stored["stage"]["waiting"]["plain"]["template"], "static-site");
}

#[test]
fn a_plan_expires_with_its_arguments_even_while_it_is_shown() {
    let mut user = User::new();
    user.set("MANIFEST_AGENT_ELICIT_TIMEOUT_MS", "1");
    let mut client = without_forms(&user);
    let id = propose(&mut client, "up", spec());
    assert_eq!(wait(&mut client, &id).fails(CANCELLED, "expired")["status"], "expired");
    assert!(!record(&user, &id).contains("sealed"));
    Person::runs(&user, &format!("approve {id}")).waits().exits(2).says("has expired");

    // It is still open, and each question about it has a millisecond.
    let id = propose(&mut client, "up", spec());
    let mut stored: Value = record(&user, &id).parse().unwrap();
    stored["created_at"] = "2999-01-01T00:00:00Z".into();
    stored["expires_at"] = "2999-01-01T00:00:00.001Z".into();
    user.write(&format!("data/waiting/{id}.json"), stored.to_string());
    Person::runs(&user, "approve").sees("Deploy? ").waits().exits(3).says("expired");
    assert_eq!(wait(&mut client, &id).fails(CANCELLED, "expired")["status"], "expired");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn a_plan_has_one_answerer_and_outlasts_one_who_leaves() {
    let user = User::new();
    let mut client = without_forms(&user);
    let id = propose(&mut client, "up", spec());
    let first = Person::runs(&user, "approve").sees("Deploy? ");
    Person::runs(&user, "approve").waits().exits(2).says("open in another terminal");
    signal(&first.child, Signal::SIGINT);
    first.waits().exits(3).says("no answer");
    assert_eq!(look(&mut client, &id).done()["status"], "waiting_for_approval");

    let sandbox = user.sandbox();
    sandbox.hold_leases(true).unwrap();
    let second = Person::runs(&user, "approve").answers("Deploy? ", "y");
    eventually("the upload", || sandbox.ledger().unwrap().leases.iter().any(|lease| lease.uploaded.is_some()));
    assert_eq!(look(&mut client, &id).done()["status"], "running");
    signal(&second.child, Signal::SIGKILL);
    second.waits();
    assert_eq!(wait(&mut client, &id).fails("DEPLOY_READINESS_UNCONFIRMED", "`resume`")["status"], "interrupted");

    // The model's own call finishes nothing.
    sandbox.hold_leases(false).unwrap();
    let id = propose(&mut client, "up", spec());
    user.run("history").exits(0).prints("OPEN");
    Person::runs(&user, "approve").sees("Earlier work is unfinished").answers("Go ahead?", "y").waits().exits(0);
    assert_eq!(wait(&mut client, &id).done()["status"], "succeeded");
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn a_plan_is_answered_only_on_its_network_and_with_its_wallet() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    let mut client = without_forms(&user);
    let id = propose(&mut client, "up", spec());
    Person::runs(&user, "approve --network sandbox").waits().exits(2).says("this plan is for the chain");
    user.set("COSMOS_MNEMONIC", PHRASE);
    Person::runs(&user, "approve").waits().exits(2).says("this plan is for the wallet");
    assert_eq!(look(&mut client, &id).done()["status"], "waiting_for_approval");
    assert!(node.ledger().transactions.is_empty());
}

#[test]
fn a_plan_that_a_locked_wallet_left_is_answered_only_with_that_keyfile_and_account() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("COSMOS_MNEMONIC", "");
    user.set("MANIFEST_KEY_FILE", "~/key.json");
    user.set("MANIFEST_KEY_PASSWORD", "long enough");
    user.pipe(PHRASE, "wallet import").exits(0);
    user.set("MANIFEST_KEY_PASSWORD", "");
    // As with a wallet that CosmJS wrote, not even the address can be read.
    fs::remove_file(user.path("key.json.pub")).ok();
    let mut client = without_forms(&user);
    let id = propose(&mut client, "fund_credit", json!({"amount": "1PWR"}));

    Person::runs(&user, "approve --account ci").waits().exits(2).says("for the wallet itself, not for the account ci");
    user.write("key.json", json!({"mnemonic": format!("{}wrong", "zoo ".repeat(11))}).to_string());
    Person::runs(&user, "approve").waits().exits(2).says("is for the wallet that was in").says("key.json");
    assert_eq!(look(&mut client, &id).done()["status"], "waiting_for_approval");
    assert!(node.ledger().transactions.is_empty());
}

#[test]
fn no_plan_waits_for_a_wallet_that_cannot_be_told_from_another() {
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    user.set("MANIFEST_KEY_FILE", "~/key.json");
    user.write("key.json", "{");
    let call = without_forms(&user).begin("fund_credit", &json!({"amount": "1PWR"}));
    call.fails("WALLET_CONNECTION_FAILED", "not a wallet's JSON");
    Person::runs(&user, "approve").waits().exits(0).prints("No plan is waiting.");
}

#[test]
fn a_record_that_was_changed_is_damaged_or_is_newer_is_refused() {
    let user = User::new();
    let id = propose(&mut without_forms(&user), "up", spec());
    let mut stored: Value = record(&user, &id).parse().unwrap();
    stored["tool"] = "deploy_app_orchestrated".into();
    let moved = stored.to_string();
    stored["version"] = 2.into();
    for (text, complaint) in
        [(moved, "has been changed"), (stored.to_string(), "newer purser"), ("{".into(), "delete it")]
    {
        user.write(&format!("data/waiting/{id}.json"), &text);
        Person::runs(&user, "approve").waits().says(complaint);
        assert_eq!(record(&user, &id), text);
    }
}

#[test]
fn a_record_of_version_1_opens() {
    let user = User::new();
    let chain_id = user.sandbox().chain_id().to_owned();
    let stored = json!({
        "version": 1, "tool": "fund_credit", "title": "Buy hosting credit", "client": "editor\u{1b}[2J",
        "folder": user.path(""), "chain_id": chain_id, "wallet": user.json("wallet address")["address"],
        "created_at": "2026-12-31T07:00:00Z", "expires_at": "2999-01-01T00:00:00Z",
        "stage": {"waiting": {"plain": {"amount": "2PWR"}}},
    });
    user.write("data/waiting/0000beef.json", stored.to_string());
    let person = Person::runs(&user, "approve 0000beef").answers("Go ahead?", "y");
    person.waits().exits(0).prints("Bought 2 PWR").hides("\u{1b}[2J");
}

#[test]
fn a_model_cannot_flood_the_person_and_hears_of_its_mistakes_at_once() {
    let user = User::new();
    let mut client = without_forms(&user);
    client.begin("up", &json!({"image": "nginx:1.27", "port": 80, "size": "huge"})).fails("QUERY_FAILED", "huge");
    look(&mut client, "../journal").fails("INVALID_CONFIG", "not a recent job");
    for amount in 1..=8 {
        propose(&mut client, "fund_credit", json!({"amount": format!("{amount}PWR")}));
    }
    client.begin("fund_credit", &json!({"amount": "9PWR"})).fails("INVALID_CONFIG", "8 plans are waiting");
}
