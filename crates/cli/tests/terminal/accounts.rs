//! Accounts, from the wallet's machine and from one that has only a key.

use std::time::Duration;

use serde_json::json;

use crate::{
    mcp::client::{Client, OLDER, spec},
    person::Person,
    user::{Node, User},
};

const NEW: &str = "account new ci --credit 1PWR --fees 2PWR";

fn without_a_wallet(node: &Node) -> User {
    let mut user = node.user();
    user.set("COSMOS_MNEMONIC", "");
    user.set("MANIFEST_KEY_FILE", "");
    user
}

#[test]
fn a_machine_with_only_the_key_deploys_updates_and_closes_an_app_and_sees_no_other() {
    let node = Node::start(Duration::ZERO, "");
    let owner = node.user();
    let production = owner.json("up hello.json --yes")["leaseUuid"].take();
    owner.run(NEW).exits(3).says("--yes");
    Person::runs(&owner, NEW).sees("1 PWR of credit").answers("Go ahead?", "y").waits().exits(0).prints("ci is ready");
    let key = owner.run("account key ci").exits(0).stdout;

    let mut runner = without_a_wallet(&node);
    runner.set("PURSER_ACCOUNT_KEY", &key);
    runner.run("ls").exits(0).says("The account ci has no open apps");
    runner.run("up hello.json --yes").exits(0).says("as the account ci").says("2 PWR left for fees").hides(key.trim());
    runner.write("next.json", json!({"name": "hello", "image": "nginx:1.28", "port": 8080}).to_string());
    assert_eq!(runner.json("up next.json --yes --accept-risk data-loss,other-project")["action"], "updated");
    assert_eq!(runner.json("ls").as_array().unwrap().len(), 1);
    runner.run(&format!("down {} --yes", production.as_str().unwrap())).exits(2);
    runner.run("credit fund 1PWR --yes").exits(2).says("`purser account fund ci --credit AMOUNT`");
    runner.run(&format!("wallet send {} 1PWR --yes", node.sandbox.address())).exits(2).says("no tokens to send");
    runner.run("account key ci").exits(1).says("there is no wallet");

    owner.run("ls --accounts").exits(0).prints("ACCOUNT").prints("\nci ");
    owner.run("credit --accounts").exits(0).prints("FOR FEES");
    owner.run("logs hello --account cj").exits(2).says("no account named cj").says("`purser account ls`");
    owner.run("down hallo --account ci").exits(2).says("the account ci has no app named").says("--account ci`");
    runner.run("down hello --yes --accept-risk data-loss").exits(0);
    let open: Vec<_> = node.ledger().leases.into_iter().filter(|lease| lease.is_open()).collect();
    assert_eq!(json!(open.iter().map(|lease| lease.uuid).collect::<Vec<_>>()), json!([production]));

    owner.run("account close ci --yes").exits(0).prints("ci is closed");
    runner.run("up hello.json --yes").exits(1).says("`purser account fund ci --fees AMOUNT`");
}

#[test]
fn an_mcp_server_needs_only_the_key_and_its_sealed_plans_open_with_the_key_or_the_wallet() {
    let node = Node::start(Duration::ZERO, "");
    let mut owner = node.user();
    let address = owner.json(&format!("{NEW} --yes"))["address"].take();
    let key = owner.run("account key ci").exits(0).stdout;
    let mut teammate = without_a_wallet(&node);
    teammate.write(".env", format!("PURSER_ACCOUNT_KEY={key}"));
    let mut client = Client::capable(&teammate, OLDER, json!({}));
    assert_eq!(client.read("get_account_info", json!({}))["address"], address);
    client.begin("fund_credit", &json!({"amount": "1PWR"})).fails("INVALID_CONFIG", "purser account fund ci --credit");

    assert_eq!(client.read("up", spec())["status"], "waiting_for_approval");
    Person::runs(&teammate, "approve").waits().exits(2).says("for the account ci").says("PURSER_ACCOUNT_KEY");
    teammate.set("PURSER_ACCOUNT_KEY", &key);
    Person::runs(&teammate, "approve").sees("as the account ci").answers("Deploy? ", "y").waits().exits(0);
    assert_eq!(address, node.ledger().leases[0].tenant.as_str());

    let mut changed = spec();
    changed["spec"]["env"]["MODE"] = "live".into();
    assert_eq!(client.read("up", changed)["status"], "waiting_for_approval");
    owner.set("PURSER_HOME", teammate.path("data").to_str().unwrap());
    Person::runs(&owner, "approve").sees("as the account ci").sees("MODE").answers("? ", "").waits().exits(3);
}

#[test]
fn a_key_that_is_blank_damaged_or_another_accounts_never_falls_back_on_the_wallet() {
    let mut user = User::new();
    user.run(&format!("{NEW} --yes")).exits(0);
    let key = user.run("account key ci").exits(0).stdout;
    for (value, line, fault) in [
        ("", "up hello.json --yes", "is empty"),
        (&key[..key.len() - 5], "up hello.json --yes", "missing or changed"),
        (&key, "up hello.json --yes --account staging", "not of staging"),
    ] {
        user.set("PURSER_ACCOUNT_KEY", value);
        user.run(line).exits(2).says(fault).hides(&key[14..40]);
    }
    user.write("compose.yaml", "services: {web: {image: 'nginx:1.27', environment: {K: '${PURSER_ACCOUNT_KEY}'}}}");
    user.run("check compose.yaml --json --show-values").hides(&key[14..40]);
    assert!(user.ledger().leases.is_empty());
}

#[test]
fn a_blank_account_name_does_not_act_as_the_wallet() {
    let mut user = User::new();
    user.set("PURSER_ACCOUNT", "");
    user.run("ls").exits(2).says("PURSER_ACCOUNT is empty");
}
