//! `purser credit`.

use purser_core::{CreditLine, CreditReport, DenomMap, describe_credit_ending, describe_runway};
use purser_protocol::Coin;

use super::{Context, denoms};
use crate::{failure::Failure, output, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Move tokens from the wallet into credit. Credit is not refundable
    Fund {
        /// How much, such as 5PWR or 5000000upwr
        #[arg(required = true, num_args = 1..=2)]
        amount: Vec<String>,
    },
}

pub(super) async fn run(Arguments { command }: Arguments, context: &Context) -> Result<(), Failure> {
    let Some(Command::Fund { amount }) = command else { return show(context).await };
    let (purser, terminal) = context.connect(Records::Kept)?;
    let amount = denoms(&purser).parse(&amount.join(" "))?;
    let terminal = terminal.funding(amount.clone());
    let bought = terminal.finish(purser.fund_credit(amount, &terminal, &terminal.options())).await?;
    context.print(&bought, || format!("bought {} of credit", denoms(&purser).format(&bought.amount)))
}

async fn show(context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Unused)?;
    let report = purser.credit().await.map_err(|error| terminal.explain(error))?;
    context.print(&report, || render(&report, denoms(&purser)))?;
    if report.credit.iter().any(CreditLine::is_low) {
        let fund = terminal.command("credit fund AMOUNT");
        output::warn(format!(
            "the credit runs out within a day, which closes its leases and destroys their data; {fund} buys more"
        ));
    }
    Ok(())
}

fn render(report: &CreditReport, denoms: &DenomMap) -> String {
    let mut rows =
        vec![("Address", report.address.to_string()), ("Wallet", denoms.format_all(&report.wallet_balances))];
    let shortest = report.credit.iter().filter_map(|line| line.runway_seconds).min();
    for line in &report.credit {
        rows.push(("Credit", describe(line, denoms)));
        if let Some(at) = report.runs_out_at.filter(|_| line.runway_seconds == shortest) {
            rows.push(("", describe_credit_ending(at)));
        }
    }
    if report.credit.is_empty() {
        rows.push(("Credit", "none".to_owned()));
    }
    rows.push(("Open leases", report.open_leases.to_string()));
    output::table(rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
}

pub(super) fn describe(line: &CreditLine, denoms: &DenomMap) -> String {
    let left = denoms.format(&line.left());
    let Some(seconds) = line.runway_seconds else { return left };
    let daily = denoms.format(&Coin::new(line.per_day.clone(), line.denom.clone()));
    format!("{left}, which lasts {} at {daily}/day for all your apps", describe_runway(seconds))
}
