//! The record of one approved piece of work.

use jiff::Timestamp;
use purser_protocol::{Clock, Coin, LeaseUuid, manifest::Domain, secrets::Scrubber, text::clean};
use serde::{Deserialize, Serialize};

use super::{deployment::Deployment, payment::Payment, rollout::Rollout};
use crate::model::{DenomMap, OperationId, Outcome, spec::AppName};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub(crate) id: OperationId,
    pub(crate) started_at: Timestamp,
    /// The lock that whoever works on it must hold.
    pub(crate) lock: String,
    pub(crate) purpose: OperationPurpose,
    pub(crate) lease: Option<LeaseUuid>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) note: Option<String>,
    /// An operation that sends nothing is never written.
    #[serde(skip)]
    pub(crate) is_recorded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OperationPurpose {
    Deploy(Box<Deployment>),
    SetDomain {
        service: Option<String>,
        domain: Option<Domain>,
        /// Whether the approval covers the update that gives the app its new address.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        updates_address: bool,
    },
    Close,
    Fund(Coin),
    Payment(Box<Payment>),
    Rollout(Box<Rollout>),
}

impl Operation {
    pub(crate) fn new(clock: &dyn Clock, lock: &str, purpose: OperationPurpose, lease: Option<LeaseUuid>) -> Self {
        let id = OperationId::new(clock.random());
        let started_at = clock.now();
        Self { id, started_at, lock: lock.to_owned(), purpose, lease, outcome: None, note: None, is_recorded: false }
    }

    pub(crate) fn conclude(&mut self, outcome: Outcome, note: Option<String>) {
        let manifest = match &mut self.purpose {
            OperationPurpose::Deploy(deployment) => std::mem::take(&mut deployment.manifest),
            OperationPurpose::Rollout(rollout) => std::mem::take(&mut rollout.manifest),
            _ => String::new(),
        };
        let note = note.map(|note| Scrubber::new([manifest]).scrub(&note));
        self.outcome = Some(outcome);
        self.note = note.or(self.note.take());
    }

    /// The public note on each of its transactions.
    pub(crate) fn memo(&self) -> String {
        self.payment().map_or_else(|| self.id.memo(), |payment| payment.memo(&self.id))
    }

    pub(crate) fn payment(&self) -> Option<&Payment> {
        if let OperationPurpose::Payment(payment) = &self.purpose { Some(payment) } else { None }
    }

    pub(crate) fn rollout(&self) -> Option<&Rollout> {
        if let OperationPurpose::Rollout(rollout) = &self.purpose { Some(rollout) } else { None }
    }

    pub(crate) fn changes(&self) -> &[String] {
        match &self.purpose {
            OperationPurpose::Deploy(deployment) => &deployment.changes,
            OperationPurpose::Rollout(rollout) => &rollout.changes,
            OperationPurpose::SetDomain { .. } | OperationPurpose::Close | OperationPurpose::Fund(_) => &[],
            OperationPurpose::Payment(_) => &[],
        }
    }

    /// The app that it names.
    pub(crate) fn name(&self) -> Option<&AppName> {
        self.deployment().map_or_else(|| self.rollout()?.name.as_ref(), |deployment| deployment.name.as_ref())
    }

    pub(crate) fn deployment(&self) -> Option<&Deployment> {
        if let OperationPurpose::Deploy(deployment) = &self.purpose { Some(deployment) } else { None }
    }

    pub(crate) fn describe(&self, denoms: &DenomMap) -> String {
        match &self.purpose {
            OperationPurpose::Deploy(deployment) => {
                let app = deployment.name.as_ref().map(AppName::to_string);
                let what = match deployment.restores {
                    Some(old) => format!("restore {}", app.unwrap_or_else(|| format!("lease {old}"))),
                    None if deployment.brings_data && deployment.replaces_any() => {
                        format!("move {}", app.unwrap_or_default())
                    }
                    None if deployment.replaces_any() => format!("replace {}", app.unwrap_or_default()),
                    None => format!("deploy {}", app.unwrap_or_else(|| clean(&deployment.image))),
                };
                match &deployment.funding[..] {
                    [] => what,
                    funding => format!("{what} and buy {} of credit", denoms.format_all(funding)),
                }
            }
            OperationPurpose::Rollout(rollout) => {
                format!("{} {}", rollout.kind.verb(), rollout.name.as_ref().map_or("an app", AppName::as_str))
            }
            OperationPurpose::SetDomain { domain: Some(domain), .. } => format!("set the domain {domain}"),
            OperationPurpose::SetDomain { domain: None, .. } => "clear a domain".to_owned(),
            OperationPurpose::Payment(payment) => payment.describe(denoms),
            OperationPurpose::Close => "close a lease".to_owned(),
            OperationPurpose::Fund(amount) => format!("buy {} of credit", denoms.format(amount)),
        }
    }
}
