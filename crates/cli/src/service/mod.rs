//! The commands of the Agent Service.

mod conform;
mod process;
#[cfg(unix)]
mod relay_tools;
mod remote;
#[cfg(unix)]
mod serve;

use std::env;

use secrecy::SecretString;
use tokio::runtime::{Builder, Runtime};

use crate::{Globals, failure::Failure, home::Home};

const TOKEN_VARIABLE: &str = "PURSER_SERVICE_TOKEN";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run coding agents for local HTTP clients, and let them propose deploys
    #[cfg(unix)]
    Serve(serve::Arguments),
    /// Check any Agent Service against the contract
    Conform(conform::Arguments),
    #[command(flatten)]
    Remote(remote::Command),
    /// Carry an agent's tool calls to the service that runs it
    #[cfg(unix)]
    #[command(name = relay_tools::NAME, hide = true)]
    RelayTools(relay_tools::Arguments),
}

pub(crate) fn run(command: Command, home: &Home, globals: &Globals) -> Result<(), Failure> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(async {
        match command {
            #[cfg(unix)]
            Command::Serve(arguments) => serve::run(arguments, home, globals).await,
            Command::Conform(arguments) => conform::run(arguments, globals.json).await,
            Command::Remote(command) => remote::run(command, home, globals).await,
            #[cfg(unix)]
            Command::RelayTools(arguments) => relay_tools::run(arguments).await,
        }
    });
    // A password prompt or a name look-up that was given up on must not hold the exit.
    runtime.shutdown_background();
    outcome
}

fn runtime() -> Result<Runtime, Failure> {
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Failure::failed("SERVICE_FAILED", format!("cannot start: {error}")))
}

fn token() -> Result<Option<SecretString>, Failure> {
    token_in(TOKEN_VARIABLE)
}

/// An empty token is refused, because it usually comes from a script that meant to set one.
fn token_in(variable: &str) -> Result<Option<SecretString>, Failure> {
    let Some(token) = env::var_os(variable) else { return Ok(None) };
    match token.to_str().map(str::trim) {
        Some(token) if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.into())),
        _ => Err(Failure::bad_input(format!("{variable} must be printable ASCII with no spaces, and not empty"))
            .hint("make one with `openssl rand -hex 32`, or unset the variable")),
    }
}
