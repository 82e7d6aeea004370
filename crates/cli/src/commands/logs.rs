//! `purser logs`.

use std::{
    io::{self, Write},
    ops::ControlFlow,
};

use purser_core::{ErrorKind, LogEvent, LogQuery};

use super::{AppArgument, Context};
use crate::{failure::Failure, output, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    app: AppArgument,
    /// Keep printing new lines, until Ctrl-C or the lease's end. With --json, each is a line of JSON
    #[arg(long, short)]
    follow: bool,
    /// How many lines to take from the end of each container's log, up to 10000
    #[arg(long, short = 'n', value_name = "LINES", default_value_t = 100)]
    tail: u32,
    /// Show only this service; may be repeated
    #[arg(long, short, value_name = "NAME")]
    service: Vec<String>,
}

pub(super) async fn run(Arguments { app, follow, tail, service }: Arguments, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let lease = app.find(&purser, &terminal).await?;
    let query = service.into_iter().fold(LogQuery::default().tail(tail), LogQuery::service);
    if !follow {
        let logs = purser.logs(lease, &query).await.map_err(|error| terminal.explain(error))?;
        if let Some(lines) = logs.cut_to {
            output::warn(format!("the provider could deliver only the last {lines} lines of each log"));
        }
        return context.print(&logs, || {
            let lines = logs.logs.iter().flat_map(|(name, text)| text.lines().map(|line| labelled(name, line)));
            let lines: Vec<_> = lines.collect();
            if lines.is_empty() && tail > 0 {
                let doctor = terminal.command_on("doctor", lease);
                output::say(format!("The provider has no lines to show. {doctor} says how the app stands."));
            }
            lines.join("\n")
        });
    }
    let mut lost = None;
    let print = |event| {
        lost = show(&event, context.globals.json).err();
        if lost.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    match terminal.run(purser.follow_logs(lease, &query, print, &terminal.options())).await? {
        Ok(Some(state)) => output::say(format!("{} is {state}, so there will be no more lines.", terminal.app(lease))),
        Err(error) if !matches!(error.kind(), ErrorKind::Interrupted(_)) => return Err(terminal.explain(error)),
        _ => {}
    }
    match lost.filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        Some(error) => Err(Failure::failed("OUTPUT_FAILED", format!("the logs could not be written: {error}"))),
        None => Ok(()),
    }
}

fn show(event: &LogEvent, json: bool) -> io::Result<()> {
    match event {
        _ if json => writeln!(io::stdout(), "{}", serde_json::json!(event))?,
        LogEvent::Line { container, text, .. } => writeln!(io::stdout(), "{}", labelled(container, text))?,
        LogEvent::Notice { message, .. } => output::warn(message),
        _ => {}
    }
    Ok(())
}

fn labelled(container: &str, line: &str) -> String {
    format!("{container} | {line}")
}
