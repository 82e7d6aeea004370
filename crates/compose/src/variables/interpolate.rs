//! `$NAME`, `$$`, and `${NAME}` with `-`, `+`, `?` and their forms with a colon.

use purser_protocol::text::{clean, clean_to};

use super::{WITHHELD, withheld};
use crate::{import::Import, value::VALUE_BYTES};

const MAX_DEPTH: usize = 16;

pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable that had no value and no default. It has no name if that may be the tail of a password.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Unset(Option<String>);

impl Unset {
    pub(crate) fn message(&self, import: &Import) -> String {
        let place = import.place_for_variables();
        match &self.0 {
            Some(name) => format!("`{name}` is not set, so it is blank; set it in {place}, or write `${{{name}:-}}`"),
            None => "the word after a `$` was taken for a variable, which is not set, so it is blank; \
                     write `$$` for a dollar sign"
                .to_owned(),
        }
    }
}

/// The text with its variables filled in, or a message that holds no value.
pub(crate) fn expand(import: &Import, text: &str, lookup: Lookup) -> Result<(String, Vec<Unset>), String> {
    let mut expansion = Expansion { import, lookup, text: String::new(), unset: Vec::new() };
    expansion.add(text, 0)?;
    Ok((expansion.text, expansion.unset))
}

struct Expansion<'a> {
    import: &'a Import<'a>,
    lookup: Lookup<'a>,
    text: String,
    unset: Vec<Unset>,
}

impl Expansion<'_> {
    fn add(&mut self, mut rest: &str, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("variables are nested more than {MAX_DEPTH} deep; write fewer defaults"));
        }
        while let Some((before, after)) = rest.split_once('$') {
            self.text.push_str(before);
            rest = if let Some(inner) = after.strip_prefix('{') {
                let end = closing_brace(inner).ok_or_else(malformed)?;
                self.braced(&inner[..end], depth)?;
                &inner[end + 1..]
            } else if let Some((name, tail)) = split_name(after) {
                let starts_word =
                    self.text.chars().next_back().is_none_or(|c| c.is_whitespace() || "=:/@\"'".contains(c));
                self.variable(name, starts_word && !name.contains(char::is_lowercase))?;
                tail
            } else {
                self.text.push('$');
                after.strip_prefix('$').unwrap_or(after)
            };
        }
        self.text.push_str(rest);
        Ok(())
    }

    fn braced(&mut self, inner: &str, depth: usize) -> Result<(), String> {
        let (name, rest) = split_name(inner).ok_or_else(malformed)?;
        if rest.is_empty() {
            return self.variable(name, true);
        }
        let (blank_is_unset, rest) = rest.strip_prefix(':').map_or((false, rest), |rest| (true, rest));
        let (operator, word) = rest.split_at_checked(1).ok_or_else(malformed)?;
        match (operator, self.value(name)?.filter(|value| !blank_is_unset || !value.is_empty())) {
            ("-" | "?", Some(value)) => self.text.push_str(&value),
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
        Ok(())
    }

    fn variable(&mut self, name: &str, may_be_shown: bool) -> Result<(), String> {
        match self.value(name)? {
            Some(value) => self.text.push_str(&value),
            None => self.unset.push(Unset(may_be_shown.then(|| clean(name)))),
        }
        Ok(())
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

/// The brace that matches one already open.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1usize;
    text.bytes().position(|byte| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    })
}

fn malformed() -> String {
    "`${` does not start a variable such as `${NAME}` or `${NAME:-default}`; write `$$` for a dollar sign".to_owned()
}
