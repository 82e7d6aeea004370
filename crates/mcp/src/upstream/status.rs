//! The tools that say whether apps run.

use std::time::Duration;

use purser_core::{Glance, spec::AppName};
use purser_operations::{
    Context, Declaration, Failure, Operation,
    operations::{List, Status},
};
use purser_protocol::{LeaseUuid, ProviderUuid, chain::LeaseState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    READING, Reply, Served, UpstreamTool,
    app_reference::AppReference,
    perform_with, provider_records,
    records::{self, Record},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListApps {
    /// Whether to include the apps that have ended.
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Apps {
    apps: <List as Operation>::Output,
}

impl UpstreamTool for ListApps {
    const DECLARATION: &Declaration = &Declaration { name: "list_apps", ..*List::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<List>()];

    type Output = Apps;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(perform_with::<List>(json!({"all": self.all}), context).await?.map(|apps| Apps { apps }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AppStatus {
    lease_uuid: AppReference,
}

/// Upstream requires only `lease_uuid` and `chainState`, and this schema may not require more.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChainAndProviderStatus {
    #[serde(rename = "lease_uuid")]
    lease_uuid: LeaseUuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<AppName>,
    #[serde(skip_serializing_if = "String::is_empty")]
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    running: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
    chain_state: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    fred_status: Option<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection_error: Option<String>,
}

impl From<Glance> for ChainAndProviderStatus {
    fn from(Glance { status, lease, provider_status, connection, .. }: Glance) -> Self {
        let known_connection = connection.as_ref().ok().and_then(Option::as_ref);
        Self {
            lease_uuid: lease.uuid,
            running: status.unknown_because.is_none().then_some(status.running),
            warnings: Some(status.warnings.iter().map(ToString::to_string).collect()),
            chain_state: records::lease(&lease),
            fred_status: provider_status.as_ref().ok().map(provider_records::status),
            provider_error: provider_status.err(),
            connection: known_connection.map(|connection| provider_records::connection(connection, &status.urls)),
            connection_error: connection.err(),
            name: status.app.name,
            status: status.status,
        }
    }
}

impl UpstreamTool for AppStatus {
    const DECLARATION: &Declaration = &Declaration {
        name: "app_status",
        description: "Shows a deployed app as the blockchain records it (`chainState`) and as its provider sees it \
            (`fredStatus`), with its URLs and ports (`connection`). `status` is what they add up to, and `warnings` \
            say what is about to become of its lease or its data.",
        ..*Status::DECLARATION
    };
    const SERVES: &[Served] = &[Served::of::<Status>()];

    type Output = ChainAndProviderStatus;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(self.lease_uuid.perform::<Status>(json!({}), context).await?.map(|status| status.0.into()))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WaitForAppReady {
    lease_uuid: AppReference,
    /// How long to wait. The default is 120.
    #[schemars(range(min = 1, max = 1800))]
    timeout_seconds: Option<u64>,
    /// The time between looks. The default is 3.
    #[schemars(range(min = 1, max = 60))]
    interval_seconds: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ReadyApp {
    lease_uuid: LeaseUuid,
    provider_uuid: ProviderUuid,
    provider_url: String,
    state: LeaseState,
    status: Record,
}

impl UpstreamTool for WaitForAppReady {
    const DECLARATION: &Declaration = &Declaration {
        name: "wait_for_app_ready",
        title: "Wait for an app to start",
        description: "Waits until a deployed app is running, and fails if it ends or fails first. It only looks: to \
            finish a deploy that was cut short, call that deploy again, or `resume`.",
        ..READING
    };

    type Output = ReadyApp;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let lease_uuid = self.lease_uuid.find(context).await?;
        let timeout = Duration::from_secs(self.timeout_seconds.unwrap_or(120));
        let interval = Duration::from_secs(self.interval_seconds.unwrap_or(3));
        let hosted = context.purser.inspect().await?.hosted(lease_uuid).await?;
        let status = hosted.until_ready(timeout, interval).await?;
        Ok(Reply::bare(ReadyApp {
            lease_uuid,
            provider_uuid: hosted.provider().provider_uuid,
            provider_url: records::text(&hosted.provider().api_url),
            state: status.state,
            status: provider_records::status(&status),
        }))
    }
}
