//! Running an engine, and making what it prints safe to show.

use std::{collections::VecDeque, io, process::Stdio};

use purser_protocol::text::clean_to;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::Command,
};

use crate::{Secrets, platform::async_reader};

const KEPT_LINES: usize = 15;
const MAX_LINE_BYTES: u64 = 64 << 10;

/// Takes each line of an engine's progress. The line is safe to print.
pub type Report<'a> = &'a (dyn Fn(String) + Sync);

pub(super) struct Finished {
    pub(super) is_success: bool,
    /// The last lines of its output, which are safe to print.
    pub(super) last_lines: String,
}

/// Both of its streams go to one pipe, which keeps their order. Dropping the future ends the program.
pub(super) async fn run(mut command: Command, secrets: &Secrets, report: Report<'_>) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's writing ends, and the output ends only when all of those are closed.
    drop(command);
    let last_lines = read_lines(async_reader(reader)?, secrets, report).await?;
    Ok(Finished { is_success: child.wait().await?.success(), last_lines })
}

/// What a command prints on standard output, if it succeeds.
pub(super) async fn answer(mut command: Command) -> Option<String> {
    let output = command.stderr(Stdio::null()).output().await.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Reports each line, and gives the last few.
pub(super) async fn read_lines(
    output: impl AsyncRead + Unpin,
    secrets: &Secrets,
    report: Report<'_>,
) -> io::Result<String> {
    let mut output = BufReader::new(output);
    let mut kept = VecDeque::new();
    let mut is_rest_of_long_line = false;
    loop {
        let mut bytes = Vec::new();
        if (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await? == 0 {
            return Ok(Vec::from(kept).join("\n"));
        }
        // The rest of a long line could start in the middle of a secret, which would then not be recognised.
        if std::mem::replace(&mut is_rest_of_long_line, !bytes.ends_with(b"\n")) || bytes.trim_ascii().is_empty() {
            continue;
        }
        let line = clean_to(&without_colours(&secrets.redact(&String::from_utf8_lossy(&bytes))), 400);
        if kept.len() == KEPT_LINES {
            kept.pop_front();
        }
        kept.push_back(line.clone());
        report(line);
    }
}

/// Cleaning alone would leave the `[31m` of each sequence behind.
fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    [first].into_iter().chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn output_stays_text_and_loses_its_secrets() {
        let mut secrets = Secrets::default();
        secrets.add_variable("TOKEN", "made-up-token");
        let output = format!("\x1b[31mred\x1b[0m\r\x07\n\nRUN login made-up-token\n{}made-up-token", " ".repeat(65530));
        let lines = read_lines(output.as_bytes(), &secrets, &drop).await.unwrap();
        assert!(lines.starts_with("red\nRUN login [REDACTED]\n") && !lines.contains("token"), "{lines}");
    }
}
