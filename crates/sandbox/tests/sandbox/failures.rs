//! What each provider counts as a failure, and what it does about it.

use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fred, StartFailure};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn a_variable_that_no_program_can_be_given_is_accepted_and_counts_as_a_failure() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    for (value, expected) in [
        ("x".repeat(131_069), json!(["ready", 0, null])),
        ("x".repeat(131_070), json!(["ready", 1, "UpdateFailed"])),
        ("x\0".to_owned(), json!(["ready", 2, "UpdateFailed"])),
    ] {
        let manifest = json!({"image": "nginx:1.27", "env": {"A": value}}).to_string();
        assert_eq!(tenant.update(lease, &manifest, None).await.0, 202);
        assert_eq!(tenant.condition(lease).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_named_like_a_service_costs_a_container_on_the_first_provider_and_the_lease_on_the_second() {
    let tenant = Tenant::new();
    let stack = format!(r#"{{"services":{{"web":{WEB},"web-1":{WEB}}}}}"#);
    let deploy = async |sku| {
        let lease = tenant.create(vec![item(sku, "web", 2), item(sku, "web-1", 1)], &stack).await;
        tenant.upload(lease, &stack).await;
        lease
    };
    let logs = tenant.get(deploy(tenant.nano()).await, "logs").await.1["logs"].take();
    assert_eq!(logs.as_object().unwrap().keys().collect::<Vec<_>>(), ["web/0", "web-1/0"]);
    assert_eq!(tenant.lease(deploy(tenant.vault()).await).reason, "invalid manifest");
}

#[tokio::test(start_paused = true)]
async fn after_three_failed_updates_one_crash_closes_the_lease_unless_a_restart_beats_the_sweep() {
    let tenant = Tenant::new();
    for is_restarted in [true, false] {
        let lease = tenant.deploy(tenant.small(), DATABASE).await;
        for manifest in
            [DATABASE.replacen('{', r#"{"command":["false"],"#, 1).as_str(); 3].into_iter().chain([DATABASE])
        {
            tenant.update(lease, manifest, None).await;
        }
        tenant.wait(HOUR).await;
        assert_eq!(tenant.condition(lease).await, json!(["ready", 3, null]));
        tenant.sandbox.crash(lease).unwrap();
        if is_restarted {
            tenant.restart(lease, None).await;
        }
        tenant.wait(5 * MINUTE).await;
        let record = tenant.lease(lease);
        assert_eq!((record.is_alive(), record.holds_data()), (is_restarted, is_restarted));
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_adopts_the_failed_update_and_a_restart_then_starts_that_too() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.update(lease, ABSENT, None).await;
    tenant.wait(5 * MINUTE).await;
    tenant.restart(lease, None).await;
    assert_eq!(tenant.condition(lease).await, json!(["failed", 3, "RestartFailed"]));
    tenant.update(lease, WEB, None).await;
    assert!(tenant.lease(lease).is_alive());
}

#[tokio::test(start_paused = true)]
async fn an_exit_that_the_provider_missed_shows_only_in_the_connection_until_a_sweep() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.sandbox.crash_unnoticed(lease).unwrap();
    assert_eq!((tenant.condition(lease).await, tenant.lease(lease).is_alive()), (json!(["ready", 0, null]), false));
    assert_eq!(tenant.get(lease, "connection").await.1["connection"]["instances"][0]["status"], "exited");
    tenant.wait(5 * MINUTE).await;
    assert_eq!(tenant.condition(lease).await, json!(["failed", 1, "ContainerExited"]));
    tenant.wait(5 * MINUTE).await;
    assert!(tenant.lease(lease).is_alive());
}

#[tokio::test(start_paused = true)]
async fn the_second_providers_count_is_reset_by_ten_ready_minutes_or_any_command_and_shown_as_stored() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.vault(), WEB).await;
    let count = async || tenant.get(lease, "status").await.1["terminal_budget"]["consecutive_failures"].take();
    // The sweep that starts it again comes within five minutes of each crash.
    for (pause, expected) in [(14 * MINUTE, 1), (DAY, 2), (5 * MINUTE, 1)] {
        tenant.sandbox.crash(lease).unwrap();
        tenant.wait(pause).await;
        assert_eq!(count().await, expected);
    }
    tenant.update(lease, EXITS, KEY).await;
    assert_eq!(count().await, 0);
}

#[tokio::test(start_paused = true)]
async fn the_second_provider_counts_only_exits_and_stays_ready_after_a_failed_pull() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.vault(), WEB).await;
    tenant.update(lease, ABSENT, KEY).await;
    assert_eq!(tenant.condition(lease).await, json!(["ready", 1, "ImagePullFailed"]));
    tenant.sandbox.fail_starts("nginx", Some(StartFailure::Unhealthy)).unwrap();
    tenant.sandbox.crash(lease).unwrap();
    tenant.wait(2 * HOUR).await;
    let (_, status) = tenant.get(lease, "status").await;
    assert_eq!((tenant.lease(lease).state, &status["reason"]), (LeaseState::Active, &json!("HealthCheckFailed")));
    assert_eq!(status["terminal_budget"], json!({"verdict": "retry", "consecutive_failures": 1}));
    tenant.sandbox.fail_starts("nginx", Some(StartFailure::Exit)).unwrap();
    tenant.wait(11 * MINUTE).await;
    assert_eq!(tenant.get(lease, "status").await.1["terminal_budget"]["verdict"], "exhausted");
    tenant.wait(5 * MINUTE).await;
    assert_eq!(tenant.lease(lease).reason, "workload failed repeatedly");
}

#[tokio::test(start_paused = true)]
async fn only_the_second_providers_health_has_a_placement_inventory() {
    let tenant = Tenant::new();
    for fred in [Fred::First, Fred::Second] {
        assert_eq!(tenant.health(fred).await["checks"].get("placement_inventory").is_some(), fred == Fred::Second);
    }
}
