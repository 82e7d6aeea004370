//! Answering "is it up?" and "why is it down?".

mod diagnosis;
mod examine;
mod findings;
mod markdown;

use indexmap::IndexMap;
use purser_protocol::{
    LeaseUuid,
    chain::Lease,
    provider::{Connection, LeaseStatus},
};
use serde::Serialize;

use examine::{Examination, ExaminationDepth, examine_lease};

use super::backups::{may_have_backups, read_backup_status};
use super::status::AppStatus;
use crate::{
    flows::{report_failure, run_call},
    model::{Advice, Call, Client, Error, FlowHooks, Options, Remedy, Rescue, Session},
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
    /// The end of each container's log, by `service/index`, with secrets hidden.
    pub logs: IndexMap<String, String>,
    /// The command that the diagnosis calls for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue: Option<Rescue>,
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
    /// The steps that the remedy names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
    #[serde(skip)]
    remedy_clauses: Vec<String>,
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
    /// Whether anything answers at an address of the app's.
    Address,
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

impl Finding {
    /// Whether this finding's remedy says all that another's does, which then need not be shown.
    #[doc(hidden)]
    pub fn covers_remedy_of(&self, other: &Self) -> bool {
        other.remedy.is_some() && other.remedy_clauses.iter().all(|clause| self.remedy_clauses.contains(clause))
    }

    fn new(topic: Topic, severity: Severity, message: impl Into<String>) -> Self {
        Self { topic, severity, message: message.into(), remedy: None, advice: Vec::new(), remedy_clauses: Vec::new() }
    }

    fn with_remedy(self, remedy: &Remedy, lease: LeaseUuid) -> Self {
        let remedy_clauses = remedy.clauses().to_vec();
        Self { remedy: Some(remedy.to_string()), advice: remedy.advice(lease), remedy_clauses, ..self }
    }
}

pub(crate) async fn troubleshoot_lease(
    client: &Client,
    lease: LeaseUuid,
    hooks: &dyn FlowHooks<Report>,
    options: &Options,
) -> Result<Report, Error> {
    run_call!(client, hooks, options, |call| {
        let seen = call
            .race(examine_lease(client, lease, ExaminationDepth::Full, &call))
            .await
            .map_err(|error| report_failure(hooks, error))?;
        let findings = findings::all(&seen, &client.network.denoms);
        let markdown = markdown::render(&seen, &findings);
        Ok(Report { markdown, findings, logs: seen.logs(), rescue: seen.status().rescue })
    })
}

pub(crate) async fn glance_at_lease(client: &Client, lease: LeaseUuid, call: &Call<'_>) -> Result<Glance, Error> {
    let seen: Examination = Box::pin(examine_lease(client, lease, ExaminationDepth::Glance, call)).await?;
    let mut status = seen.status();
    if may_have_backups(&seen.viewed) {
        let session = Session::open(client, call).await?;
        let provider_url = session.provider_url(&seen.lease).await?;
        match Box::pin(read_backup_status(&session, lease, &provider_url)).await {
            Ok(backup) => status.add_backup(backup),
            Err(error) => status.warnings.push(format!("Whether it is backed up is unknown: {}.", error.headline())),
        }
    }
    let (provider_status, connection) = match seen.viewed {
        Ok(view) => (
            view.status.ok_or_else(|| "the provider does not know the lease".to_owned()),
            view.connection.map_err(|error| error.to_string()),
        ),
        Err(fault) => (Err(fault), Ok(None)),
    };
    Ok(Glance { status, lease: seen.lease, provider_status, connection })
}

/// An app's status, with the records that it was made from. Their text is a stranger's: clean it before showing it.
#[doc(hidden)]
#[non_exhaustive]
pub struct Glance {
    /// What they show.
    pub status: AppStatus,
    /// The chain's record.
    pub lease: Lease,
    /// The provider's, or why there is none.
    pub provider_status: Result<LeaseStatus, String>,
    /// Where the app can be reached, or why that is unknown.
    pub connection: Result<Option<Connection>, String>,
}
