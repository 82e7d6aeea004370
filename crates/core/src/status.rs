//! An app's condition in a few words, with its addresses.

use purser_protocol::{
    chain::LeaseState,
    provider::{Connection, ProvisionStatus},
};
use serde::Serialize;

use crate::{App, CreditLine};

/// An app at a glance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppStatus {
    /// Its lease.
    #[serde(flatten)]
    pub app: App,
    /// Whether the lease is active and the provider says that the app is ready.
    pub running: bool,
    /// Its condition in a few words, such as `running` or `billed, not running`.
    pub status: String,
    /// The provider's word for its containers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provision_status: Option<String>,
    /// Where a browser can reach it.
    pub urls: Vec<String>,
    /// Its published ports.
    pub ports: Vec<PublishedPort>,
    /// The credit that pays for it.
    pub credit: Vec<CreditLine>,
}

/// A container's port, and where it can be reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PublishedPort {
    /// The service.
    pub service: String,
    /// The port, such as `5432/tcp`.
    pub port: String,
    /// `host:port`, which can change when the container is recreated.
    pub address: String,
}

/// The provider's word on a lease's containers.
pub(crate) enum Word {
    /// It did not answer.
    Unknown,
    /// `None` if it has none for the lease, or had no cause to be asked.
    Said(Option<ProvisionStatus>),
}

impl AppStatus {
    pub(crate) fn new(app: App, word: Word, connection: &Connection, credit: Vec<CreditLine>) -> Self {
        let is_active = app.lease_state == LeaseState::Active;
        let status = match &word {
            _ if !is_active => app.lease_state.to_string(),
            Word::Unknown => "billed; its provider's view is unknown".to_owned(),
            Word::Said(Some(ProvisionStatus::Ready)) => "running".to_owned(),
            Word::Said(Some(ProvisionStatus::Changing(_))) => "billed, not yet running".to_owned(),
            Word::Said(_) => "billed, not running".to_owned(),
        };
        let provision = if let Word::Said(provision) = word { provision } else { None };
        let port = |(service, port, address)| PublishedPort { service, port, address };
        Self {
            running: is_active && provision == Some(ProvisionStatus::Ready),
            status,
            provision_status: provision.as_ref().map(ToString::to_string),
            urls: connection.urls(),
            ports: connection.published_ports().into_iter().map(port).collect(),
            credit,
            app,
        }
    }
}
