//! The two tools of upstream's chain server that a deploy needs: the wallet's address, and the faucet.

use purser_operations::{Context, Declaration, Effect, Failure, JournalUse, text::Screen};
use purser_protocol::{Address, Denom, text::clean_to};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    READING, Reply, UpstreamTool,
    records::{Record, without_nulls},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetAccountInfo {}

#[derive(Serialize, JsonSchema)]
pub(super) struct AccountInfo {
    address: Address,
}

impl UpstreamTool for GetAccountInfo {
    const DECLARATION: &Declaration = &Declaration {
        name: "get_account_info",
        title: "Show the wallet's address",
        description: "Gives the address that deploys. If purser acts as an account, send no tokens there.",
        ..READING
    };
    const REACHES_THE_NETWORK: bool = false;

    type Output = AccountInfo;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(Reply::bare(AccountInfo { address: context.purser.address().await? }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RequestFaucet {
    /// One denom, such as umfx. The default is each that the faucet has.
    denom: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct FaucetAnswers {
    address: Address,
    results: Vec<Record>,
}

impl UpstreamTool for RequestFaucet {
    const DECLARATION: &Declaration = &Declaration {
        name: "request_faucet",
        title: "Get test tokens",
        description: "Asks a test network's faucet for free tokens, and waits for them. It gives each denom about once \
            a day. Mainnet has no faucet.",
        effect: Effect::Changes { spends: false, destroys: false, is_idempotent: false },
        journal: JournalUse::Unused,
        ..READING
    };

    type Output = FaucetAnswers;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let denom = self.denom.as_deref().map(|denom| Denom::from(denom.trim()));
        let address = context.purser.address().await?;
        let given = context.unless_aborted(context.purser.request_faucet_for(denom.as_ref())).await??;
        let mut screen = Screen::default();
        screen.data(format!("The faucet gave {}.", context.purser.network().denoms.format_all(&given.received)));
        given.problems.iter().for_each(|problem| screen.warn(problem));
        let received = given.received.iter().map(|coin| (&coin.denom, None));
        let missing = given.missing.iter().map(|(denom, why)| (denom, Some(why)));
        let results = received.chain(missing).map(|(denom, error)| {
            without_nulls(json!({"denom": clean_to(denom.as_str(), 128), "success": error.is_none(), "error": error}))
        });
        Ok(Reply { result: FaucetAnswers { address, results: results.collect() }, screen, links: Vec::new() })
    }
}
