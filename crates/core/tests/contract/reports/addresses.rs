//! Whether anything answers at an app's address, and which addresses are given at all.

use std::sync::atomic::{AtomicU32, Ordering};

use purser_core::Topic;
use purser_protocol::{Response, TransportError, TransportFault, Trust};
use purser_sandbox::NewImage;

use super::*;

/// What the wire calls a request for `/`.
const PAGE: &str = "provider/";

/// The sandbox's own names are never tried, so the app gets another. No request leaves the wire.
fn with_public_name(world: &World) {
    world.wire.edit_json("provider/connection", |body| {
        if let Some(name) = body.pointer_mut("/connection/services/app/instances/0/fqdn") {
            *name = json!("app.example.test");
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_port_on_which_nothing_answers_is_told_by_up_and_by_doctor() {
    let world = World::new();
    with_public_name(&world);
    world.wire.refuse(PAGE, 502);
    let result = world.up("blog", flat(json!({"port": 8080})), &Host::new()).await.unwrap().result;
    assert_says(&result.warnings[0], &["nothing answers on port 8080 of `app`", "HTTP 502", "0.0.0.0"]);
    assert_says(diagnosis(&world, result.lease_uuid).await, &["Error", "nothing answers on port 8080"]);
    let mut tries = world.wire.sent().into_iter().filter(|sent| sent.name == PAGE).map(|sent| sent.request);
    assert!(tries.all(|request| request.trust == Trust::Untrusted && request.headers.is_empty()));
}

#[tokio::test(start_paused = true)]
async fn an_app_that_is_slow_to_listen_or_answers_with_an_error_of_its_own_is_fine() {
    let world = World::new();
    with_public_name(&world);
    let tries = AtomicU32::new(0);
    world.wire.rewrite(PAGE, move |reply| {
        *reply = Ok(Response::new(if tries.fetch_add(1, Ordering::Relaxed) < 3 { 502 } else { 401 }, ""));
    });
    let result = world.up("blog", web(), &Host::new()).await.unwrap().result;
    assert_eq!(result.warnings, [""; 0]);
    assert_says(doctor(&world, result.lease_uuid).await.markdown, &["The app is running.", "answers, with HTTP 401"]);
}

#[tokio::test(start_paused = true)]
async fn an_address_that_the_guard_refuses_says_nothing_of_the_app() {
    let world = World::new();
    with_public_name(&world);
    world.wire.rewrite(PAGE, |reply| *reply = Err(TransportError::new(TransportFault::Blocked, "the guard refused")));
    let report = doctor(&world, deploy(&world, "blog", web()).await).await;
    let address = report.findings.iter().find(|finding| finding.topic == Topic::Address).unwrap();
    assert_eq!(report.findings[0].message, "The app is running.");
    assert_says(&address.message, &["could not be tried from here"]);
}

#[tokio::test(start_paused = true)]
async fn a_port_that_the_image_does_not_expose_is_doubted_unless_the_app_is_told_to_use_it() {
    for (changes, is_doubted) in
        [(json!({"port": 8080}), true), (json!({"port": 8080, "env": {"PORT": "8080"}}), false), (json!({}), false)]
    {
        let (world, host) = (World::new(), Host::new());
        world.sandbox.publish_image("nginx:1.27", NewImage::default().port("80/tcp")).unwrap();
        let purser = world.purser().with_image_check();
        let result = purser.deploy_app(flat(changes), &host, &world.options).await.unwrap();
        let report = purser.troubleshoot_deployment(result.lease_uuid, &host, &world.options).await.unwrap();
        for said in [result.warnings.concat(), report.findings[0].message.clone()] {
            assert_eq!(said.contains("port 8080 of `app` may be wrong: its image exposes 80"), is_doubted, "{said}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_database_gets_a_host_and_port_and_no_https_address() {
    let world = World::new();
    let result = world.up("cache", flat(json!({"image": "redis:8", "port": 6379})), &Host::new()).await.unwrap().result;
    let seen = status(&world, result.lease_uuid).await;
    assert_eq!((result.urls.len(), seen.urls.len()), (0, 0));
    assert_eq!(result.tcp_addresses, [seen.ports[0].address.clone()]);
    let search = world.up("search", flat(json!({"port": 9200})), &Host::new()).await.unwrap().result;
    assert_eq!((search.urls.len(), search.database_urls.len(), search.tcp_addresses.len()), (0, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_database_on_an_unusual_port_is_told_by_its_image() {
    let world = World::new();
    let services = json!({
        "db": {"image": "postgres:17", "ports": {"6543/tcp": {}}},
        "web": {"image": "nginx:1.27", "ports": {"6543/tcp": {}}},
    });
    let host = Host::new();
    let result = world.up("shop", stack(json!({"services": services})), &host).await.unwrap().result;
    let over_https: Vec<_> = host.seen().plans[0].services.iter().map(|service| service.ports[0].is_https).collect();
    assert_eq!(over_https, [false, true]);
    assert!(matches!(&result.urls[..], [url] if url.starts_with("https://web-")), "{:?}", result.urls);
    assert_eq!((result.tcp_addresses.len(), result.database_urls.len()), (1, 0));
    assert_eq!(status(&world, result.lease_uuid).await.urls, result.urls);
}
