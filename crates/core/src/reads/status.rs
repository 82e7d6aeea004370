//! An app's condition in a few words, with its addresses.

use jiff::Timestamp;
use purser_protocol::{
    Coin,
    chain::{Lease, LeaseState},
};
use serde::Serialize;

use super::backups::BackupStatus;
use crate::{
    model::{
        Advice, Cost, CreditLine, NO_CREDIT, Remedy, Rescue, Restarts, SEE_LOGS, database_urls, first_to_run_out,
        seconds_between, web_urls,
    },
    plan::{
        App, AppCondition, FailureBudget, FailureOutlook, HELD_BACK, ProviderViewOrFault, Retention,
        remedy_for_held_app,
    },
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
    /// Its account, in a list that covers the wallet's accounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<purser_protocol::AccountName>,
    /// Whether the lease is active and the provider says that the app is ready, with no container stopped.
    pub running: bool,
    /// Its condition in a few words, such as `running` or `billed, not running`.
    pub status: String,
    /// The provider's word for its containers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provision_status: Option<String>,
    /// Where a browser can reach it.
    pub urls: Vec<String>,
    /// The HTTPS addresses of its databases that are reached over HTTP.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub database_urls: Vec<String>,
    /// What this lease has cost since billing began, without fees; absent if the chain does not show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_so_far: Option<Vec<Coin>>,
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
    /// The containers whose programs have died and been started again. The provider counts no failure for that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<Restarts>,
    /// How its backups stand, if it has any. A list of all apps leaves this out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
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
    /// The steps that those warnings name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
    /// The command that those warnings call for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue: Option<Rescue>,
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
        viewed: Option<&ProviderViewOrFault>,
        credit: Vec<CreditLine>,
        now: Timestamp,
    ) -> Self {
        let view = viewed.and_then(|viewed| viewed.as_ref().ok());
        let connection = view.and_then(|view| view.connection()).cloned().unwrap_or_default();
        let port = |(service, port, address)| PublishedPort { service, port, address };
        let mut status = Self {
            account: None,
            running: false,
            status: lease.state.to_string(),
            provision_status: view.and_then(|view| view.provision.as_ref()).map(ToString::to_string),
            urls: web_urls(&connection),
            database_urls: database_urls(&connection),
            cost_so_far: cost_so_far(lease, now),
            advice: Vec::new(),
            ports: connection.published_ports().into_iter().map(port).collect(),
            credit_runs_out_at: if lease.state.is_terminal() { None } else { first_to_run_out(&credit, now) },
            credit,
            unknown_because: None,
            restarts: view.map(|view| view.launchers.restarts.clone()).unwrap_or_default(),
            backup: None,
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

    fn add_condition(&mut self, viewed: &ProviderViewOrFault, now: Timestamp) {
        let condition = AppCondition::of(viewed);
        self.running = condition == AppCondition::Running;
        condition.label().clone_into(&mut self.status);
        match condition {
            AppCondition::Unknown(cause) => self.unknown_because = Some(cause),
            AppCondition::Held => {
                self.add_warning(Some((format!("It runs nothing: {HELD_BACK}."), remedy_for_held_app())))
            }
            AppCondition::JobFailed(job) => {
                self.add_warning(Some((format!("It is held back, because {}.", job.describe()), job.remedy())))
            }
            _ => {}
        }
        for restarts in self.restarts.clone() {
            self.add_warning(Some((format!("{}.", restarts.describe()), Remedy::new("read the logs", &[SEE_LOGS]))));
        }
        let Some(budget) = viewed.as_ref().ok().and_then(|view| FailureBudget::of(view, now)) else { return };
        self.failures_left = budget.failures_left;
        self.closes_at_next_failure = budget.outlook == FailureOutlook::LastFailure || budget.failures_left == Some(1);
        self.closes_by = (budget.outlook == FailureOutlook::Closure).then_some(budget.sweep_by);
        self.rescue =
            matches!(budget.outlook, FailureOutlook::Retry | FailureOutlook::Closure).then_some(Rescue::Restart);
        self.add_warning(budget.describe());
    }

    pub(super) fn add_backup(&mut self, backup: Option<BackupStatus>) {
        let trouble = backup.as_ref().and_then(BackupStatus::trouble);
        self.add_warning(trouble.map(|(what, why, remedy)| (format!("Its backup {what}: {why}"), remedy)));
        self.backup = backup;
    }

    fn add_retention(&mut self, retention: Retention) {
        if let Retention::Kept { until } = retention {
            self.retained_until = until;
        }
        self.rescue = retention.rescue();
        self.add_warning(retention.describe());
    }

    fn add_warning(&mut self, warning: Option<(String, Remedy)>) {
        let Some(warning) = warning else { return };
        self.advice.extend(warning.1.advice(self.app.lease_uuid));
        self.warnings.push(describe_with_remedy(warning));
    }
}

pub(super) fn describe_with_remedy((sentences, remedy): (String, Remedy)) -> String {
    format!("{sentences} What to do: {remedy}.")
}

/// A lease is billed by the second, at its locked prices, from its acknowledgement to its end.
fn cost_so_far(lease: &Lease, now: Timestamp) -> Option<Vec<Coin>> {
    let billed_until = match lease.state {
        LeaseState::Pending | LeaseState::Rejected | LeaseState::Expired => return Some(Vec::new()),
        LeaseState::Active => now,
        // The chain forgives what exhausted credit could not pay, and does not record how much that was.
        LeaseState::Closed if lease.reason.as_deref() != Some(NO_CREDIT) => lease.ended_at?,
        _ => return None,
    };
    let seconds = seconds_between(lease.acknowledged_at?, billed_until);
    Some(Cost::sum(lease.items.iter().map(|item| {
        Coin::new(&(&item.locked_price.amount * item.quantity) * seconds, item.locked_price.denom.clone())
    })))
}
