//! The two providers.

mod admission;
mod connection;
mod containers;
mod data;
mod domains;
#[cfg(feature = "containers")]
pub(crate) mod engine;
mod gate;
mod lifecycle;
mod maintenance;
mod placement;
mod releases;
mod reports;
mod restore;
mod routes;
mod run;
mod simulated;
mod start;
mod sweep;
mod teardown;
mod withdraw;
mod workload;

pub(crate) use gate::Limits;
pub use placement::Placement;
use purser_protocol::{manifest::FredPolicy, proto::billing::Lease};
use serde::{Deserialize, Serialize};
pub use start::StartFailure;
pub(crate) use workload::ManifestId;

use crate::{Fault, late, world::World};

/// One of the sandbox's providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fred {
    /// Like Fred v0.13 on Docker. It alone offers `docker-nano` and `docker-small`.
    First,
    /// Like Fred v0.14 with retention on. It also takes a storage item, which no real provider is known to do.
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

    pub(crate) fn offer(&self, sku: &str) -> Offer {
        self.store.load(&Offer::key(sku)).unwrap_or_default()
    }

    fn is_billing_only(&self, lease: &Lease) -> bool {
        lease.items.iter().all(|item| self.offer(&item.sku_uuid).billing_only)
    }

    fn is_backend_down(&self, lease: &Lease) -> bool {
        self.faults.lasting(Fault::BackendDown, Some(self.fred_of(lease))).is_some()
    }

    pub(crate) fn timer_rang(&mut self, name: &str) {
        match name.split_once('/') {
            Some((withdraw::TIMER, provider)) => self.withdraw_earnings(provider),
            Some((workload::TIMER, lease)) => self.do_job(lease),
            Some((sweep::TIMER, lease)) => self.sweep(lease),
            Some((late::TIMER, number)) => self.deliver_late_request(number),
            _ => self.store.damaged(name),
        }
    }
}
