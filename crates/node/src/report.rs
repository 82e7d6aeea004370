//! A tool's outcome as a job's report.

use purser_core::{Error, ErrorKind};
use purser_mcp::{Failure, Output};
use purser_service::job::{JobStatus, Report};
use serde_json::{Value, json};

pub(crate) fn of(outcome: Result<Output, Failure>) -> Report {
    match outcome {
        Ok(Output { content, text, .. }) => of_output(content, text),
        Err(Failure { error, envelope, .. }) => {
            // The envelope's details have been cut to a size that a model can read.
            let mut report = of_error(&error);
            let details = envelope.get("details").cloned().unwrap_or_else(|| json!({}));
            report.data = json!({"error": {"code": error.code(), "message": envelope["message"], "details": details}});
            report
        }
    }
}

pub(crate) fn of_output(content: Value, text: String) -> Report {
    let resumed = content["operations"].as_array().map_or(&[][..], Vec::as_slice);
    let is_unfinished = resumed.iter().any(|one| one["outcome"].is_null() || one.get("error").is_some());
    let mut report = Report::new(if is_unfinished { JobStatus::Failed } else { JobStatus::Succeeded }, text);
    let apps = resumed.iter().map(|one| &one["result"]).chain([&content]);
    let urls = apps.filter_map(|app| app["urls"].as_array()).flatten().filter_map(Value::as_str);
    report.links =
        urls.filter(|url| url.starts_with("https://") || url.starts_with("http://")).map(Into::into).collect();
    report.reply = content["markdown"].as_str().map_or_else(|| markdown(&report.message), Into::into);
    report.data = content;
    report
}

pub(crate) fn of_error(error: &Error) -> Report {
    let status = match error.kind() {
        _ if error.unfinished().is_some() => JobStatus::Failed,
        ErrorKind::Declined => JobStatus::Declined,
        _ if error.is_complete() => JobStatus::Succeeded,
        _ => JobStatus::Failed,
    };
    let advice = match error.kind() {
        _ if error.unfinished().is_some() => Some("something is paid for or sent; `resume` finishes it"),
        ErrorKind::WalletMissing => Some("run `purser wallet new` or `purser wallet import` in a terminal"),
        _ => None,
    };
    let hints = error.next_step().into_iter().chain(advice).map(|hint| format!("\nhint: {hint}"));
    let mut report = Report::new(status, hints.fold(error.to_string(), |message, hint| message + &hint));
    (report.reply, report.data) = (markdown(&report.message), json!({"error": error}));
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
