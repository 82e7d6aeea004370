//! A lease's release history.

use base64::prelude::*;
use purser_protocol::LeaseUuid;
use serde_json::{Value, json};

use crate::tenant::*;

async fn releases(tenant: &Tenant, lease: LeaseUuid) -> Vec<Value> {
    let mut request = tenant.request(lease, "releases", None).await;
    request.max_reply_bytes = usize::MAX;
    serde_json::from_value(tenant.ask(request).await.1["releases"].take()).unwrap()
}

fn of_700_kilobytes() -> String {
    format!("{WEB}{}", " ".repeat(700_000 - WEB.len()))
}

#[tokio::test(start_paused = true)]
async fn the_first_provider_cannot_list_a_history_of_over_eight_mebibytes_and_still_updates() {
    let (tenant, manifest) = (Tenant::new(), of_700_kilobytes());
    let lease = tenant.deploy(tenant.nano(), &manifest).await;
    for _ in 0..7 {
        tenant.update(lease, &manifest, None).await;
    }
    assert_eq!(releases(&tenant, lease).await.len(), 8);
    tenant.update(lease, &manifest, None).await;
    assert_eq!(refusal(tenant.get(lease, "releases").await), "500 internal server error");
    tenant.update(lease, NEWER, None).await;
    assert_eq!(tenant.lease(lease).running, Some(NEWER.into()));
}

#[tokio::test(start_paused = true)]
async fn the_second_provider_drops_its_oldest_releases_beyond_32_mebibytes() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.vault(), &of_700_kilobytes()).await;
    for number in 0..36 {
        tenant.restart(lease, Some(&format!("5f0c1d2e-3a4b-4c5d-8e6f-{number:012}"))).await;
    }
    let versions: Vec<_> = releases(&tenant, lease).await.iter().map(|release| release["version"].clone()).collect();
    assert_eq!(versions, Vec::from_iter(3..=37));
}

#[tokio::test(start_paused = true)]
async fn a_release_is_dropped_after_ninety_days_unless_it_is_the_newest_or_active() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    for manifest in [NEWER, EXITS, EXITS] {
        tenant.update(lease, manifest, None).await;
    }
    tenant.wait(91 * DAY).await;
    let versions: Vec<_> = releases(&tenant, lease).await.iter().map(|release| release["version"].clone()).collect();
    assert_eq!(versions, [2, 4]);
}

#[tokio::test(start_paused = true)]
async fn the_first_provider_rewrites_a_restarts_manifest_and_leaves_two_releases_active_after_a_crash() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), NEWER).await;
    tenant.restart(lease, None).await;
    tenant.sandbox.crash(lease).unwrap();
    tenant.wait(5 * MINUTE).await;
    let listed = releases(&tenant, lease).await.into_iter().map(|release| {
        let manifest = BASE64_STANDARD.decode(release["manifest"].as_str().unwrap()).unwrap();
        json!([release["status"], String::from_utf8(manifest).unwrap()])
    });
    let as_stack = format!(r#"{{"services":{{"app":{NEWER}}}}}"#);
    assert_eq!(listed.collect::<Value>(), json!([["superseded", NEWER], ["active", as_stack], ["active", NEWER]]));
}
