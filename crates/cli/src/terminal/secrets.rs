//! Taking a secret's value from the person, their environment or their standard input.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use purser_core::{Error, SecretName, SecretValue};
use secrecy::ExposeSecret;

use super::{Approver, Terminal, ask};
use crate::{failure::Failure, input, output, variables};

impl Terminal<'_> {
    /// A secret's first value. A person's shell may hold a value for development, so that is never taken unasked.
    pub(super) fn first_value_of(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        let from_environment = match self.is_models_call {
            true => None,
            false => variables::secret(name.as_str()).map_err(Failure::into_error)?,
        };
        let from_environment = from_environment.and_then(|value| SecretValue::new(value.expose_secret()).ok());
        if !ask::has_terminal() || (self.approver == Approver::Flags && from_environment.is_some()) {
            return Ok(from_environment);
        }
        self.reporter.pause();
        output::say(format!("The app needs {name}. It is asked for once, and then lives with the app."));
        let default = if from_environment.is_some() { "; Enter takes this shell's" } else { "" };
        Ok(typed(&format!("{name} (not shown{default}): "))?.or(from_environment))
    }

    /// The value for `secret set`.
    pub(super) fn new_value_of(&self, name: &SecretName) -> Result<SecretValue, Error> {
        self.reporter.pause();
        if io::stdin().is_terminal() {
            return typed(&format!("New value of {name} (not shown): "))?.map_or_else(|| SecretValue::new(""), Ok);
        }
        let bytes = input::read(Path::new("-"), SecretValue::MAX_BYTES).map_err(Failure::into_error)?;
        let text = String::from_utf8(bytes).map_err(|_| {
            Failure::bad_input("standard input is not UTF-8 text").hint("encode the value, as with base64").into_error()
        })?;
        // An editor or `echo` adds these, and they are no part of the value.
        SecretValue::new(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
    }
}

/// `None` if nothing was typed.
fn typed(question: &str) -> Result<Option<SecretValue>, Error> {
    let answer =
        ask::secret(question).map_err(|error| Failure::bad_input(format!("nothing was read: {error}")).into_error())?;
    Some(answer.expose_secret()).filter(|answer| !answer.trim().is_empty()).map(SecretValue::new).transpose()
}
