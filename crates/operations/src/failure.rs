//! How an operation fails: the flow's error, where in the files it lies, and what to type next.

use purser_core::{Error, ErrorKind, Interruption};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::text::Screen;

/// Why an operation gave no result. All of its text is safe to print.
#[derive(Clone, Debug)]
pub struct Failure(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    error: Error,
    code: &'static str,
    ending: Ending,
    message: String,
    hints: Vec<String>,
    details: Map<String, Value>,
    preamble: Screen,
}

/// What a failure means for whoever made the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It went wrong, and nothing is left open.
    Failed,
    /// An argument, a file or a setting is wrong.
    BadInput,
    /// The answer was no, nobody was there to ask, or the call was stopped in time.
    NotApproved,
    /// Something is paid for or sent, and is not finished.
    Unfinished,
}

impl Failure {
    /// Input that is wrong. The message must hold no secret.
    pub fn bad_input(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::InvalidInput, message).into()
    }

    /// The flow's error, with its kind, its code and its evidence.
    pub fn error(&self) -> &Error {
        &self.0.error
    }

    /// Its code, which is its error's unless a host has promised another.
    pub fn code(&self) -> &'static str {
        self.0.code
    }

    /// Gives it the code that a host has promised for this case.
    pub fn with_code(mut self, code: &'static str) -> Self {
        self.0.code = code;
        self
    }

    /// What it means for the caller.
    pub fn ending(&self) -> Ending {
        self.0.ending
    }

    /// What went wrong. The first line stands alone.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do next.
    pub fn hints(&self) -> &[String] {
        &self.0.hints
    }

    /// What a person should read before the message, such as a file's warnings.
    pub fn preamble(&self) -> &Screen {
        &self.0.preamble
    }

    /// The facts as JSON, without the hints.
    pub fn details(&self) -> &Map<String, Value> {
        &self.0.details
    }

    /// As `{code, message, details}`, with the hints in `details.hint`.
    pub fn document(&self) -> Value {
        let mut details = self.0.details.clone();
        if !self.0.hints.is_empty() {
            details.insert("hint".to_owned(), self.0.hints.join("; ").into());
        }
        json!({"code": self.0.code, "message": self.0.message, "details": details})
    }

    /// Adds to what to do next.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        let hint = hint.into();
        if !self.0.hints.contains(&hint) {
            self.0.hints.push(hint);
        }
        self
    }

    /// Adds a fact.
    pub fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        self.0.details.insert(key.to_owned(), json!(value));
        self
    }

    /// Drops the flow's general advice, for a caller that has more exact words.
    pub(crate) fn without_hints(mut self) -> Self {
        self.0.hints.clear();
        self
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn with_preamble(mut self, preamble: Screen) -> Self {
        self.0.preamble = preamble;
        self
    }

    pub(crate) fn with_ending(mut self, ending: Ending) -> Self {
        self.0.ending = ending;
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Box::new(Parts {
            code: error.code(),
            ending: ending_of(&error),
            message: error.to_string(),
            hints: error.next_step().map(str::to_owned).into_iter().collect(),
            details: error.details(),
            preamble: Screen::default(),
            error,
        }))
    }
}

fn ending_of(error: &Error) -> Ending {
    use ErrorKind::*;
    match error.kind() {
        _ if error.unfinished().is_some() => Ending::Unfinished,
        Recovered(_) | LeaseEnded(_) => Ending::Failed,
        _ if error.is_partial() => Ending::Unfinished,
        _ if error.sent() == Some(true) => Ending::Failed,
        Declined | ApprovalNeeded | Interrupted(Interruption::Aborted) => Ending::NotApproved,
        InvalidInput | InvalidManifest(_) | UnknownSize(_) | AmbiguousSize(..) | Missing | InvalidMnemonic => {
            Ending::BadInput
        }
        _ => Ending::Failed,
    }
}
