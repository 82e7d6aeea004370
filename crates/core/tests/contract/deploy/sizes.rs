//! From names to SKUs and lease items.

use prost::Message;
use purser_core::{Policy, Verdict, spec::AppSpec};
use purser_protocol::proto::{billing::MsgCreateLease, cosmos::tx::v1beta1::Tx};
use purser_sandbox::{Fred, NewSku};
use serde_json::Value;

use crate::support::*;

fn with_storage(storage: &str) -> AppSpec {
    stack(json!({"size": "vault-small", "storage": storage}))
}

#[tokio::test(start_paused = true)]
async fn items_are_one_for_each_service_and_then_storage_each_with_its_sku() {
    let world = World::new();
    let sku = |name: &str, price, unit: &str| {
        json!({
            "skuUuid": world.sandbox.sku(Fred::Second, name).unwrap(),
            "providerUuid": world.sandbox.provider_uuid(Fred::Second),
            "name": name, "active": true, "price": price, "billingUnit": unit,
        })
    };
    let compute = sku("vault-small", mfx(36_000), "hour");
    assert_eq!(
        json!(world.plan(with_storage("storage-10g")).await.unwrap().lease_items),
        json!([
            {"kind": "compute", "sku": compute, "quantity": 1, "serviceName": "web"},
            {"kind": "compute", "sku": compute, "quantity": 1, "serviceName": "db"},
            {"kind": "storage", "sku": sku("storage-10g", pwr(86_400), "day"), "quantity": 1},
        ])
    );
    let items = world.plan(flat(json!({"size": "vault-small"}))).await.unwrap().lease_items;
    assert_eq!(json!(items), json!([{"kind": "compute", "sku": compute, "quantity": 1}]));
}

#[tokio::test(start_paused = true)]
async fn the_simulation_and_the_lease_have_the_plans_items_in_its_order() {
    let (world, host) = (World::new(), Host::new());
    world.deploy(with_storage("storage-10g"), &host).await.unwrap();
    let skus = host.seen().plans[0].lease_items.iter().map(|item| item.sku.sku_uuid.to_string()).collect::<Vec<_>>();
    let planned: Vec<_> = skus.into_iter().zip(["web", "db", "storage"].map(String::from)).collect();

    let simulation = world.wire.sent().into_iter().find(|sent| sent.name == "Simulate").unwrap();
    let call: Value = serde_json::from_slice(&simulation.request.body).unwrap();
    let tx = Tx::decode(&*hex::decode(call["params"]["data"].as_str().unwrap()).unwrap()).unwrap();
    let simulated = MsgCreateLease::decode(&*tx.body.unwrap().messages[0].value).unwrap().items;
    assert_eq!(simulated.into_iter().map(|item| (item.sku_uuid, item.service_name)).collect::<Vec<_>>(), planned);
    let leased = world.only_lease().items.into_iter().map(|item| (item.sku.to_string(), item.service_name));
    assert_eq!(leased.collect::<Vec<_>>(), planned);
}

