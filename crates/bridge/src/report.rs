//! A call's outcome as a job's report.

use purser_operations::{Answer, Ending, Failure};
use purser_service::job::{JobStatus, Report};
use serde_json::json;

pub(crate) fn of(outcome: &Result<Answer, Failure>) -> Report {
    let Answer { document, screen, links, trouble } = match outcome {
        Ok(answer) => answer,
        Err(failure) => return of_failure(failure.preamble().to_string(), failure),
    };
    let mut report = match trouble {
        Some(trouble) => of_failure(screen.to_string(), trouble),
        None => {
            let mut report = of_text(JobStatus::Succeeded, screen.to_string());
            report.data = document.clone();
            report
        }
    };
    report.links.clone_from(links);
    report
}

pub(crate) fn of_text(status: JobStatus, text: String) -> Report {
    let mut report = Report::new(status, text);
    report.reply = markdown(&report.message);
    report
}

fn of_failure(text_before: String, failure: &Failure) -> Report {
    let status = match failure.ending() {
        Ending::NotApproved => JobStatus::Declined,
        // Upstream's deploy tool ends with an error after any recovery, even one that leaves the app running as asked.
        Ending::Failed if failure.error().is_complete() => JobStatus::Succeeded,
        _ => JobStatus::Failed,
    };
    let mut lines = vec![text_before, failure.message().to_owned()];
    lines.retain(|line| !line.is_empty());
    lines.extend(failure.hints().iter().map(|hint| format!("hint: {hint}")));
    let mut report = of_text(status, lines.join("\n"));
    report.data = json!({"error": failure.document()});
    report
}

/// Plain text as Markdown that shows just that text, whoever wrote it.
fn markdown(text: &str) -> String {
    let is_prose = |letter: char| letter.is_alphanumeric() || " .,;:'()-/%+".contains(letter);
    if text.starts_with(char::is_alphabetic) && text.chars().all(is_prose) {
        return text.to_owned();
    }
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_never_becomes_markup() {
        assert_eq!(markdown("The lease is closed."), "The lease is closed.");
        assert_eq!(markdown("see [this](x)"), "```text\nsee [this](x)\n```");
        assert_eq!(markdown("log\n```\n<b>"), "````text\nlog\n```\n<b>\n````");
    }
}
