//! `purser account`. These always act as the wallet. They are no operations, so that no model can make itself a key.

use purser_core::Purser;
use purser_operations::text::accounts_screen;
use purser_protocol::{AccountName, Coin};
use secrecy::ExposeSecret;
use serde_json::json;

use super::journal;
use crate::{
    failure::Failure,
    invocation::Invocation,
    output,
    terminal::Terminal,
    wiring::{Identity, Records},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Set up an account, in one transaction
    New {
        /// Its name, such as staging. It is public
        name: AccountName,
        /// The credit to buy for its apps, such as 5PWR. It is not refundable
        #[arg(long, value_name = "AMOUNT")]
        credit: String,
        /// The most that this wallet pays for its fees, such as 2PWR
        #[arg(long, value_name = "AMOUNT")]
        fees: String,
    },
    /// List the wallet's accounts, with what each has left
    #[command(alias = "list")]
    Ls,
    /// Add to an account's credit or to its allowance for fees
    Fund {
        /// The account
        name: AccountName,
        /// The credit to buy. It is not refundable
        #[arg(long, value_name = "AMOUNT", required_unless_present = "fees")]
        credit: Option<String>,
        /// What to add to its allowance
        #[arg(long, value_name = "AMOUNT")]
        fees: Option<String>,
    },
    /// End an account's apps and revoke its allowance
    Close {
        /// The account
        name: AccountName,
    },
    /// Print the value for PURSER_ACCOUNT_KEY, which is all that another machine needs
    Key {
        /// The account
        name: AccountName,
    },
}

pub(super) async fn run(command: Command, invocation: &Invocation) -> Result<(), Failure> {
    let purser = match command {
        Command::Close { .. } => journal::connect_despite_damage(Identity::Wallet, invocation).await?,
        _ => invocation.connect_as(Identity::Wallet, Records::Kept)?,
    };
    let denoms = &purser.network().denoms;
    let amount = |text: Option<String>| text.map(|text| denoms.parse(&text)).transpose();
    match command {
        Command::New { name, credit, fees } => {
            new(&purser, &name, &denoms.parse(&credit)?, &denoms.parse(&fees)?, invocation).await
        }
        Command::Ls => list(&purser, invocation).await,
        Command::Fund { name, credit, fees } => fund(&purser, &name, amount(credit)?, amount(fees)?, invocation).await,
        Command::Close { name } => close(&purser, &name, invocation).await,
        Command::Key { name } => key(&purser, &name, invocation).await,
    }
}

async fn new(
    purser: &Purser,
    name: &AccountName,
    credit: &Coin,
    fees: &Coin,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let terminal = Terminal::new(purser, &invocation.globals).funding(vec![credit.clone()]);
    let context = terminal.context();
    let made = terminal.finish(purser.create_account(name, credit, fees, &context.hooks(), &context.options)).await?;
    invocation.print(&made, || format!("The account {name} is ready."))?;
    let key = terminal.command_line(&format!("account key {name}"));
    output::say(format!("`--account {name}` acts as it here. For another machine, {key} prints its key."));
    Ok(())
}

async fn list(purser: &Purser, invocation: &Invocation) -> Result<(), Failure> {
    let terminal = Terminal::new(purser, &invocation.globals);
    let context = terminal.context();
    let accounts = terminal.finish(async { context.unless_aborted(purser.accounts()).await? }).await?;
    if invocation.globals.json {
        return output::json(&accounts);
    }
    output::unless_closed(output::show(&accounts_screen(&accounts, context.view())))
}

async fn fund(
    purser: &Purser,
    name: &AccountName,
    credit: Option<Coin>,
    fees: Option<Coin>,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let terminal = Terminal::new(purser, &invocation.globals).funding(Vec::from_iter(credit.clone()));
    let context = terminal.context();
    let hooks = context.hooks();
    let funded =
        terminal.finish(purser.fund_account(name, credit.as_ref(), fees.as_ref(), &hooks, &context.options)).await?;
    invocation.print(&funded, || format!("The account {name} is funded."))
}

async fn close(purser: &Purser, name: &AccountName, invocation: &Invocation) -> Result<(), Failure> {
    let terminal = Terminal::new(purser, &invocation.globals);
    let context = terminal.context();
    let closed = terminal.finish(purser.close_account(name, &context.hooks(), &context.options)).await?;
    let already = if closed.transactions.is_empty() { "already " } else { "" };
    invocation.print(&closed, || format!("The account {name} is {already}closed."))
}

async fn key(purser: &Purser, name: &AccountName, invocation: &Invocation) -> Result<(), Failure> {
    let terminal = Terminal::new(purser, &invocation.globals);
    let context = terminal.context();
    let key = terminal.finish(async { context.unless_aborted(purser.account_key(name)).await? }).await?;
    let text = key.reveal().map_err(purser_core::Error::from)?;
    let document = json!({"name": key.sponsor().name, "address": key.signer().address(), "key": text.expose_secret()});
    invocation.print(&document, || text.expose_secret().to_owned())
}
