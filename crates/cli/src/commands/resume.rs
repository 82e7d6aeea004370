//! `purser resume`.

use purser_core::{HistoryEntry, OperationId, Outcome, Resumed};
use serde_json::json;

use super::{Context, history, up};
use crate::{
    failure::{Exit, Failure},
    output,
    terminal::{DeployHost, Terminal},
    wiring::Records,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Give up on an operation whose outcome cannot be learnt. This is a risk
    #[arg(long, value_name = "ID", conflicts_with_all = ["wait", "recover"])]
    abandon: Option<String>,
    #[command(flatten)]
    launch: up::Launch,
}

pub(super) async fn run(Arguments { abandon, launch }: Arguments, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let (terminal, options) = launch.apply(terminal);
    if let Some(id) = abandon.as_deref().map(OperationId::from) {
        terminal.finish(purser.abandon(&id, &terminal, &options)).await?;
        let document = json!({"operationId": id, "outcome": Outcome::Abandoned});
        return context.print(&document, || format!("operation {id} is abandoned"));
    }
    let resumed = terminal.finish(purser.resume(&DeployHost::new(&terminal, &purser), &options)).await?;
    let is_all_closed = |history: Vec<HistoryEntry>| history.iter().all(|entry| entry.outcome.is_some());
    if resumed.is_empty() && purser.history().await.is_ok_and(is_all_closed) {
        output::say("There is nothing to resume.");
    }
    for Resumed { description, outcome, error, .. } in &resumed {
        if matches!((outcome, error), (Some(Outcome::Dropped | Outcome::Failed), None)) {
            output::warn(format!("the attempt to {description} had no effect; if you still want it, run it again"));
        }
    }
    for one in &resumed {
        one.result.iter().flat_map(|result| &result.warnings).for_each(output::warn);
        if let Some(lease) = one.error.as_ref().and_then(|error| error.lease()) {
            terminal.learn_name(lease, purser.known_name(lease).await);
        }
    }
    let text = || resumed.iter().map(describe).collect::<Vec<_>>().join("\n");
    // One that is still open matters more than one that failed.
    let troubled = resumed.iter().filter(|resumed| match resumed.outcome {
        Some(Outcome::Done) => false,
        outcome => outcome.is_none() || resumed.error.is_some(),
    });
    let Some(worst) = troubled.min_by_key(|resumed| resumed.outcome.is_some()) else {
        return context.print(&resumed, text);
    };
    if !context.globals.json {
        output::data(text())?;
    }
    Err(failure(worst, &terminal).detail("operations", &resumed))
}

fn describe(resumed: &Resumed) -> String {
    let addresses = resumed.result.as_ref().map(up::addresses).unwrap_or_default();
    let line = format!("{}: {} ({})", resumed.operation_id, resumed.description, history::describe(resumed.outcome));
    addresses.lines().fold(line, |text, address| format!("{text}\n  {address}"))
}

fn failure(resumed: &Resumed, terminal: &Terminal) -> Failure {
    let id = &resumed.operation_id;
    let failure = match resumed.error.clone() {
        Some(error) => terminal.explain(error),
        None => Failure::failed("JOURNAL_FAILED", format!("the record of operation {id} could not be closed")),
    };
    if resumed.outcome.is_some() {
        return failure.exiting(Exit::Failed);
    }
    if resumed.error.as_ref().is_some_and(|error| error.lease().is_some()) {
        return failure.exiting(Exit::Unfinished);
    }
    let abandon = terminal.command(&format!("resume --abandon {id}"));
    failure.exiting(Exit::Unfinished).hint(format!("if it can never be finished, {abandon} closes its record"))
}
