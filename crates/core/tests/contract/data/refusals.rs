//! What a provider would take and then fail on is refused, or named as a risk, before anything is sent.

use purser_sandbox::{Fault, Fred};
use serde_json::Value;

use super::*;

fn with_env(env: Value) -> AppSpec {
    flat(json!({"image": "nginx:1", "size": "docker-small", "env": env}))
}

/// A manifest of about this many times 100 kB.
fn large(hundreds: usize, version: usize) -> AppSpec {
    with_env((0..hundreds).map(|number| (format!("V{version}_{number}"), "x".repeat(100_000))).collect())
}

#[tokio::test(start_paused = true)]
async fn what_no_container_can_start_with_is_sent_neither_in_a_deploy_nor_in_an_update() {
    let (empty, running) = (world(), world());
    shop(&running, with_env(json!({"KEY": "x".repeat(131_071 - "KEY=".len())}))).await;
    let argument = flat(json!({"image": "nginx:1", "size": "docker-small", "args": ["ok", "s3cret\0"]}));
    for (spec, said) in [
        (with_env(json!({"KEY": "x".repeat(131_072 - "KEY=".len())})), "env.KEY: has 131072 bytes"),
        (with_env(json!({"KEY": "s3cret\0"})), "env.KEY: no container can start with a NUL"),
        (argument, "args[1]"),
        (large(8, 1), "can never be sent as an update"),
    ] {
        for world in [&empty, &running] {
            let error = world.up("shop", spec.clone(), &Host::new()).await.unwrap_err();
            assert_says(&error, &[said]);
            assert_omits(json!(error), &["s3cret"]);
        }
    }
    empty.assert_nothing_sent();
    assert_eq!(running.wire.count(UPDATE), 0);
}

#[tokio::test(start_paused = true)]
async fn a_replica_may_not_have_the_name_of_a_service() {
    for (replicas, other, is_refused) in
        [(2, "web-1", true), (2, "web-0", true), (2, "web-2", false), (1, "web-0", false), (2, "web-01", false)]
    {
        for size in ["docker-small", "vault-small"] {
            let services = json!({"web": {"image": "nginx:1", "replicas": replicas}, other: {"image": "nginx:1"}});
            let plan = plan(&world(), stack(json!({"services": services, "size": size}))).await.unwrap();
            assert_eq!(plan.require_valid_manifest().is_err(), is_refused, "{replicas} beside {other}");
        }
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn an_update_that_leaves_no_room_for_its_own_undoing_is_refused_and_the_app_stays_manageable() {
    let world = world();
    let lease = shop(&world, large(7, 1)).await;
    for version in 2..=7 {
        shop(&world, large(7, version)).await;
    }
    assert_says(world.up("shop", large(7, 8), &Host::new()).await.unwrap_err(), &["7 releases", "would undo it"]);
    shop(&world, app("nginx:2")).await;
    world.purser().restart(lease, &Policy::approve(), &world.options).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_fee_that_will_probably_buy_nothing_is_a_risk() {
    let world = world();
    let foreign = world.up("shop", app("quay.io/me/app:1"), &Policy::approve()).await.unwrap_err();
    assert_needs(&foreign, "likely-rejected", &["quay.io"]);
    world.sandbox.inject(Fault::ProviderDown.at(Fred::First));
    let silent = world.up("shop", app("nginx:1"), &Policy::approve()).await.unwrap_err();
    assert_needs(&silent, "likely-rejected", &["did not answer"]);
    world.assert_nothing_sent();
    assert_eq!(risks(&world, sized("nginx:1", "vault-small")).await, []);
}

#[tokio::test(start_paused = true)]
async fn the_providers_version_is_told_from_its_health_before_the_plan_is_judged() {
    let mut world = world_of_known_sizes();
    world.fred = Default::default();
    let image = NewImage::default;
    let many = (0..17).fold(image(), |image, number| image.volume(&format!("/data{number}")));
    for (odd, said) in [
        (image().volume("/tmp"), "a folder that the provider mounts"),
        (image().volume("/data/"), "without a final `/`"),
        (image().volume("/data").volume("/data/db"), "lies inside another"),
        (image().label("traefik.enable", "true"), "which providers reserve"),
        (many, "has 17 VOLUMEs"),
    ] {
        publish(&world, "odd:1", odd);
        let error = world.up("shop", sized("odd:1", "vault-small"), &Policy::approve()).await.unwrap_err();
        assert_needs(&error, "likely-rejected", &["v0.14", said]);
        assert_eq!(risks(&world, app("odd:1")).await, []);
    }
    let labelled = |size| flat(json!({"image": "nginx:1", "size": size, "labels": {"com.docker.compose.x": "y"}}));
    assert_says(plan(&world, labelled("vault-small")).await.unwrap().text, &["INVALID under v0.14"]);
    assert_says(plan(&world, labelled("docker-small")).await.unwrap().text, &["valid under v0.13"]);
}

#[tokio::test(start_paused = true)]
async fn two_apps_of_one_service_each_may_share_its_name_only_on_networks_of_their_own() {
    for (size, expected) in [("docker-small", &[RiskKind::SharedServiceName][..]), ("vault-small", &[])] {
        let (world, spec) =
            (world_of_known_sizes(), stack(json!({"services": {"db": {"image": "postgres:17"}}, "size": size})));
        world.up("staging", spec.clone(), &Host::new()).await.unwrap();
        assert_eq!(risks(&world, spec).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_port_that_the_image_does_not_expose_is_a_warning() {
    let world = world();
    publish(&world, "site:1", NewImage::default().port("3000/tcp"));
    assert_says(plan(&world, app("site:1")).await.unwrap().text, &["served from port 80, but site:1 EXPOSEs 3000"]);
    let right = flat(json!({"image": "site:1", "port": 3000}));
    assert_omits(plan(&world, right).await.unwrap().text, &["EXPOSE"]);
}
