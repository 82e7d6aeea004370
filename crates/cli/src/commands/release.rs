//! `purser restart` and `purser rollback`.

use super::{AppArgument, Context, up};
use crate::{failure::Failure, output, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    app: AppArgument,
    #[command(flatten)]
    wait: up::Wait,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Restart,
    Rollback,
}

pub(super) async fn run(kind: Kind, Arguments { app, wait }: Arguments, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let (lease, options) = (app.find(&purser, &terminal).await?, wait.options(&terminal));
    let done = match kind {
        Kind::Restart => terminal.finish(purser.restart(lease, &terminal, &options)).await?,
        Kind::Rollback => terminal.finish(purser.rollback(lease, &terminal, &options)).await?,
    };
    output::say(format!("\n{} is running release {}.", terminal.app(lease), done.release));
    done.result.warnings.iter().for_each(output::warn);
    if matches!(kind, Kind::Rollback) {
        output::say("The next `up` deploys the file again, so correct that too.");
    }
    context.print(&done, || up::addresses(&done.result))
}
