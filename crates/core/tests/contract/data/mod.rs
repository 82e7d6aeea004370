//! Nothing is destroyed without an accepted risk.

mod backups;
mod decisions;
mod disks;
mod down;
mod failures;
mod holdings;
mod late;
mod refusals;
mod restoring;
mod tags;
mod undoing;

use purser_core::{Error, Plan, Policy, RiskKind, spec::AppSpec};
use purser_protocol::LeaseUuid;
use purser_sandbox::{NewImage, built_in_sizes};

use crate::support::*;

const UPDATE: &str = "provider/update";
const PGDATA: &str = "/var/lib/postgresql/data";
/// Long enough for Fred v0.13 to start a stored manifest three times, and close the lease.
const SWEEPS: u64 = 3600;

/// A world whose registry has a stateless `nginx:1` to `:3`, and `postgres:17` and `:18` with different `VOLUME`s.
fn world() -> World {
    world_with(purser_sandbox::Options::default())
}

fn world_with(options: purser_sandbox::Options) -> World {
    let world = World::with(options).checking_images();
    for name in ["nginx:1", "nginx:2", "nginx:3"] {
        publish(&world, name, NewImage::default());
    }
    publish(&world, "postgres:17", NewImage::default().volume(PGDATA));
    publish(&world, "postgres:18", NewImage::default().volume("/var/lib/postgresql"));
    world
}

/// The same, for a client that knows which sizes have disk.
fn world_of_known_sizes() -> World {
    let mut world = world();
    world.network = built_in_sizes().fold(world.network.clone(), |all, (size, has_disk)| all.with_disk(size, has_disk));
    world
}

fn publish(world: &World, name: &str, image: NewImage) -> String {
    world.sandbox.publish_image(name, image).unwrap()
}

/// One container on a size that has disk, at the provider that runs Fred v0.13.
fn app(image: &str) -> AppSpec {
    sized(image, "docker-small")
}

fn sized(image: &str, size: &str) -> AppSpec {
    flat(json!({"image": image, "size": size}))
}

/// Deploys `shop`, and waits until a new process can give the provider a command.
async fn shop(world: &World, spec: AppSpec) -> LeaseUuid {
    let lease = world.up("shop", spec, &Host::new()).await.unwrap().result.lease_uuid;
    world.wire.reset();
    pass(15).await;
    lease
}

async fn plan(world: &World, spec: AppSpec) -> Result<Plan, Error> {
    Box::pin(world.purser().plan("shop".parse().ok(), spec, &Host::new(), &world.options)).await
}

async fn risks(world: &World, spec: AppSpec) -> Vec<RiskKind> {
    plan(world, spec).await.unwrap().risks.iter().map(|risk| risk.name).collect()
}

async fn resume(world: &World) -> Vec<purser_core::Resumed> {
    Box::pin(world.purser().resume(&Policy::approve(), &world.options)).await.unwrap()
}

async fn pass(count: u64) {
    tokio::time::sleep(seconds(count)).await;
}

#[track_caller]
fn assert_needs(error: &Error, risk: &str, parts: &[&str]) {
    assert_fails(error, "OPERATION_CANCELLED", json!({"risk": risk}));
    assert_says(error, parts);
}

fn text(manifest: Option<Vec<u8>>) -> String {
    String::from_utf8(manifest.expect("a manifest")).unwrap()
}

fn open(world: &World) -> Vec<LeaseUuid> {
    world.leases().iter().filter(|lease| lease.is_open()).map(|lease| lease.uuid).collect()
}
