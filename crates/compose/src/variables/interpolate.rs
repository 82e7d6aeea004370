//! `$NAME`, `$$`, and `${NAME}` with `-`, `+`, `?` and their forms with a colon.

use std::ops::Range;

use purser_core::spec::{Gap, GapPlace};
use purser_protocol::text::{clean, clean_to};

use super::{PROJECT_NAME, WITHHELD, withheld};
use crate::{import::Import, value::VALUE_BYTES};

const MAX_DEPTH: usize = 16;

pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable that had no value, and left nothing in its place.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Unset {
    /// There is none if it may be the tail of a password.
    name: Option<String>,
    /// Whether the text allows for that, as `${NAME:-}` does.
    is_optional: bool,
    /// Whether it was met in another variable's value, and so has been reported there.
    is_inherited: bool,
}

impl Unset {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: Some(clean(name)), is_optional: false, is_inherited: false }
    }

    pub(crate) fn is_required(&self) -> bool {
        !self.is_optional
    }

    pub(crate) fn inherited(self) -> Self {
        Self { is_inherited: true, ..self }
    }

    /// The first of these that is not optional, else the first.
    pub(crate) fn gravest<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        all.into_iter().min_by_key(|unset| unset.is_optional).cloned()
    }

    pub(crate) fn gap(&self, place: GapPlace) -> Gap {
        Gap { place, source: self.name.clone(), is_optional: self.is_optional }
    }

    pub(crate) fn warning(&self, import: &Import) -> Option<String> {
        if self.is_optional || self.is_inherited {
            return None;
        }
        let place = import.place_for_variables();
        Some(match &self.name {
            Some(name) => format!("`{name}` is not set, so it is blank; set it in {place}, or write `${{{name}:-}}`"),
            None => "the word after a `$` was taken for a variable, which is not set, so it is blank; \
                     write `$$` for a dollar sign"
                .to_owned(),
        })
    }
}

/// A text with its variables filled in.
#[derive(Default)]
pub(crate) struct Expanded {
    pub(crate) text: String,
    pub(crate) unset: Vec<Unset>,
    /// Whether it holds a variable's value.
    pub(crate) is_filled: bool,
    /// In a confined request, from the first byte that came from a file of variables to the last.
    pub(crate) withheld: Option<Range<usize>>,
}

/// An error is a message that holds no value.
pub(crate) fn expand(import: &Import, text: &str, lookup: Lookup) -> Result<Expanded, String> {
    let mut expansion = Expansion { import, lookup, done: Expanded::default() };
    expansion.add(text, 0)?;
    Ok(expansion.done)
}

struct Expansion<'a> {
    import: &'a Import<'a>,
    lookup: Lookup<'a>,
    done: Expanded,
}

impl Expansion<'_> {
    fn add(&mut self, mut rest: &str, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("variables are nested more than {MAX_DEPTH} deep; write fewer defaults"));
        }
        while let Some((before, after)) = rest.split_once('$') {
            self.done.text.push_str(before);
            rest = if let Some(inner) = after.strip_prefix('{') {
                let end = closing_brace(inner).ok_or_else(malformed)?;
                self.braced(&inner[..end], depth)?;
                &inner[end + 1..]
            } else if let Some((name, tail)) = split_name(after) {
                let starts_word =
                    self.done.text.chars().next_back().is_none_or(|c| c.is_whitespace() || "=:/@\"'".contains(c));
                self.variable(name, starts_word && !name.contains(char::is_lowercase))?;
                tail
            } else {
                self.done.text.push('$');
                after.strip_prefix('$').unwrap_or(after)
            };
        }
        self.done.text.push_str(rest);
        Ok(())
    }

    fn braced(&mut self, inner: &str, depth: usize) -> Result<(), String> {
        let (name, rest) = split_name(inner).ok_or_else(malformed)?;
        if rest.is_empty() {
            return self.variable(name, true);
        }
        let (blank_is_unset, rest) = rest.strip_prefix(':').map_or((false, rest), |rest| (true, rest));
        let (operator, word) = rest.split_at_checked(1).ok_or_else(malformed)?;
        let value = self.value(name)?;
        if operator == "-" {
            self.import.supplied.ignore_default(name, word);
        }
        let is_unset = value.is_none();
        let length = self.done.text.len();
        match (operator, value.filter(|value| !blank_is_unset || !value.is_empty())) {
            ("-" | "?", Some(value)) => self.fill(name, &value),
            ("-", None) | ("+", Some(_)) => self.add(word, depth + 1)?,
            ("+", None) => {}
            ("?", None) => {
                let reason = if word.trim().is_empty() { String::new() } else { format!(" ({})", clean_to(word, 200)) };
                return Err(format!(
                    "`{}` needs a value{reason}; set it in {}",
                    clean(name),
                    self.import.place_for_variables()
                ));
            }
            _ => return Err(malformed()),
        }
        if is_unset && self.done.text.len() == length {
            self.done.unset.push(Unset { is_optional: true, ..Unset::named(name) });
        }
        Ok(())
    }

    fn variable(&mut self, name: &str, may_be_shown: bool) -> Result<(), String> {
        match self.value(name)? {
            Some(value) => self.fill(name, &value),
            None if may_be_shown => self.done.unset.push(Unset::named(name)),
            None => self.done.unset.push(Unset { name: None, is_optional: false, is_inherited: false }),
        }
        Ok(())
    }

    fn fill(&mut self, name: &str, value: &str) {
        let (done, request) = (&mut self.done, self.import.request);
        let start = done.withheld.as_ref().map_or(done.text.len(), |earlier| earlier.start);
        done.text.push_str(value);
        done.unset.extend(self.import.unset_behind(name, value));
        if value.is_empty() || name == PROJECT_NAME || self.import.supplied.has(name) {
            return;
        }
        done.is_filled = true;
        if request.is_confined && !request.variables.contains_key(name) {
            done.withheld = Some(start..done.text.len());
        }
    }

    fn value(&self, name: &str) -> Result<Option<String>, String> {
        if WITHHELD.contains(&name) {
            return Err(withheld(name));
        }
        let too_large = || "the variables make this too large; make them smaller".to_owned();
        self.import.spend(VALUE_BYTES).ok_or_else(too_large)?;
        let value = (self.lookup)(name);
        self.import.spend(value.as_ref().map_or(0, String::len)).ok_or_else(too_large)?;
        Ok(value)
    }
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let is_part =
        |(index, c): &(usize, char)| *c == '_' || c.is_ascii_alphabetic() || (*index > 0 && c.is_ascii_digit());
    Some(text.split_at(text.char_indices().take_while(is_part).count())).filter(|(name, _)| !name.is_empty())
}

/// The brace that matches one already open. Where a default leaves a brace open, Compose takes the last.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1usize;
    let matching = text.bytes().position(|byte| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    });
    matching.or_else(|| text.rfind('}'))
}

fn malformed() -> String {
    "`${` does not start a variable such as `${NAME}` or `${NAME:-default}`; write `$$` for a dollar sign".to_owned()
}
