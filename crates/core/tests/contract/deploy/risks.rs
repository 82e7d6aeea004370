//! Likely losses, which a blanket approval does not accept.

use purser_core::{ErrorKind, Policy, RiskKind, spec::AppSpec};
use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fault, Fred, NewSku};

use crate::support::*;

async fn risks(world: &World, spec: AppSpec) -> Vec<RiskKind> {
    world.plan(spec).await.unwrap().risks.iter().map(|risk| risk.name).collect()
}

#[tokio::test(start_paused = true)]
async fn a_storage_item_must_be_accepted_by_name() {
    let world = World::new();
    let spec = flat(json!({"size": "vault-small", "storage": "storage-10g"}));
    for policy in [Policy::approve(), Policy::approve().accept_risk(RiskKind::DataLoss)] {
        let error = world.deploy(spec.clone(), &policy).await.unwrap_err();
        assert_fails(&error, "OPERATION_CANCELLED", json!({"approval_needed": true, "risk": "storage"}));
        assert_says(error, &["a `size` that has disk"]);
    }
    world.assert_nothing_sent();
    world.deploy(spec, &Policy::approve().accept_risk("storage".parse().unwrap())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_loss_that_the_storage_risk_warns_of_is_explained_when_it_comes() {
    let world = World::new();
    world.sandbox.add_sku(NewSku::daily(Fred::First, "disk", pwr(86_400))).unwrap();
    let error = world.deploy(stack(json!({"storage": "disk"})), &Host::new()).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::LeaseEnded(LeaseState::Rejected));
    assert_says(&error, &["only transaction fees were spent"]);
    assert_says(error.next_step().unwrap(), &["`storage`"]);
}

#[tokio::test(start_paused = true)]
async fn two_apps_with_a_service_of_one_name_on_one_provider_are_a_risk() {
    let world = World::new();
    let first = world.running(stack(json!({}))).await;
    let shop = json!({"shop": {"image": "caddy"}, "db": {"image": "postgres:18"}});
    let error = world.deploy(stack(json!({"services": shop})), &Policy::approve()).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "shared-service-name"}));
    assert_says(error, &["`db`", &first.to_string(), "Rename"]);
    assert_eq!(world.leases().len(), 1);

    let only_db = stack(json!({"services": {"db": {"image": "redis"}}}));
    assert_eq!(risks(&world, only_db).await, [RiskKind::SharedServiceName]);
    assert_eq!(risks(&world, stack(json!({"services": shop, "size": "vault-small"}))).await, []);
}

#[tokio::test(start_paused = true)]
async fn apps_of_one_service_may_share_its_name() {
    let world = World::new();
    world.running(web()).await;
    assert_eq!(risks(&world, flat(json!({"image": "caddy"}))).await, []);
}

#[tokio::test(start_paused = true)]
async fn an_open_lease_that_cannot_be_identified_is_a_risk() {
    let world = World::new();
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.sandbox.inject(Fault::ProviderDown);
    let newer = flat(json!({"image": "nginx:1.28"}));
    let error = world.on_another_machine().up("blog", newer, &Policy::approve()).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "unidentified-lease"}));
    assert_says(error, &[&lease.to_string()]);
    assert_eq!(world.leases().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_risk_that_appears_after_the_approval_is_asked_about() {
    let world = World::new();
    let (sandbox, tenant) = (world.sandbox.clone(), world.address().clone());
    let host = Host::new().during(Hook::Confirm, move || {
        let sku_uuid = sandbox.sku(Fred::First, "docker-nano").unwrap();
        let item = purser_protocol::chain::NewItem { sku_uuid, quantity: 1, service_name: Some("db".to_owned()) };
        let hash = purser_protocol::MetaHash::of(b"never uploaded");
        let message = purser_protocol::chain::Message::CreateLease(vec![item], Some(hash)).encode(&tenant);
        sandbox.send_as_other_client(&tenant, vec![message], 0).unwrap();
    });
    world.deploy(stack(json!({})), &host).await.unwrap();
    assert_eq!(host.seen().prompts.iter().map(|recap| recap.risks.len()).collect::<Vec<_>>(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_blanket_approval_accepts_warnings() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[pwr(7200)]);
    assert_says(world.plan(web()).await.unwrap().text, &["warning: "]);
    world.deploy(web(), &Policy::approve()).await.unwrap();
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn another_machines_pending_lease_is_waited_for_until_it_shows_its_name() {
    for (name, leases) in [("blog", 1), ("shop", 2)] {
        let world = World::with(purser_sandbox::Options::default().start_time(seconds(30)));
        let (other, policy) = (world.on_another_machine(), Policy::approve().accept_risk(RiskKind::DataLoss));
        let later = async {
            tokio::time::sleep(seconds(5)).await;
            other.up(name, flat(json!({"image": "nginx:1.28"})), &policy).await
        };
        let (first, second) = tokio::join!(world.up("blog", web(), &policy), later);
        first.unwrap();
        assert_eq!(second.unwrap().action == purser_core::Action::Updated, name == "blog");
        assert_eq!(world.leases().len(), leases);
    }
}

#[tokio::test(start_paused = true)]
async fn another_machines_lease_that_stays_pending_is_a_risk() {
    let world = World::new();
    let lease = world.pending().await;
    let error = world.on_another_machine().up("blog", web(), &Policy::approve()).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "unidentified-lease"}));
    assert_says(error, &[&lease.to_string(), "pending"]);
    assert_eq!(world.leases().len(), 1);
}
