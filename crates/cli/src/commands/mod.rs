//! The commands about this machine's own files, which no other host has. A module each.

mod check;
pub(crate) mod journal;
mod wallet;
mod watch;

use crate::{failure::Failure, invocation::Invocation};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Validate a Compose file, a spec or a manifest, with no network and no wallet
    Check(check::Arguments),
    /// Keep apps alive unattended: resume, report trouble, and buy credit as config.toml says
    Watch(watch::Arguments),
    /// Set a damaged journal aside
    #[command(subcommand)]
    Journal(journal::Command),
    /// Create or import a wallet, show its address, or ask the faucet
    #[command(subcommand)]
    Wallet(wallet::Command),
}

pub(crate) async fn run(command: Command, invocation: &Invocation) -> Result<(), Failure> {
    match command {
        Command::Check(arguments) => check::run(arguments, invocation),
        Command::Watch(arguments) => watch::run(arguments, invocation).await,
        Command::Journal(command) => journal::run(command, invocation),
        Command::Wallet(command) => wallet::run(command, invocation).await,
    }
}
