//! Making the end of an app's logs fit to show.

use indexmap::IndexMap;
use purser_protocol::{secrets::Scrubber, text::clean};

/// How many lines of each container are shown.
pub(crate) const TAIL: u32 = 20;
const MAX_CONTAINERS: usize = 20;
const MAX_LINE: usize = 400;

/// The logs that are not empty, cut to size, without control codes or secrets.
pub(crate) fn tidy(logs: IndexMap<String, String>, scrubber: &Scrubber) -> IndexMap<String, String> {
    let tidy_line = |line: &str| {
        let line = scrubber.scrub(line);
        match line.char_indices().nth(MAX_LINE) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    };
    let tail = |text: &str| {
        let mut lines: Vec<_> = text.trim_end().lines().rev().take(TAIL as usize).map(tidy_line).collect();
        lines.reverse();
        lines.join("\n")
    };
    let logs = logs.iter().filter(|(_, text)| !text.trim().is_empty()).take(MAX_CONTAINERS);
    logs.map(|(container, text)| (clean(container), tail(text))).collect()
}
