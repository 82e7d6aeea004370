//! A restore gives back the data, and an app that survives.

use purser_core::{Action, DeployResult, ErrorKind, Outcome};
use purser_sandbox::{DataState, Fault};

use super::*;

/// Both providers retain data.
fn retaining() -> World {
    world_with(purser_sandbox::Options::default().with_retention())
}

async fn closed(world: &World, spec: AppSpec) -> LeaseUuid {
    let lease = shop(world, spec).await;
    world.close(lease, &Host::new()).await.unwrap();
    lease
}

async fn restore(world: &World, lease: LeaseUuid) -> Result<DeployResult, Error> {
    Box::pin(world.purser().restore(lease, &Policy::approve(), &world.options)).await
}

#[tokio::test(start_paused = true)]
async fn a_restore_straight_after_the_close_waits_routes_its_domain_at_once_and_survives_a_crash() {
    let world = retaining();
    let old =
        closed(&world, flat(json!({"image": "postgres:17", "size": "docker-small", "customDomain": DOMAIN}))).await;
    let lease = restore(&world, old).await.unwrap().lease_uuid;
    assert_eq!(world.sandbox.routed_to(DOMAIN).unwrap(), [lease]);
    world.sandbox.crash(lease).unwrap();
    pass(SWEEPS).await;
    assert!(world.leases()[1].is_alive() && world.leases()[1].holds_data());
}

#[tokio::test(start_paused = true)]
async fn the_manifest_is_sent_after_a_restore_whatever_was_interrupted_and_only_where_it_is_needed() {
    for (size, killed_after, updates) in
        [("docker-small", "provider/restore", 1), ("docker-small", UPDATE, 1), ("vault-small", "provider/restore", 0)]
    {
        let world = retaining();
        let old = closed(&world, sized("postgres:17", size)).await;
        world.kill_after(killed_after, restore(&world, old)).await;
        pass(15).await;
        assert!(resume(&world).await.iter().all(|resumed| resumed.outcome == Some(Outcome::Done)));
        let sent =
            world.leases()[1].starts.iter().filter(|start| start.cause == purser_sandbox::StartCause::Update).count();
        assert_eq!(sent, updates, "{size} {killed_after}");
    }
}

#[tokio::test(start_paused = true)]
async fn up_gives_its_manifest_to_a_lease_that_was_restored_without_one() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    world.kill_after("provider/restore", restore(&world, old)).await;
    pass(60).await;
    let (elsewhere, yes) = (world.on_another_machine(), Policy::approve());
    assert_eq!(elsewhere.up("shop", app("postgres:17"), &yes).await.unwrap().action, Action::Updated);
    assert_eq!(elsewhere.up("shop", app("postgres:17"), &yes).await.unwrap().action, Action::Unchanged);
}

#[tokio::test(start_paused = true)]
async fn up_elsewhere_cannot_start_an_interrupted_restores_lease() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    world.kill_after("tx", restore(&world, old)).await;
    let error = world.on_another_machine().up("shop", app("postgres:17"), &Policy::approve()).await.unwrap_err();
    assert_needs(&error, "unidentified-lease", &[]);
    assert_eq!(resume(&world).await[0].outcome, Some(Outcome::Done));
    assert_eq!(world.leases()[0].data, DataState::RestoredInto(world.leases()[1].uuid));
}

#[tokio::test(start_paused = true)]
async fn a_restore_is_not_done_while_its_source_still_has_the_data() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    world.kill_after("provider/restore", restore(&world, old)).await;
    let retained = json!({"status": "retained"}).to_string();
    world
        .wire
        .rewrite("provider/provision", move |reply| *reply = Ok(purser_protocol::Response::new(200, retained.clone())));
    let [resumed] = resume(&world).await.try_into().unwrap();
    assert_eq!(resumed.outcome, Some(Outcome::Failed));
    assert_says(resumed.error.unwrap(), &["started empty", "still has the data"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_on_a_machine_that_never_saw_the_app_names_the_lease_to_restore() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    pass(60).await;
    let elsewhere = world.on_another_machine();
    let plan =
        elsewhere.purser().plan("shop".parse().ok(), app("postgres:17"), &Policy::approve(), &world.options).await;
    assert_eq!(advice_to_restore(&plan.unwrap()), Some(json!([{"kind": "restore", "leaseUuid": old}])));
}

#[tokio::test(start_paused = true)]
async fn a_silent_provider_is_not_taken_to_have_no_data() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    pass(60).await;
    world.sandbox.inject(Fault::BackendDown);
    let error = restore(&world, old).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::QueryFailed);
    assert_omits(json!([error.to_string(), error.next_step()]), &["no retained data", "deploy"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_for_an_empty_lease_names_restore_while_there_is_data_to_restore() {
    for (world, is_named) in [(retaining(), true), (world(), false)] {
        let old = closed(&world, app("postgres:17")).await;
        pass(60).await;
        let expected = is_named.then(|| json!([{"kind": "restore", "leaseUuid": old}]));
        assert_eq!(advice_to_restore(&plan(&world, app("postgres:17")).await.unwrap()), expected);
    }
}

fn advice_to_restore(plan: &Plan) -> Option<serde_json::Value> {
    let remark = plan.remarks.iter().find(|remark| remark.kind == purser_core::RemarkKind::DataRetained)?;
    Some(json!(remark.advice))
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_lease_that_is_being_restored_into_is_a_risk() {
    let world = world_with(purser_sandbox::Options::default().with_retention().start_time(seconds(60)));
    let old = closed(&world, app("postgres:17")).await;
    world.kill_after("provider/restore", restore(&world, old)).await;
    let error = world.on_another_machine().close(world.leases()[1].uuid, &Policy::approve()).await.unwrap_err();
    assert_needs(&error, "data-loss", &["A restore may have given its data"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_restore_is_finished_by_the_same_command_with_the_apps_name() {
    let world = retaining();
    let old = closed(&world, app("postgres:17")).await;
    world.kill_after("provider/restore", restore(&world, old)).await;
    let by_name = world.purser().find_app("shop").await.unwrap();
    assert_eq!(restore(&world, by_name).await.unwrap().lease_uuid, world.leases()[1].uuid);
}
