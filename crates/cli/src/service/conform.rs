//! `purser conform`.

use std::{num::NonZeroU32, process, time::Duration};

use purser_service::conform::{self, Options, Report, Verdict};

use super::token;
use crate::{failure::Failure, output};

#[derive(clap::Args)]
#[command(after_help = "This runs four short turns, which a real agent bills. PURSER_SERVICE_TOKEN is sent if set.")]
pub(crate) struct Arguments {
    /// The service's address, such as http://127.0.0.1:8790
    url: String,
    /// The kind of agent to run [default: the first listed that is not logged out]
    #[arg(long, value_name = "KIND")]
    agent: Option<String>,
    /// A prompt that gets a short reply
    #[arg(long, value_name = "TEXT", default_value_t = Options::default().prompt)]
    prompt: String,
    /// A prompt that keeps the agent busy for some seconds
    #[arg(long, value_name = "TEXT", default_value_t = Options::default().slow_prompt)]
    slow_prompt: String,
    /// A prompt that makes the agent ask something, which is denied
    #[arg(long, value_name = "TEXT", default_value_t = Options::default().asking_prompt)]
    asking_prompt: String,
    /// The longest wait for a response or a turn
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    timeout: NonZeroU32,
}

pub(super) async fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    let mut options = Options::default();
    options.agent = arguments.agent;
    options.prompt = arguments.prompt;
    options.slow_prompt = arguments.slow_prompt;
    options.asking_prompt = arguments.asking_prompt;
    options.timeout = Duration::from_secs(arguments.timeout.get().into());
    options.token = token()?;
    let report =
        conform::check(&arguments.url, options).await.map_err(|error| Failure::bad_input(error.to_string()))?;

    if json { output::json(&report) } else { output::data(render(&report)) }?;
    if !report.passed {
        // The report is the one document that `--json` promises, so no error may follow it.
        process::exit(1);
    }
    Ok(())
}

fn render(report: &Report) -> String {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|one, next| one.route == next.route) {
        lines.push(checks[0].route.to_owned());
        for check in checks {
            let mark = match check.verdict {
                Verdict::Passed => "ok",
                Verdict::Skipped => "skip",
                _ => "FAIL",
            };
            lines.push(format!("  {mark:4}  {}", check.rule));
            lines.extend(check.detail.iter().map(|detail| format!("          {detail}")));
        }
    }
    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped]
        .map(|verdict| report.checks.iter().filter(|check| check.verdict == verdict).count());
    format!("{}\n\n{passed} passed, {failed} failed, {skipped} skipped", lines.join("\n"))
}
