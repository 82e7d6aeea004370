//! `credit fund`.

use purser_core::FundResult;
use purser_protocol::Address;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::one_or_many, text::Screen};

/// Buys credit.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct FundCredit {
    /// Whole tokens, such as 2.5PWR, or millionths with a denom, such as 2500000upwr
    // A shell splits `5 PWR` into two words.
    #[arg(required = true, num_args = 1..=2)]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "String")]
    amount: Vec<String>,
    /// Buy it for this address instead. Only that tenant can use it
    #[arg(long, value_name = "ADDRESS")]
    #[serde(default)]
    tenant: Option<String>,
}

impl Operation for FundCredit {
    const DECLARATION: &Declaration = &Declaration {
        name: "fund_credit",
        command: "credit fund",
        other_commands: &["fund"],
        title: "Buy hosting credit",
        summary: "Move tokens from the wallet into credit. Credit is not refundable",
        description: "Moves tokens from the user's wallet into the prepaid credit that running apps are billed from. \
            Credit cannot be refunded, and the user is asked first. When it runs out, apps are closed and their \
            data is destroyed. Each call that succeeds buys again.",
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Buy credit", "credit fund 5PWR")],
    };

    type Output = FundResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let amount = context.denoms().parse(&self.amount.join(" "))?;
        let Some(tenant) = &self.tenant else {
            return Ok(context.purser.fund_credit(amount, &context.hooks(), &context.options).await?);
        };
        let tenant: Address = tenant.trim().parse().map_err(|_| {
            Failure::bad_input("`tenant` is not an address: a character is wrong or missing")
                .hint("copy the address again")
        })?;
        Ok(context.purser.fund_credit_of(&tenant, amount, &context.hooks(), &context.options).await?)
    }

    fn text(&self, bought: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        let whose = self.tenant.as_ref().map(|tenant| format!(" for {}", tenant.trim())).unwrap_or_default();
        screen.data(format!("Bought {} of credit{whose}.", context.denoms().format(&bought.amount)));
        screen
    }

    fn stated_funding(&self) -> Vec<String> {
        vec![self.amount.join(" ")]
    }
}
