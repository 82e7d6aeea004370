//! The tools that say why an app is down.

use purser_core::HostedLease;
use purser_operations::{Context, Declaration, Failure, Operation, operations::Doctor};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{READING, Reply, Served, UpstreamTool, app_reference::AppReference, provider_records::LastFailure};

#[derive(Deserialize, JsonSchema)]
pub(super) struct TroubleshootDeployment {
    lease_uuid: AppReference,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct MarkdownReport {
    markdown: String,
}

impl UpstreamTool for TroubleshootDeployment {
    const DECLARATION: &Declaration =
        &Declaration { name: "troubleshoot_deployment_orchestrated", ..*Doctor::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<Doctor>()];

    type Output = MarkdownReport;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let reply = self.lease_uuid.perform::<Doctor>(json!({}), context).await?;
        Ok(reply.map(|examination| MarkdownReport { markdown: examination.report.markdown }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AppDiagnostics {
    lease_uuid: AppReference,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Diagnostics {
    lease_uuid: LeaseUuid,
    provision_status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<&'static str>,
    #[serde(flatten)]
    failure: LastFailure,
}

impl UpstreamTool for AppDiagnostics {
    const DECLARATION: &Declaration = &Declaration {
        name: "app_diagnostics",
        title: "Show an app's last failure",
        description: "Gives the provider's record of a deployed app's containers: their status, how often they have \
            failed, the last reason and what to do about it.",
        ..READING
    };

    type Output = Diagnostics;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let lease_uuid = self.lease_uuid.find(context).await?;
        let provision = context.purser.inspect().await?.hosted(lease_uuid).await?.provision().await?;
        let (provision_status, record) = match provision {
            Some(provision) => (provision.status.to_string(), provision.record),
            None => ("not provisioned".to_owned(), Default::default()),
        };
        let next_step = HostedLease::remedy(&record);
        Ok(Reply::bare(Diagnostics { lease_uuid, provision_status, next_step, failure: LastFailure::of(&record) }))
    }
}
