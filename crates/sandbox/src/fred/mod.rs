//! The two providers.

mod connection;
mod containers;
#[cfg(feature = "containers")]
pub(crate) mod engine;
mod gate;
mod lifecycle;
mod maintenance;
mod placement;
mod reports;
mod routes;
mod run;
mod withdraw;
mod workload;

pub(crate) use gate::Limits;
pub use placement::Placement;
use purser_protocol::{manifest::FredPolicy, proto::billing::Lease};
use serde::{Deserialize, Serialize};

use crate::world::World;

/// One of the sandbox's providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fred {
    /// Like Fred v0.13 on Docker. It alone offers `docker-nano` and `docker-small`.
    First,
    /// Like `pr240` with retention on. It also takes a storage item, which no real provider is known to do.
    Second,
}

impl Fred {
    pub(crate) const BOTH: [Self; 2] = [Self::First, Self::Second];

    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::First => "/providers/first",
            Self::Second => "/providers/second",
        }
    }

    /// The domain under which its apps get their names.
    pub(crate) fn domain(self) -> &'static str {
        match self {
            Self::First => "first.sandbox.invalid",
            Self::Second => "second.sandbox.invalid",
        }
    }

    pub(crate) fn policy(self) -> FredPolicy {
        match self {
            Self::First => FredPolicy::V0_13,
            Self::Second => FredPolicy::Pr240,
        }
    }
}

/// What a provider knows about its SKU and the chain does not.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) disk: bool,
    pub(crate) billing_only: bool,
}

impl Offer {
    pub(crate) fn key(sku: &str) -> String {
        format!("offer/{sku}")
    }
}

impl World<'_> {
    fn fred_of(&self, lease: &Lease) -> Fred {
        if lease.provider_uuid == self.genesis.providers[Fred::First as usize] { Fred::First } else { Fred::Second }
    }

    fn offer(&self, sku: &str) -> Offer {
        self.store.load(&Offer::key(sku)).unwrap_or_default()
    }

    fn is_billing_only(&self, lease: &Lease) -> bool {
        lease.items.iter().all(|item| self.offer(&item.sku_uuid).billing_only)
    }

    pub(crate) fn timer_rang(&mut self, name: &str) {
        match name.split_once('/') {
            Some((withdraw::TIMER, provider)) => self.withdraw_earnings(provider),
            Some((workload::TIMER, lease)) => self.do_job(lease),
            _ => self.store.damaged(name),
        }
    }
}
