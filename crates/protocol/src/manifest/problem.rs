//! What is wrong, and where.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};

use crate::text::{clean, nearest};

const BEFORE_REMEDY: &str = "; ";

/// One fault in a manifest. Both parts are safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// Where, such as `services.web.env.PATH` or `tmpfs[0]`; empty for the whole document.
    pub path: String,
    /// What is wrong, and how to put it right.
    pub message: String,
    /// How much of `message` says what is wrong, if the rest says how to put it right.
    #[serde(skip)]
    fault_length: Option<usize>,
}

impl Problem {
    /// A fault at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), fault_length: None }
    }

    /// A fault at `path`, and how to put it right.
    pub fn with_remedy(path: impl Into<String>, fault: &str, remedy: &str) -> Self {
        Complaint::with_remedy(fault, remedy).at(path)
    }

    /// What is wrong and how to put it right, apart. A problem that was read from JSON has only the first.
    pub fn parts(&self) -> (&str, Option<&str>) {
        let parts = self
            .fault_length
            .and_then(|length| Some((self.message.get(..length)?, self.message.get(length + BEFORE_REMEDY.len()..))));
        parts.unwrap_or((&self.message, None))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

/// Text that is not a valid domain, image or policy. The message says why and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub(super) Complaint);

impl InvalidValue {
    /// This as the problem of the value at `path`.
    pub fn at(self, path: impl Into<String>) -> Problem {
        self.0.at(path)
    }
}

/// A [`Problem`] that has no path yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Complaint {
    message: String,
    fault_length: Option<usize>,
}

impl Complaint {
    pub(super) fn with_remedy(fault: impl AsRef<str>, remedy: impl fmt::Display) -> Self {
        let fault = fault.as_ref();
        Self { message: format!("{fault}{BEFORE_REMEDY}{remedy}"), fault_length: Some(fault.len()) }
    }

    pub(super) fn at(self, path: impl Into<String>) -> Problem {
        Problem { path: path.into(), message: self.message, fault_length: self.fault_length }
    }
}

impl From<String> for Complaint {
    fn from(message: String) -> Self {
        Self { message, fault_length: None }
    }
}

impl From<&str> for Complaint {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// A key as it may be shown: cleaned, and cut at an `=`, since `NAME=value` typed as a key holds a secret.
pub fn shown_key(key: &str) -> String {
    match key.split_once('=') {
        Some((name, _)) => clean(&format!("{name}=…")),
        None => clean(key),
    }
}

/// The path of `key` inside the object at `parent`.
pub fn child_path(parent: &str, key: &str) -> String {
    if parent.is_empty() { shown_key(key) } else { format!("{parent}.{}", shown_key(key)) }
}

/// The message for a key that is none of `known`.
pub(super) fn unknown_key(key: &str, known: &[&str]) -> Complaint {
    match nearest(key, known.iter().copied()) {
        Some(meant) => Complaint::with_remedy("unknown key", format!("did you mean `{meant}`?")),
        None => Complaint::with_remedy("unknown key", format!("remove it or use one of {}", known.join(", "))),
    }
}

/// Collects problems.
#[derive(Default)]
pub(super) struct Report {
    problems: Vec<Problem>,
    overflowed: bool,
    unreadable: HashSet<String>,
}

impl Report {
    /// More would not be read, and would let a small input fill a screen or a reply.
    const MAX_PROBLEMS: usize = 200;

    pub(super) fn add(&mut self, path: &str, message: impl Into<Complaint>) {
        if self.is_full() {
            self.overflowed = true;
        } else {
            self.problems.push(message.into().at(path));
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.problems.len() == Self::MAX_PROBLEMS
    }

    /// Reports a value of the wrong type, in whose place the rules will find an empty one.
    pub(super) fn add_unreadable(&mut self, path: &str, message: impl Into<Complaint>) {
        if !self.is_full() {
            self.unreadable.insert(path.to_owned());
        }
        self.add(path, message);
    }

    pub(super) fn is_readable(&self, path: &str) -> bool {
        !self.unreadable.contains(path)
    }

    /// Reports a fault in a value, unless that value only stands in for an unreadable one.
    pub(super) fn add_about_value(&mut self, path: &str, message: impl Into<Complaint>) {
        if self.is_readable(path) {
            self.add(path, message);
        }
    }

    pub(super) fn into_result<T>(mut self, value: T) -> Result<T, Vec<Problem>> {
        if self.overflowed {
            self.problems.push(Problem::with_remedy("", "there are more problems", "fix these and check again"));
        }
        if self.problems.is_empty() { Ok(value) } else { Err(self.problems) }
    }
}
