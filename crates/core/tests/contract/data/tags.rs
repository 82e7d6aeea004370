//! Tags that move.

use purser_core::{Action, Options};
use purser_sandbox::{Fault, Target};

use super::*;

const LATEST: &str = "ghcr.io/me/app:latest";

fn pulling(world: &World) -> World {
    world.with_options(Options::default().pull())
}

/// The digest of the image that the lease's containers run.
fn running_build(world: &World) -> String {
    let start = world.only_lease().starts.into_iter().rfind(|start| !start.has_failed).unwrap();
    start.images.into_values().next().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_moved_tag_is_said_and_followed_only_when_asked() {
    for size in ["docker-small", "vault-small"] {
        let (world, spec) = (world(), sized(LATEST, size));
        let first = publish(&world, LATEST, NewImage::default());
        shop(&world, spec.clone()).await;
        assert_eq!(
            pulling(&world).up("shop", spec.clone(), &Host::new().declining()).await.unwrap().action,
            Action::Unchanged
        );

        let (second, host, world) =
            (publish(&world, LATEST, NewImage::default().build(2)), Host::new(), world.on_another_machine());
        assert_eq!(world.up("shop", spec.clone(), &host).await.unwrap().action, Action::Unchanged);
        assert_says(json!(host.events("notice")), &["has moved"]);
        assert_eq!(host.events("notice")[0]["advice"], json!([{"kind": "pull"}]));
        assert_eq!(running_build(&world), first);

        assert_eq!(pulling(&world).up("shop", spec.clone(), &host).await.unwrap().action, Action::Updated);
        assert_says(&host.seen().plans[0].changes[0], &[&format!("build {} -> {}", &first[7..19], &second[7..19])]);
        assert_eq!(running_build(&world), second, "{size}");

        let host = Host::new().declining();
        assert_eq!(world.up("shop", spec, &host).await.unwrap().action, Action::Unchanged);
        assert!(host.events("notice").is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn where_nobody_can_tell_whether_latest_has_moved_that_is_said_and_a_pull_still_works() {
    let (world, host) = (World::new(), Host::new());
    publish(&world, LATEST, NewImage::default());
    shop(&world, app(LATEST)).await;
    let second = publish(&world, LATEST, NewImage::default().build(2));
    world.up("shop", app(LATEST), &host).await.unwrap();
    assert_says(json!(host.events("notice")), &["is not known"]);
    assert_eq!(host.events("notice")[0]["advice"], json!([{"kind": "pull"}]));
    pulling(&world).up("shop", app(LATEST), &host).await.unwrap();
    assert_eq!(running_build(&world), second);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_moves_its_volume_is_a_risk_in_any_update() {
    let world = world();
    publish(&world, "postgres:latest", NewImage::default().volume(PGDATA));
    shop(&world, app("postgres:latest")).await;
    publish(&world, "postgres:latest", NewImage::default().volume("/var/lib/postgresql"));
    let with_variable = flat(json!({"image": "postgres:latest", "size": "docker-small", "env": {"TZ": "UTC"}}));
    assert_eq!(risks(&world, with_variable.clone()).await, [RiskKind::DataLoss]);
    assert_eq!(risks(&pulling(&world), app("postgres:latest")).await, [RiskKind::DataLoss]);

    // With the registry silent, the update is held to the build that has the data.
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    world.up("shop", with_variable.clone(), &Policy::approve()).await.unwrap();
    assert!(world.only_lease().losses.is_empty() && text(world.only_lease().running).contains("latest@sha256:"));
    assert_eq!(world.up("shop", with_variable, &Policy::approve()).await.unwrap().action, Action::Unchanged);
}

#[tokio::test(start_paused = true)]
async fn a_bad_build_of_the_same_tag_is_undone_with_the_build_that_worked() {
    let world = world();
    let good = publish(&world, LATEST, NewImage::default());
    shop(&world, app(LATEST)).await;
    publish(&world, LATEST, NewImage::default().build(2).exits());
    assert_says(
        pulling(&world).up("shop", app(LATEST), &Host::new()).await.unwrap_err(),
        &["The last good manifest is back"],
    );
    pass(SWEEPS).await;
    assert_eq!((running_build(&world), world.only_lease().fail_count), (good, 1));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_goes_back_to_the_earlier_build() {
    for size in ["docker-small", "vault-small"] {
        let world = world();
        let first = publish(&world, LATEST, NewImage::default());
        shop(&world, sized(LATEST, size)).await;
        publish(&world, LATEST, NewImage::default().build(2));
        let lease = shop(&pulling(&world), sized(LATEST, size)).await;
        world.purser().rollback(lease, &Policy::approve(), &world.options).await.unwrap();
        assert_eq!(running_build(&world), first, "{size}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_record_alone_is_no_change_and_buys_no_second_lease() {
    let blind = World::new();
    publish(&blind, "nginx:1", NewImage::default());
    shop(&blind, app("nginx:1")).await;
    let checking = blind.checking_images();
    assert_eq!(checking.up("shop", app("nginx:1"), &Host::new().declining()).await.unwrap().action, Action::Unchanged);

    let world = world();
    world.kill_after("tx", world.up("shop", app("nginx:1"), &Host::new())).await;
    world.sandbox.inject(Fault::RateLimited.on(Target::Registry));
    let with_domain = flat(json!({"image": "nginx:1", "size": "docker-small", "customDomain": DOMAIN}));
    world.up("shop", with_domain, &Policy::approve()).await.unwrap();
    assert!(world.only_lease().ready);
}

#[tokio::test(start_paused = true)]
async fn an_app_without_a_name_keeps_its_manifest_byte_for_byte() {
    let world = world();
    world.running(app("postgres:17")).await;
    assert_eq!(text(world.only_lease().uploaded), app("postgres:17").manifest_json(None));
}

#[tokio::test(start_paused = true)]
async fn an_update_of_latest_with_data_and_no_record_is_a_risk_once() {
    let blind = World::new();
    publish(&blind, "postgres:latest", NewImage::default().volume(PGDATA));
    shop(&blind, app("postgres:latest")).await;
    let zoned = |zone| flat(json!({"image": "postgres:latest", "size": "docker-small", "env": {"TZ": zone}}));
    let world = blind.checking_images();
    assert_eq!(risks(&world, zoned("UTC")).await, [RiskKind::DataLoss]);
    shop(&world, zoned("UTC")).await;
    assert_eq!(risks(&world, zoned("CET")).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_pull_that_was_given_up_is_not_sent_by_a_plain_up() {
    let world = world();
    let first = publish(&world, LATEST, NewImage::default());
    shop(&world, app(LATEST)).await;
    publish(&world, LATEST, NewImage::default().build(2));
    world.wire.before(UPDATE, |wire| wire.sandbox.inject(Fault::ServerError.on(Target::Provider).times(1)));
    world.kill_after(UPDATE, pulling(&world).up("shop", app(LATEST), &Host::new())).await;
    assert_eq!(world.up("shop", app(LATEST), &Host::new().declining()).await.unwrap().action, Action::Unchanged);
    assert_eq!(running_build(&world), first);
}
