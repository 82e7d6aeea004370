//! The sizes of services for which none is stated.

use purser_core::{Action, Plan, Policy, RiskKind, spec::AppSpec};
use purser_sandbox::{Fred, NewSku};
use serde_json::Value;

use crate::support::*;

/// A client that knows which of the sandbox's sizes have disk.
fn world() -> World {
    let mut world = World::new();
    world.network = world.network.with_disk("docker-nano", false);
    for size in ["docker-small", "docker-medium", "docker-large", "vault-small", "vault-large", "storage-10g"] {
        world.network = world.network.with_disk(size, true);
    }
    world
}

fn unsized_app(services: Value) -> AppSpec {
    stack(json!({"services": services})).with_default_size()
}

fn web_and_store() -> Value {
    json!({"web": {"image": "a/web:1"}, "store": {"image": "a/store:1", "volumes": ["/data"]}})
}

fn sizes(plan: &Plan) -> Vec<&str> {
    plan.lease_items.iter().map(|item| item.sku.name.as_str()).collect()
}

fn risks(plan: &Plan) -> Vec<RiskKind> {
    plan.risks.iter().map(|risk| risk.name).collect()
}

async fn plan_for_app(world: &World, spec: AppSpec) -> Result<Plan, purser_core::Error> {
    Box::pin(world.purser().plan(Some("app".parse().unwrap()), spec, &Host::new(), &world.options)).await
}

