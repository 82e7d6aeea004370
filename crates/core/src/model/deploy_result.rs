//! What a deploy answers.

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, ProviderUuid, chain::LeaseState, manifest::Domain};
use serde::{Deserialize, Serialize};

use crate::model::spec::AppName;

/// A running app.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeployResult {
    /// Its lease.
    pub lease_uuid: LeaseUuid,
    /// Who runs it.
    pub provider_uuid: ProviderUuid,
    /// Always active.
    pub lease_state: LeaseState,
    /// Where a browser can reach it; none if it has no port that may speak HTTP, or the provider would not say.
    pub urls: Vec<String>,
    /// `host:port` for each published port of a database. It can change when the container is recreated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tcp_addresses: Vec<String>,
    /// The HTTPS addresses of its databases that are reached over HTTP, such as Elasticsearch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub database_urls: Vec<String>,
    /// What speaks against its addresses, such as a port on which nothing answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The domain that its lease holds for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_domain: Option<Domain>,
    /// Where its manifest was saved, or empty.
    pub manifest_path: String,
}

/// A named app that now runs as its spec says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UpResult {
    /// The app.
    #[serde(flatten)]
    pub result: DeployResult,
    /// Its name.
    pub name: AppName,
    /// What that took.
    pub action: Action,
    /// When its credit runs out, if a plan of a moment ago has said so.
    #[doc(hidden)]
    #[serde(skip)]
    pub credit_runs_out_at: Option<Timestamp>,
}

/// What [`Purser::up`](crate::Purser::up) did, or what a plan would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Action {
    /// It created the lease, in this call or in the interrupted one that this call finished.
    #[default]
    Created,
    /// The lease was there already, and no fee was needed. If it was pending, it was started.
    Unchanged,
    /// The lease was there already, and got another manifest or its domain.
    Updated,
    /// The sizes, services or replicas changed, so a new lease took the place of the old one.
    Replaced,
}
