//! How a command fails: a message, a hint and an exit status.

use std::process::ExitCode;

use serde_json::{Value, json};

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Failed = 1,
    BadInput = 2,
}

#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    code: &'static str,
    message: String,
    details: Box<Value>,
    hint: Option<String>,
}

impl Failure {
    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        Self { exit: Exit::BadInput, ..Self::failed("INVALID_CONFIG", message) }
    }

    pub(crate) fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self { exit: Exit::Failed, code, message: message.into(), details: Box::new(json!({})), hint: None }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn report(&self, json: bool) -> ExitCode {
        if json {
            println!("{}", json!({"error": {"code": self.code, "message": self.message, "details": self.details}}));
        }
        eprintln!("error: {}", self.message);
        if let Some(hint) = &self.hint {
            eprintln!("\nhint: {hint}");
        }
        ExitCode::from(self.exit as u8)
    }
}
