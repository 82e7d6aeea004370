//! Restoring a closed lease's data into a new lease.

use purser_core::{DeployResult, Error, ErrorKind, FlowHooks, Options, Policy};
use purser_protocol::{LeaseUuid, chain::LeaseState};
use purser_sandbox::{Fault, NewImage};

use crate::support::*;

const RESTORE: &str = "provider/restore";

async fn closed(world: &World, size: &str) -> LeaseUuid {
    let host = Host::new();
    world.sandbox.publish_image("nginx:2", NewImage::default().volume("/data")).unwrap();
    world.up("blog", flat(json!({"size": size, "customDomain": DOMAIN})), &host).await.unwrap();
    let lease =
        world.up("blog", flat(json!({"size": size, "image": "nginx:2"})), &host).await.unwrap().result.lease_uuid;
    world.close(lease, &host).await.unwrap();
    world.wire.reset();
    tokio::time::sleep(seconds(15)).await;
    lease
}

async fn restore(world: &World, lease: LeaseUuid, hooks: &dyn FlowHooks<DeployResult>) -> Result<DeployResult, Error> {
    Box::pin(world.purser().restore(lease, hooks, &world.options)).await
}

#[tokio::test(start_paused = true)]
async fn a_restored_app_has_its_name_manifest_and_domain_again() {
    let (world, host) = (World::new(), Host::new());
    let old = closed(&world, "vault-small").await;
    let world = world.on_another_machine();
    let restored = restore(&world, old, &host).await.unwrap();
    assert_says(&host.seen().prompts[0].text, &["Restore the app", "keeps until", "0.036 MFX/hour", "is set again"]);
    assert_eq!((restored.custom_domain.unwrap().as_str(), world.wire.count(UPLOAD)), (DOMAIN, 0));
    assert_eq!(world.purser().find_app("blog").await.unwrap(), restored.lease_uuid);
    let same = flat(json!({"size": "vault-small", "image": "nginx:2", "customDomain": DOMAIN}));
    assert_eq!(world.up("blog", same, &Host::new().declining()).await.unwrap().result.lease_uuid, restored.lease_uuid);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_paid_where_there_is_nothing_to_restore_or_the_app_runs() {
    let (world, host) = (World::new(), Host::new());
    let (destroyed, retained) = (closed(&world, "docker-small").await, closed(&world, "vault-small").await);
    let running = world.up("blog", web(), &host).await.unwrap().result.lease_uuid;
    let paid = world.messages();
    for (lease, kind) in
        [(destroyed, ErrorKind::NotRetained), (retained, ErrorKind::AppExists), (running, ErrorKind::InvalidInput)]
    {
        assert_eq!(*restore(&world, lease, &host).await.unwrap_err().kind(), kind);
    }
    assert_eq!(world.messages(), paid);
}

#[tokio::test(start_paused = true)]
async fn an_error_never_ends_the_new_lease_and_the_same_command_goes_on_with_it() {
    let (world, host) = (World::new(), Host::new());
    let old = closed(&world, "vault-small").await;
    world.sandbox.inject(Fault::ProviderFull);
    assert!(restore(&world, old, &host).await.unwrap_err().unfinished().is_some());
    assert_eq!(world.leases()[1].state, LeaseState::Pending);
    world.wire.reset();
    world.kill_after(RESTORE, restore(&world, old, &host)).await;
    let restored = restore(&world, old, &host).await.unwrap();
    assert_eq!((restored.lease_uuid, world.leases().len(), host.seen().prompts.len()), (world.leases()[1].uuid, 2, 1));
}

#[tokio::test(start_paused = true)]
async fn an_app_that_ran_out_of_credit_is_restored_only_with_an_approved_purchase() {
    let world = World::new().wallet(&[mfx(100 * TOKEN), pwr(100 * TOKEN)], &[mfx(100_000)]);
    world.sandbox.publish_image("nginx:1.27", NewImage::default().volume("/data")).unwrap();
    let old = world.up("blog", flat(json!({"size": "vault-small"})), &Host::new()).await.unwrap().result.lease_uuid;
    tokio::time::sleep(seconds(2 * 86_400)).await;
    assert_says(restore(&world, old, &Policy::approve()).await.unwrap_err(), &["of credit has not been approved"]);
    let funded = world.with_options(Options::default().fund(mfx(TOKEN)));
    restore(&funded, old, &Policy::approve().fund_up_to(mfx(TOKEN))).await.unwrap();
    assert_eq!(world.messages(), ["CreateLease", "FundCredit+CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_was_restored_beside_its_app_is_never_closed_without_a_risk() {
    let (world, host) = (World::new(), Host::new());
    let (old, again) = (closed(&world, "vault-small").await, flat(json!({"size": "vault-small", "image": "nginx:3"})));
    world.up("blog", again.clone(), &Host::new()).await.unwrap();
    restore(&world.on_another_machine(), old, &host).await.unwrap();
    assert_says(&host.seen().prompts[0].text, &["name is not known"]);
    assert_says(world.up("blog", again, &Policy::approve()).await.unwrap_err(), &["data-loss", "is destroyed"]);
}
