//! One look at the network, from which a plan is made.

use std::time::Duration;

use futures_util::{join, try_join};
use purser_protocol::{
    Address, Denom, ProviderUuid, SkuUuid,
    chain::{At, BillingParams, ChainClient, ChainError, CreditAccount, Lease, LeaseState, Provider, Sku},
    manifest::Domain,
};

use crate::{CreditLine, Error, Purser, money::Wallet, session::Session};

/// A transaction's time to land counts from the look that it is built on. After a longer wait than this, look again.
pub(crate) const LOOK_LASTS: Duration = Duration::from_millis(800);

pub(crate) struct Snapshot {
    pub(crate) wallet: Wallet,
    pub(crate) credit: Option<CreditAccount>,
    /// The pending and active leases, oldest first, and no older than the wallet's sequence.
    pub(crate) leases: Vec<Lease>,
    pub(crate) params: BillingParams,
    /// Withdrawn ones too, which running leases may still use.
    pub(crate) skus: Vec<Sku>,
    pub(crate) providers: Vec<Provider>,
    /// The lease that holds the wanted domain.
    pub(crate) domain_holder: Option<Lease>,
}

impl Snapshot {
    pub(crate) fn sku(&self, uuid: SkuUuid) -> Option<&Sku> {
        self.skus.iter().find(|sku| sku.sku_uuid == uuid)
    }

    pub(crate) fn credit_lines(&self) -> Vec<CreditLine> {
        CreditLine::all(self.credit.as_ref(), &self.leases, self.wallet.time)
    }

    pub(crate) fn credit_line(&self, denom: &Denom) -> CreditLine {
        let found = self.credit_lines().into_iter().find(|line| line.denom == *denom);
        found.unwrap_or_else(|| CreditLine::empty(denom.clone()))
    }

    pub(crate) fn provider(&self, uuid: ProviderUuid) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.provider_uuid == uuid)
    }
}

impl Session<'_> {
    /// One round trip, unless a block falls in the middle of it or the node is behind the journal.
    pub(crate) async fn observe(&self, domain: Option<&Domain>) -> Result<Snapshot, Error> {
        let seen = Box::pin(self.read_snapshot(domain)).await?;
        let known = self.last_change(&seen.leases.iter().map(|lease| lease.uuid).collect::<Vec<_>>()).await;
        if known <= seen.wallet.height {
            return Ok(seen);
        }
        self.chain.require_height(known);
        Box::pin(self.read_snapshot(domain)).await
    }

    async fn read_snapshot(&self, domain: Option<&Domain>) -> Result<Snapshot, Error> {
        let chain = &self.chain;
        let holder = async {
            match domain {
                Some(domain) => chain.lease_by_domain(domain.as_str()).await,
                None => Ok(None),
            }
        };
        let rest = async {
            let (credit, params) = (chain.credit_account(self.tenant()), chain.billing_params());
            try_join!(
                read_leases(chain, self.tenant()),
                credit,
                params,
                chain.skus(false),
                chain.providers(false),
                holder
            )
        };
        let (wallet, rest) = join!(self.observe_wallet(), rest);
        let (wallet, (leases, credit, params, skus, providers, domain_holder)) = (wallet?, rest?);
        let leases = self.consistent(self.tenant(), leases, wallet.height).await?;
        Ok(Snapshot { wallet, credit, leases, params, skus, providers, domain_holder })
    }
}

impl Purser {
    /// The pending and active leases, oldest first.
    pub(crate) async fn open_leases(&self, tenant: &Address) -> Result<Vec<Lease>, Error> {
        Ok(self.consistent(tenant, read_leases(&self.chain, tenant).await?, 0).await?)
    }

    /// Lists from different blocks can both miss a lease that was acknowledged between them, and lists
    /// older than the sequence can miss the lease that the last transaction made.
    async fn consistent(&self, tenant: &Address, mut lists: Lists, floor: u64) -> Result<Vec<Lease>, ChainError> {
        let height = floor.max(lists[0].height).max(lists[1].height);
        if lists.iter().any(|list| list.height != height) {
            lists = read_leases(&self.chain.at_height(height), tenant).await?;
        }
        let mut leases: Vec<_> = lists.into_iter().flat_map(|list| list.value).collect();
        leases.sort_by_key(|lease| lease.uuid);
        Ok(leases)
    }
}

type Lists = [At<Vec<Lease>>; 2];

async fn read_leases(chain: &ChainClient, tenant: &Address) -> Result<Lists, ChainError> {
    let read = |state| chain.leases(tenant, Some(state));
    Ok(try_join!(read(LeaseState::Pending), read(LeaseState::Active))?.into())
}
