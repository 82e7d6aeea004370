//! Handing a report to the user's own program.

use std::{io, process::Stdio, time::Duration};

use purser_protocol::text::clean_to;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::wiring::SECRET_VARIABLES;

const DEADLINE: Duration = Duration::from_secs(60);

/// A program and its arguments.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct CommandLine {
    program: String,
    arguments: Vec<String>,
}

impl TryFrom<toml::Value> for CommandLine {
    type Error = &'static str;

    // The parser's own message would quote the value, and a webhook's address is a secret.
    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let words: Vec<String> = value.try_into().unwrap_or_default();
        match words.split_first() {
            Some((program, arguments)) if !program.is_empty() => {
                Ok(Self { program: program.clone(), arguments: arguments.to_vec() })
            }
            _ => Err(r#"`command` is a list of a program and its arguments, such as ["logger", "-t", "purser"]"#),
        }
    }
}

/// Runs it with no shell, and the report on its standard input. The error says what went wrong.
///
/// `owner` is whose command it is, such as "the watch". It gets neither the wallet's variables nor the `withheld` ones.
pub(crate) async fn run(
    line: &CommandLine,
    owner: &str,
    withheld: &[&str],
    report: &impl Serialize,
) -> Result<(), String> {
    let program = crate::variables::expand(&format!("{owner}'s `command`"), &line.program);
    let mut command = Command::new(program.map_err(|failure| failure.into_error().to_string())?);
    // Its output must not land among our data.
    command.args(&line.arguments).stdin(Stdio::piped()).stdout(io::stderr()).kill_on_drop(true);
    for name in SECRET_VARIABLES.iter().chain(withheld) {
        command.env_remove(name);
    }
    let finish = async {
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A program need not read it; its exit status is the verdict.
            _ = input.write_all(format!("{}\n", serde_json::json!(report)).as_bytes()).await;
        }
        child.wait().await
    };
    let fault = match timeout(DEADLINE, finish).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => format!("ended with {status}"),
        Ok(Err(error)) => format!("could not be run: {error}"),
        Err(_) => format!("was killed after {} s", DEADLINE.as_secs()),
    };
    Err(format!("{owner}'s command `{}` {fault}", clean_to(&line.program, 200)))
}
