//! An app's condition in a few words, with its addresses.

use jiff::Timestamp;
use purser_protocol::chain::{Lease, LeaseState};
use serde::{Deserialize, Serialize};

use crate::{
    App, CreditLine,
    addresses::web_urls,
    failure_budget::{FailureBudget, Outlook},
    retention::Retention,
    runway::first_to_run_out,
    view::{Condition, Viewed},
};

/// An app at a glance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppStatus {
    /// Its lease.
    #[serde(flatten)]
    pub app: App,
    /// Whether the lease is active and the provider says that the app is ready, with no container stopped.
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
    /// When that credit runs out. The lease then closes, and its data is destroyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub credit_runs_out_at: Option<Timestamp>,
    /// Why it is not known whether it runs. `running` is then false, and proves nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_because: Option<String>,
    /// How many failures it takes to close the lease, at a provider that counts them for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures_left: Option<u64>,
    /// Whether the next failure of its containers closes the lease.
    pub closes_at_next_failure: bool,
    /// When the provider will have closed the lease for a failure, unless the app is restarted first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub closes_by: Option<Timestamp>,
    /// Until when the provider keeps the data of a lease that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub retained_until: Option<Timestamp>,
    /// What is about to become of its lease or its data, and what to do about that.
    pub warnings: Vec<String>,
    /// The command that those warnings call for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue: Option<Rescue>,
}

/// A command that brings an app back with its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rescue {
    /// The app has crashed, and its lease is still open.
    Restart,
    /// The lease has ended, and its provider has retained the data or may be about to.
    Restore,
}

/// A container's port, and where it can be reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PublishedPort {
    /// The service.
    pub service: String,
    /// The port, such as `5432/tcp`.
    pub port: String,
    /// `host:port`, which can change when the container is recreated.
    pub address: String,
}

impl AppStatus {
    /// `viewed` is absent if the provider was not asked, and `now` is the chain's time.
    pub(crate) fn new(
        app: App,
        lease: &Lease,
        viewed: Option<&Viewed>,
        credit: Vec<CreditLine>,
        now: Timestamp,
    ) -> Self {
        let view = viewed.and_then(|viewed| viewed.as_ref().ok());
        let connection = view.and_then(|view| view.connection()).cloned().unwrap_or_default();
        let port = |(service, port, address)| PublishedPort { service, port, address };
        let mut status = Self {
            running: false,
            status: lease.state.to_string(),
            provision_status: view.and_then(|view| view.provision.as_ref()).map(ToString::to_string),
            urls: web_urls(&connection),
            ports: connection.published_ports().into_iter().map(port).collect(),
            credit_runs_out_at: first_to_run_out(&credit, now).filter(|_| !lease.state.is_terminal()),
            credit,
            unknown_because: None,
            failures_left: None,
            closes_at_next_failure: false,
            closes_by: None,
            retained_until: None,
            warnings: Vec::new(),
            rescue: None,
            app,
        };
        match viewed {
            Some(viewed) if lease.state == LeaseState::Active => status.add_condition(viewed, now),
            Some(viewed) if lease.state.is_terminal() => status.add_retention(Retention::of(lease, viewed, now)),
            _ => {}
        }
        status
    }

    fn add_condition(&mut self, viewed: &Viewed, now: Timestamp) {
        let condition = Condition::of(viewed);
        self.running = condition == Condition::Running;
        condition.label().clone_into(&mut self.status);
        if let Condition::Unknown(cause) = condition {
            self.unknown_because = Some(cause);
        }
        let Some(budget) = viewed.as_ref().ok().and_then(|view| FailureBudget::of(view, now)) else { return };
        self.failures_left = budget.failures_left;
        self.closes_at_next_failure = budget.outlook == Outlook::LastFailure || budget.failures_left == Some(1);
        self.closes_by = (budget.outlook == Outlook::Closure).then_some(budget.sweep_by);
        self.rescue = matches!(budget.outlook, Outlook::Retry | Outlook::Closure).then_some(Rescue::Restart);
        self.warnings.extend(budget.describe().map(with_remedy));
    }

    fn add_retention(&mut self, retention: Retention) {
        if let Retention::Kept { until } = retention {
            self.retained_until = until;
        }
        self.rescue = retention.rescue();
        self.warnings.extend(retention.describe().map(with_remedy));
    }
}

pub(crate) fn with_remedy((sentences, remedy): (String, &str)) -> String {
    format!("{sentences} What to do: {remedy}.")
}
