//! A lease that is paid for, with no app known to run.

use purser_core::{
    ErrorKind, Options, Policy, Recovery,
    Recovery::{CancelLease, CloseLease, RetrySetDomain, SalvageWithoutDomain},
    RiskKind, Step,
    spec::AppSpec,
};
use purser_protocol::chain::LeaseState;
use purser_sandbox::Fault;

use crate::support::*;

fn with_domain() -> AppSpec {
    flat(json!({"customDomain": DOMAIN}))
}

/// A world in which the domain's transaction cannot be simulated, and a host at whose prompt that ends.
fn domain_fails(choice: Recovery) -> (World, Host) {
    let world = World::new();
    world.wire.after(BROADCAST, |wire| wire.refuse("Simulate", 403));
    let wire = world.wire.clone();
    (world, Host::new().recovering(choice).during(Hook::Failure, move || wire.reset()))
}

fn upload_fails() -> World {
    let world = World::new();
    world.sandbox.inject(Fault::UploadUnavailable);
    world
}

/// The app runs, but its provider does not say so.
fn poll_fails() -> World {
    let world = World::new().with_options(Options::default().ready_timeout(seconds(5)));
    world.wire.refuse("provider/status", 502);
    world
}

#[tokio::test(start_paused = true)]
async fn there_are_exactly_four_recoveries() {
    let ids = ["retry_set_domain", "salvage_without_domain", "cancel_lease", "close_lease"];
    let (world, host) = domain_fails(RetrySetDomain);
    world.deploy(with_domain(), &host).await.unwrap();
    assert_eq!(json!(host.seen().offered), json!(ids));
    assert_eq!(host.seen().offered, ids.map(|id| id.parse::<Recovery>().unwrap()));
    assert_fails(&"redeploy".parse::<Recovery>().unwrap_err(), "TX_FAILED", json!({}));
}

#[tokio::test(start_paused = true)]
async fn the_prompt_names_the_lease_and_the_step_and_says_whether_an_app_may_be_running() {
    let (world, host) = domain_fails(CancelLease);
    world.deploy(with_domain(), &host).await.unwrap_err();
    let (lease, [failure]) = (world.only_lease().uuid, host.seen().failures.try_into().unwrap());
    let reason = &host.events("partial_success_prompt_rendered")[0]["prompt"];
    let expected = json!({"outcome": "partially_succeeded", "leaseUuid": lease, "requestedCustomDomain": DOMAIN, "reason": reason});
    assert_eq!(failure, expected);
    assert_says(reason, &[&lease.to_string(), "The domain could not be set", "No app is running"]);

    let host = Host::new();
    poll_fails().deploy(web(), &host).await.unwrap_err();
    assert_says(&host.seen().failures[0]["reason"], &["may destroy a healthy app"]);
}

#[tokio::test(start_paused = true)]
async fn a_domain_retry_is_not_offered_after_an_upload_or_a_poll_and_a_cancel_only_while_pending() {
    for (world, offered) in [
        (upload_fails(), vec![SalvageWithoutDomain, CancelLease, CloseLease]),
        (poll_fails(), vec![SalvageWithoutDomain, CloseLease]),
    ] {
        let host = Host::new();
        world.deploy(with_domain(), &host).await.unwrap_err();
        assert_eq!(host.seen().offered, offered);
    }
    let world = upload_fails();
    let error = world.deploy(web(), &Host::new().recovering(RetrySetDomain)).await.unwrap_err();
    assert_fails(&error, "INVALID_CONFIG", json!({"lease_uuid": world.only_lease().uuid}));
}

