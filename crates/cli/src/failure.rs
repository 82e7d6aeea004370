//! How a command fails: a message, a hint and an exit status.

use std::process::ExitCode;

use console::style;
use purser_core::{Error, ErrorKind, Interruption};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::output;

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Failed = 1,
    BadInput = 2,
    NotApproved = 3,
    /// Something is paid for or sent, and is not finished.
    Unfinished = 4,
}

#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    code: &'static str,
    message: String,
    details: Box<Map<String, Value>>,
    hints: Vec<String>,
    /// Keys that stand beside `error` in the JSON document.
    beside: Option<Box<Value>>,
}

impl Failure {
    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        Self::failed("INVALID_CONFIG", message).exiting(Exit::BadInput)
    }

    pub(crate) fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            exit: Exit::Failed,
            code,
            message: message.into(),
            details: Box::default(),
            hints: Vec::new(),
            beside: None,
        }
    }

    pub(crate) fn exiting(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Drops the library's advice, where the command line has a more exact one.
    pub(crate) fn without_hints(self) -> Self {
        Self { hints: Vec::new(), ..self }
    }

    pub(crate) fn reworded(self, message: String) -> Self {
        Self { message, ..self }
    }

    pub(crate) fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.to_owned(), json!(value));
        self
    }

    pub(crate) fn beside(self, document: Value) -> Self {
        Self { beside: Some(Box::new(document)), ..self }
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.exit == Exit::Unfinished
    }

    /// A fault in the set-up, for a host that speaks in the library's errors.
    pub(crate) fn into_error(self) -> Error {
        let kind = if self.code == "JOURNAL_FAILED" { ErrorKind::JournalFailed } else { ErrorKind::InvalidInput };
        let error = Error::new(kind, self.message);
        if self.hints.is_empty() { error } else { error.hint(self.hints.join("; ")) }
    }

    pub(crate) fn report(&self, json: bool) -> ExitCode {
        if json {
            let mut details = self.details.clone();
            if !self.hints.is_empty() {
                details.insert("hint".to_owned(), self.hints.join("; ").into());
            }
            let mut document = self.beside.as_deref().cloned().unwrap_or_default();
            document["error"] = json!({"code": self.code, "message": self.message, "details": details});
            // The same failure follows on standard error.
            _ = output::json(&document);
        }
        self.print();
        ExitCode::from(self.exit as u8)
    }

    pub(crate) fn print(&self) {
        let lines = self.message.lines().enumerate();
        let lines =
            lines.map(|(i, line)| if i == 0 || line.is_empty() { line.to_owned() } else { format!("  {line}") });
        let label = style("error:").for_stderr().red().bold();
        output::say(format!("{label} {}", lines.collect::<Vec<_>>().join("\n")));
        if !self.hints.is_empty() {
            output::say("");
        }
        for hint in &self.hints {
            output::say(format!("{} {hint}", style("hint:").for_stderr().cyan().bold()));
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            exit: exit_of(&error),
            code: error.code(),
            message: error.to_string(),
            details: Box::new(error.details()),
            hints: error.next_step().map(str::to_owned).into_iter().collect(),
            beside: None,
        }
    }
}

fn exit_of(error: &Error) -> Exit {
    use ErrorKind::*;
    match error.kind() {
        _ if error.unfinished().is_some() => Exit::Unfinished,
        Recovered(_) | LeaseEnded(_) => Exit::Failed,
        _ if error.is_partial() => Exit::Unfinished,
        _ if error.sent() == Some(true) => Exit::Failed,
        Declined | ApprovalNeeded | Interrupted(Interruption::Aborted) => Exit::NotApproved,
        InvalidInput | InvalidManifest(_) | UnknownSize(_) | AmbiguousSize(..) | Missing | InvalidMnemonic => {
            Exit::BadInput
        }
        _ => Exit::Failed,
    }
}
