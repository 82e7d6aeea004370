use std::time::Duration;

use purser_protocol::{
    Http, Request,
    chain::{LeaseState, Message},
};
use purser_sandbox::{Fred, NewImage, NewSku, Options};
use serde_json::{Value, json};

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn an_upload_makes_the_app_ready_at_its_name_at_once() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    let record = tenant.lease(lease);
    assert_eq!(
        (record.state, record.uploaded, record.running),
        (LeaseState::Active, Some(WEB.into()), Some(WEB.into()))
    );
    let hash = purser_protocol::MetaHash::of(format!("{lease}/app/0").as_bytes()).to_string();
    let connection = &tenant.get(lease, "connection").await.1["connection"];
    assert_eq!(connection["services"]["app"]["fqdn"], format!("app-{}.first.sandbox.invalid", &hash[..7]));
}

#[tokio::test(start_paused = true)]
async fn a_slow_provider_shows_each_step() {
    let tenant = Tenant::with(Options::default().start_time(Duration::from_secs(10)));
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    let (_, status) = tenant.get(lease, "status").await;
    assert_eq!(json!([status["state"], status["provisioning_started"]]), json!(["LEASE_STATE_PENDING", true]));
    assert_eq!(refusal(tenant.upload(lease, WEB).await), "409 payload already received");
    tenant.wait(10).await;
    assert_eq!(tenant.update(lease, NEWER, None).await.0, 202);
    assert_eq!(tenant.get(lease, "releases").await.1["releases"][1]["status"], "deploying");
    assert_eq!(refusal(tenant.post(lease, "restart", json!({}), None).await), "409 invalid state for restart");
    assert_eq!(refusal(tenant.get(lease, "connection").await), "404 lease not yet provisioned");
    tenant.wait(10).await;
    assert_eq!(tenant.lease(lease).running, Some(NEWER.into()));
}

#[tokio::test(start_paused = true)]
async fn a_token_lasts_thirty_seconds_and_some_routes_spend_it() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    let (status, connection) =
        (tenant.request(lease, "status", None).await, tenant.request(lease, "connection", None).await);
    assert_eq!(tenant.ask(connection.clone()).await.0, 200);
    assert_eq!(tenant.ask(connection).await.0, 401);
    tenant.wait(30).await;
    assert_eq!(tenant.ask(status.clone()).await.0, 200);
    tenant.wait(1).await;
    assert_eq!(tenant.ask(status).await.0, 401);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_gets_ten_requests_at_once_and_a_refused_one_keeps_its_token() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.wait(1).await;
    let (status, connection) =
        (tenant.request(lease, "status", None).await, tenant.request(lease, "connection", None).await);
    for _ in 0..10 {
        assert_eq!(tenant.ask(status.clone()).await.0, 200);
    }
    let refused = tenant.sandbox.send(connection.clone()).await.unwrap();
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("1")));
    tenant.wait(1).await;
    assert_eq!(tenant.ask(connection).await.0, 200);
}

#[tokio::test(start_paused = true)]
async fn a_lease_without_a_hash_takes_no_upload_and_is_rejected_in_the_next_block() {
    let tenant = Tenant::with(Options::default().block_time(Duration::from_secs(6)));
    let made = tenant.send(Message::CreateLease(vec![item(tenant.nano(), "", 1)], None)).await.unwrap();
    let lease = made.created_lease.unwrap().parse().unwrap();
    assert_eq!(refusal(tenant.upload(lease, WEB).await), "400 lease does not expect payload");
    tenant.wait(6).await;
    let record = tenant.lease(lease);
    assert_eq!((record.state, &*record.reason), (LeaseState::Rejected, "invalid manifest"));
}

