//! The tools that show and buy credit.

use purser_operations::{Context, Declaration, Failure, Operation, operations};
use purser_protocol::{Address, Coin, chain::TxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Reply, Served, UpstreamTool, perform_with,
    records::{self, Record, UnusedGasMultiplier, record},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Tenant {
    /// A wallet's address. The default is the user's own.
    tenant: Option<String>,
}

impl Tenant {
    pub(super) async fn address(&self, context: &Context<'_>) -> Result<Address, Failure> {
        let Some(text) = &self.tenant else { return Ok(context.purser.address().await?) };
        let invalid = || Failure::bad_input("`tenant` must be a wallet's address, such as manifest1…");
        let address = text.trim().parse::<Address>().ok();
        let address = address.filter(|address| address.prefix() == context.purser.network().address_prefix);
        address.ok_or_else(|| invalid().with_code("INVALID_ADDRESS"))
    }
}

/// The `credit` operation knows only the user's own wallet, so this asks the chain itself.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CreditBalance {
    #[serde(flatten)]
    tenant: Tenant,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Balances {
    credits: Option<Record>,
    balances: Vec<Coin>,
    /// Absent for a wallet that has never had credit.
    #[serde(flatten)]
    estimate: Option<Estimate>,
}

#[derive(Serialize, JsonSchema)]
struct Estimate {
    current_balance: Vec<Coin>,
    spending_per_hour: Vec<Coin>,
    hours_remaining: String,
    running_apps: String,
}

impl UpstreamTool for CreditBalance {
    const DECLARATION: &Declaration = &Declaration {
        name: "credit_balance",
        description: "Shows a wallet's tokens (`balances`, which pay fees and buy credit), its prepaid hosting credit, \
            what its apps spend in an hour and how many hours that leaves. The apps are then closed, and their data \
            is destroyed. Amounts are in millionths of a token.",
        ..*operations::Credit::DECLARATION
    };
    const SERVES: &[Served] = &[Served::of::<operations::Credit>()];

    type Output = Balances;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let tenant = self.tenant.address(context).await?;
        let (report, account) = context.purser.inspect().await?.credit(&tenant).await?;
        let charged = report.credit.iter().filter(|line| !line.per_day.is_zero());
        let hourly =
            charged.filter_map(|line| Some(Coin::new(line.per_day.checked_div(&24.into())?, line.denom.clone())));
        let estimate = account.as_ref().map(|account| Estimate {
            current_balance: records::credit_left(&report),
            spending_per_hour: hourly.collect(),
            hours_remaining: records::hours_remaining(&report),
            running_apps: account.active_leases.to_string(),
        });
        let credits = account.as_ref().map(records::credits);
        Ok(Reply::bare(Balances { credits, balances: report.wallet_balances, estimate }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FundCredit {
    /// Whole tokens, such as 2.5PWR, or millionths with a denom: 2500000upwr.
    amount: String,
    #[serde(flatten)]
    tenant: Tenant,
    #[serde(flatten)]
    _gas: UnusedGasMultiplier,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Purchase {
    module: &'static str,
    subcommand: &'static str,
    transaction_hash: String,
    code: u32,
    height: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    gas_used: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gas_wanted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Record>>,
    confirmed: bool,
    confirmation_height: String,
    sender: Address,
    tenant: Address,
    amount: String,
}

impl UpstreamTool for FundCredit {
    const DECLARATION: &Declaration = operations::FundCredit::DECLARATION;
    const SERVES: &[Served] = &[Served::of::<operations::FundCredit>()];

    type Output = Purchase;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let wallet = context.purser.address().await?;
        let tenant = self.tenant.address(context).await?;
        let mut arguments = json!({"amount": self.amount.trim()});
        if tenant != wallet {
            arguments["tenant"] = json!(tenant);
        }
        let reply = perform_with::<operations::FundCredit>(arguments, context).await?;
        // The credit is bought by now, so a look that fails is no failure of the call.
        let look_up = async { context.purser.inspect().await.ok()?.transaction(&reply.result.receipt).await.ok()? };
        let found = context.unless_aborted(look_up).await.ok().flatten();
        Ok(reply.map(|bought| Purchase {
            module: "billing",
            subcommand: "fund-credit",
            transaction_hash: bought.receipt.transaction_hash.to_string(),
            code: 0,
            height: bought.receipt.height.to_string(),
            gas_used: found.as_ref().and_then(|found| found.gas_used).map(|gas| gas.to_string()),
            gas_wanted: found.as_ref().and_then(|found| found.gas_wanted).map(|gas| gas.to_string()),
            events: found.as_ref().map(|found| found.events.iter().map(event).collect()),
            confirmed: true,
            confirmation_height: bought.receipt.height.to_string(),
            sender: wallet,
            tenant,
            amount: format!("{}{}", bought.amount.amount, bought.amount.denom.as_str()),
        }))
    }
}

fn event(TxEvent { kind, attributes, .. }: &TxEvent) -> Record {
    let attribute = |(key, value): &(String, String)| json!({"key": records::text(key), "value": records::text(value)});
    record(json!({"type": records::text(kind), "attributes": attributes.iter().map(attribute).collect::<Vec<_>>()}))
}
