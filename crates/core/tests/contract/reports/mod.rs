//! What `ls`, `status`, `doctor`, `watch` and `logs` say: only what is known, and no secret.

mod addresses;
mod endings;
mod names;
mod secrets;
mod unknown;

use async_trait::async_trait;
use purser_core::{AppStatus, Report, WatchEventKind, WatchHooks, WatchPolicy, WatchReport, spec::AppSpec};
use purser_protocol::LeaseUuid;

use crate::support::*;

struct Delivering;

#[async_trait]
impl WatchHooks for Delivering {
    async fn on_news(&self, _: &WatchReport) -> bool {
        true
    }
}

async fn deploy(world: &World, name: &str, spec: AppSpec) -> LeaseUuid {
    world.up(name, spec, &Host::new()).await.unwrap().result.lease_uuid
}

/// A spec for the second provider, which is like Fred v0.14.
fn on_second_provider() -> AppSpec {
    flat(json!({"size": "vault-small"}))
}

/// Each pass is a new process.
async fn watch(world: &World) -> WatchReport {
    Box::pin(world.purser().watch_once(&WatchPolicy::default(), &Delivering, &world.options)).await.unwrap()
}

fn news(report: &WatchReport) -> Vec<WatchEventKind> {
    report.news.iter().map(|event| event.kind).collect()
}

async fn doctor(world: &World, lease: LeaseUuid) -> Report {
    world.doctor(lease, &Host::new()).await.unwrap()
}

/// The first finding, as one line that starts with its severity.
async fn diagnosis(world: &World, lease: LeaseUuid) -> String {
    let finding = doctor(world, lease).await.findings.remove(0);
    format!("{:?}: {} {}", finding.severity, finding.message, finding.remedy.unwrap_or_default())
}

/// What `status` says of an open lease, which `ls` must agree with.
async fn status(world: &World, lease: LeaseUuid) -> AppStatus {
    let purser = world.purser();
    let own = purser.status(lease).await.unwrap();
    let listed = purser.statuses().await.unwrap().into_iter().find(|status| status.app.lease_uuid == lease).unwrap();
    let gist = |it: &AppStatus| (it.status.clone(), it.running, it.urls.clone(), it.closes_at_next_failure, it.rescue);
    assert_eq!(gist(&own), gist(&listed));
    own
}