fn withdraw(world: &World, size: &str) {
    world.sandbox.set_sku_active(world.sandbox.sku(Fred::First, size).unwrap(), false).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_service_with_data_gets_the_cheapest_size_known_to_have_disk() {
    let world = world();
    world.sandbox.add_sku(NewSku::hourly(Fred::First, "docker-odd", pwr(7200))).unwrap();
    let plan = world.plan(unsized_app(web_and_store())).await.unwrap();
    assert_eq!((sizes(&plan), risks(&plan)), (vec!["docker-nano", "docker-small"], vec![]));
    assert_says(&plan.text, &["`store` keeps data, so it gets `docker-small`"]);

    let plan = world.plan(unsized_app(json!({"db": {"image": "postgres:17"}}))).await.unwrap();
    assert_eq!(sizes(&plan), ["docker-small"]);

    world.up("app", unsized_app(web_and_store()), &Policy::approve()).await.unwrap();
    assert_eq!(world.only_lease().items[1].sku, world.sandbox.sku(Fred::First, "docker-small").unwrap());
}

#[tokio::test(start_paused = true)]
async fn where_no_size_is_known_to_have_disk_the_default_stays_unless_it_is_known_to_have_none() {
    let mut world = World::new();
    assert_eq!(sizes(&world.plan(unsized_app(web_and_store())).await.unwrap()), ["docker-nano", "docker-nano"]);
    world.network = world.network.with_disk("docker-nano", false);
    let plan = world.plan(unsized_app(web_and_store())).await.unwrap();
    assert_eq!(sizes(&plan), ["docker-nano", "docker-small"]);
    assert_says(&plan.text, &["no size on offer is known to have disk"]);
}

#[tokio::test(start_paused = true)]
async fn without_the_default_on_offer_the_cheapest_is_taken_and_the_plan_says_so() {
    let world = World::new();
    withdraw(&world, "docker-nano");
    world.sandbox.add_sku(NewSku::hourly(Fred::First, "in-another-token", mfx(3600))).unwrap();
    world.sandbox.add_sku(NewSku::daily(Fred::First, "docker-micro", pwr(172_800))).unwrap();
    let plan = world.plan(web().with_default_size()).await.unwrap();
    assert_eq!(sizes(&plan), ["docker-micro"]);
    assert_says(plan.warnings.join("\n"), &["`docker-nano` is not on offer", "the cheapest, `docker-micro`"]);
    assert_fails(&world.plan(web()).await.unwrap_err(), "QUERY_FAILED", json!({}));
}

#[tokio::test(start_paused = true)]
async fn the_user_chooses_among_providers_that_offer_the_default() {
    let world = world();
    let rival = world.sandbox.add_sku(NewSku::hourly(Fred::Second, "docker-nano", pwr(7200))).unwrap();
    assert_fails(&world.plan(web().with_default_size()).await.unwrap_err(), "SKU_AMBIGUOUS", json!({}));
    world.deploy(web().with_default_size(), &Host::new().picking(rival)).await.unwrap();
    assert_eq!(world.only_lease().items[0].sku, rival);
}

#[tokio::test(start_paused = true)]
async fn a_stated_size_decides_the_provider_of_the_others() {
    let services = json!({"web": {"image": "a/web:1"}, "db": {"image": "a/db:1", "size": "vault-large"}});
    let plan = world().plan(unsized_app(services)).await.unwrap();
    assert_eq!(sizes(&plan), ["docker-medium", "vault-large"]);
}

#[tokio::test(start_paused = true)]
async fn data_on_a_size_known_to_have_no_disk_is_a_risk() {
    let world = world();
    let stated = || stack(json!({"services": web_and_store()}));
    let error = world.up("app", stated(), &Policy::approve()).await.unwrap_err();
    assert_says(&error, &["`ephemeral-data`", "`store` keeps data, but `docker-nano` has no disk"]);
    world.assert_nothing_sent();

    // An app that an earlier default put there stays on its lease.
    world.up("app", stated(), &Host::new()).await.unwrap();
    let plan = plan_for_app(&world, unsized_app(web_and_store())).await.unwrap();
    assert_eq!((plan.action, risks(&plan)), (Action::Unchanged, vec![]));
    assert_says(plan.warnings.join("\n"), &["has no disk"]);
}

#[tokio::test(start_paused = true)]
async fn a_running_app_keeps_its_sizes_and_its_provider() {
    let world = world();
    let second = world.sandbox.provider_uuid(Fred::Second);
    let mut services = json!({"web": {"image": "a/web:1"}, "api": {"image": "a/api:1", "size": "vault-large"}});
    let first = stack(json!({"size": "docker-medium", "providerUuid": second, "services": services}));
    world.up("app", first, &Host::new()).await.unwrap();

    let elsewhere = world.on_another_machine();
    services["api"] = json!({"image": "a/api:1"});
    let up = elsewhere.up("app", unsized_app(services.clone()), &Policy::approve()).await.unwrap();
    assert_eq!(up.action, Action::Unchanged);
    services["web"]["env"] = json!({"A": "b"});
    assert_eq!(plan_for_app(&elsewhere, unsized_app(services.clone())).await.unwrap().action, Action::Updated);

    services["web"]["replicas"] = 2.into();
    let plan = plan_for_app(&elsewhere, unsized_app(services)).await.unwrap();
    assert_eq!((plan.action, plan.provider_uuid), (Action::Replaced, Some(second)));
    assert_eq!(sizes(&plan), ["docker-medium", "vault-large"]);
}

#[tokio::test(start_paused = true)]
async fn a_running_size_that_is_withdrawn_is_kept_while_the_lease_is_and_never_swapped_unasked() {
    let world = world();
    world.up("app", flat(json!({"size": "docker-large"})), &Host::new()).await.unwrap();
    let renamed = || unsized_app(json!({"web": {"image": "nginx:1.27"}}));
    assert_eq!(sizes(&plan_for_app(&world, renamed()).await.unwrap()), ["docker-large"]);

    withdraw(&world, "docker-large");
    assert_eq!(plan_for_app(&world, web().with_default_size()).await.unwrap().action, Action::Unchanged);
    assert_says(plan_for_app(&world, renamed()).await.unwrap_err(), &["`web` runs on `docker-large`"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_deploys_lease_is_kept_here_and_elsewhere() {
    for is_elsewhere in [false, true] {
        let world = world();
        world.kill_after("tx", world.up("app", flat(json!({"size": "docker-large"})), &Host::new())).await;
        world.wire.reset();
        let machine = if is_elsewhere { world.on_another_machine() } else { world.clone() };
        machine.up("app", web().with_default_size(), &Policy::approve()).await.unwrap();
        assert!(world.only_lease().running.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn taking_the_size_out_again_after_an_interrupted_resize_keeps_the_old_lease() {
    let world = world();
    let old = world.up("app", flat(json!({"size": "docker-small"})), &Host::new()).await.unwrap().result.lease_uuid;
    world.kill_after("tx", world.up("app", flat(json!({"size": "docker-large"})), &Host::new())).await;
    world.wire.reset();
    let up = world.up("app", web().with_default_size(), &Host::new()).await.unwrap();
    let open: Vec<_> = world.leases().iter().filter(|lease| lease.is_open()).map(|lease| lease.uuid).collect();
    assert_eq!((up.result.lease_uuid, open), (old, vec![old]));
}
