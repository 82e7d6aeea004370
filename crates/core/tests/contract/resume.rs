//! Picking up after an interruption. The simulation tries every point; these are the cases that users meet.

use std::sync::Arc;

use purser_core::{Action, ErrorKind, Outcome, Policy, RiskKind, Scope, Selection, TransactionOutcome};
use purser_protocol::{Clock, chain::LeaseState};
use purser_sandbox::Fault;
use tokio::sync::Notify;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_journal_holds_the_transaction_before_it_is_sent_and_no_secret_once_it_is_over() {
    let world = World::new();
    let scope = Scope::new(world.sandbox.chain_id(), world.address().clone());
    let documents = async || {
        let entries = world.journal.read(&scope, Selection::All).await.unwrap();
        entries.into_iter().map(|entry| entry.document).collect::<String>()
    };
    world.kill_after(BROADCAST, world.deploy(flat(json!({"env": {"KEY": "hunter2"}})), &Host::new())).await;
    assert_says(documents().await, &[&world.transactions()[0].hash.to_string(), "hunter2"]);

    let resumed = world.purser().resume(&Host::new(), &world.options).await.unwrap();
    assert_eq!(resumed[0].result.as_ref().unwrap().lease_uuid, world.only_lease().uuid);
    assert!(world.only_lease().ready);
    assert_omits(documents().await, &["hunter2"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_the_next_up_finishes_the_same_lease_unaided() {
    for request in [BROADCAST, "tx", "Lease", UPLOAD, "provider/connection"] {
        let world = World::new().wallet(&[pwr(10 * TOKEN)], &[]);
        let spec = flat(json!({"customDomain": DOMAIN}));
        world.kill_after(request, world.up("blog", spec.clone(), &Host::new())).await;
        let host = Host::new();
        assert_eq!(world.up("blog", spec, &host).await.unwrap().action, Action::Created);
        assert_eq!(world.messages(), ["FundCredit+CreateLease", "SetItemCustomDomain"], "killed after {request}");
        assert!(world.only_lease().ready && host.seen().asked.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_upload_running_again_gives_one_lease_and_a_running_app() {
    let world = World::new();
    world.sandbox.inject(Fault::UploadUnavailable);
    let error = world.up("blog", web(), &Policy::approve()).await.unwrap_err();
    world.wire.reset();
    let up = world.up("blog", web(), &Policy::approve()).await.unwrap();
    assert_eq!(Some(up.result.lease_uuid), error.lease());
    assert!(world.only_lease().ready);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_expired_meanwhile_is_reported_and_only_a_new_approval_makes_another() {
    let world = World::new();
    world.pending().await;
    world.clock.sleep(seconds(1795)).await;
    let resumed = world.purser().resume(&Host::new(), &world.options).await.unwrap();
    assert_eq!(*resumed[0].error.as_ref().unwrap().kind(), ErrorKind::LeaseEnded(LeaseState::Expired));
    assert_eq!((resumed[0].outcome, world.only_lease().uploaded), (Some(Outcome::Failed), None));
    let host = Host::new();
    world.deploy(web(), &host).await.unwrap();
    assert_eq!((host.seen().asked, world.leases().len()), (vec![Hook::Plan, Hook::Confirm], 2));
}

#[tokio::test(start_paused = true)]
async fn history_gives_each_operations_fee_hash_and_outcome_without_a_request() {
    let world = World::new();
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.close(lease, &Host::new()).await.unwrap();
    world.wire.reset();
    let history = world.purser().history().await.unwrap();
    assert_eq!(history.iter().map(|entry| &*entry.description).collect::<Vec<_>>(), ["deploy blog", "close a lease"]);
    for (entry, tx) in history.iter().zip(world.transactions()) {
        let recorded = &entry.transactions[0];
        assert_eq!(
            (entry.outcome, entry.lease_uuid, json!(entry.name)),
            (Some(Outcome::Done), Some(lease), json!("blog"))
        );
        assert_eq!(
            (recorded.transaction_hash, &recorded.fee, recorded.outcome),
            (tx.hash, &tx.fee, TransactionOutcome::Committed)
        );
    }
    assert_eq!(world.wire.sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn abandoning_an_operation_is_a_risk() {
    let world = World::new();
    world.pending().await;
    let purser = world.purser();
    let id = purser.history().await.unwrap().remove(0).operation_id;
    let error = purser.abandon(&id, &Policy::approve(), &world.options).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "abandon"}));
    purser.abandon(&id, &Policy::approve().accept_risk(RiskKind::Abandon), &world.options).await.unwrap();
    assert_eq!(purser.history().await.unwrap()[0].outcome, Some(Outcome::Abandoned));
}

#[tokio::test(start_paused = true)]
async fn the_question_before_resuming_does_not_call_a_running_deploy_interrupted() {
    let (world, host) = (World::new(), Host::new());
    let question = async || world.purser().resume_prompt().await.unwrap().map(|prompt| prompt.text);
    assert_eq!(question().await, None);
    let reached = Arc::new(Notify::new());
    world.wire.hang_after(UPLOAD, reached.clone());
    let mut running = world.up("blog", web(), &host);
    tokio::select! {
        _ = &mut running => panic!("the deploy ended without an upload"),
        () = reached.notified() => {}
    }
    let text = question().await.unwrap();
    assert_says(&text, &["Still running", "deploy blog"]);
    assert_omits(&text, &["interrupted"]);
    drop(running);
    let text = question().await.unwrap();
    assert_says(&text, &["interrupted", "deploy blog"]);
    assert_omits(&text, &["Still running"]);
}
