//! When a custom domain leads to an app.

use purser_protocol::{
    LeaseUuid,
    proto::{billing::MsgSetItemCustomDomain, pack},
};
use purser_sandbox::StartCause;

use crate::tenant::*;

const DOMAIN: &str = "blog.example.com";

async fn set_domain(tenant: &Tenant, lease: LeaseUuid, domain: &str) {
    let message = MsgSetItemCustomDomain {
        sender: tenant.address().to_string(),
        lease_uuid: lease.to_string(),
        service_name: String::new(),
        custom_domain: domain.to_owned(),
    };
    tenant.send_encoded(pack(&message)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_domain_is_routed_at_the_first_start_or_else_by_the_restart_of_a_sweep() {
    let tenant = Tenant::new();
    let routed = || tenant.sandbox.routed_to(DOMAIN).unwrap();
    let old = tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    set_domain(&tenant, old, DOMAIN).await;
    assert_eq!(routed(), []);
    tenant.upload(old, WEB).await;
    assert_eq!(routed(), [old]);

    let new = tenant.deploy(tenant.nano(), WEB).await;
    set_domain(&tenant, old, "").await;
    set_domain(&tenant, new, DOMAIN).await;
    tenant.restart(new, None).await;
    tenant.update(new, WEB, None).await;
    assert_eq!(routed(), [old]);
    tenant.wait(5 * MINUTE).await;
    assert_eq!(routed(), [new]);
    tenant.wait(HOUR).await;
    let causes: Vec<_> = tenant.lease(new).starts.iter().map(|start| start.cause).collect();
    assert_eq!(causes, [StartCause::First, StartCause::Restart, StartCause::Update, StartCause::Domain]);
    tenant.close(new).await;
    assert_eq!(routed(), []);
}

#[tokio::test(start_paused = true)]
async fn a_service_without_a_port_gets_no_route() {
    let tenant = Tenant::new();
    let lease = tenant.create(vec![item(tenant.nano(), "", 1)], NEWER).await;
    set_domain(&tenant, lease, DOMAIN).await;
    tenant.upload(lease, NEWER).await;
    assert!(tenant.lease(lease).ready && tenant.lease(lease).routed_domains.is_empty());
}
