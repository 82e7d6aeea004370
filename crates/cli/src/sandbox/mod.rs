//! The commands of the sandbox.

mod reset;
mod serve;
mod server;

use std::path::PathBuf;

use purser_sandbox::SandboxError;

use crate::{failure::Failure, home::Home};

const FAILED: &str = "SANDBOX_FAILED";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Let any Cosmos client use the sandbox, over loopback
    Serve(serve::Arguments),
    /// Erase the sandbox's chain, apps and wallet, and its records in the journal
    Reset,
}

pub(crate) fn run(command: Command, home: &Home, json: bool) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::failed(FAILED, format!("cannot start: {error}")))?;
    match command {
        Command::Serve(arguments) => runtime.block_on(serve::run(arguments, home, json)),
        Command::Reset => runtime.block_on(reset::run(home, json)),
    }
}

fn folder(home: &Home) -> PathBuf {
    home.data.join("sandbox")
}

fn unusable(error: SandboxError) -> Failure {
    Failure::failed(FAILED, error.to_string())
}
