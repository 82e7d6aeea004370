//! `purser restore`.

use purser_core::{ErrorKind, Options};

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
    let found = terminal.read(purser.reader(&terminal).find_app(&app.app)).await;
    let lease = found.map_err(|error| match error.kind() {
        ErrorKind::Missing => Failure::from(error).hint(format!(
            "a provider shows no name for a closed lease, so give its id from {}",
            terminal.command("ls --all")
        )),
        _ => terminal.explain(error),
    })?;
    app.teach_name(lease, &purser, &terminal).await;
    let restored = terminal.finish(purser.restore(lease, &terminal, &options)).await?;
    let successor = restored.lease_uuid;
    let data = if successor == lease { "its restored data".to_owned() } else { format!("the data of lease {lease}") };
    output::say(match purser.known_name(successor).await {
        Some(name) => format!("\n{name} is running as lease {successor}, on {data}."),
        None => format!("\nLease {successor} is running on {data}."),
    });
    up::conclude(&restored, &restored, &purser, context).await
}
