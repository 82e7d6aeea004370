//! The record of one approved piece of work.

use std::fmt;

use jiff::Timestamp;
use purser_protocol::{Clock, Coin, LeaseUuid, manifest::Domain, secrets::Scrubber, text::clean};
use serde::{Deserialize, Serialize};

use super::{Deployment, Rollout};
use crate::{DenomMap, spec::AppName};

/// Names an operation in the journal. Each of its transactions carries it in the memo.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(transparent)]
pub struct OperationId(String);

impl OperationId {
    pub(crate) fn new(random: u64) -> Self {
        Self(format!("{:012x}", random >> 16))
    }

    pub(crate) fn memo(&self) -> String {
        format!("purser {}", self.0)
    }
}

impl From<&str> for OperationId {
    fn from(text: &str) -> Self {
        Self(clean(text).to_lowercase())
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It did what was approved.
    Done,
    /// It failed.
    Failed,
    /// It was stopped, or ended by a recovery or a later operation.
    Cancelled,
    /// It was interrupted, and its transaction is proven not to have taken effect.
    Dropped,
    /// The user gave up on learning what became of it.
    Abandoned,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub(crate) id: OperationId,
    pub(crate) started_at: Timestamp,
    /// The lock that whoever works on it must hold.
    pub(crate) lock: String,
    pub(crate) purpose: Purpose,
    pub(crate) lease: Option<LeaseUuid>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) note: Option<String>,
    /// An operation that sends nothing is never written.
    #[serde(skip)]
    pub(crate) is_recorded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Deploy(Box<Deployment>),
    SetDomain { service: Option<String>, domain: Option<Domain> },
    Close,
    Fund(Coin),
    Rollout(Box<Rollout>),
}

impl Operation {
    pub(crate) fn new(clock: &dyn Clock, lock: &str, purpose: Purpose, lease: Option<LeaseUuid>) -> Self {
        let (id, started_at) = (OperationId::new(clock.random()), clock.now());
        Self { id, started_at, lock: lock.to_owned(), purpose, lease, outcome: None, note: None, is_recorded: false }
    }

    pub(crate) fn conclude(&mut self, outcome: Outcome, note: Option<String>) {
        let manifest = match &mut self.purpose {
            Purpose::Deploy(deployment) => std::mem::take(&mut deployment.manifest),
            Purpose::Rollout(rollout) => std::mem::take(&mut rollout.manifest),
            _ => String::new(),
        };
        let note = note.map(|note| Scrubber::new([manifest]).scrub(&note));
        (self.outcome, self.note) = (Some(outcome), note.or(self.note.take()));
    }

    pub(crate) fn rollout(&self) -> Option<&Rollout> {
        if let Purpose::Rollout(rollout) = &self.purpose { Some(rollout) } else { None }
    }

    pub(crate) fn changes(&self) -> &[String] {
        match &self.purpose {
            Purpose::Deploy(deployment) => &deployment.changes,
            Purpose::Rollout(rollout) => &rollout.changes,
            Purpose::SetDomain { .. } | Purpose::Close | Purpose::Fund(_) => &[],
        }
    }

    /// The app that it names.
    pub(crate) fn name(&self) -> Option<&AppName> {
        self.deployment().map_or_else(|| self.rollout()?.name.as_ref(), |deployment| deployment.name.as_ref())
    }

    pub(crate) fn deployment(&self) -> Option<&Deployment> {
        if let Purpose::Deploy(deployment) = &self.purpose { Some(deployment) } else { None }
    }

    pub(crate) fn describe(&self, denoms: &DenomMap) -> String {
        match &self.purpose {
            Purpose::Deploy(deployment) => {
                let app = deployment.name.as_ref().map(AppName::to_string);
                let what = match deployment.restores {
                    Some(old) => format!("restore {}", app.unwrap_or_else(|| format!("lease {old}"))),
                    None if deployment.replaces_any() => format!("replace {}", app.unwrap_or_default()),
                    None => format!("deploy {}", app.unwrap_or_else(|| clean(&deployment.image))),
                };
                match &deployment.funding[..] {
                    [] => what,
                    funding => format!("{what} and buy {} of credit", denoms.format_all(funding)),
                }
            }
            Purpose::Rollout(rollout) => {
                format!("{} {}", rollout.kind.verb(), rollout.name.as_ref().map_or("an app", AppName::as_str))
            }
            Purpose::SetDomain { domain: Some(domain), .. } => format!("set the domain {domain}"),
            Purpose::SetDomain { domain: None, .. } => "clear a domain".to_owned(),
            Purpose::Close => "close a lease".to_owned(),
            Purpose::Fund(amount) => format!("buy {} of credit", denoms.format(amount)),
        }
    }
}
