//! Answering "is it up?" and "why is it down?".

mod deaths;
mod examine;
mod findings;
pub(crate) mod logs;
mod markdown;
mod remedies;

pub use deaths::remedy_for_log;
pub(crate) use deaths::usual_death;
use examine::{Depth, Examination};
pub(crate) use findings::failures_left;
use indexmap::IndexMap;
use purser_protocol::LeaseUuid;
pub(crate) use remedies::{describe_failure, may_leave_logs, rejection_remedy};
use serde::Serialize;

use crate::{
    AppStatus, Error, FlowHooks, Options, Purser,
    flow::{reported, run_flow},
    status::Word,
};

/// All that could be learnt about a lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The findings, the lease and the logs as one document.
    pub markdown: String,
    /// What was found. The first is the diagnosis.
    pub findings: Vec<Finding>,
    /// The end of each container's log, by `service/index`, with the values of secret variables hidden.
    pub logs: IndexMap<String, String>,
}

/// One thing that was found. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub topic: Topic,
    /// How much it matters.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// Whether the app runs, and if not, why.
    Diagnosis,
    /// The lease's state on the chain.
    Lease,
    /// The provider's health.
    Provider,
    /// The containers' status, and their last failure.
    Containers,
    /// How near the provider is to closing the lease.
    Failures,
    /// Why there are no logs.
    Logs,
    /// The last release.
    Release,
    /// How long the credit lasts.
    Credit,
    /// The DNS record that a custom domain needs.
    Domain,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// It is as it should be, or only worth knowing.
    Note,
    /// It needs attention, or could not be checked.
    Warning,
    /// It is why the app does not run.
    Error,
}

impl Purser {
    /// Examines a lease on the chain and at its provider. It never asks and never sends a transaction.
    ///
    /// What cannot be read is reported as such; only a lease that cannot be read is an error. Without
    /// the lease's own wallet, the provider tells nothing but its health.
    pub async fn troubleshoot_deployment(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<Report>,
        options: &Options,
    ) -> Result<Report, Error> {
        run_flow!(self, hooks, options, |call| {
            let seen = call.race(self.examine(lease, Depth::Full)).await.map_err(|error| reported(hooks, error))?;
            let findings = findings::all(&seen, &self.network.denoms);
            Ok(Report { markdown: markdown::render(&seen, &findings), findings, logs: seen.logs() })
        })
    }

    /// An app's condition and addresses.
    pub async fn status(&self, lease: LeaseUuid) -> Result<AppStatus, Error> {
        let seen: Examination = Box::pin(self.examine(lease, Depth::Glance)).await?;
        let provision = seen.provision_status().cloned();
        let word = if provision.is_none() && seen.status.is_err() { Word::Unknown } else { Word::Said(provision) };
        Ok(AppStatus::new(seen.app, word, &seen.connection.unwrap_or_default(), seen.credit.unwrap_or_default()))
    }
}
