//! Finding where a log was left off. Lines have no numbers or times, so the place is known only by its text.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::MAX_TAIL;

/// So many lines that agree are taken to be the same lines.
const ANCHOR: usize = 20;

/// The end of one container's log, as one reply gave it.
pub(super) struct Window<'a> {
    lines: Vec<&'a str>,
    hashes: Vec<u64>,
    /// What follows the last line break.
    unfinished: &'a str,
    /// Whether it starts where the log does.
    is_whole: bool,
}

impl<'a> Window<'a> {
    pub(super) fn new(text: &'a str, asked: u32) -> Self {
        let mut lines: Vec<_> = text.split('\n').collect();
        let unfinished = lines.pop().unwrap_or_default();
        let hash = |line: &&str| {
            let mut hasher = DefaultHasher::new();
            line.hash(&mut hasher);
            hasher.finish()
        };
        let is_whole = lines.len() + usize::from(!unfinished.is_empty()) < asked as usize;
        Self { hashes: lines.iter().map(hash).collect(), lines, unfinished, is_whole }
    }

    /// Whether a later window could be placed after this one.
    pub(super) fn is_distinct(&self) -> bool {
        Cursor::at_end_of(self).place(self).is_certain()
    }
}

/// How a window continues what was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// So many of its lines were seen.
    After(usize),
    /// At least so many were: the log repeats itself, so it fits in several places.
    Repeating(usize),
    /// It is another log.
    Anew,
    /// It starts after the last line that was seen, by an unknown distance.
    Beyond,
}

impl Place {
    /// Whether a longer window could tell no more.
    pub(super) fn is_certain(self) -> bool {
        matches!(self, Self::After(_) | Self::Anew)
    }
}

/// What has been seen of one container's log.
pub(super) struct Cursor {
    /// The last lines, as many as a window can hold.
    seen: Vec<u64>,
    is_whole: bool,
    unfinished: String,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { seen: Vec::new(), is_whole: true, unfinished: String::new() }
    }
}

impl Cursor {
    pub(super) fn at_end_of(window: &Window<'_>) -> Self {
        Self { seen: window.hashes.clone(), is_whole: window.is_whole, unfinished: window.unfinished.to_owned() }
    }

    pub(super) fn place(&self, window: &Window<'_>) -> Place {
        let seen = &self.seen;
        let lines = &window.hashes;
        if self.is_whole && window.is_whole && lines.starts_with(seen) {
            return Place::After(seen.len());
        }
        // A log that was seen from its start cannot have more lines behind the cursor than were seen.
        let furthest = if self.is_whole { lines.len().min(seen.len()) } else { lines.len() };
        let nearest = if window.is_whole { ANCHOR } else { ANCHOR.min(seen.len()).max(1) };
        let mut fits = (nearest..=furthest).rev().filter(|&end| {
            let shared = end.min(seen.len());
            lines[end - shared..end] == seen[seen.len() - shared..]
        });
        match (fits.next(), fits.next()) {
            (Some(end), None) if end >= ANCHOR => Place::After(end),
            (Some(end), _) => Place::Repeating(end),
            (None, _) if window.is_whole => Place::Anew,
            (None, _) => Place::Beyond,
        }
    }

    /// Moves to the window's end, and gives the lines that are new.
    pub(super) fn advance<'a>(&mut self, window: &Window<'a>, place: Place) -> Vec<&'a str> {
        let start = match place {
            Place::After(start) | Place::Repeating(start) => start,
            Place::Anew | Place::Beyond => {
                *self = Self::default();
                0
            }
        };
        let mut new = window.lines[start..].to_vec();
        new.extend(Some(window.unfinished).filter(|text| !text.is_empty()));
        match new.first().and_then(|line| line.strip_prefix(self.unfinished.as_str())) {
            Some("") if !self.unfinished.is_empty() => drop(new.remove(0)),
            Some(rest) => new[0] = rest,
            None => {}
        }
        if window.is_whole || start >= self.seen.len() {
            *self = Self::at_end_of(window);
        } else {
            self.seen.extend(&window.hashes[start..]);
            let extra = self.seen.len().saturating_sub(MAX_TAIL as usize);
            self.seen.drain(..extra);
            self.is_whole &= extra == 0;
            window.unfinished.clone_into(&mut self.unfinished);
        }
        new
    }
}
