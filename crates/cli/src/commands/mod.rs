//! The commands about this machine's own files, which no other host has. A module each.

mod account;
mod approve;
pub(crate) mod backup_key;
mod check;
mod init;
pub(crate) mod journal;
pub(crate) mod show_secret;
mod wallet;
mod watch;

use crate::{failure::Failure, invocation::Invocation};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write compose.purser.yaml for this folder's project, or start a project from a template
    Init(init::Arguments),
    /// Validate a Compose file, a spec or a manifest, with no network and no wallet
    Check(check::Arguments),
    /// Keep apps alive unattended: resume, report trouble, and buy credit as config.toml says
    Watch(watch::Arguments),
    /// Show and answer a plan that an MCP client without forms has left waiting
    Approve(approve::Arguments),
    /// Set a damaged journal aside
    #[command(subcommand)]
    Journal(journal::Command),
    /// Set up and manage accounts: keys for staging, CI or an agent, which can spend only what you give them
    #[command(subcommand)]
    Account(account::Command),
    /// Create, import or export a wallet, show its address, send tokens, or ask the faucet
    #[command(subcommand)]
    Wallet(wallet::Command),
}

pub(crate) async fn run(command: Command, invocation: &Invocation) -> Result<(), Failure> {
    match command {
        Command::Init(arguments) => init::run(arguments, invocation),
        Command::Check(arguments) => check::run(arguments, invocation),
        Command::Watch(arguments) => watch::run(arguments, invocation).await,
        Command::Approve(arguments) => approve::run(arguments, invocation).await,
        Command::Journal(command) => journal::run(command, invocation),
        Command::Account(command) => account::run(command, invocation).await,
        Command::Wallet(command) => wallet::run(command, invocation).await,
    }
}