#[tokio::test(start_paused = true)]
async fn a_domain_retry_gives_the_ordinary_result_on_the_same_lease() {
    let (world, host) = domain_fails(RetrySetDomain);
    let result = world.deploy(with_domain(), &host).await.unwrap();
    let lease = world.only_lease();
    assert_eq!((result.lease_uuid, json!(result.custom_domain), result.urls.len()), (lease.uuid, json!(DOMAIN), 1));
    assert!(lease.ready && lease.items[0].custom_domain == DOMAIN);
    assert_eq!(host.seen().completions, [json!(result)]);
    assert_eq!(host.kinds().last().unwrap(), "success_rendered");
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_fails_keeps_its_code_and_is_not_asked_about_again() {
    let (world, _) = domain_fails(RetrySetDomain);
    let host = Host::new().recovering(RetrySetDomain);
    let error = world.deploy(with_domain(), &host).await.unwrap_err();
    assert_fails(&error, "SIMULATION_FAILED", json!({"partial": true, "lease_uuid": world.only_lease().uuid}));
    assert_eq!(host.seen().failures.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_finished_salvage_cancel_or_close_is_a_cancellation_that_names_the_choice() {
    for choice in [SalvageWithoutDomain, CancelLease, CloseLease] {
        let (world, host) = domain_fails(choice);
        let error = world.deploy(with_domain(), &host).await.unwrap_err();
        let details = json!({"lease_uuid": world.only_lease().uuid, "recovery_outcome": choice});
        assert_fails(&error, "OPERATION_CANCELLED", details);
        assert!(!error.is_retryable() && host.seen().completions.is_empty());
        assert!(world.purser().resume(&host, &world.options).await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_salvage_uploads_the_manifest_so_that_the_app_really_runs() {
    let (world, host) = domain_fails(SalvageWithoutDomain);
    let error = world.deploy(with_domain(), &host).await.unwrap_err();
    assert!(world.only_lease().ready && world.only_lease().items[0].custom_domain.is_empty());
    assert_says(error, &["runs at https://", "without its domain"]);

    let world = upload_fails();
    let wire = world.wire.clone();
    let host = Host::new().recovering(SalvageWithoutDomain).during(Hook::Failure, move || wire.reset());
    world.deploy(web(), &host).await.unwrap_err();
    assert!(world.only_lease().ready);
}

#[tokio::test(start_paused = true)]
async fn a_teardown_reports_what_happened_whichever_was_chosen() {
    for choice in [CancelLease, CloseLease] {
        for (world, message, outcome, state) in [
            (upload_fails(), "CancelLease", "cancelled", LeaseState::Rejected),
            (poll_fails(), "CloseLease", "stopped", LeaseState::Closed),
        ] {
            let error = world.deploy(web(), &Host::new().recovering(choice)).await.unwrap_err();
            let details = json!({
                "recovery_outcome": choice, "stop_outcome": outcome, "lease_state": state,
                "transaction_hash": world.transactions()[1].hash, "reconciliation": null,
            });
            assert_fails(&error, "OPERATION_CANCELLED", details);
            assert_eq!((world.messages()[1].as_str(), world.only_lease().state), (message, state));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_ended_during_the_prompt_has_no_teardown_hash() {
    let world = upload_fails();
    let twin = world.clone();
    let expire = move || twin.sandbox.expire(twin.only_lease().uuid).unwrap();
    let error = world.deploy(web(), &Host::new().recovering(CancelLease).during(Hook::Failure, expire)).await;
    let details = json!({
        "stop_outcome": "already_inactive", "lease_state": "LEASE_STATE_EXPIRED",
        "transaction_hash": null, "sent": null, "reconciliation": null,
    });
    assert_fails(&error.unwrap_err(), "OPERATION_CANCELLED", details);
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_or_close_that_fails_on_an_ended_lease_carries_its_reconciliation_and_no_hash_of_its_own() {
    for choice in [CancelLease, CloseLease] {
        let world = upload_fails();
        let twin = world.clone();
        let host = Host::new().recovering(choice).during(Hook::Failure, move || {
            let lease = twin.only_lease().uuid;
            twin.wire.before(BROADCAST, move |wire| wire.sandbox.expire(lease).unwrap());
        });
        let error = world.deploy(web(), &host).await.unwrap_err();
        let details = json!({"stop_outcome": "already_inactive", "transaction_hash": null, "sent": true});
        assert_fails(&error, "OPERATION_CANCELLED", details);
        let found = &error.details()["reconciliation"];
        assert_eq!(found["transactionHash"], json!(world.transactions()[1].hash));
        assert_eq!([&found["errorCode"], &found["transactionConfirmed"]], [&json!("TX_FAILED"), &json!(true)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_loses_to_the_acknowledgement_fails_and_closes_nothing() {
    let world = upload_fails();
    world.sandbox.inject(Fault::AcknowledgeDuringCancel);
    let error = world.deploy(web(), &Host::new().recovering(CancelLease)).await.unwrap_err();
    assert_fails(&error, "TX_FAILED", json!({"lease_uuid": world.only_lease().uuid, "recovery_outcome": null}));
    assert!(error.reconciliation().is_some());
    assert_eq!(world.only_lease().state, LeaseState::Active);
}

#[tokio::test(start_paused = true)]
async fn without_a_choice_the_error_keeps_the_lease_the_step_and_the_hash() {
    for host in [Host::new(), Host::new().recovering(CloseLease).failing_in(Hook::Failure)] {
        let world = upload_fails();
        let error = world.deploy(web(), &host).await.unwrap_err();
        let lease = world.only_lease();
        let details = json!({
            "partial": true, "failedStep": "upload", "lease_uuid": lease.uuid, "provider_uuid": lease.provider,
            "provider_url": world.sandbox.provider_url(purser_sandbox::Fred::First),
            "sent": true, "transaction_hash": world.transactions()[0].hash,
        });
        assert_fails(&error, "TX_FAILED", details);
        assert_eq!((error.kind(), lease.state), (&ErrorKind::Partial(Step::Upload), LeaseState::Pending));
        assert_says(causes(&error), &["503"]);
        assert!(!error.is_retryable());
    }
}

#[tokio::test(start_paused = true)]
async fn a_receipt_without_a_usable_lease_id_stops_the_deploy_until_it_is_resumed() {
    let (world, host) = (World::new(), Host::new().recovering(CloseLease));
    world.wire.edit_json("tx", |body| {
        let forged = json!({"type": "lease_created", "attributes": [{"key": "lease_uuid", "value": "x".repeat(500)}]});
        body["result"]["tx_result"] = json!({"code": 0, "events": [forged]});
    });
    let error = world.deploy(web(), &host).await.unwrap_err();
    assert_fails(&error, "TX_FAILED", json!({"partial": true, "sent": true, "lease_uuid": null}));
    assert_eq!(error.details()["rejected_lease_uuid"].as_str().unwrap().chars().count(), 50);
    assert_eq!((host.seen().failures, world.wire.count(UPLOAD), world.messages().len()), (vec![], 0, 1));
    world.running(web()).await;
    assert!(world.only_lease().ready);
}

#[tokio::test(start_paused = true)]
async fn a_policy_takes_the_first_of_its_recoveries_that_is_on_offer() {
    let policy = Policy::approve().recover_by([RetrySetDomain, CancelLease, SalvageWithoutDomain]);
    let world = upload_fails();
    assert_eq!(*world.deploy(web(), &policy).await.unwrap_err().kind(), ErrorKind::Recovered(CancelLease));
    assert_eq!(world.only_lease().state, LeaseState::Rejected);
}

#[tokio::test(start_paused = true)]
async fn a_policy_never_ends_a_lease_whose_app_may_be_running() {
    let world = poll_fails();
    let error = world.deploy(web(), &Policy::approve().recover_by([CloseLease])).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Unconfirmed);
    assert!(world.only_lease().ready);
}

#[tokio::test(start_paused = true)]
async fn an_upload_whose_replies_were_lost_may_have_started_the_app() {
    let world = World::with(purser_sandbox::Options::default().start_time(seconds(300)));
    world.wire.after(BROADCAST, |wire| wire.sandbox.inject(Fault::LostReply.on(purser_sandbox::Target::Provider)));
    let host = Host::new();
    world.deploy(web(), &host).await.unwrap_err();
    assert!(world.only_lease().uploaded.is_some());
    assert_omits(&host.seen().failures[0]["reason"], &["No app is running"]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_was_never_reached_runs_nothing_so_a_policy_may_cancel() {
    let world = World::new();
    world.sandbox.inject(Fault::ProviderDown);
    let policy = Policy::approve().accept_risk(RiskKind::LikelyRejected).recover_by([CancelLease]);
    let error = world.deploy(web(), &policy).await.unwrap_err();
    assert_eq!((error.kind(), world.only_lease().state), (&ErrorKind::Recovered(CancelLease), LeaseState::Rejected));
}

#[tokio::test(start_paused = true)]
async fn the_wait_between_uploads_is_explained_once() {
    let host = Host::new();
    upload_fails().deploy(web(), &host).await.unwrap_err();
    let [notice] = host.events("notice").try_into().expect("one notice");
    assert_says(&notice["message"], &["trying the upload again", "HTTP 503"]);
}

#[tokio::test(start_paused = true)]
async fn up_succeeds_after_a_recovery_only_if_the_app_then_runs_as_asked() {
    let world = upload_fails();
    let wire = world.wire.clone();
    let host = Host::new().recovering(SalvageWithoutDomain).during(Hook::Failure, move || wire.reset());
    let up = world.up("blog", web(), &host).await.unwrap();
    assert_eq!((up.action, up.result.urls.len()), (purser_core::Action::Created, 1));
    assert_eq!((host.seen().plans.len(), host.seen().completions.len()), (1, 1));

    for choice in [SalvageWithoutDomain, CancelLease] {
        let (world, host) = domain_fails(choice);
        let error = world.up("blog", with_domain(), &host).await.unwrap_err();
        assert_eq!((error.kind(), error.is_complete()), (&ErrorKind::Recovered(choice), false));
    }
}

#[tokio::test(start_paused = true)]
async fn resuming_gives_the_app_that_a_recovery_has_started() {
    let world = upload_fails();
    world.deploy(web(), &Host::new()).await.unwrap_err();
    world.wire.refuse(UPLOAD, 403);
    let wire = world.wire.clone();
    let host = Host::new().recovering(SalvageWithoutDomain).during(Hook::Failure, move || wire.reset());
    let [resumed] = world.purser().resume(&host, &world.options).await.unwrap().try_into().unwrap();
    assert_eq!((host.seen().failures.len(), resumed.result.is_some(), resumed.error.is_none()), (1, true, true));
}
