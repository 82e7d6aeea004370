//! Leases that are about to end, and the data of those that have.

use purser_core::{Rescue, Severity, Topic, WatchEventKind::*};
use purser_protocol::{Clock, chain::LeaseState};
use purser_sandbox::{Fault, Fred, NewImage};

use super::*;

const SWEEP: u64 = 301;

async fn crash_and_recover(world: &World, lease: LeaseUuid) {
    world.sandbox.crash(lease).unwrap();
    world.clock.sleep(seconds(SWEEP)).await;
}

/// An app with a volume, at the first provider with retention on.
async fn retainable(world: &World) -> LeaseUuid {
    world.sandbox.set_retention(Fred::First, true).unwrap();
    world.sandbox.publish_image("nginx:1.27", NewImage::default().volume("/data")).unwrap();
    deploy(world, "blog", flat(json!({"size": "docker-small"}))).await
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_its_next_failure_closes_is_shown_and_a_restart_saves_it() {
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    crash_and_recover(&world, lease).await;
    let seen = status(&world, lease).await;
    assert_eq!((seen.failures_left, seen.closes_at_next_failure, seen.warnings.len()), (Some(2), false, 0));

    crash_and_recover(&world, lease).await;
    let seen = status(&world, lease).await;
    assert_eq!((seen.running, seen.closes_at_next_failure), (true, true));
    assert_says(&seen.warnings[0], &["1 failure left", "closes it and destroys its data"]);
    assert_eq!(news(&watch(&world).await), [LastFailure]);

    // An outage does not make the lease safe.
    world.sandbox.inject(Fault::ProviderDown);
    assert_eq!(news(&watch(&world).await), []);
    world.sandbox.clear_faults();

    world.sandbox.crash(lease).unwrap();
    let seen = status(&world, lease).await;
    let deadline = "is due by 2027-01-15T08:15:";
    assert_eq!((seen.rescue, seen.closes_by.is_some()), (Some(Rescue::Restart), true));
    assert_says(diagnosis(&world, lease).await, &["closes the lease", deadline, "`restart` the app now"]);
    let report = watch(&world).await;
    assert_eq!(news(&report), [AboutToClose, NotRunning]);
    assert_says(&report.news[0].message, &["`blog`", deadline, "`restart`"]);

    world.purser().restart(lease, &Host::new(), &world.options).await.unwrap();
    world.clock.sleep(seconds(2 * SWEEP)).await;
    let seen = status(&world, lease).await;
    assert_eq!((seen.running, seen.failures_left), (true, Some(0)));
    assert_says(&seen.warnings[0], &["no failures left"]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_is_no_earlier_than_the_close_and_an_earlier_crash_gets_one_too() {
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    world.sandbox.crash(lease).unwrap();
    assert_says(diagnosis(&world, lease).await, &["starts the app again at its next sweep", "due by", "`restart`"]);
    assert_says(&watch(&world).await.news[0].message, &["due by", "`restart`"]);
    world.clock.sleep(seconds(SWEEP)).await;
    crash_and_recover(&world, lease).await;
    world.sandbox.crash_unnoticed(lease).unwrap();
    let deadline = status(&world, lease).await.closes_by.unwrap();
    world.clock.sleep(deadline.duration_since(world.clock.now()).unsigned_abs()).await;
    assert!(!world.only_lease().is_open());
}

#[tokio::test(start_paused = true)]
async fn a_restored_lease_that_has_no_manifest_is_at_its_last_failure() {
    let world = World::new();
    let lease = deploy(&world, "blog", web()).await;
    world.wire.edit_json("provider/status", |body| body["payload_received"] = json!(false));
    assert_says(&status(&world, lease).await.warnings[0], &["was restored", "next failure closes it"]);
    world.sandbox.crash(lease).unwrap();
    assert!(status(&world, lease).await.closes_by.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_newer_providers_stored_count_is_not_taken_for_a_current_one() {
    let mut world = World::new();
    // The version is told from the provider, not stated.
    world.fred = Default::default();
    let lease = deploy(&world, "blog", on_second_provider()).await;
    crash_and_recover(&world, lease).await;
    crash_and_recover(&world, lease).await;
    world.clock.sleep(seconds(3600)).await;
    let failures = doctor(&world, lease).await.findings.into_iter().find(|it| it.topic == Topic::Failures).unwrap();
    assert_eq!(failures.severity, Severity::Note);
    assert_says(failures.message, &["last counted 2 failures", "lapses"]);
    for _ in 0..2 {
        let seen = status(&world, lease).await;
        assert_eq!((seen.failures_left, seen.closes_at_next_failure), (None, false));
        world.wire.edit_json("provider/status", |body| body["terminal_budget"] = json!(null));
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_providers_reasons_have_remedies() {
    for (reason, remedy) in
        [("workload failed repeatedly", "kept failing"), ("backend storage lost", "your own backup")]
    {
        let world = World::new();
        let lease = deploy(&world, "blog", on_second_provider()).await;
        world.sandbox.close(lease, reason).unwrap();
        world.clock.sleep(seconds(60)).await;
        assert_says(diagnosis(&world, lease).await, &[reason, "holds no data", remedy]);
    }
    let error = World::new().deploy(flat(json!({"image": "nginx:absent"})), &Host::new()).await.unwrap_err();
    assert_says(error.next_step().unwrap(), &["must be public", "may have refused it"]);
}

#[tokio::test(start_paused = true)]
async fn restore_is_named_while_data_is_about_to_be_retained_is_retained_or_may_be() {
    let world = World::new();
    let lease = retainable(&world).await;
    watch(&world).await;
    world.close(lease, &Host::new()).await.unwrap();
    for (wait, fault, words) in [
        (0, None, "may then retain"),
        (10, None, "has retained its data until"),
        (0, Some(Fault::BackendDown), "is unknown"),
    ] {
        world.clock.sleep(seconds(wait)).await;
        fault.into_iter().for_each(|fault| world.sandbox.inject(fault));
        let said = diagnosis(&world, lease).await;
        assert_says(&said, &[words, "`restore`"]);
        assert_omits(said, &["deploy again"]);
        assert_says(&world.purser().status(lease).await.unwrap().warnings[0], &[words, "`restore`"]);
    }
    world.sandbox.clear_faults();
    let ended = watch(&world).await.news.remove(0);
    assert_eq!((ended.kind, ended.needs_person, ended.rescue), (Ended, false, Some(Rescue::Restore)));
}

#[tokio::test(start_paused = true)]
async fn credit_runs_out_on_the_date_given_and_the_watch_then_names_restore() {
    let world = World::new().wallet(&[pwr(100 * TOKEN)], &[pwr(72_000)]);
    let lease = retainable(&world).await;
    let purser = world.purser();
    let at = purser.credit_runs_out_at(lease).await.unwrap();
    assert_eq!(at.duration_since(world.clock.now()).as_secs(), 7200);
    assert_eq!(purser.credit().await.unwrap().runs_out_at, Some(at));
    assert_eq!(status(&world, lease).await.credit_runs_out_at, Some(at));
    assert_says(&watch(&world).await.news[0].message, &["the leases close and their data is destroyed"]);
    assert_says(doctor(&world, lease).await.markdown, &["the leases close and their data is destroyed"]);

    world.clock.sleep(seconds(4 * 3600)).await;
    assert_eq!(purser.status(lease).await.unwrap().app.lease_state, LeaseState::Closed);
    let ended = watch(&world).await.news.remove(0);
    assert_says(&ended.message, &["credit exhausted", "has retained its data", "buy credit; `restore`"]);
}
