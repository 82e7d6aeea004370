//! Finding secrets' values in a stream of bytes, as they are and as programs encode them.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, Read},
};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use memchr::memmem::Finder;

use super::START_BYTES;
use crate::secrets::{CONTEXT_BYTES, Rarity, Secret, Secrets, stands_alone, stands_as_password, unescape};

/// `\u0041` is the longest spelling of a byte.
const MAX_ESCAPE_BYTES: usize = 6;
/// So much of each spelling is enough to pass over nearly all text, and keeps the automaton small.
const PIECE_BYTES: usize = 12;

/// How a value stands in a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sighting {
    /// It is too distinctive to be there by chance.
    Certain,
    /// It is short, and is given as a password or is all of the text.
    AsPassword,
    /// It is short but no ordinary word, and stands alone.
    AsWord,
}

/// Each with the description of its secret.
pub(super) type Sightings<'a> = BTreeSet<(&'a str, Sighting)>;

pub(super) struct Values<'a> {
    distinctive: Vec<(&'a Secret, Finder<'static>)>,
    /// Finds a piece of any of `distinctive` in one pass.
    pieces: Option<AhoCorasick>,
    short: Vec<(&'a Secret, Finder<'static>)>,
    /// A value may lie across two chunks, so this much of each is searched again with the next.
    overlap: usize,
}

impl<'a> Values<'a> {
    pub(super) fn new(secrets: &'a Secrets) -> Self {
        let (mut distinctive, mut short) = (Vec::new(), Vec::new());
        for secret in secrets.all() {
            let finders = if secret.rarity == Rarity::Distinctive { &mut distinctive } else { &mut short };
            finders.extend(spellings(secret).iter().map(|spelling| (secret, Finder::new(spelling).into_owned())));
        }
        let middles = distinctive.iter().map(|(_, finder)| {
            let margin = finder.needle().len().saturating_sub(PIECE_BYTES) / 2;
            &finder.needle()[margin..finder.needle().len() - margin]
        });
        let pieces = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(middles).ok();
        let longest = secrets.all().iter().map(|secret| secret.value.len()).max().unwrap_or(0);
        Self { distinctive, pieces, short, overlap: (longest + 2 * CONTEXT_BYTES) * MAX_ESCAPE_BYTES }
    }

    pub(super) fn in_text(&self, text: &[u8]) -> Sightings<'a> {
        let mut sightings = Sightings::new();
        self.search(text, Edges { is_start: true, is_end: true }, &mut sightings);
        sightings
    }

    fn search(&self, window: &[u8], edges: Edges, sightings: &mut Sightings<'a>) {
        if self.distinctive.is_empty() && self.short.is_empty() {
            return;
        }
        for text in [window, &unescape(window)] {
            if self.pieces.as_ref().is_none_or(|pieces| pieces.is_match(text)) {
                let found = self.distinctive.iter().filter(|(_, finder)| finder.find(text).is_some());
                sightings.extend(found.map(|(secret, _)| (secret.description.as_str(), Sighting::Certain)));
            }
            for (secret, finder) in &self.short {
                let found = finder.find_iter(text).filter_map(|at| judge(secret, text, at, finder.needle(), edges));
                sightings.extend(found.map(|sighting| (secret.description.as_str(), sighting)));
            }
        }
    }
}

/// Whether a window has the first and the last byte of its file.
#[derive(Clone, Copy)]
struct Edges {
    is_start: bool,
    is_end: bool,
}

fn judge(secret: &Secret, text: &[u8], at: usize, value: &[u8], edges: Edges) -> Option<Sighting> {
    let (before, after) = (&text[..at], &text[at + value.len()..]);
    // The neighbouring window shows what stands around it.
    if (!edges.is_start && before.len() < CONTEXT_BYTES) || (!edges.is_end && after.is_empty()) {
        return None;
    }
    if stands_as_password(before, value, after) || (before.is_empty() && edges.is_end && after.trim_ascii().is_empty())
    {
        return Some(Sighting::AsPassword);
    }
    (secret.rarity == Rarity::Unusual && stands_alone(before, after)).then_some(Sighting::AsWord)
}

/// What to look for, in a text as it is and in its unescaped form.
fn spellings(secret: &Secret) -> BTreeSet<Vec<u8>> {
    let value = secret.value.as_str();
    let unwrapped: String = value.lines().map(str::trim_ascii).collect();
    let mut spellings = vec![value.to_owned(), unwrapped.replace(' ', "+"), unwrapped];
    if secret.rarity != Rarity::Distinctive {
        spellings.extend([STANDARD.encode(value), STANDARD.encode(format!("{value}\n"))]);
    } else {
        // In a longer text, base64 spells a value in one of three ways, and its neighbours decide the outer digits.
        for offset in 0..3 {
            let bytes = &value.as_bytes()[offset..];
            let whole_digits = bytes.len() * 4 / 3;
            let encoded = [STANDARD_NO_PAD.encode(bytes), URL_SAFE_NO_PAD.encode(bytes)];
            spellings.extend(encoded.map(|digits| digits[..whole_digits].to_owned()));
        }
    }
    spellings.into_iter().map(String::into_bytes).collect()
}

/// A reader that searches all that passes through it. A failure of its source ends it, and `finish` gives that.
pub(super) struct Searching<'s, 'a> {
    source: &'s mut dyn Read,
    values: &'s Values<'a>,
    window: Vec<u8>,
    /// How much of the window has been handed on.
    position: usize,
    is_end: bool,
    failure: Option<io::Error>,
    sightings: Sightings<'a>,
}

impl<'s, 'a> Searching<'s, 'a> {
    pub(super) fn new(source: &'s mut dyn Read, values: &'s Values<'a>) -> Self {
        let (window, sightings) = (Vec::new(), Sightings::new());
        let mut searching = Self { source, values, window, position: 0, is_end: false, failure: None, sightings };
        searching.read_chunk(START_BYTES);
        searching
    }

    /// The file's start, as long as nothing has been read.
    pub(super) fn start(&self) -> &[u8] {
        &self.window
    }

    /// Searches the rest.
    pub(super) fn finish(mut self) -> (Sightings<'a>, io::Result<()>) {
        while !self.is_end {
            self.read_next_chunk();
        }
        (self.sightings, self.failure.map_or(Ok(()), Err))
    }

    fn read_next_chunk(&mut self) {
        self.window.drain(..self.window.len().saturating_sub(self.values.overlap));
        self.read_chunk(START_BYTES.max(self.values.overlap));
    }

    fn read_chunk(&mut self, length: usize) {
        self.position = self.window.len();
        self.failure = self.source.take(length as u64).read_to_end(&mut self.window).err();
        self.is_end = self.failure.is_some() || self.window.len() < self.position + length;
        let edges = Edges { is_start: self.position == 0, is_end: self.is_end };
        self.values.search(&self.window, edges, &mut self.sightings);
    }
}

impl BufRead for Searching<'_, '_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.window.len() && !self.is_end {
            self.read_next_chunk();
        }
        Ok(&self.window[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

impl Read for Searching<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
