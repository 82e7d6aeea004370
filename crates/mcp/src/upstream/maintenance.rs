//! The tools that restart, roll back and restore an app.

use purser_core::{DeployResult, ErrorKind, ReleaseResult};
use purser_operations::{
    Context, Declaration, Effect, Failure, Operation,
    operations::{Deployed, Restart, Restore, Rollback},
};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reply, Served, UpstreamTool, app_reference::AppReference, records::without_nulls};

/// These tools return only once the app runs.
pub(super) const READY: &str = "ready";

#[derive(Deserialize, JsonSchema)]
pub(super) struct RestartApp {
    lease_uuid: AppReference,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RunningRelease {
    lease_uuid: LeaseUuid,
    status: &'static str,
    release: u64,
    urls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl From<ReleaseResult> for RunningRelease {
    fn from(ReleaseResult { result, release, .. }: ReleaseResult) -> Self {
        let warnings = result.warnings.iter().map(ToString::to_string).collect();
        Self { lease_uuid: result.lease_uuid, status: READY, release, urls: result.urls, warnings }
    }
}

impl UpstreamTool for RestartApp {
    const DECLARATION: &Declaration = &Declaration { name: "restart_app", ..*Restart::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<Restart>()];

    type Output = RunningRelease;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(self.lease_uuid.perform::<Restart>(json!({}), context).await?.map(Into::into))
    }

    fn headline(&self) -> String {
        self.lease_uuid.headline::<Restart>(json!({}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RollbackApp {
    lease_uuid: AppReference,
}

impl UpstreamTool for RollbackApp {
    const DECLARATION: &Declaration = &Declaration { name: "rollback_app", ..*Rollback::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<Rollback>()];

    type Output = RunningRelease;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(self.lease_uuid.perform::<Rollback>(json!({}), context).await?.map(Into::into))
    }

    fn headline(&self) -> String {
        self.lease_uuid.headline::<Rollback>(json!({}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RestoreApp {
    /// The UUID of the closed lease, or its app's name.
    source_lease_uuid: AppReference,
    /// String. Credit to buy with the new lease, such as 5PWR. It is not refundable.
    // Upstream's schema lets an unknown argument have any type, and ours may not allow less.
    fund: Option<Value>,
    /// String. The id of a snapshot to start from. A running app's present data is backed up first.
    from: Option<Value>,
    /// List of strings. For a closed app's backup: its Compose files, if they are not the working folder's own.
    files: Option<Value>,
    /// Object. For a closed app's backup: the app's spec, in place of files.
    spec: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Restored {
    lease_uuid: LeaseUuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_lease_uuid: Option<LeaseUuid>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<DeployResult>,
    #[serde(rename = "creditRunsOutAt", skip_serializing_if = "Option::is_none")]
    credit_runs_out_at: Option<String>,
}

impl UpstreamTool for RestoreApp {
    const DECLARATION: &Declaration = &Declaration {
        name: "restore_app",
        // As upstream has it. Going back in time first takes a snapshot of the present.
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: false },
        ..*Restore::DECLARATION
    };
    const SERVES: &[Served] = &[Served::of::<Restore>()];
    const RENAMES: &[(&str, &str)] = &[("app", "source_lease_uuid")];

    type Output = Restored;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let arguments = json!({"fund": self.fund, "from": self.from, "files": self.files, "spec": self.spec});
        let reply = self.source_lease_uuid.perform::<Restore>(without_nulls(arguments).into(), context).await;
        let reply = reply.map_err(|failure| match failure.error().kind() {
            ErrorKind::NotRetained => failure.with_code("RESTORE_NOT_RETAINED"),
            _ => failure,
        })?;
        Ok(reply.map(|Deployed { app, credit_runs_out_at, .. }| Restored {
            lease_uuid: app.result.lease_uuid,
            source_lease_uuid: app.source_lease_uuid,
            status: READY,
            ready: Some(app.result),
            credit_runs_out_at: credit_runs_out_at.map(|at| at.to_string()),
        }))
    }

    fn headline(&self) -> String {
        self.source_lease_uuid.headline::<Restore>(json!({}))
    }
}
