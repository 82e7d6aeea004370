//! A node or a provider that is stalled, stopped, hung or behind a gateway that misleads.

use std::time::Duration;

use jiff::SignedDuration;
use purser_protocol::{
    Clock, Http, TransportFault,
    chain::{Admission, LeaseState},
};
use purser_sandbox::{DataState, Fault, Fred, Target, TxStatus};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn a_stalled_node_shows_one_old_block_and_holds_what_it_admits() {
    let tenant = Tenant::new();
    let before = tenant.chain.status().await.unwrap();
    tenant.sandbox.inject(Fault::StalledNode);
    tenant.wait(HOUR).await;
    let stalled = tenant.chain.status().await.unwrap();
    assert_eq!((stalled.height, stalled.time), (before.height, before.time - SignedDuration::from_hours(240)));
    let tx = tenant.funding().await;
    assert_eq!(tenant.chain.broadcast(&tx.bytes).await.unwrap(), Admission::Admitted);
    tenant.wait(MINUTE).await;
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Pending));

    tenant.sandbox.clear(Fault::StalledNode);
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Committed));
    tenant.sandbox.inject(Fault::StalledNode.late_by(Duration::from_secs(20 * MINUTE)));
    let age = tenant.clock.now().duration_since(tenant.chain.status().await.unwrap().time);
    assert_eq!(age.round(jiff::Unit::Minute).unwrap().as_mins(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_backend_describes_nothing_and_its_app_runs_on() {
    let tenant = Tenant::new();
    let (lease, other) = (tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.vault(), WEB).await);
    tenant.sandbox.inject(Fault::BackendDown.at(Fred::First));
    let health = tenant.health(Fred::First).await;
    let backend = json!({"status": "unhealthy", "message": "backend health check failed"});
    assert_eq!((&health["status"], &health["checks"]["backend:docker-1"]), (&json!("degraded"), &backend));
    let (code, status) = tenant.get(lease, "status").await;
    assert_eq!((code, &status["state"], status.get("provision_status")), (200, &json!("LEASE_STATE_ACTIVE"), None));
    for route in ["provision", "connection", "releases", "logs"] {
        assert_eq!(refusal(tenant.get(lease, route).await), "500 internal server error");
    }
    assert_eq!(tenant.update(lease, NEWER, None).await.0, 500);
    assert_eq!((tenant.lease(lease).is_alive(), tenant.lease(lease).stored), (true, Some(WEB.into())));
    assert_eq!(tenant.condition(other).await[0], "ready");
}

#[tokio::test(start_paused = true)]
async fn what_a_stopped_backend_missed_waits_for_the_sweep_after_its_return() {
    let tenant = Tenant::new();
    let (crashed, closed) = (tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.small(), DATABASE).await);
    tenant.sandbox.crash(crashed).unwrap();
    tenant.sandbox.inject(Fault::BackendDown);
    let new = tenant.deploy(tenant.nano(), WEB).await;
    tenant.close(closed).await;
    tenant.wait(11 * MINUTE).await;
    tenant.sandbox.clear_faults();
    let states = || (tenant.lease(crashed).ready, tenant.lease(new).state, tenant.lease(closed).data);
    assert_eq!(states(), (false, LeaseState::Pending, DataState::Held));
    tenant.wait(5 * MINUTE).await;
    assert_eq!(states(), (true, LeaseState::Active, DataState::Destroyed));
}

#[tokio::test(start_paused = true)]
async fn a_late_request_lands_after_its_504_unless_its_token_has_aged() {
    let tenant = Tenant::new();
    let lease = tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    tenant.sandbox.inject(Fault::LateDelivery.times(1));
    assert_eq!(tenant.upload(lease, WEB).await.0, 504);
    tenant.wait(7).await;
    assert_eq!((tenant.lease(lease).uploaded, tenant.sandbox.ledger().unwrap().late_requests), (None, 1));
    tenant.wait(1).await;
    assert_eq!((tenant.lease(lease).ready, tenant.sandbox.ledger().unwrap().late_requests), (true, 0));
    for (delay, running) in [(31, WEB), (30, NEWER)] {
        tenant.sandbox.inject(Fault::LateDelivery.on(Target::Maintenance).late_by(Duration::from_secs(delay)).times(1));
        assert_eq!(tenant.update(lease, NEWER, None).await.0, 504);
        tenant.wait(MINUTE).await;
        assert_eq!(tenant.lease(lease).running, Some(running.into()), "{delay}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_403_follows_only_requests_that_change_an_app() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.sandbox.inject(Fault::LateForbidden);
    assert_eq!((tenant.get(lease, "status").await.0, tenant.update(lease, NEWER, None).await.0), (200, 403));
    assert_eq!(tenant.lease(lease).running, Some(NEWER.into()));
}

#[tokio::test(start_paused = true)]
async fn one_provider_can_hang_until_a_requests_deadline() {
    let tenant = Tenant::new();
    let (answering, hung) = (tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.vault(), WEB).await);
    tenant.sandbox.inject(Fault::Hang.at(Fred::Second));
    let mut request = tenant.request(hung, "status", None).await;
    request.timeout = Duration::from_secs(12);
    let begun = tenant.clock.elapsed();
    assert_eq!(tenant.sandbox.send(request).await.unwrap_err().fault, TransportFault::TimedOut);
    assert_eq!((tenant.clock.elapsed() - begun).as_secs(), 12);
    assert_eq!(tenant.get(answering, "status").await.0, 200);
    assert!(tenant.chain.status().await.is_ok());
}