#[tokio::test(start_paused = true)]
async fn an_oversized_upload_is_a_400() {
    let (tenant, manifest) = (Tenant::new(), " ".repeat((1 << 20) + 1));
    let lease = tenant.create(vec![item(tenant.nano(), "", 1)], &manifest).await;
    assert_eq!(refusal(tenant.upload(lease, &manifest).await), "400 failed to read request body");
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_rejects_the_lease_and_is_explained_for_a_week() {
    let tenant = Tenant::new();
    let (dead, absent) = (tenant.deploy(tenant.nano(), EXITS).await, tenant.deploy(tenant.nano(), ABSENT).await);
    assert_eq!(tenant.lease(dead).reason, "container exited during startup");
    assert_eq!(tenant.lease(absent).reason, "image pull failed");
    tenant.wait(6 * DAY).await;
    assert_eq!(condition(tenant.get(dead, "provision").await), json!(["failed", 1, "ContainerExited"]));
    assert_eq!(condition(tenant.get(absent, "provision").await), json!(["failed", 1, "ImagePullFailed"]));
    assert_eq!(tenant.get(dead, "logs?tail=1").await.1["logs"]["app/0"], "sandbox: the process exited with status 1\n");
    assert_eq!(tenant.get(dead, "logs?tail=10001").await.0, 400);
    tenant.wait(DAY).await;
    assert_eq!(refusal(tenant.get(dead, "provision").await), "404 provision not found");
}

#[tokio::test(start_paused = true)]
async fn failed_updates_count_and_a_good_one_clears_only_the_reason() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    for (manifest, expected, running) in [
        (EXITS, json!(["ready", 1, "UpdateFailed"]), WEB),
        (ABSENT, json!(["failed", 2, "ImagePullFailed"]), WEB),
        (NEWER, json!(["ready", 2, null]), NEWER),
    ] {
        assert_eq!(tenant.update(lease, manifest, None).await.0, 202);
        assert_eq!(condition(tenant.get(lease, "provision").await), expected);
        assert_eq!(tenant.lease(lease).running, Some(running.into()));
    }
    let releases = tenant.get(lease, "releases").await.1["releases"].take();
    let statuses: Value = releases.as_array().unwrap().iter().map(|release| release["status"].clone()).collect();
    assert_eq!(statuses, json!(["superseded", "failed", "failed", "active"]));
    tenant.wait(HOUR).await;
    assert!(tenant.lease(lease).ready);
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_image_that_stays_stored_ends_the_lease_on_the_first_provider_only() {
    let tenant = Tenant::new();
    let (old, new) = (tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.vault(), WEB).await);
    tenant.update(old, ABSENT, None).await;
    tenant.update(new, ABSENT, KEY).await;
    tenant.wait(5 * MINUTE).await;
    assert_eq!((tenant.lease(old).state, tenant.lease(old).running), (LeaseState::Active, None));
    tenant.wait(10 * MINUTE).await;
    assert_eq!(tenant.lease(old).reason, "provision failed 3 times");
    assert_eq!((tenant.lease(new).ready, tenant.lease(new).running), (true, Some(WEB.into())));
}

#[tokio::test(start_paused = true)]
async fn crashes_close_a_lease_at_the_third_ever_or_after_half_an_hour_of_them() {
    let tenant = Tenant::new();
    for (sku, pause, crashes, reason) in [
        (tenant.nano(), DAY, 3, "provision failed 3 times"),
        (tenant.vault(), 5 * MINUTE, 7, "workload failed repeatedly"),
    ] {
        let lease = tenant.deploy(sku, WEB).await;
        for _ in 0..crashes {
            assert!(tenant.lease(lease).ready);
            tenant.sandbox.crash(lease).unwrap();
            tenant.wait(pause).await;
        }
        assert_eq!(tenant.lease(lease).reason, reason);
    }
}

#[tokio::test(start_paused = true)]
async fn the_second_provider_runs_a_command_once_for_each_key() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.vault(), WEB).await;
    assert_eq!(refusal(tenant.update(lease, NEWER, None).await), "400 Idempotency-Key header must occur exactly once");
    assert_eq!(refusal(tenant.update(lease, NEWER, Some("1")).await), "400 Idempotency-Key must be a canonical UUIDv4");
    for (manifest, key, status) in
        [(NEWER, KEY, 202), (NEWER, KEY, 202), (WEB, KEY, 409), (EXITS, OTHER_KEY, 202), (EXITS, OTHER_KEY, 409)]
    {
        assert_eq!(tenant.update(lease, manifest, key).await.0, status, "{manifest}");
    }
    assert_eq!(tenant.get(lease, "releases").await.1["releases"].as_array().unwrap().len(), 3);
    assert_eq!(tenant.lease(lease).stored, Some(NEWER.into()));
}

