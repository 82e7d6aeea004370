//! Hiding an app's secrets in text that the app or its provider wrote.
//!
//! A secret is found in two ways. A manifest gives its value, which is then hidden wherever it appears and however
//! it is escaped. And some text gives a secret away by its form, as `password=…` does, with no manifest at hand.

mod escapes;
mod forms;
mod manifests;
mod names;
mod shapes;

use std::{collections::BTreeSet, ops::Range};

use escapes::Unescaped;
use forms::Place;
pub use names::{is_secret_key, marks_as_secret};

use crate::text::{REDACTED, clean_lines, looks_like_mnemonic};

/// The label in which an app keeps its secrets: JSON, with each by its name under `secrets`.
pub const VALUES_LABEL: &str = "purser.values";

/// A shorter value would match by chance, and so show what it is.
const SHORTEST_SECRET: usize = 4;
/// A secret of only letters or only digits that is shorter than this can be part of an ordinary word or number.
const SHORTEST_INSIDE_A_WORD: usize = 8;
/// A URL inside JSON inside JSON is escaped three times over.
const MAX_LAYERS_OF_ESCAPES: usize = 3;

/// Hides secrets. The default knows no values, and so hides only what its form gives away.
#[derive(Default)]
pub struct Scrubber {
    spellings: BTreeSet<String>,
}

impl Scrubber {
    /// Hides the secrets of these manifests, which need not be valid ones.
    pub fn new(manifests: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut secrets = BTreeSet::new();
        for manifest in manifests {
            secrets.extend(manifests::secrets_in(manifest.as_ref()));
        }
        let mut spellings = BTreeSet::new();
        for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            spellings.extend(escapes::spellings(secret));
        }
        spellings.retain(|spelling| spelling.len() >= SHORTEST_SECRET);
        Self { spellings }
    }

    /// The text without secrets and control codes. Its lines stay as they are.
    ///
    /// Scrub text before cutting it to size: half of a secret is no longer recognised.
    pub fn scrub(&self, text: &str) -> String {
        let lines: Vec<_> = clean_lines(text).split('\n').map(|line| self.scrub_line(line)).collect();
        lines.join("\n")
    }

    fn scrub_line(&self, line: &str) -> String {
        if looks_like_mnemonic(line) {
            return REDACTED.to_owned();
        }
        let mut hidden = self.find(line);
        let mut layer = Unescaped::of(line);
        for _ in 0..MAX_LAYERS_OF_ESCAPES {
            let Some(unescaped) = layer else { break };
            hidden.extend(self.find(&unescaped.text).into_iter().map(|range| unescaped.origin_of(range)));
            layer = unescaped.again();
        }
        blank_out(line, hidden)
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = forms::evident_secrets(text, Place::Log);
        for spelling in self.spellings.iter().filter(|spelling| text.contains(spelling.as_str())) {
            let matches = text.match_indices(spelling.as_str()).map(|(start, _)| start..start + spelling.len());
            found.extend(matches.filter(|range| !is_part_of_a_word(text, range)));
        }
        found
    }
}

fn is_part_of_a_word(text: &str, range: &Range<usize>) -> bool {
    let continues = |is_of_kind: fn(char) -> bool| {
        text[range.clone()].chars().all(is_of_kind)
            && (text[..range.start].ends_with(is_of_kind) || text[range.end..].starts_with(is_of_kind))
    };
    range.len() < SHORTEST_INSIDE_A_WORD && (continues(char::is_alphabetic) || continues(char::is_numeric))
}

/// Ranges that overlap become one mark.
fn blank_out(line: &str, mut hidden: Vec<Range<usize>>) -> String {
    hidden.sort_by_key(|range| range.start);
    let mut shown = String::new();
    let mut done = 0;
    for range in hidden {
        if range.start >= done {
            shown.push_str(&line[done..range.start]);
            shown.push_str(REDACTED);
        }
        done = done.max(range.end);
    }
    shown + &line[done..]
}
