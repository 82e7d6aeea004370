//! `get_logs`.

use purser_operations::{Context, Declaration, Failure, Operation, operations::Logs};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reply, Served, UpstreamTool, app_reference::AppReference, records::Record};

/// For all containers together, since a model must hold it.
const MAX_LOG_BYTES: usize = 32_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetLogs {
    lease_uuid: AppReference,
    /// How many lines of each. The default is 100.
    #[schemars(range(min = 1, max = 1000))]
    tail: Option<u32>,
    /// String. Only this service.
    // Upstream's schema lets an unknown argument have any type, and ours may not allow less.
    service_name: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BoundedLogs {
    lease_uuid: LeaseUuid,
    logs: Record,
    truncated: bool,
}

impl From<purser_core::Logs> for BoundedLogs {
    fn from(read: purser_core::Logs) -> Self {
        let share = MAX_LOG_BYTES / read.logs.len().max(1);
        let truncated = read.cut_to.is_some() || read.logs.values().any(|log| log.len() > share);
        let end_of = |log: &str| log[log.ceil_char_boundary(log.len().saturating_sub(share))..].into();
        let logs = read.logs.into_iter().map(|(container, log)| (container, end_of(&log))).collect();
        Self { lease_uuid: read.lease_uuid, logs, truncated }
    }
}

impl UpstreamTool for GetLogs {
    const DECLARATION: &Declaration = &Declaration { name: "get_logs", ..*Logs::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<Logs>()];

    type Output = BoundedLogs;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let arguments = json!({"tail": self.tail, "service": self.service_name});
        Ok(self.lease_uuid.perform::<Logs>(arguments, context).await?.map(Into::into))
    }
}
