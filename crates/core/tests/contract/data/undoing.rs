//! Undoing a failed update on Fred v0.13, while the provider and other machines act too.

use purser_core::{Action, ErrorKind, Outcome};
use purser_sandbox::{Fault, StartCause, Target};
use serde_json::Value;

use super::*;

/// Long enough for one sweep.
const SWEEP: u64 = 400;

fn version(number: u32) -> AppSpec {
    flat(json!({"image": "postgres:17", "size": "docker-small", "env": {"VERSION": format!("number-{number}")}}))
}

fn exits() -> AppSpec {
    flat(json!({"image": "postgres:17", "size": "docker-small", "command": ["false"]}))
}

/// An update fails and its process is killed. The next sweep will restart the app, to apply a domain.
async fn fail_unattended(world: &World, lease: LeaseUuid) {
    world.domain(json!({"action": "set", "leaseUuid": lease, "fqdn": DOMAIN}), &Host::new()).await.unwrap();
    pass(15).await;
    world.kill_after(UPDATE, world.up("shop", exits(), &Host::new())).await;
    pass(15).await;
}

async fn await_restart_for_domain(world: &World) {
    pass(SWEEP).await;
    let lease = world.only_lease();
    assert_eq!(lease.starts.last().unwrap().cause, StartCause::Domain);
    assert_says(text(lease.stored), &["false"]);
}

async fn assert_survives_a_crash(world: &World, number: u32) {
    pass(60).await;
    world.sandbox.crash(world.only_lease().uuid).unwrap();
    pass(SWEEPS).await;
    let lease = world.only_lease();
    assert!(lease.is_alive() && lease.holds_data(), "{lease:?}");
    assert_says(text(lease.running), &[&format!("number-{number}")]);
}

async fn action_of_up(world: &World, number: u32) -> Action {
    world.up("shop", version(number), &Policy::approve()).await.unwrap().action
}