#[tokio::test(start_paused = true)]
async fn retained_data_is_restored_once_into_a_lease_of_the_same_shape() {
    let tenant = Tenant::new();
    tenant.sandbox.publish_image("nginx:1.28", NewImage::default().volume("/data")).unwrap();
    let old = tenant.deploy(tenant.vault(), WEB).await;
    tenant.update(old, NEWER, KEY).await;
    tenant.close_and_wait(old).await;
    assert_eq!(tenant.get(old, "provision").await.1["status"], "retained");
    let diskless = tenant.sandbox.add_sku(NewSku::hourly(Fred::Second, "tiny", pwr(3600))).unwrap();
    let restore = async |who: &Tenant, sku, quantity| {
        let lease = who.create(vec![item(sku, "", quantity)], WEB).await;
        (who.post(lease, "restore", json!({"from_lease_uuid": old}), None).await.0, lease)
    };
    assert_eq!(restore(&tenant, tenant.vault(), 2).await.0, 400);
    assert_eq!(restore(&tenant, diskless, 1).await.0, 422);
    assert_eq!(restore(&tenant, tenant.nano(), 1).await.0, 404);
    assert_eq!(restore(&tenant.neighbour(3600), diskless, 1).await.0, 404);
    let (status, new) = restore(&tenant, tenant.vault(), 1).await;
    assert_eq!(
        (status, tenant.lease(new).state, tenant.lease(new).running),
        (202, LeaseState::Active, Some(NEWER.into()))
    );
    assert_eq!(restore(&tenant, tenant.vault(), 1).await.0, 404);
    tenant.close(new).await;
    tenant.wait(90 * DAY).await;
    assert_eq!(tenant.get(new, "provision").await.0, 404);
}

#[tokio::test(start_paused = true)]
async fn only_the_second_provider_takes_a_storage_item() {
    let tenant = Tenant::new();
    let stack = format!(r#"{{"services":{{"web":{WEB}}}}}"#);
    for (fred, storage, state) in
        [(Fred::First, "docker-small", LeaseState::Rejected), (Fred::Second, "storage-10g", LeaseState::Active)]
    {
        let [compute, storage] = ["docker-medium", storage].map(|name| tenant.sandbox.sku(fred, name).unwrap());
        for (manifest, names) in [(WEB, ["", ""]), (&stack, ["web", "storage"])] {
            let lease = tenant.create(vec![item(compute, names[0], 1), item(storage, names[1], 1)], manifest).await;
            tenant.upload(lease, manifest).await;
            assert_eq!(tenant.lease(lease).state, state, "{fred:?} {manifest}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_billing_only_lease_is_billed_at_once_and_takes_no_manifest() {
    let tenant = Tenant::new();
    let sku = tenant.sandbox.add_sku(NewSku::hourly(Fred::Second, "support", pwr(3600)).billing_only()).unwrap();
    let lease = tenant.create(vec![item(sku, "", 1)], WEB).await;
    assert_eq!(tenant.lease(lease).state, LeaseState::Active);
    assert_eq!(refusal(tenant.upload(lease, WEB).await), "400 lease is billing-only and does not accept a payload");
    let (status, refused) = tenant.post(lease, "restore", json!({"from_lease_uuid": lease}), None).await;
    assert_eq!((status, &refused["reason"]), (400, &json!("billing_only")));
}

#[tokio::test(start_paused = true)]
async fn held_leases_wait_and_a_dropped_workload_leaves_its_lease_billed() {
    let tenant = Tenant::new();
    tenant.sandbox.hold_leases(true).unwrap();
    let [released, rejected] = [tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.nano(), WEB).await];
    tenant.wait(20 * MINUTE).await;
    tenant.sandbox.reject(rejected, "no room").unwrap();
    assert_eq!((tenant.lease(released).state, &*tenant.lease(rejected).reason), (LeaseState::Pending, "no room"));
    tenant.sandbox.hold_leases(false).unwrap();
    assert!(tenant.lease(released).ready);
    tenant.sandbox.drop_workload(released).unwrap();
    let (_, status) = tenant.get(released, "status").await;
    assert_eq!((&status["state"], status.get("provision_status")), (&json!("LEASE_STATE_ACTIVE"), None));
}

#[tokio::test(start_paused = true)]
async fn anyone_sees_a_workloads_services_but_not_their_tags() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    let ask = |query: String| {
        let url = format!("{}/workloads{query}", tenant.sandbox.provider_url(Fred::First));
        tenant.ask(Request::get(url.parse().unwrap()))
    };
    let (_, reply) = ask(format!("?lease_uuid={lease}&lease_uuid={}", tenant.nano())).await;
    assert_eq!(reply["workloads"].as_object().unwrap().len(), 1);
    let items = json!([{"service_name": "app", "sku": tenant.nano(), "image": "nginx", "count": 1}]);
    assert_eq!(reply["workloads"][lease.to_string()]["items"], items);
    assert_eq!(refusal(ask(String::new()).await), "400 lease_uuid query parameter required");
}

#[tokio::test(start_paused = true)]
async fn events_are_off_which_only_the_tenant_learns() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    assert_eq!(refusal(tenant.get(lease, "events").await), "501 events not enabled");
    assert_eq!(refusal(tenant.neighbour(0).get(lease, "events").await), "403 forbidden");
}
