//! Aborts and deadlines.

use std::time::Duration;

use purser_core::{Abort, Options, Recovery};
use purser_protocol::{Clock, chain::LeaseState};
use purser_sandbox::{Fault, Fred};

use crate::support::*;

fn abortable(world: &World) -> (World, Abort) {
    let abort = Abort::new();
    (world.with_options(Options::default().abort(abort.clone())), abort)
}

#[tokio::test(start_paused = true)]
async fn an_abort_or_a_deadline_interrupts_every_prompt() {
    let world = World::new();
    let sku = world.sandbox.sku(Fred::First, "docker-medium").unwrap();
    for hook in [Hook::ResolveSku, Hook::Plan, Hook::Confirm] {
        let waiting = || Host::new().picking(sku).hanging_in(hook);
        let (aborted, abort) = abortable(&world);
        for (world, host, reason) in [
            (aborted, waiting().during(hook, move || abort.abort()), "aborted"),
            (world.with_options(Options::default().timeout(seconds(5))), waiting(), "timeout"),
        ] {
            let error = world.deploy(flat(json!({"size": "docker-medium"})), &host).await.unwrap_err();
            assert_fails(&error, "OPERATION_CANCELLED", json!({"reason": reason, "sent": false}));
            assert_says(error, &["Nothing was sent."]);
            assert_eq!((host.seen().asked.last(), host.events("cancelled").len()), (Some(&hook), 1));
        }
    }
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn an_abort_at_any_point_before_the_broadcast_sends_nothing() {
    let (world, abort) = abortable(&World::new());
    abort.abort();
    assert_fails(&world.deploy(web(), &Host::new()).await.unwrap_err(), "OPERATION_CANCELLED", json!({"sent": false}));
    assert_eq!(world.wire.sent().len(), 0);

    let (world, abort) = abortable(&world);
    let host = Host::new().during(Hook::Confirm, move || abort.abort());
    assert_fails(&world.deploy(web(), &host).await.unwrap_err(), "OPERATION_CANCELLED", json!({"sent": false}));

    let (world, abort) = abortable(&world);
    let wire = world.wire.clone();
    let host = Host::new().during(Hook::Confirm, move || wire.after("Simulate", move |_| abort.abort()));
    assert_fails(&world.deploy(web(), &host).await.unwrap_err(), "OPERATION_CANCELLED", json!({"sent": false}));
    world.assert_nothing_sent();
    assert!(world.purser().resume(&Host::new(), &Options::default()).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_timeout_outside_its_range_is_refused() {
    let world = World::new();
    for timeout in [Duration::ZERO, Duration::from_millis(1 << 31), Duration::MAX] {
        let error = world.with_options(Options::default().timeout(timeout)).plan(web()).await.unwrap_err();
        assert_fails(&error, "INVALID_CONFIG", json!({"field": "timeout", "min": 1, "max": 2_147_483_647}));
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_after_the_broadcast_reports_the_lease_and_leaves_it_to_be_resumed() {
    let calm = World::with(purser_sandbox::Options::default().block_time(seconds(6)));
    let (world, abort) = abortable(&calm);
    world.wire.after(BROADCAST, move |_| abort.abort());
    let host = Host::new().recovering(Recovery::CloseLease);
    let error = world.deploy(web(), &host).await.unwrap_err();
    let (lease, hash) = (world.only_lease(), world.transactions()[0].hash);
    let details = json!({"partial": true, "sent": true, "lease_uuid": lease.uuid, "transaction_hash": hash});
    assert_fails(&error, "OPERATION_CANCELLED", details);
    assert_says(&error, &["is paid for"]);
    assert_eq!((lease.state, host.events("cancelled")), (LeaseState::Pending, vec![]));

    let resumed = calm.purser().resume(&Host::new(), &calm.options).await.unwrap();
    assert_eq!(Some(&resumed[0].operation_id), error.unfinished());
    assert!(world.only_lease().ready);
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_while_the_app_starts_leaves_its_readiness_unconfirmed() {
    let world = World::with(purser_sandbox::Options::default().start_time(seconds(60)));
    let error = world.with_options(Options::default().timeout(seconds(10))).deploy(web(), &Host::new()).await;
    let details = json!({"partial": true, "readiness_unconfirmed": true, "lease_uuid": world.only_lease().uuid});
    assert_fails(&error.unwrap_err(), "OPERATION_CANCELLED", details);
    assert_eq!(world.clock.elapsed(), seconds(10));
    assert!(world.only_lease().is_open());
}

#[tokio::test(start_paused = true)]
async fn a_recovery_is_not_cut_short_by_an_abort() {
    let (world, abort) = abortable(&World::new());
    world.sandbox.inject(Fault::UploadUnavailable);
    let host = Host::new().recovering(Recovery::CancelLease).during(Hook::Failure, move || abort.abort());
    assert_fails(
        &world.deploy(web(), &host).await.unwrap_err(),
        "OPERATION_CANCELLED",
        json!({"stop_outcome": "cancelled"}),
    );
}