#[tokio::test(start_paused = true)]
async fn a_failed_manifest_that_a_restart_has_hidden_is_replaced_once_from_any_machine() {
    for sequel in ["up", "restart", "rollback", "resume", "resume of an undo that never arrived"] {
        let (world, yes) = (world(), Policy::approve());
        let lease = shop(&world, version(1)).await;
        fail_unattended(&world, lease).await;
        if sequel == "resume of an undo that never arrived" {
            world.wire.before(UPDATE, |wire| wire.sandbox.inject(Fault::LostRequest.on(Target::Provider).times(1)));
            world.kill_after(UPDATE, resume(&world)).await;
        }
        await_restart_for_domain(&world).await;
        world.wire.reset();
        let elsewhere = world.on_another_machine();
        match sequel {
            "up" => assert_eq!(action_of_up(&elsewhere, 1).await, Action::Updated),
            "restart" => _ = elsewhere.purser().restart(lease, &yes, &world.options).await.unwrap(),
            "rollback" => _ = elsewhere.purser().rollback(lease, &yes, &world.options).await.unwrap(),
            _ => assert_eq!(resume(&world).await[0].outcome, Some(Outcome::Failed)),
        }
        assert_eq!(action_of_up(&world, 1).await, Action::Unchanged, "{sequel}");
        assert_eq!(world.wire.count(UPDATE), 1, "{sequel}");
        assert_survives_a_crash(&world, 1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_copies_an_earlier_undos_mark_is_no_undo() {
    let world = world();
    let lease = shop(&world, version(1)).await;
    world.up("shop", exits(), &Host::new()).await.unwrap_err();
    fail_unattended(&world, lease).await;
    await_restart_for_domain(&world).await;
    resume(&world).await;
    assert_says(text(world.only_lease().stored), &["number-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_restart_after_an_undo_calls_for_no_other() {
    let world = world();
    let lease = shop(&world, version(1)).await;
    world.up("shop", exits(), &Host::new()).await.unwrap_err();
    world.purser().restart(lease, &Host::new(), &world.options).await.unwrap();
    assert_eq!(world.only_lease().starts.last().unwrap().cause, StartCause::Restart);
    assert_eq!(action_of_up(&world.on_another_machine(), 1).await, Action::Unchanged);
}

/// An undo by an older purser has no mark, so the releases look just as they do here.
#[tokio::test(start_paused = true)]
async fn a_rollback_goes_back_although_it_is_unknown_whether_a_failed_update_was_undone() {
    let world = world();
    let lease = shop(&world, version(1)).await;
    action_of_up(&world, 2).await;
    fail_unattended(&world, lease).await;
    await_restart_for_domain(&world).await;
    world.on_another_machine().purser().rollback(lease, &Host::new(), &world.options).await.unwrap();
    assert_survives_a_crash(&world, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_doubt_about_the_stored_manifest_never_stakes_the_last_failure() {
    let world = world();
    let lease = shop(&world, version(1)).await;
    world.up("shop", exits(), &Host::new()).await.unwrap_err();
    fail_unattended(&world, lease).await;
    await_restart_for_domain(&world).await;
    let elsewhere = world.on_another_machine();
    assert_eq!(action_of_up(&elsewhere, 1).await, Action::Unchanged);
    let error = elsewhere.purser().restart(lease, &Policy::approve(), &world.options).await.unwrap_err();
    assert_needs(&error, "data-loss", &["2 failures"]);
}

#[tokio::test(start_paused = true)]
async fn a_manifest_with_no_room_for_the_mark_is_put_back_once_without_it() {
    let world = world();
    let labels = Value::from_iter((0..127).map(|number| (format!("label{number}"), "x")));
    shop(&world, flat(json!({"image": "nginx:1", "size": "docker-small", "labels": labels}))).await;
    let error = world.up("shop", app("nginx:absent"), &Host::new()).await.unwrap_err();
    assert_says(error, &["The last good manifest is back"]);
    assert_eq!(world.wire.count(UPDATE), 2);
    assert_says(text(world.only_lease().stored), &["nginx:1"]);
}

/// The failure is explained just before it is undone, so the request that is held up is the undo.
fn hold_up_the_undo(world: &World) {
    world
        .wire
        .after("provider/provision", |wire| wire.sandbox.inject(Fault::LateDelivery.late_by(seconds(20)).times(1)));
}

/// Leaves an undo on its way, with no process to see what comes of it.
async fn send_undo_and_die(world: &World) {
    world.kill_after(UPDATE, world.up("shop", exits(), &Host::new())).await;
    pass(15).await;
    hold_up_the_undo(world);
    world.kill_after(UPDATE, resume(world)).await;
    pass(5).await;
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_lands_after_another_machines_good_update_brings_that_back() {
    let (world, host) = (world(), Host::new());
    shop(&world, version(1)).await;
    let elsewhere = world.on_another_machine();
    hold_up_the_undo(&world);
    let good_update = async {
        pass(10).await;
        elsewhere.kill_after(UPDATE, elsewhere.up("shop", version(2), &host)).await;
    };
    let (failed, ()) = tokio::join!(world.up("shop", exits(), &host), good_update);
    assert_says(failed.unwrap_err(), &["Another client has updated the app meanwhile"]);
    assert_eq!(world.only_lease().starts.iter().filter(|start| start.cause == StartCause::Update).count(), 4);
    assert_survives_a_crash(&world, 2).await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_follows_a_failed_one_succeeds_only_once_no_undo_can_replace_it() {
    let world = world();
    shop(&world, version(1)).await;
    send_undo_and_die(&world).await;
    assert_eq!(action_of_up(&world.on_another_machine(), 2).await, Action::Updated);
    assert_eq!(world.wire.count(UPDATE), 4);
    assert_survives_a_crash(&world, 2).await;
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_is_found_later_to_have_replaced_a_good_update_says_so() {
    let world = world();
    shop(&world, version(1)).await;
    send_undo_and_die(&world).await;
    let elsewhere = world.on_another_machine();
    elsewhere.kill_after(UPDATE, elsewhere.up("shop", version(2), &Host::new())).await;
    pass(SWEEPS).await;
    let error = resume(&world).await.remove(0).error.unwrap();
    assert_fails(&error, "RELEASE_FAILED", json!({"replaced_release": 3}));
    assert_says(error, &["replaced another client's release 3"]);
    assert_survives_a_crash(&world, 1).await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_waits_for_an_undo_leaves_a_newer_change_standing() {
    let (world, yes) = (world(), Policy::approve());
    shop(&world, version(1)).await;
    world.kill_after(UPDATE, world.up("shop", exits(), &Host::new())).await;
    pass(15).await;
    let (second, third) = (world.on_another_machine(), world.on_another_machine());
    let newer = async {
        pass(20).await;
        action_of_up(&third, 3).await
    };
    let (replaced, action) = tokio::join!(second.up("shop", version(2), &yes), newer);
    let error = replaced.unwrap_err();
    assert_eq!((error.kind(), action), (&ErrorKind::VerificationFailed, Action::Updated));
    assert_says(error, &["another client has replaced it with release 4"]);
    assert_survives_a_crash(&world, 3).await;
}
