//! The record of one approved piece of work.

use std::fmt;

use jiff::Timestamp;
use purser_protocol::{
    Clock, Coin, LeaseUuid, MetaHash, ProviderUuid,
    chain::{Lease, Message, NewItem},
    manifest::Domain,
    text::clean,
};
use serde::{Deserialize, Serialize};

use super::Rollout;
use crate::{DenomMap, PlannedItem, spec::AppName};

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

/// All that is needed to finish a deploy without its spec.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Deployment {
    pub(crate) name: Option<AppName>,
    /// Holds secrets, so it is emptied when the operation ends.
    pub(crate) manifest: String,
    pub(crate) meta_hash: MetaHash,
    pub(crate) image: String,
    pub(crate) is_stack: bool,
    pub(crate) items: Vec<PlannedItem>,
    pub(crate) provider_uuid: ProviderUuid,
    pub(crate) provider_url: String,
    pub(crate) claim: Option<Claim>,
    pub(crate) funding: Vec<Coin>,
    /// With `earlier_twins`, this tells our lease from others when its transaction cannot be found.
    pub(crate) planned_at: Timestamp,
    pub(crate) earlier_twins: Vec<LeaseUuid>,
    /// Whether the lease was there before this operation.
    pub(crate) is_adopted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) succession: Option<Succession>,
    /// The closed lease whose retained data it starts on, in place of an upload. `meta_hash` is that lease's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restores: Option<LeaseUuid>,
}

/// What a lease takes over from others, once it runs.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Succession {
    /// Those that are then ended.
    pub(crate) leases: Vec<LeaseUuid>,
    pub(crate) moves: Vec<Move>,
    /// For all of its transactions together; the fees are paid in one of these.
    pub(crate) fee_ceiling: Vec<Coin>,
}

/// A domain that goes from an old lease's item to the new one's.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub(crate) domain: Domain,
    pub(crate) from: LeaseUuid,
    pub(crate) from_service: Option<String>,
    pub(crate) to_service: Option<String>,
}

/// A custom domain that a deploy is to set.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) domain: Domain,
    pub(crate) service: Option<String>,
    /// The approved ceiling; the fee is paid in one of these.
    pub(crate) fee_ceiling: Vec<Coin>,
    /// Whether the lease held it when the plan was made, so that no fee was approved.
    pub(crate) was_held: bool,
}

impl Operation {
    pub(crate) fn new(clock: &dyn Clock, lock: &str, purpose: Purpose, lease: Option<LeaseUuid>) -> Self {
        let (id, started_at) = (OperationId::new(clock.random()), clock.now());
        Self { id, started_at, lock: lock.to_owned(), purpose, lease, outcome: None, note: None, is_recorded: false }
    }

    pub(crate) fn conclude(&mut self, outcome: Outcome, note: Option<String>) {
        (self.outcome, self.note) = (Some(outcome), note.or(self.note.take()));
        match &mut self.purpose {
            Purpose::Deploy(deployment) => deployment.manifest.clear(),
            Purpose::Rollout(rollout) => rollout.manifest.clear(),
            _ => {}
        }
    }

    pub(crate) fn rollout(&self) -> Option<&Rollout> {
        if let Purpose::Rollout(rollout) = &self.purpose { Some(rollout) } else { None }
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

impl Deployment {
    /// Whether this lease is what the deployment asks the chain for.
    pub(crate) fn describes(&self, lease: &Lease) -> bool {
        let leased = lease.items.iter().map(|item| NewItem {
            sku_uuid: item.sku_uuid,
            quantity: item.quantity,
            service_name: item.service_name.clone(),
        });
        // An update leaves the chain's hash as it was.
        (self.is_adopted || lease.meta_hash == Some(self.meta_hash)) && leased.eq(PlannedItem::on_the_wire(&self.items))
    }

    /// The transaction that creates the lease. Buying credit in the same one costs one fee and one block.
    pub(crate) fn messages(&self) -> Vec<Message> {
        let create = Message::CreateLease(PlannedItem::on_the_wire(&self.items), Some(self.meta_hash));
        self.funding.iter().cloned().map(Message::FundCredit).chain([create]).collect()
    }

    /// Whether an approval of this covers a later one.
    pub(crate) fn covers(&self, later: &Self) -> bool {
        (self.meta_hash, &self.items, &self.funding) == (later.meta_hash, &later.items, &later.funding)
            && (&self.provider_url, &self.claim, &self.succession)
                == (&later.provider_url, &later.claim, &later.succession)
    }

    pub(crate) fn replaces_any(&self) -> bool {
        self.succession.as_ref().is_some_and(|succession| !succession.leases.is_empty())
    }

    pub(crate) fn moves(&self) -> &[Move] {
        self.succession.as_ref().map_or(&[], |succession| &succession.moves)
    }
}
