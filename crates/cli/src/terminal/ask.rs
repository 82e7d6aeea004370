//! Reading what a person types.

use std::{
    io::{self, IsTerminal, Write},
    thread,
};

use console::style;
use secrecy::SecretString;
use tokio::sync::oneshot;

use crate::output;

/// Whether a person can both see a question and answer it.
pub(crate) fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// One trimmed line; none at the end of input.
pub(crate) async fn line(question: &str) -> Option<String> {
    write!(io::stderr(), "{}", style(question).for_stderr().bold()).ok()?;
    let (sender, answer) = oneshot::channel();
    // A read cannot be cancelled, so it gets a thread that the process does not wait for.
    thread::spawn(move || sender.send(io::stdin().lines().next()));
    let answer = answer.await.ok().flatten().and_then(Result::ok);
    if answer.is_none() {
        output::say("");
    }
    answer.map(|line| line.trim().to_owned())
}

/// One line that is not shown. This blocks.
pub(crate) fn secret(question: &str) -> io::Result<SecretString> {
    rpassword::prompt_password(question).map(Into::into)
}
