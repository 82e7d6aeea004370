//! One look at the network, from which a plan is made.

use std::time::Duration;

use futures_util::{join, try_join};
use purser_protocol::{
    Denom, ProviderUuid, SkuUuid,
    chain::{BillingParams, CreditAccount, Lease, Provider, Sku},
    manifest::Domain,
};

use crate::{
    journal::last_change_height,
    model::{CreditLine, Error, Session, read_leases},
    money::{WalletState, read_wallet},
};

/// A transaction's time to land counts from the look that it is built on. After a longer wait than this, look again.
pub(crate) const LOOK_LASTS: Duration = Duration::from_millis(800);

pub(crate) struct Snapshot {
    pub(crate) wallet: WalletState,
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

/// One round trip, unless a block falls in the middle of it or the node is behind the journal.
pub(crate) async fn take_snapshot(session: &Session<'_>, domain: Option<&Domain>) -> Result<Snapshot, Error> {
    let seen = Box::pin(read_snapshot(session, domain)).await?;
    let known = last_change_height(session, &seen.leases.iter().map(|lease| lease.uuid).collect::<Vec<_>>()).await;
    if known <= seen.wallet.height {
        return Ok(seen);
    }
    session.chain.require_height(known);
    Box::pin(read_snapshot(session, domain)).await
}

async fn read_snapshot(session: &Session<'_>, domain: Option<&Domain>) -> Result<Snapshot, Error> {
    let chain = &session.chain;
    let holder = async {
        match domain {
            Some(domain) => chain.lease_by_domain(domain.as_str()).await,
            None => Ok(None),
        }
    };
    let rest = async {
        let credit = chain.credit_account(session.tenant());
        let params = chain.billing_params();
        try_join!(
            read_leases(chain, session.tenant()),
            credit,
            params,
            chain.skus(false),
            chain.providers(false),
            holder
        )
    };
    let (wallet, rest) = join!(read_wallet(session), rest);
    let (wallet, (leases, credit, params, skus, providers, domain_holder)) = (wallet?, rest?);
    let leases = session.leases_at_one_height(session.tenant(), leases, wallet.height).await?;
    Ok(Snapshot { wallet, credit, leases, params, skus, providers, domain_holder })
}
