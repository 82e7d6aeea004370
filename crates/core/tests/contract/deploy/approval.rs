//! Confirming, editing and declining a plan.

use purser_core::{ErrorKind, ReadinessStatus, Verdict};
use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fault, Fred};
use serde_json::Value;

use crate::support::*;

fn verdict(value: Value) -> Verdict {
    Verdict::from_value(value).unwrap()
}

fn set_b(service: Option<&str>) -> Verdict {
    verdict(json!({"kind": "edit_env", "service": service, "env": {"B": "new"}}))
}

#[tokio::test(start_paused = true)]
async fn after_an_edit_the_host_sees_new_skus_readiness_prices_and_fees() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[pwr(100_000)]);
    let larger = verdict(json!({"kind": "replace_spec", "spec": stack(json!({"size": "docker-small"}))}));
    let host = Host::new().answering([larger]);
    world.deploy(web(), &host).await.unwrap();
    let [before, after] = host.seen().plans.try_into().unwrap();
    assert_eq!((before.readiness.status, after.readiness.status), (ReadinessStatus::Ok, ReadinessStatus::Warn));
    assert_eq!((before.cost.totals, after.cost.totals), (vec![pwr(3600)], vec![pwr(72_000)]));
    assert!(after.fees.create_lease.gas > before.fees.create_lease.gas);
    assert_eq!(world.only_lease().items[1].sku, after.lease_items[1].sku.sku_uuid);
    assert_eq!(host.kinds()[..4], ["readiness_evaluated", "deployment_plan_rendered"].repeat(2));
}

#[tokio::test(start_paused = true)]
async fn edits_have_no_limit() {
    let (world, host) = (World::new(), Host::new().answering(vec![set_b(None); 30]));
    world.deploy(web(), &host).await.unwrap();
    assert_eq!((host.seen().plans.len(), world.leases().len()), (31, 1));
}

#[tokio::test(start_paused = true)]
async fn malformed_storage_is_invalid_at_first_and_in_an_edit() {
    let world = World::new();
    for storage in [json!(""), json!("  "), json!(7), json!(["disk"])] {
        let spec = json!({"image": "nginx", "port": 80, "size": "vault-small", "storage": storage});
        let first = async { world.plan(purser_core::spec::AppSpec::from_value(spec.clone())?).await };
        let edit = Verdict::from_value(json!({"kind": "replace_spec", "spec": spec}));
        for error in [first.await.err(), edit.err()] {
            let error = error.unwrap();
            assert_fails(&error, "INVALID_CONFIG", json!({}));
            assert_says(error, &["storage"]);
        }
    }
    assert_eq!(world.wire.sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn only_a_confirmed_plan_reaches_the_recap() {
    let world = World::new();
    let host = Host::new().answering([set_b(None), verdict(json!("cancel"))]);
    world.deploy(web(), &host).await.unwrap_err();
    assert_eq!(host.seen().asked, [Hook::Plan, Hook::Plan]);
    let host = Host::new().answering([verdict(json!("confirm"))]);
    world.deploy(web(), &host).await.unwrap();
    assert_eq!(host.seen().asked, [Hook::Plan, Hook::Confirm]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_variables_merges_them_and_keeps_the_chosen_sku() {
    let world = World::new();
    let second = world.sandbox.sku(Fred::Second, "docker-medium").unwrap();
    let spec = flat(json!({"size": "docker-medium", "env": {"A": "kept", "B": "old"}}));
    let host = Host::new().picking(second).answering([set_b(None)]);
    world.deploy(spec.clone(), &host).await.unwrap();
    let manifest: Value = serde_json::from_slice(&world.only_lease().running.unwrap()).unwrap();
    assert_eq!(manifest["env"], json!({"A": "kept", "B": "new"}));
    assert_eq!(host.seen().asked, [Hook::ResolveSku, Hook::Plan, Hook::Plan, Hook::Confirm]);

    let host = Host::new().picking(second).answering([Verdict::ReplaceSpec(spec.clone().into()), Verdict::Cancel]);
    world.deploy(spec, &host).await.unwrap_err();
    assert_eq!(host.seen().asked, [Hook::ResolveSku, Hook::Plan].repeat(2));
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_a_stacks_variables_must_name_one_of_its_services() {
    let world = World::new();
    for service in [None, Some("cache")] {
        let error = world.deploy(stack(json!({})), &Host::new().answering([set_b(service)])).await.unwrap_err();
        assert_fails(&error, "INVALID_CONFIG", json!({}));
        assert_says(error, &["web, db"]);
    }
    world.assert_nothing_sent();
    world.deploy(stack(json!({})), &Host::new().answering([set_b(Some("db"))])).await.unwrap();
    let manifest: Value = serde_json::from_slice(&world.only_lease().running.unwrap()).unwrap();
    assert_eq!(
        [&manifest["services"]["db"]["env"], &manifest["services"]["web"]["env"]],
        [&json!({"B": "new"}), &json!(null)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_decline_or_a_failing_prompt_sends_and_records_nothing() {
    let world = World::new();
    for host in
        [Host::new().answering([Verdict::Cancel]), Host::new().declining(), Host::new().failing_in(Hook::Confirm)]
    {
        assert_fails(&world.deploy(web(), &host).await.unwrap_err(), "OPERATION_CANCELLED", json!({"partial": null}));
        assert_eq!(host.kinds(), ["readiness_evaluated", "deployment_plan_rendered"]);
    }
    world.assert_nothing_sent();
    assert_eq!(world.purser().history().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_price_that_moves_during_a_prompt_is_asked_about_again() {
    let world = World::new();
    let (sandbox, nano) = (world.sandbox.clone(), world.sandbox.sku(Fred::First, "docker-nano").unwrap());
    let host = Host::new()
        .answering([Verdict::Confirm, Verdict::Cancel])
        .during(Hook::Confirm, move || sandbox.set_price(nano, pwr(7200)).unwrap());
    assert_eq!(*world.deploy(web(), &host).await.unwrap_err().kind(), ErrorKind::Declined);
    assert_eq!(host.seen().plans[1].cost.totals, [pwr(7200)]);
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_price_that_rises_as_the_lease_is_created_starts_nothing_until_it_is_approved() {
    let world = World::new();
    world.sandbox.inject(Fault::PriceChange.times(1).after(1));
    let error = world.up("blog", web(), &Host::new()).await.unwrap_err();
    let lease = world.only_lease();
    assert_eq!((error.kind(), error.lease()), (&ErrorKind::PriceChanged, Some(lease.uuid)));
    assert_eq!((lease.state, lease.uploaded), (LeaseState::Pending, None));

    let host = Host::new();
    world.up("blog", web(), &host).await.unwrap();
    assert_eq!(host.seen().plans[0].cost.totals, [pwr(7200)]);
    assert!(world.only_lease().ready);
}
