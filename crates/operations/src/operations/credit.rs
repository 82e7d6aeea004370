//! `credit`.

use purser_core::{Advice, CreditLine, CreditReport, describe_credit_ending};
use schemars::JsonSchema;
use serde::Deserialize;

use super::FundCredit;
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation, Suggestion,
    text::{Screen, accounts_screen, credit_line},
};

/// Shows the wallet's tokens, and how long its credit lasts.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Credit {
    /// Also show each of the wallet's accounts
    #[arg(long)]
    accounts: bool,
}

impl Operation for Credit {
    const DECLARATION: &Declaration = &Declaration {
        name: "credit",
        command: "credit",
        other_commands: &["balance", "billing"],
        title: "Show balances and credit",
        summary: "Show how long the credit lasts, or buy more",
        description: "Shows the wallet's tokens, which pay fees and buy credit, its prepaid hosting credit, and when \
            that runs out. The apps are then closed, and their data is destroyed. Amounts are in millionths of a token.",
        effect: Effect::Reads,
        journal: JournalUse::Unused,
        examples: &[("Show the credit, and when it runs out", "credit")],
    };

    type Output = CreditReport;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let mut report = context.purser.credit().await?;
        if self.accounts {
            report.accounts = context.purser.accounts().await?;
        }
        Ok(report)
    }

    fn text(&self, report: &Self::Output, context: &Context<'_>) -> Screen {
        let denoms = context.denoms();
        let mut rows = match &report.account {
            Some(account) => vec![
                ("Account", account.name.to_string()),
                ("Paid for by", account.wallet.to_string()),
                ("For fees", denoms.format_all(&account.allowance)),
            ],
            None => {
                vec![("Address", report.address.to_string()), ("Wallet", denoms.format_all(&report.wallet_balances))]
            }
        };
        let shortest = report.credit.iter().filter_map(|line| line.runway_seconds).min();
        for line in &report.credit {
            rows.push(("Credit", credit_line(line, denoms)));
            if let Some(at) = report.runs_out_at
                && line.runway_seconds == shortest
            {
                rows.push(("", describe_credit_ending(at)));
            }
        }
        if report.credit.is_empty() {
            rows.push(("Credit", "none".to_owned()));
        }
        rows.push(("Open leases", report.open_leases.to_string()));
        let mut screen = Screen::default();
        screen.data_rows(rows);
        if report.credit.iter().any(CreditLine::is_low) {
            let remedy = match report.account {
                Some(_) => context.further_step(&Advice::BuyCredit).unwrap_or_default(),
                None => {
                    let fund = context.dialect.command(&Suggestion::of::<FundCredit>().value("amount", "AMOUNT"));
                    format!("{fund} buys more")
                }
            };
            screen.gap();
            screen.warn(format!("the credit runs out within a day; {remedy}"));
        }
        if self.accounts {
            screen.gap();
            screen.append(accounts_screen(&report.accounts, context.view()));
        }
        screen
    }
}
