//! The record of one approved piece of work.

use std::fmt;

use jiff::Timestamp;
use purser_protocol::{
    Clock, Coin, LeaseUuid, MetaHash, ProviderUuid,
    chain::{Lease, NewItem},
    manifest::Domain,
    text::clean,
};
use serde::{Deserialize, Serialize};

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
        if let Purpose::Deploy(deployment) = &mut self.purpose {
            deployment.manifest.clear();
        }
    }

    pub(crate) fn deployment(&self) -> Option<&Deployment> {
        if let Purpose::Deploy(deployment) = &self.purpose { Some(deployment) } else { None }
    }

    pub(crate) fn describe(&self, denoms: &DenomMap) -> String {
        match &self.purpose {
            Purpose::Deploy(deployment) => {
                let app = deployment.name.as_ref().map_or_else(|| clean(&deployment.image), AppName::to_string);
                match &deployment.funding[..] {
                    [] => format!("deploy {app}"),
                    funding => format!("deploy {app} and buy {} of credit", denoms.format_all(funding)),
                }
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
        lease.meta_hash == Some(self.meta_hash) && leased.eq(PlannedItem::on_the_wire(&self.items))
    }
}
