//! Handing a report to the user's own program.

use std::{io, process::Stdio, time::Duration};

use purser_core::WatchReport;
use purser_protocol::text::clean_to;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use super::settings::CommandLine;
use crate::wiring::SECRET_VARIABLES;

const DEADLINE: Duration = Duration::from_secs(60);

/// Runs it with no shell, and the report on its standard input. The error says what went wrong.
pub(super) async fn run(line: &CommandLine, report: &WatchReport) -> Result<(), String> {
    let program = crate::variables::expand("the watch's `command`", &line.program);
    let mut command = Command::new(program.map_err(|failure| failure.into_error().to_string())?);
    // Its output must not land among our data.
    command.args(&line.arguments).stdin(Stdio::piped()).stdout(io::stderr()).kill_on_drop(true);
    for name in SECRET_VARIABLES {
        command.env_remove(name);
    }
    let finish = async {
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A program need not read it; its exit status is the verdict.
            _ = input.write_all(format!("{}\n", serde_json::json!(report)).as_bytes()).await;
        }
        child.wait().await
    };
    let fault = match timeout(DEADLINE, finish).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => format!("ended with {status}"),
        Ok(Err(error)) => format!("could not be run: {error}"),
        Err(_) => format!("was killed after {} s", DEADLINE.as_secs()),
    };
    Err(format!("the watch's command `{}` {fault}", clean_to(&line.program, 200)))
}
