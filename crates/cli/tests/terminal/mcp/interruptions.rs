//! A call that is cut short loses nothing.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::{CURRENT, Client, OLDER, spec, verdict};
use crate::user::{Node, User};

const DEPLOY: &str = "deploy_app_orchestrated";

/// A deploy that has paid, and waits for a provider that does nothing.
fn waiting_for_the_provider(user: &User, revision: &'static str) -> Client {
    user.sandbox().hold_leases(true).unwrap();
    let mut client = Client::start(user, revision);
    let recap = client.call(DEPLOY, &spec(), [verdict("confirm")]);
    client.submit(&recap, verdict("yes"));
    client.log(|data| data["event"]["kind"] == "manifest_uploaded");
    client
}

#[test]
fn a_call_cancelled_after_paying_names_its_lease_and_the_same_call_finishes_it() {
    for revision in [OLDER, CURRENT] {
        let user = User::new();
        let mut client = waiting_for_the_provider(&user, revision);
        client.cancel();
        let warning = client.log(|data| data["kind"] == "deploy_cancelled_after_broadcast");
        let lease = json!(user.ledger().leases[0].uuid);
        assert_eq!((&warning["lease_uuid"], &warning["code"]), (&lease, &"OPERATION_CANCELLED".into()));
        let wait = json!({"lease_uuid": lease, "timeout_seconds": 1});
        client.begin("wait_for_app_ready", &wait).fails("DEPLOY_READINESS_UNCONFIRMED", "it is pending");

        user.sandbox().hold_leases(false).unwrap();
        assert_eq!(client.read(DEPLOY, spec())["leaseUuid"], lease);
        client.begin(DEPLOY, &spec()).asks(&["verdict"], "already runs this manifest");
        assert_eq!(user.ledger().transactions.len(), 1);
    }
}

#[test]
fn after_the_server_is_killed_resume_asks_and_finishes() {
    let user = User::new();
    drop(waiting_for_the_provider(&user, OLDER));
    user.sandbox().hold_leases(false).unwrap();
    let mut client = Client::start(&user, OLDER);
    client.call("resume", &json!({}), [verdict("no")]).fails("OPERATION_CANCELLED", "stays as it is");
    let form = client.begin("resume", &json!({})).asks(&["verdict"], "deploy");
    let resumed = client.answer(&form, verdict("yes")).done();
    assert_eq!(resumed["operations"][0]["result"]["leaseUuid"], json!(user.ledger().leases[0].uuid));
    assert_eq!(client.read("resume", json!({})), json!({"operations": []}));
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn a_form_that_is_walked_away_from_blocks_nothing() {
    for revision in [OLDER, CURRENT] {
        let user = User::new();
        let mut client = Client::start(&user, revision);
        client.begin(DEPLOY, &spec()).asks(&["verdict"], "Plan");
        client.cancel();
        client.deploy(DEPLOY, &spec()).done();
        let withdrawn = client.notifications.iter().filter(|message| message["method"] == "notifications/cancelled");
        assert_eq!(withdrawn.count(), usize::from(revision == OLDER));

        client.begin("close_lease_orchestrated", &json!({"lease_uuid": user.ledger().leases[0].uuid}));
        client.hang_up().exits(0);
        assert_eq!(user.ledger().transactions.len(), 1);
    }
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn a_declined_recovery_keeps_the_lease_and_a_second_upload_that_works_is_a_success() {
    let node = Node::start(Duration::ZERO, "--fault upload-unavailable=5");
    let user = node.user();
    let mut client = Client::start(&user, CURRENT);
    let form = client.deploy("up", &spec()).asks(&["choice"], "is paid for");
    let app = client.answer(&form, Value::Null).done();
    let warning = client.log(|data| data["kind"] == "recovery_dismissed");
    assert_eq!(
        (&warning["lease_uuid"], &warning["applied_default"]),
        (&app["leaseUuid"], &"salvage_without_domain".into())
    );
    assert!(app["action"] == "created" && matches!(&node.ledger().leases[..], [lease] if lease.ready));
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn upstreams_deploy_ends_even_a_salvage_that_works_with_an_error() {
    let node = Node::start(Duration::ZERO, "--fault upload-unavailable=5");
    let user = node.user();
    let mut client = Client::start(&user, CURRENT);
    let form = client.deploy(DEPLOY, &spec());
    let envelope = client.answer(&form, json!({"choice": "salvage_without_domain"})).fails("OPERATION_CANCELLED", "");
    assert_eq!(envelope["details"]["recovery_outcome"], "salvage_without_domain");
    assert!(
        matches!(&node.ledger().leases[..], [lease] if lease.ready && envelope["details"]["lease_uuid"] == json!(lease.uuid))
    );
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn a_recovery_that_is_cancelled_or_not_on_offer_leaves_the_lease_to_be_continued() {
    let node = Node::start(Duration::ZERO, "--fault upload-unavailable=1000");
    let user = node.user();
    let mut client = Client::start(&user, OLDER);
    client.deploy(DEPLOY, &spec()).asks(&["choice"], "is paid for");
    client.cancel();
    let lease = node.ledger().leases[0].uuid.to_string();
    let warning = client.log(|data| data["kind"] == "recovery_dismissed");
    assert_eq!([&warning["lease_uuid"], &warning["applied_default"]], [&lease, "leave_to_resume"]);

    let envelope =
        client.call(DEPLOY, &spec(), [json!({"choice": "retry_set_domain"})]).fails("INVALID_CONFIG", "resume");
    assert_eq!(envelope["details"]["lease_uuid"], lease);
    assert!(node.ledger().leases[0].is_open() && node.ledger().transactions.len() == 1);
}
