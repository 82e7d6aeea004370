//! Published images: what a registry says of them, which start follows a moved tag, and which are refused.

use purser_protocol::{Http, MetaHash, Request, TransportFault};
use purser_sandbox::{Fault, NewImage, Target};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn the_registry_answers_for_the_images_that_it_was_told_of() {
    let tenant = Tenant::new();
    let get = |route: &str| {
        let url = format!("https://registry-1.docker.io/v2/library/postgres/{route}");
        tenant.sandbox.send(Request::get(url.parse().unwrap()))
    };
    let digest =
        tenant.sandbox.publish_image("postgres:17", NewImage::default().volume("/data").port("5432/tcp")).unwrap();
    let manifest = get("manifests/17").await.unwrap();
    assert_eq!(format!("sha256:{}", MetaHash::of(&manifest.body)), digest);
    let blob = format!("blobs/{}", parsed(manifest).1["config"]["digest"].as_str().unwrap());
    let declared = json!({"Volumes": {"/data": {}}, "ExposedPorts": {"5432/tcp": {}}, "Labels": {}});
    assert_eq!(parsed(get(&blob).await.unwrap()).1["config"], declared);

    assert_eq!(get("manifests/18").await.unwrap_err().fault, TransportFault::UnknownHost);
    tenant.sandbox.inject(Fault::RateLimited.on(Target::Registry).times(1));
    assert_eq!(get("manifests/17").await.unwrap().status, 429);
    tenant.sandbox.withdraw_image("postgres:17").unwrap();
    assert_eq!(get("manifests/17").await.unwrap().status, 404);
    assert_eq!(tenant.lease(tenant.deploy(tenant.nano(), DATABASE).await).reason, "image pull failed");
    let pinned = json!({"image": format!("postgres:17@{digest}")}).to_string();
    assert!(tenant.lease(tenant.deploy(tenant.small(), &pinned).await).holds_data());
}

#[tokio::test(start_paused = true)]
async fn the_first_provider_follows_a_moved_tag_when_it_pulls_and_the_second_only_for_a_new_manifest() {
    const CHANGED: &str = r#"{"image":"nginx:1.27"}"#;
    let tenant = Tenant::new();
    for (sku, expected) in [(tenant.nano(), [0, 0, 2, 3, 4]), (tenant.vault(), [0, 0, 0, 0, 4])] {
        let publish = |number| tenant.sandbox.publish_image("nginx:1.27", NewImage::default().build(number)).unwrap();
        let mut builds = vec![publish(0)];
        let lease = tenant.deploy(sku, WEB).await;
        builds.push(publish(1));
        tenant.restart(lease, KEY).await;
        builds.push(publish(2));
        tenant.update(lease, WEB, OTHER_KEY).await;
        builds.push(publish(3));
        tenant.sandbox.crash(lease).unwrap();
        tenant.wait(5 * MINUTE).await;
        builds.push(publish(4));
        tenant.update(lease, CHANGED, Some("5f0c1d2e-3a4b-4c5d-8e6f-708192a3b4c7")).await;
        let ran: Vec<_> = tenant.lease(lease).starts.iter().map(|start| start.images["app"].clone()).collect();
        assert_eq!(ran, expected.map(|number| builds[number].clone()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_moved_to_a_broken_build_breaks_the_first_providers_rollback_unseen() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.sandbox.publish_image("nginx:1.27", NewImage::default().exits()).unwrap();
    tenant.update(lease, WEB, None).await;
    assert_eq!(
        (tenant.condition(lease).await, tenant.lease(lease).is_alive()),
        (json!(["ready", 1, "UpdateFailed"]), false)
    );
    tenant.wait(15 * MINUTE).await;
    assert_eq!(tenant.lease(lease).reason, "provision failed 3 times");
}

#[tokio::test(start_paused = true)]
async fn the_second_provider_refuses_some_images_as_if_their_pull_had_failed() {
    let tenant = Tenant::new();
    let volumes = |paths: &[&str]| paths.iter().fold(NewImage::default(), |image, path| image.volume(path));
    let many = |count| (0..count).fold(NewImage::default(), |image, number| image.volume(&format!("/{number}")));
    let label = |name| NewImage::default().label(name, "x");
    let refused = [
        volumes(&["/data/"]),
        volumes(&["data"]),
        volumes(&["/tmp"]),
        volumes(&["/dev/shm"]),
        volumes(&["/data", "/data/logs"]),
        many(17),
        label("Traefik.enable"),
        label("com.docker.compose.oneoff"),
    ];
    let taken = [
        volumes(&["/tmp/cache", "/data", "/database", "/devices"]),
        many(16),
        label("com.docker.compose.image.builder"),
    ];
    for (images, reason) in [(refused.as_slice(), "image pull failed"), (&taken, "")] {
        for image in images {
            tenant.sandbox.publish_image("nginx:1.27", image.clone()).unwrap();
            assert_eq!(tenant.lease(tenant.deploy(tenant.vault(), WEB).await).reason, reason, "{image:?}");
            assert!(tenant.lease(tenant.deploy(tenant.nano(), WEB).await).ready);
            tenant.wait(1).await;
        }
    }
}
