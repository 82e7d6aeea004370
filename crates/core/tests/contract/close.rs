//! Ending a lease.

use purser_core::{Abort, Error, Options, Policy, RiskKind, StopOutcome};
use purser_protocol::{LeaseUuid, chain::LeaseState, proto::billing};
use purser_sandbox::{Fault, Target};

use crate::support::*;

/// A running app that its provider closes just ahead of our own transaction.
async fn closed_under_us(world: &World) -> LeaseUuid {
    let lease = world.running(web()).await;
    world.wire.before(BROADCAST, move |wire| wire.sandbox.close(lease, "credit exhausted").unwrap());
    lease
}

#[tokio::test(start_paused = true)]
async fn an_active_lease_is_closed_a_pending_one_cancelled_and_an_ended_one_left() {
    let world = World::new();
    let (active, pending) = (world.running(flat(json!({"image": "caddy"}))).await, world.pending().await);
    for (lease, outcome, state, asked) in [
        (active, StopOutcome::Stopped, LeaseState::Closed, 1),
        (pending, StopOutcome::Cancelled, LeaseState::Rejected, 1),
        (active, StopOutcome::AlreadyInactive, LeaseState::Closed, 0),
    ] {
        let host = Host::new();
        let result = world.close(lease, &host).await.unwrap();
        assert_eq!((result.outcome, result.final_state, host.seen().prompts.len()), (outcome, state, asked));
        assert_eq!(host.seen().completions, [json!({"leaseUuid": lease, "finalState": state})]);
    }
    assert_eq!(world.messages()[2..], ["CloseLease", "CancelLease"]);
    assert!(world.leases().iter().all(|lease| !lease.is_open()));
}

#[tokio::test(start_paused = true)]
async fn the_prompt_says_what_is_destroyed_and_a_no_sends_nothing() {
    let (world, host) = (World::new(), Host::new().declining());
    let spec = stack(json!({"customDomain": DOMAIN, "serviceName": "web"}));
    let lease = world.up("blog", spec, &Host::new()).await.unwrap().result.lease_uuid;
    assert_fails(&world.close(lease, &host).await.unwrap_err(), "OPERATION_CANCELLED", json!({}));
    let said =
        ["permanent", "(web, db) are destroyed, with all data", "app.example.com is released", "The fee is about"];
    assert_says(&host.seen().prompts[0].text, &said);
    assert_eq!((host.seen().failures, host.kinds(), world.messages().len()), (vec![], vec![], 2));
}

