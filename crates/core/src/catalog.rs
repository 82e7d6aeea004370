//! What is on offer, and free tokens for trying it.

use std::time::Duration;

use futures_util::try_join;
use purser_protocol::{
    Coin,
    chain::{Faucet, Provider, Sku},
    text::clean,
};
use serde::Serialize;

use crate::{Error, ErrorKind, Purser};

/// The SKUs that can be leased, and their providers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Catalog {
    /// The providers that take new leases.
    pub providers: Vec<Provider>,
    /// Their offers.
    pub skus: Vec<Sku>,
}

/// What a faucet gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FaucetResult {
    /// What was seen to arrive.
    pub received: Vec<Coin>,
    /// For each token that did not, why.
    pub problems: Vec<String>,
}

impl Purser {
    /// What can be leased now. This needs no wallet.
    pub async fn catalog(&self) -> Result<Catalog, Error> {
        let lists = async { Ok(try_join!(self.chain.providers(true), self.chain.skus(true))?) };
        let (_, (providers, mut skus)) = try_join!(self.node_status(), lists)?;
        skus.retain(|sku| providers.iter().any(|provider| provider.provider_uuid == sku.provider_uuid));
        Ok(Catalog { providers, skus })
    }

    /// Asks the network's faucet for each token that it offers, and waits up to half a minute for them.
    pub async fn request_faucet(&self) -> Result<FaucetResult, Error> {
        const MAX_TOKENS: usize = 8;
        let Some(url) = self.network.faucet_url.clone() else {
            let error = Error::invalid(format!("{} has no faucet", clean(&self.network.chain_id)));
            return Err(error.hint("send tokens to the wallet's address"));
        };
        let (faucet, address) = (Faucet::new(self.http.clone(), url), self.quiet_session().await?.account.address);
        let status = faucet.status().await?;
        if status.chain_id != self.network.chain_id {
            let message = format!("the faucet pays on `{}`, another chain", clean(&status.chain_id));
            return Err(Error::new(ErrorKind::WrongChain, message));
        }
        let before = self.chain.balances(&address).await?;
        let (mut awaited, mut result) = (Vec::new(), FaucetResult { received: Vec::new(), problems: Vec::new() });
        for denom in status.available_tokens.into_iter().take(MAX_TOKENS) {
            match faucet.credit(&address, &denom).await {
                Ok(()) => awaited.push(denom),
                Err(error) => result.problems.push(format!("{}: {error}", self.network.denoms.symbol(&denom))),
            }
        }
        for _ in 0..60 {
            let now = self.chain.balances(&address).await?;
            let gain = |denom| Coin::total(&now, denom).saturating_sub(&Coin::total(&before, denom));
            result.received = awaited.iter().map(|denom| Coin::new(gain(denom), denom.clone())).collect();
            result.received.retain(|coin| !coin.amount.is_zero());
            if result.received.len() == awaited.len() {
                return Ok(result);
            }
            self.clock.sleep(Duration::from_millis(500)).await;
        }
        let late = awaited.iter().filter(|denom| Coin::total(&result.received, denom).is_zero());
        let late = late.map(|denom| format!("{}: promised, but not yet arrived", self.network.denoms.symbol(denom)));
        result.problems.extend(late.collect::<Vec<_>>());
        Ok(result)
    }
}
