//! Data goes to standard output, and everything else to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use comfy_table::{Table, presets};
use console::style;
use purser_protocol::text::clean_to;
use serde::Serialize;

use crate::failure::Failure;

/// Prints data. A reader that has stopped listening, as `head` does, is no failure.
pub(crate) fn data(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed("OUTPUT_FAILED", format!("the command is done, but its output was lost: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn json(document: &impl Serialize) -> Result<(), Failure> {
    data(serde_json::json!(document))
}

/// Tells the person something. A closed terminal must not stop a payment halfway.
pub(crate) fn say(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn warn(text: impl Display) {
    say(format!("{} {text}", style("warning:").for_stderr().yellow().bold()));
}

/// Aligned columns with no borders. The first row is the header, if there is one.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A path that is safe to print.
pub(crate) fn path(path: &Path) -> String {
    clean_to(&path.to_string_lossy(), 512)
}
