//! `credit fund`.

use purser_core::FundResult;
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
        Ok(context.purser.fund_credit(amount, &context.hooks(), &context.options).await?)
    }

    fn text(&self, bought: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        screen.data(format!("Bought {} of credit.", context.denoms().format(&bought.amount)));
        screen
    }

    fn stated_funding(&self) -> Vec<String> {
        vec![self.amount.join(" ")]
    }
}
