//! `purser doctor`.

use console::style;
use purser_core::{Finding, Report, Severity};
use purser_protocol::text::{clean, clean_lines};

use super::{AppArgument, Context};
use crate::{failure::Failure, output, wiring::Records};

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let lease = app.find(&purser, &terminal).await?;
    let report = terminal.finish(purser.troubleshoot_deployment(lease, &terminal, &terminal.options())).await?;
    context.print(&report, || render(&report))?;
    if let Some(rescue) = report.rescue {
        output::say(format!("\n{}.", terminal.rescue(rescue, lease)));
    }
    Ok(())
}

fn render(report: &Report) -> String {
    let mut lines = Vec::new();
    if let Some((diagnosis, rest)) = report.findings.split_first() {
        lines.push(style(&diagnosis.message).bold().to_string());
        lines.extend(diagnosis.remedy.iter().map(|remedy| format!("What to do: {remedy}.")));
        lines.push(String::new());
        for finding in rest {
            lines.push(format!("  {} {:<11}{}", mark(finding), format!("{:?}", finding.topic), finding.message));
            let remedy = finding.remedy.iter().filter(|_| !diagnosis.covers_remedy_of(finding));
            lines.extend(remedy.map(|remedy| format!("{:15}What to do: {remedy}.", "")));
        }
    }
    for (container, log) in &report.logs {
        lines.push(format!("\nThe end of the log of {}:", clean(container)));
        lines.extend(clean_lines(log).lines().map(|line| format!("  | {line}")));
    }
    lines.join("\n")
}

fn mark(finding: &Finding) -> String {
    match finding.severity {
        Severity::Note => style(" "),
        Severity::Warning => style("!").yellow(),
        _ => style("x").red(),
    }
    .to_string()
}
