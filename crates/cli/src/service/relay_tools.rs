//! `purser relay-tools`, which the service tells an agent to start.

use purser_service::relay::{self, TOKEN_VARIABLE};

use crate::{failure::Failure, variables};

/// The name of the command.
pub(super) const NAME: &str = "relay-tools";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The address of the service's tools
    url: String,
}

pub(super) async fn run(Arguments { url }: Arguments) -> Result<(), Failure> {
    let token = variables::secret(TOKEN_VARIABLE)?.ok_or_else(|| {
        Failure::bad_input(format!("{TOKEN_VARIABLE} is not set")).hint("to serve the tools yourself, run `purser mcp`")
    })?;
    let relayed = relay::run(&url, token, tokio::io::stdin(), tokio::io::stdout()).await;
    relayed.map_err(|error| Failure::failed("SERVICE_FAILED", format!("the relay stopped: {error}")))
}