#[tokio::test(start_paused = true)]
async fn closing_a_lease_with_a_storage_item_is_a_risk() {
    let world = World::new();
    let lease = world.running(stack(json!({"size": "vault-small", "storage": "storage-10g"}))).await;
    let error = world.close(lease, &Policy::approve()).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "data-loss"}));
    assert!(world.only_lease().ready);
    world.close(lease, &Policy::approve().accept_risk(RiskKind::DataLoss)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_missing_malformed_or_strangers_lease_is_refused_without_a_prompt() {
    let (world, host) = (World::new(), Host::new());
    let theirs = world.wallet(&[pwr(TOKEN)], &[pwr(TOKEN)]).running(web()).await;
    assert_fails(&world.close(theirs, &host).await.unwrap_err(), "INVALID_CONFIG", json!({}));
    let missing = "01912345-6789-7abc-8def-0123456789ab".parse().unwrap();
    assert_fails(&world.close(missing, &host).await.unwrap_err(), "QUERY_FAILED", json!({}));
    assert_fails(&Error::from("blog".parse::<LeaseUuid>().unwrap_err()), "INVALID_CONFIG", json!({}));
    assert_eq!(host.seen().asked, []);
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_lease_in_an_unknown_state_is_left_alone() {
    let world = World::new();
    let lease = world.running(web()).await;
    world.wire.edit_lease(|lease| lease.state = 99);
    assert_fails(&world.close(lease, &Host::new()).await.unwrap_err(), "TX_FAILED", json!({"sent": null}));
    assert_eq!(world.messages().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_close_that_the_chain_does_not_show_fails_once_and_keeps_its_receipt() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(web()).await;
    world.wire.edit_lease(|lease| lease.set_state(billing::LeaseState::Active));
    let error = world.close(lease, &host).await.unwrap_err();
    let details = json!({
        "lease_uuid": lease, "sent": true, "transaction_hash": world.transactions()[1].hash,
        "transaction_confirmed": true, "transaction_code": 0,
        "stop_outcome": "stopped", "lease_state": "LEASE_STATE_CLOSED",
    });
    assert_fails(&error, "TX_FAILED", details);
    assert_eq!((host.seen().failures, host.seen().completions), (vec![json!({"reason": error.to_string()})], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_verifying_read_that_fails_keeps_its_own_code_and_causes_beside_the_reconciliation() {
    let world = World::new();
    let lease = closed_under_us(&world).await;
    world.wire.after(BROADCAST, |wire| wire.after("Lease", |wire| wire.refuse("Lease", 503)));
    let error = world.close(lease, &Host::new()).await.unwrap_err();
    let details =
        json!({"httpStatus": 503, "stop_outcome": "already_inactive", "sent": true, "transaction_hash": null});
    assert_fails(&error, "QUERY_FAILED", details);
    assert_eq!([error.to_string(), causes(&error)], ["the chain's node answered with HTTP 503"; 2]);
    assert_says(error.reconciliation().unwrap().error(), &["lease not active"]);
    assert!(!error.is_retryable(), "the reconciliation shows that a transaction was sent");
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_was_found_ended_has_no_evidence_of_a_transaction() {
    let world = World::new();
    let lease = world.pending().await;
    world.sandbox.reject(lease, "no room").unwrap();
    let result = world.close(lease, &Host::new()).await.unwrap();
    assert_eq!((result.outcome, result.final_state), (StopOutcome::AlreadyInactive, LeaseState::Rejected));
    assert!(result.receipt.is_none() && result.reconciliation.is_none());
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_close_of_a_lease_that_ended_anyway_succeeds_with_its_reconciliation() {
    let (world, host) = (World::new(), Host::new());
    let lease = closed_under_us(&world).await;
    let result = world.close(lease, &host).await.unwrap();
    let reconciliation = result.reconciliation.as_ref().unwrap();
    let height = reconciliation.error().submission().unwrap().inclusion.as_ref().unwrap().height;
    let expected = json!({
        "leaseUuid": lease,
        "finalState": "LEASE_STATE_CLOSED",
        "reconciliation": {
            "errorCode": "TX_FAILED", "sent": true, "transactionHash": world.transactions()[1].hash,
            "transactionCode": 3, "transactionHeight": height.to_string(), "transactionConfirmed": true,
        },
    });
    assert_eq!((json!(result), host.seen().completions), (expected.clone(), vec![expected]));
    assert_eq!((result.outcome, &result.receipt), (StopOutcome::AlreadyInactive, &None));
    assert_says(causes(reconciliation.error()), &["lease not active"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_finds_the_lease_active_fails_with_the_first_failure_as_its_cause() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.pending().await;
    world.sandbox.inject(Fault::AcknowledgeDuringCancel);
    let error = world.close(lease, &host).await.unwrap_err();
    assert_fails(&error, "TX_FAILED", json!({"lease_uuid": lease, "sent": true}));
    assert_eq!(error.details()["reconciliation"]["transactionHash"], json!(world.transactions()[1].hash));
    assert_says(causes(&error), &["lease not in pending state"]);
    assert_eq!((world.only_lease().state, world.messages().len()), (LeaseState::Active, 2));
    assert_eq!(host.seen().failures.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_yes_to_a_cancel_is_no_yes_to_a_close() {
    let world = World::new();
    let (lease, sandbox) = (world.pending().await, world.sandbox.clone());
    let host = Host::new().during(Hook::Confirm, move || sandbox.acknowledge(lease).unwrap());
    world.close(lease, &host).await.unwrap();
    let asked: Vec<_> = host.seen().prompts.iter().map(|prompt| prompt.text[..6].to_owned()).collect();
    assert_eq!(asked, ["Cancel", "Close "]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_whose_inclusion_is_unknown_keeps_its_hash_and_claims_no_more() {
    let world = World::new();
    let lease = world.running(web()).await;
    world.wire.after(BROADCAST, |wire| wire.sandbox.inject(Fault::ServerError.on(Target::Chain)));
    let error = world.close(lease, &Host::new()).await.unwrap_err();
    let details = json!({
        "sent": true, "transactionHash": world.transactions()[1].hash, "lease_uuid": lease,
        "code": null, "height": null, "confirmed": null, "transaction_confirmed": null,
    });
    assert_fails(&error, "TX_FAILED", details);
    assert_says(causes(&error), &["HTTP 502"]);
    assert!(error.unfinished().is_some() && !error.is_retryable());
}

#[tokio::test(start_paused = true)]
async fn an_abort_stops_a_close_only_until_it_is_sent() {
    let world = World::with(purser_sandbox::Options::default().block_time(seconds(6)));
    let lease = world.running(web()).await;
    let abort = Abort::new();
    let aborted = world.with_options(Options::default().abort(abort.clone()));
    let host = Host::new().hanging_in(Hook::Confirm).during(Hook::Confirm, move || abort.abort());
    assert_fails(&aborted.close(lease, &host).await.unwrap_err(), "OPERATION_CANCELLED", json!({"sent": false}));
    assert_eq!(host.kinds(), ["cancelled"]);

    let abort = Abort::new();
    let aborted = world.with_options(Options::default().abort(abort.clone()));
    world.wire.after(BROADCAST, move |_| abort.abort());
    assert_eq!(aborted.close(lease, &Host::new()).await.unwrap().outcome, StopOutcome::Stopped);
}
