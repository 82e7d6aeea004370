//! Data goes to standard output, and everything else to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    num::NonZeroUsize,
    path::Path,
};

use console::{Style, Term};
use purser_operations::text::{Line, Screen, Stream, Tone};
use purser_protocol::text::clean_to;
use serde::Serialize;

use crate::{failure::Failure, variables};

/// Prints data. A reader that has stopped listening, as `head` does, is no failure.
pub(crate) fn data(text: impl Display) -> Result<(), Failure> {
    unless_closed(writeln!(io::stdout(), "{text}"))
}

pub(crate) fn unless_closed(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed("OUTPUT_FAILED", format!("the command is done, but its output was lost: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn json(document: &impl Serialize) -> Result<(), Failure> {
    data(serde_json::json!(document))
}

/// Tells the person something, as it is. A closed terminal must not stop a payment halfway.
pub(crate) fn say(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn warn(text: impl Display) {
    let mut screen = Screen::default();
    screen.warn(text.to_string());
    show_remarks(&screen);
}

/// Prints a screen, each line on its stream.
pub(crate) fn show(screen: &Screen) -> io::Result<()> {
    for line in lines(screen) {
        match line.stream {
            Stream::Data => writeln!(io::stdout(), "{}", painted(&line))?,
            Stream::Remarks => say(painted(&line)),
        }
    }
    Ok(())
}

/// Prints all of a screen but its data.
pub(crate) fn show_remarks(screen: &Screen) {
    lines(screen).iter().filter(|line| line.stream == Stream::Remarks).for_each(|line| say(painted(line)));
}

/// Text is wrapped for a terminal, or where `COLUMNS` asks for it. A log or a pipe gets whole lines, to be searched.
fn lines(screen: &Screen) -> Vec<Line> {
    let stated = variables::parsed::<NonZeroUsize>("COLUMNS", "").ok().flatten().map(NonZeroUsize::get);
    let width_of = |terminal: Term| stated.or_else(|| terminal.is_term().then(|| terminal.size().1.into()));
    let data = width_of(Term::stdout());
    let remarks = width_of(Term::stderr());
    screen.lines(|stream| if stream == Stream::Data { data } else { remarks })
}

fn painted(Line { stream, tone, label, text }: &Line) -> String {
    let plain = if *stream == Stream::Data { Style::new() } else { Style::new().for_stderr() };
    let style = match tone {
        Tone::Plain => return format!("{label}{text}"),
        Tone::Heading => return plain.bold().apply_to(format!("{label}{text}")).to_string(),
        Tone::Faint if label.is_empty() => return plain.dim().apply_to(text).to_string(),
        Tone::Faint => plain.dim(),
        Tone::Added => plain.green(),
        Tone::Changed => plain.yellow(),
        Tone::Removed => plain.red(),
        Tone::Note => plain.cyan().bold(),
        Tone::Warning => plain.yellow().bold(),
        Tone::Danger => plain.red().bold(),
    };
    if label.is_empty() { text.clone() } else { format!("{}{text}", style.apply_to(label)) }
}

/// A path that is safe to print.
pub(crate) fn path(path: &Path) -> String {
    clean_to(&path.to_string_lossy(), 512)
}
