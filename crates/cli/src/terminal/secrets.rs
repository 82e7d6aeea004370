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
        Ok(asked(name, name.as_str(), default)?.or(from_environment))
    }

    /// The value for `secret set`.
    pub(super) fn new_value_of(&self, name: &SecretName) -> Result<SecretValue, Error> {
        self.reporter.pause();
        if io::stdin().is_terminal() {
            return asked(name, &format!("New value of {name}"), "")?.map_or_else(|| SecretValue::new(""), Ok);
        }
        text_of(Path::new("-"))
    }
}

/// A key of several lines cannot be typed: all but the first would go to the shell. So its file is asked for.
fn asked(name: &SecretName, label: &str, default: &str) -> Result<Option<SecretValue>, Error> {
    if !name.names_a_files_text() {
        return typed(&format!("{label} (not shown{default}): "));
    }
    let Some(path) = typed(&format!("The path of a file with {name} (not shown{default}): "))? else { return Ok(None) };
    let path = variables::expand("that path", path.expose().trim()).map_err(Failure::into_error)?;
    // What was typed may be the start of the key itself, so no error repeats it.
    if !path.is_file() {
        let hint = format!("give the file's path, or set the variable {name} to its text");
        return Err(Failure::bad_input("that is not the path of a file").hint(hint).into_error());
    }
    text_of(&path).map(Some)
}

fn text_of(file: &Path) -> Result<SecretValue, Error> {
    let bytes = input::read(file, SecretValue::MAX_BYTES).map_err(Failure::into_error)?;
    let text = String::from_utf8(bytes).map_err(|_| {
        Failure::bad_input("the value is not UTF-8 text")
            .hint("save it as UTF-8, or encode it, as with base64")
            .into_error()
    })?;
    // An editor or `echo` adds these, and they are no part of the value.
    SecretValue::new(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
}

/// `None` if nothing was typed.
fn typed(question: &str) -> Result<Option<SecretValue>, Error> {
    let answer =
        ask::secret(question).map_err(|error| Failure::bad_input(format!("nothing was read: {error}")).into_error())?;
    Some(answer.expose_secret()).filter(|answer| !answer.trim().is_empty()).map(SecretValue::new).transpose()
}
