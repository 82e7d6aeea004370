//! The record of a deploy: the lease that it pays for or takes up, and what follows once that runs.

use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, MetaHash, ProviderUuid,
    chain::{Lease, Message, NewItem},
    manifest::Domain,
};
use serde::{Deserialize, Serialize};

use crate::model::{PlannedItem, spec::AppName};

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
    pub(crate) claim: Option<DomainClaim>,
    pub(crate) funding: Vec<Coin>,
    /// With `earlier_twins`, this tells our lease from others when its transaction cannot be found.
    pub(crate) planned_at: Timestamp,
    pub(crate) earlier_twins: Vec<LeaseUuid>,
    /// Whether the lease was there before this operation.
    pub(crate) is_adopted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) succession: Option<Succession>,
    /// The closed lease whose retained data it starts on, in place of an upload. `meta_hash` is then no manifest's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restores: Option<LeaseUuid>,
    /// Each service with each path that its spec or its image said persists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) volumes: Vec<(String, String)>,
    /// The lock of the spec that the caller gave, if a host's edit has led to another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) asked_as: Option<String>,
    /// Whether a later plan was approved that ends this replacement's new lease.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_called_off: bool,
    /// Whether its containers are given the app's address, so that an update may have to follow their start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) uses_address: bool,
    /// Whether its lease is held until it has its data. What is left to do is read from that lease's releases.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) brings_data: bool,
    /// Whether its lease is held for a move that will not be finished, and is to run its app again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ends_hold: bool,
    /// What it changes, in lines for the history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) changes: Vec<String>,
}

/// What a lease takes over from others, once it runs.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Succession {
    /// Those that are then ended.
    pub(crate) leases: Vec<LeaseUuid>,
    /// What the approval rested on. Records before version 3 have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) premises: Vec<ReplacementPremise>,
    pub(crate) moves: Vec<DomainMove>,
    /// For all of its transactions together; the fees are paid in one of these.
    pub(crate) fee_ceiling: Vec<Coin>,
}

/// How a lease stood when its end was approved.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReplacementPremise {
    pub(crate) lease: LeaseUuid,
    /// Its last good release, if its provider showed one.
    pub(crate) release: Option<u64>,
    /// Whether the plan had the risk of losing its data.
    pub(crate) is_loss_accepted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) role: Option<MoveRole>,
}

/// Why a lease with volumes may be ended with no loss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MoveRole {
    /// Its data goes to the new lease.
    Source,
    /// It is held, and another lease has started on its data.
    Superseded,
    /// It was the new lease of a move, and has never run the app.
    Spare,
}

/// A domain that goes from an old lease's item to the new one's.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DomainMove {
    pub(crate) domain: Domain,
    pub(crate) from: LeaseUuid,
    pub(crate) from_service: Option<String>,
    pub(crate) to_service: Option<String>,
}

/// A custom domain that a deploy is to set.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DomainClaim {
    pub(crate) domain: Domain,
    pub(crate) service: Option<String>,
    /// The approved ceiling; the fee is paid in one of these.
    pub(crate) fee_ceiling: Vec<Coin>,
    /// Whether the lease held it when the plan was made, so that no fee was approved.
    pub(crate) was_held: bool,
}

impl Deployment {
    /// A new lease for a manifest, with nothing to buy, claim or take over.
    pub(crate) fn new(
        name: Option<AppName>,
        manifest: String,
        items: Vec<PlannedItem>,
        provider_uuid: ProviderUuid,
        provider_url: String,
        planned_at: Timestamp,
    ) -> Self {
        Self {
            name,
            meta_hash: MetaHash::of(manifest.as_bytes()),
            manifest,
            image: String::new(),
            is_stack: items.iter().any(|item| item.service_name.is_some()),
            items,
            provider_uuid,
            provider_url,
            claim: None,
            funding: Vec::new(),
            planned_at,
            earlier_twins: Vec::new(),
            is_adopted: false,
            succession: None,
            restores: None,
            volumes: Vec::new(),
            asked_as: None,
            is_called_off: false,
            uses_address: false,
            brings_data: false,
            ends_hold: false,
            changes: Vec::new(),
        }
    }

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

    pub(crate) fn moves(&self) -> &[DomainMove] {
        self.succession.as_ref().map_or(&[], |succession| &succession.moves)
    }
}