#[tokio::test(start_paused = true)]
async fn a_service_may_have_its_own_size_and_replicas() {
    let world = World::new();
    let services = json!({"web": {"image": "nginx", "replicas": 3}, "db": {"image": "redis", "size": "docker-small"}});
    world.running(stack(json!({"services": services}))).await;
    let sku = |name| world.sandbox.sku(Fred::First, name).unwrap();
    let items: Vec<_> = world.only_lease().items.iter().map(|item| (item.sku, item.quantity)).collect();
    assert_eq!(items, [(sku("docker-nano"), 3), (sku("docker-small"), 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_sku_id_overrides_the_size_but_not_a_conflicting_provider() {
    let world = World::new();
    let small = world.sandbox.sku(Fred::First, "docker-small").unwrap();
    let plan = world.plan(flat(json!({"size": "no-such-size", "skuUuid": small}))).await.unwrap();
    assert_eq!(plan.lease_items[0].sku.name, "docker-small");
    assert_omits(plan.text, &["no-such-size"]);

    let conflict = json!({"skuUuid": small, "providerUuid": world.sandbox.provider_uuid(Fred::Second)});
    assert_fails(&world.plan(flat(conflict)).await.unwrap_err(), "INVALID_CONFIG", json!({}));
    world.sandbox.set_sku_active(small, false).unwrap();
    assert_fails(&world.plan(flat(json!({"skuUuid": small}))).await.unwrap_err(), "QUERY_FAILED", json!({}));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_size_gets_the_nearest_name_or_the_providers_that_offer_it() {
    let world = World::new();
    let error = world.plan(flat(json!({"size": "docker-smal"}))).await.unwrap_err();
    assert_fails(&error, "QUERY_FAILED", json!({}));
    assert!(!error.is_retryable());
    assert_says(error, &["did you mean `docker-small`?", "vault-large"]);
    let [first, second] = [Fred::First, Fred::Second].map(|fred| world.sandbox.provider_uuid(fred).to_string());
    assert_says(world.plan(flat(json!({"providerUuid": second}))).await.unwrap_err(), &[&first]);
}

#[tokio::test(start_paused = true)]
async fn the_host_chooses_among_compute_skus_of_one_name_but_never_among_storage() {
    let world = World::new();
    let second = world.sandbox.sku(Fred::Second, "docker-medium").unwrap();
    let host = Host::new().picking(second);
    world.deploy(flat(json!({"size": "docker-medium"})), &host).await.unwrap();
    assert_eq!(world.only_lease().items[0].sku, second);
    assert_eq!(host.seen().asked, [Hook::ResolveSku, Hook::Plan, Hook::Confirm]);
    assert_eq!(host.events("sku_ambiguous"), [json!({"kind": "sku_ambiguous", "candidates": host.seen().candidates})]);

    let twin = world.sandbox.add_sku(NewSku::daily(Fred::Second, "storage-10g", pwr(86_400))).unwrap();
    let host = Host::new().picking(twin);
    assert_fails(&world.deploy(with_storage("storage-10g"), &host).await.unwrap_err(), "SKU_AMBIGUOUS", json!({}));
    assert_eq!((host.seen().asked, host.kinds()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn without_a_choice_an_ambiguous_size_fails_with_its_candidates() {
    let world = World::new();
    let spec = flat(json!({"size": "docker-medium"}));
    let error = world.deploy(spec.clone(), &Policy::approve()).await.unwrap_err();
    assert_fails(&error, "SKU_AMBIGUOUS", json!({"reason": "AMBIGUOUS_SKU_NAME", "size": "docker-medium"}));
    for (index, fred) in [Fred::First, Fred::Second].into_iter().enumerate() {
        let sku = world.sandbox.sku(fred, "docker-medium").unwrap();
        assert_eq!(error.details()["candidates"][index]["skuUuid"], json!(sku));
        assert_says(&error, &[&sku.to_string()]);
    }
    assert_says(&error, &["0.108 PWR/hour", "0.072 PWR/hour"]);
    let stray = Host::new().picking(world.sandbox.sku(Fred::First, "docker-large").unwrap());
    assert_fails(&world.deploy(spec, &stray).await.unwrap_err(), "INVALID_CONFIG", json!({}));
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_size_is_not_ambiguous_for_a_provider_that_takes_no_leases() {
    let world = World::new();
    world.sandbox.set_provider_active(Fred::First, false).unwrap();
    let plan = world.plan(flat(json!({"size": "docker-medium"}))).await.unwrap();
    assert_eq!(plan.provider_uuid, Some(world.sandbox.provider_uuid(Fred::Second)));
}

#[tokio::test(start_paused = true)]
async fn storage_is_found_among_the_compute_providers_skus_before_the_first_prompt() {
    let world = World::new();
    world.sandbox.add_sku(NewSku::daily(Fred::First, "storage-10g", pwr(86_400))).unwrap();
    let host = Host::new().answering([Verdict::Cancel]);
    world.deploy(with_storage(" storage-10g "), &host).await.unwrap_err();
    let storage = host.seen().plans[0].lease_items[2].sku.sku_uuid;
    assert_eq!(storage, world.sandbox.sku(Fred::Second, "storage-10g").unwrap());
}

#[tokio::test(start_paused = true)]
async fn missing_or_ambiguous_storage_fails_before_any_simulation() {
    let world = World::new();
    world.sandbox.add_sku(NewSku::daily(Fred::Second, "storage-10g", pwr(86_400))).unwrap();
    for (storage, code) in [("docker-nano", "QUERY_FAILED"), ("storage-10g", "SKU_AMBIGUOUS")] {
        let error = world.deploy(with_storage(storage), &Host::new()).await.unwrap_err();
        let provider = world.sandbox.provider_uuid(Fred::Second);
        assert_fails(&error, code, json!({"selection": "storage", "storage": storage, "providerUuid": provider}));
    }
    assert_eq!(world.wire.count("Simulate"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_storage_error_says_whether_it_followed_an_edit() {
    let world = World::new();
    let error = world.deploy(with_storage("none"), &Host::new()).await.unwrap_err();
    assert_fails(&error, "QUERY_FAILED", json!({"selection": "storage", "phase": "initial"}));
    let host = Host::new().answering([Verdict::ReplaceSpec(with_storage("none").into())]);
    let error = world.deploy(web(), &host).await.unwrap_err();
    assert_fails(&error, "QUERY_FAILED", json!({"selection": "storage", "phase": "post_edit"}));
}

#[tokio::test(start_paused = true)]
async fn duplicate_storage_names_advise_another_provider_or_a_catalog_fix() {
    let world = World::new();
    world.sandbox.add_sku(NewSku::daily(Fred::Second, "storage-10g", pwr(86_400))).unwrap();
    let error = world.plan(with_storage("storage-10g")).await.unwrap_err();
    assert_says(error.next_step().unwrap(), &["another provider", "catalog"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_named_storage_cannot_stand_beside_a_storage_item() {
    let world = World::new();
    let services = json!({"storage": {"image": "minio/minio"}});
    let spec = stack(json!({"size": "vault-small", "storage": "storage-10g", "services": services}));
    assert_fails(&world.plan(spec).await.unwrap_err(), "INVALID_CONFIG", json!({}));
}
