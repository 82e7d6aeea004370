//! The last failure, at which Fred v0.13 closes a lease.

use purser_sandbox::{Fault, Target};

use super::*;

fn version(number: u32, size: &str) -> AppSpec {
    flat(json!({"image": "postgres:17", "size": size, "env": {"VERSION": number.to_string()}}))
}

fn exits(size: &str) -> AppSpec {
    flat(json!({"image": "postgres:17", "size": size, "command": ["false"]}))
}

async fn fail_twice(world: &World, size: &str) -> Vec<String> {
    let mut errors = Vec::new();
    for _ in 0..2 {
        errors.push(world.up("shop", exits(size), &Policy::approve()).await.unwrap_err().to_string());
        pass(15).await;
    }
    errors
}

#[tokio::test(start_paused = true)]
async fn each_failed_update_says_how_many_are_left_and_the_last_is_a_risk() {
    let (world, size) = (world(), "docker-small");
    let lease = shop(&world, version(1, size)).await;
    let errors = fail_twice(&world, size).await;
    assert_says(&errors[0], &["2 failures left"]);
    assert_says(&errors[1], &["1 failure left"]);
    let (purser, yes) = (world.purser(), Policy::approve());
    for error in [
        world.up("shop", version(2, size), &yes).await.unwrap_err(),
        purser.restart(lease, &yes, &world.options).await.unwrap_err(),
    ] {
        assert_needs(&error, "data-loss", &["2 failures", "closes it at the third"]);
    }
    assert_says(world.up("shop", exits(size), &Host::new()).await.unwrap_err(), &["no failures left"]);
    assert_eq!(risks(&world, version(2, size)).await, [RiskKind::DataLoss]);
}

#[tokio::test(start_paused = true)]
async fn a_restart_saves_a_lease_that_has_crashed_for_the_last_time_and_needs_no_risk() {
    for is_noticed in [true, false] {
        let world = world();
        let lease = shop(&world, version(1, "docker-small")).await;
        fail_twice(&world, "docker-small").await;
        if is_noticed { world.sandbox.crash(lease) } else { world.sandbox.crash_unnoticed(lease) }.unwrap();
        world.purser().restart(lease, &Policy::approve(), &world.options).await.unwrap();
        pass(SWEEPS).await;
        assert!(world.only_lease().is_alive() && world.only_lease().holds_data());
    }
}

#[tokio::test(start_paused = true)]
async fn failed_updates_are_no_risk_on_a_provider_that_does_not_count_them() {
    let world = world();
    shop(&world, version(1, "vault-small")).await;
    assert_omits(fail_twice(&world, "vault-small").await.concat(), &["left"]);
    assert_eq!(risks(&world, version(2, "vault-small")).await, []);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_update_is_not_sent_once_its_failure_could_be_the_last() {
    let world = world();
    let lease = shop(&world, version(1, "docker-small")).await;
    world.up("shop", exits("docker-small"), &Host::new()).await.unwrap_err();
    world.wire.before(UPDATE, |wire| wire.sandbox.inject(Fault::LostRequest.on(Target::Provider).times(1)));
    world.kill_after(UPDATE, world.up("shop", exits("docker-small"), &Host::new())).await;
    pass(60).await;
    world.sandbox.crash(lease).unwrap();
    assert_eq!(resume(&world).await[0].outcome, Some(purser_core::Outcome::Cancelled));
    assert_eq!(world.only_lease().fail_count, 2);
}
