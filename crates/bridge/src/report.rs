//! A call's outcome as a job's report.

use purser_operations::{
    Answer, Ending, Failure,
    text::{Screen, Tone},
};
use purser_service::job::{JobStatus, Report};
use serde_json::{Value, json};

/// A reply is a block of code, which a client does not wrap.
const REPLY_COLUMNS: usize = 80;

pub(crate) fn of(outcome: &Result<Answer, Failure>) -> Report {
    let Answer { document, screen, links, trouble } = match outcome {
        Ok(answer) => answer,
        Err(failure) => return of_failure(failure.preamble().clone(), failure),
    };
    let mut report = match trouble {
        Some(trouble) => of_failure(screen.clone(), trouble),
        None => of_screen(JobStatus::Succeeded, screen, document.clone()),
    };
    report.links.clone_from(links);
    report
}

pub(crate) fn of_help(text: String) -> Report {
    let mut report = Report::new(JobStatus::Succeeded, text);
    report.reply = markdown(&report.message);
    report
}

fn of_failure(mut screen: Screen, failure: &Failure) -> Report {
    let status = match failure.ending() {
        Ending::NotApproved => JobStatus::Declined,
        // Upstream's deploy tool ends with an error after any recovery, even one that leaves the app running as asked.
        Ending::Failed if failure.error().is_complete() => JobStatus::Succeeded,
        _ => JobStatus::Failed,
    };
    screen.gap();
    screen.say(failure.message());
    failure.hints().iter().for_each(|hint| screen.labelled(Tone::Note, "hint: ", hint));
    of_screen(status, &screen, json!({"error": failure.document()}))
}

fn of_screen(status: JobStatus, screen: &Screen, data: Value) -> Report {
    let wrapped = screen.lines(|_| Some(REPLY_COLUMNS)).into_iter().map(|line| line.label + &line.text);
    let mut report = Report::new(status, screen.to_string());
    report.reply = markdown(&wrapped.collect::<Vec<_>>().join("\n"));
    report.data = data;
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
