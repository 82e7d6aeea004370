//! Free tokens for trying a test network.

use std::time::Duration;

use purser_protocol::{Coin, Denom, chain::Faucet, text::clean};
use serde::Serialize;

use crate::model::{Client, Error, ErrorKind, address_only_session};

/// What a faucet gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FaucetResult {
    /// What was seen to arrive.
    pub received: Vec<Coin>,
    /// For each token that did not, why.
    pub problems: Vec<String>,
    /// The same by denom.
    #[doc(hidden)]
    #[serde(skip)]
    pub missing: Vec<(Denom, String)>,
}

impl FaucetResult {
    fn lacks(&mut self, denom: Denom, why: String, client: &Client) {
        self.problems.push(format!("{}: {why}", client.network.denoms.symbol(&denom)));
        self.missing.push((denom, why));
    }
}

/// Asks for `only` that denom, or else for each that the faucet offers.
pub(crate) async fn request_faucet(client: &Client, only: Option<&Denom>) -> Result<FaucetResult, Error> {
    const MAX_TOKENS: usize = 8;
    let Some(url) = client.network.faucet_url.clone() else {
        let error = Error::invalid(format!("{} has no faucet", clean(&client.network.chain_id)));
        return Err(error.hint("send tokens to the wallet's address"));
    };
    let faucet = Faucet::new(client.http.clone(), url);
    let session = address_only_session(client).await?;
    session.require_wallet("hold tokens")?;
    let address = session.account.address;
    let status = faucet.status().await?;
    if status.chain_id != client.network.chain_id {
        let message = format!("the faucet pays on `{}`, another chain", clean(&status.chain_id));
        return Err(Error::new(ErrorKind::WrongChain, message));
    }
    let before = client.chain.balances(&address).await?;
    let mut awaited = Vec::new();
    let mut result = FaucetResult { received: Vec::new(), problems: Vec::new(), missing: Vec::new() };
    let mut wanted = status.available_tokens;
    if let Some(only) = only {
        wanted.retain(|denom| denom == only);
        if wanted.is_empty() {
            result.lacks(clean(only.as_str()).as_str().into(), "the faucet does not have it".to_owned(), client);
        }
    }
    for denom in wanted.into_iter().take(MAX_TOKENS) {
        match faucet.credit(&address, &denom).await {
            Ok(()) => awaited.push(denom),
            Err(error) => result.lacks(denom, error.to_string(), client),
        }
    }
    for _ in 0..60 {
        let now = client.chain.balances(&address).await?;
        let gain = |denom| Coin::total(&now, denom).saturating_sub(&Coin::total(&before, denom));
        result.received = awaited.iter().map(|denom| Coin::new(gain(denom), denom.clone())).collect();
        result.received.retain(|coin| !coin.amount.is_zero());
        if result.received.len() == awaited.len() {
            return Ok(result);
        }
        client.clock.sleep(Duration::from_millis(500)).await;
    }
    for denom in awaited {
        if Coin::total(&result.received, &denom).is_zero() {
            result.lacks(denom, "promised, but not yet arrived".to_owned(), client);
        }
    }
    Ok(result)
}
