//! How a command fails: a message, a hint and an exit status.

use std::process::ExitCode;

use purser_core::{Error, ErrorKind};
use purser_operations::{
    Chore, Ending,
    text::{Screen, Tone},
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::output;

/// An operation's failure, or one of the program's own.
#[derive(Debug)]
pub(crate) struct Failure(Box<Parts>);

#[derive(Debug)]
struct Parts {
    ending: Ending,
    code: &'static str,
    preamble: Screen,
    message: String,
    details: Map<String, Value>,
    hints: Vec<String>,
    /// Keys that stand beside `error` in the JSON document.
    beside: Value,
}

impl Failure {
    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        Self::failed("INVALID_CONFIG", message).ending(Ending::BadInput)
    }

    pub(crate) fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            ending: Ending::Failed,
            code,
            preamble: Screen::default(),
            message: message.into(),
            details: Map::new(),
            hints: Vec::new(),
            beside: Value::Null,
        }))
    }

    pub(crate) fn ending(mut self, ending: Ending) -> Self {
        self.0.ending = ending;
        self
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hints.push(hint.into());
        self
    }

    pub(crate) fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        self.0.details.insert(key.to_owned(), json!(value));
        self
    }

    pub(crate) fn beside(mut self, document: Value) -> Self {
        self.0.beside = document;
        self
    }

    /// A fault in the set-up, for a host that speaks in the library's errors.
    pub(crate) fn into_error(self) -> Error {
        let Parts { code, message, hints, .. } = *self.0;
        let kind = if code == "JOURNAL_FAILED" { ErrorKind::JournalFailed } else { ErrorKind::InvalidInput };
        let error = Error::new(kind, message);
        if hints.is_empty() { error } else { error.hint(hints.join("; ")) }
    }

    /// Prints it, and gives the exit status that scripts rely on.
    pub(crate) fn report(&self, json: bool) -> ExitCode {
        let Parts { ending, code, message, details, hints, beside, .. } = &*self.0;
        if json {
            let mut details = details.clone();
            if !hints.is_empty() {
                details.insert("hint".to_owned(), hints.join("; ").into());
            }
            let mut document = beside.clone();
            document["error"] = json!({"code": code, "message": message, "details": details});
            // The same failure follows on standard error.
            _ = output::json(&document);
        }
        self.print();
        ExitCode::from(match ending {
            Ending::Failed => 1,
            Ending::BadInput => 2,
            Ending::NotApproved => 3,
            Ending::Unfinished => 4,
        })
    }

    pub(crate) fn print(&self) {
        let mut screen = self.0.preamble.clone();
        screen.gap();
        // The plan above has just said what the risk is. Only the JSON form, which stands alone, says it again.
        let message = match self.0.details.get("risk").and_then(Value::as_str) {
            Some(risk) => format!("the risk `{risk}` has not been accepted"),
            None => self.0.message.clone(),
        };
        screen.labelled(Tone::Danger, "error: ", message);
        screen.gap();
        self.0.hints.iter().for_each(|hint| screen.hint(hint));
        output::show_remarks(&screen);
    }
}

impl From<purser_operations::Failure> for Failure {
    fn from(failure: purser_operations::Failure) -> Self {
        Self(Box::new(Parts {
            ending: failure.ending(),
            code: failure.error().code(),
            preamble: failure.preamble().clone(),
            message: failure.message().to_owned(),
            details: failure.details().clone(),
            hints: failure.hints().to_vec(),
            beside: Value::Null,
        }))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        // A journal is opened before there is a context to word this advice.
        let error = match error.is_journal_damaged() {
            true => error.hint(Chore::SetJournalAside.with_program(|words| format!("`purser {words}`"))),
            false => error,
        };
        purser_operations::Failure::from(error).into()
    }
}
