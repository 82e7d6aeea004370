//! `purser restore`.

use purser_core::Options;

use super::{AppArgument, Context, plan, up};
use crate::{failure::Failure, output, terminal::Terminal, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    app: AppArgument,
    /// Buy this much credit with the new lease, such as 5PWR. Credit is not refundable
    #[arg(long, value_name = "AMOUNT")]
    fund: Vec<String>,
    #[command(flatten)]
    wait: up::Wait,
}

pub(super) async fn run(Arguments { app, fund, wait }: Arguments, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let funding = plan::amounts(&fund, &purser)?;
    let terminal = funding.iter().cloned().fold(terminal, Terminal::funding);
    let options = funding.into_iter().fold(wait.options(&terminal), Options::fund);
    let lease = app.find(&purser, &terminal).await?;
    let restored = terminal.finish(purser.restore(lease, &terminal, &options)).await?;
    let successor = restored.lease_uuid;
    output::say(match purser.known_name(successor).await {
        Some(name) => format!("\n{name} is running as lease {successor}, on the data of lease {lease}."),
        None => format!("\nLease {successor} is running on the data of lease {lease}."),
    });
    up::conclude(&restored, &restored, &purser, context).await
}
