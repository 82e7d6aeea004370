//! Which lease a name stands for.

use purser_core::ErrorKind;
use purser_protocol::Clock;
use purser_sandbox::{Fault, Fred};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_name_is_no_old_lease_and_no_missing_app_while_an_open_lease_is_unidentified() {
    for fault in [Fault::ProviderDown, Fault::BackendDown, Fault::Hang] {
        let world = World::new();
        let old = deploy(&world, "blog", web()).await;
        let new =
            deploy(&world.on_another_machine(), "blog", flat(json!({"size": "docker-small", "env": {"V": "2"}}))).await;
        world.sandbox.inject(fault.at(Fred::First));
        for name in ["blog", "shop"] {
            let error = world.purser().find_app(name).await.unwrap_err();
            assert_fails(&error, "QUERY_FAILED", json!({"unidentified_leases": [new]}));
            assert_eq!(
                (error.kind(), error.to_string().contains(&old.to_string())),
                (&ErrorKind::QueryFailed, name == "blog")
            );
        }
        world.sandbox.clear_faults();
        assert_eq!(world.purser().find_app("blog").await.unwrap(), new);
        assert_eq!(*world.purser().find_app("shop").await.unwrap_err().kind(), ErrorKind::Missing);
    }
}

#[tokio::test(start_paused = true)]
async fn another_machines_pending_lease_may_be_any_app() {
    let world = World::new();
    let lease = world.on_another_machine().pending().await;
    assert_says(world.purser().find_app("blog").await.unwrap_err(), &["unknown", &format!("{lease} is pending")]);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_was_learnt_outlasts_the_process_the_provider_and_the_lease() {
    let world = World::new();
    let lease = deploy(&world.on_another_machine(), "blog", web()).await;
    world.purser().apps().await.unwrap();
    world.wire.reset();
    world.sandbox.inject(Fault::Hang.at(Fred::First));
    assert_eq!(world.purser().find_app("blog").await.unwrap(), lease);
    assert_eq!(world.wire.count("provider/releases"), 0);
    world.sandbox.clear_faults();
    world.close(lease, &Host::new()).await.unwrap();
    assert_eq!(world.purser().find_app("blog").await.unwrap(), lease);
    assert_eq!(json!(world.purser().known_name(lease).await), "blog");
}

#[tokio::test(start_paused = true)]
async fn the_first_look_for_a_name_learns_more_names_than_a_provider_gives_at_once() {
    let world = World::new();
    let elsewhere = world.on_another_machine();
    let first = deploy(&elsewhere, "blog", web()).await;
    for number in 0..16 {
        deploy(&elsewhere, &format!("other-{number}"), web()).await;
        world.clock.sleep(seconds(1)).await;
    }
    assert_eq!(world.purser().find_app("blog").await.unwrap(), first);
    world.wire.reset();
    let start = world.clock.elapsed();
    assert_eq!(world.purser().find_app("blog").await.unwrap(), first);
    assert_eq!((world.wire.count("provider/releases"), world.clock.elapsed()), (0, start));
}

#[tokio::test(start_paused = true)]
async fn names_that_version_1_stored_are_read() {
    let world = World::new();
    let lease = deploy(&world.on_another_machine(), "blog", web()).await;
    let scope = purser_core::Scope::new(format!("{}#names", world.network.chain_id), world.address().clone());
    let document = format!(r#"{{"version":1,"memo":{{"{lease}":"blog"}}}}"#);
    world.journal.write(&scope, &purser_core::Entry::new("names", false, document)).await.unwrap();
    world.sandbox.inject(Fault::ProviderDown);
    assert_eq!(world.purser().find_app("blog").await.unwrap(), lease);
}
