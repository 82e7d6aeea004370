//! An ordered key-value store, in memory or in SQLite. Everything that the sandbox knows is in it.

mod sqlite;

use std::{collections::BTreeMap, ops::Bound};

use serde::{Serialize, de::DeserializeOwned};
pub(crate) use sqlite::Sqlite;

use crate::SandboxError;

pub(crate) type Entry = (String, Vec<u8>);

/// Reads and writes cannot fail one by one. A store remembers its first failure, reads as empty from
/// then on, and reports it from `commit`, which undoes everything since `begin`.
pub(crate) trait Store: Send {
    fn begin(&mut self) -> Result<(), SandboxError>;
    fn commit(&mut self) -> Result<(), SandboxError>;
    fn get(&self, key: &str) -> Option<Vec<u8>>;
    /// The first entry of the span, in its direction.
    fn first(&self, span: &Span) -> Option<Entry>;
    fn set(&mut self, key: &str, value: Option<Vec<u8>>);
    /// Fails the transaction because the value at `key` cannot be decoded.
    fn damaged(&self, key: &str);
}

impl dyn Store + '_ {
    pub(crate) fn scan(&self, span: Span) -> impl Iterator<Item = Entry> {
        span.walk(|span| self.first(span))
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.parse(key, &self.get(key)?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, key: &str, bytes: &[u8]) -> Option<T> {
        serde_json::from_slice(bytes).inspect_err(|_| self.damaged(key)).ok()
    }

    pub(crate) fn save<T: Serialize>(&mut self, key: &str, value: &T) {
        self.set(key, Some(serde_json::to_vec(value).expect("records have string keys")));
    }

    pub(crate) fn decode<M: prost::Message + Default>(&self, key: &str, bytes: &[u8]) -> Option<M> {
        M::decode(bytes).inspect_err(|_| self.damaged(key)).ok()
    }
}

/// The keys from `start` up to, but without, `end`.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) start: String,
    pub(crate) end: String,
    pub(crate) reverse: bool,
}

impl Span {
    pub(crate) fn prefix(prefix: &str) -> Self {
        Self { start: prefix.to_owned(), end: format!("{prefix}{}", char::MAX), reverse: false }
    }

    pub(crate) fn reversed(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// Begins at `key`, or at the next one in the span's direction.
    pub(crate) fn from(self, key: String) -> Self {
        if self.reverse { Self { end: key + "\0", ..self } } else { Self { start: key, ..self } }
    }

    pub(crate) fn step_past(&mut self, key: &str) {
        if self.reverse { self.end = key.to_owned() } else { self.start = format!("{key}\0") }
    }

    pub(crate) fn walk(mut self, first: impl Fn(&Span) -> Option<Entry>) -> impl Iterator<Item = Entry> {
        std::iter::from_fn(move || first(&self).inspect(|(key, _)| self.step_past(key)))
    }

    pub(crate) fn first_in<'a, V>(&self, map: &'a BTreeMap<String, V>) -> Option<(&'a String, &'a V)> {
        if self.start >= self.end {
            return None;
        }
        let mut range = map.range::<str, _>((Bound::Included(&*self.start), Bound::Excluded(&*self.end)));
        if self.reverse { range.next_back() } else { range.next() }
    }
}

#[derive(Default)]
pub(crate) struct Memory(BTreeMap<String, Vec<u8>>);

impl Store for Memory {
    fn begin(&mut self) -> Result<(), SandboxError> {
        Ok(())
    }

    fn commit(&mut self) -> Result<(), SandboxError> {
        Ok(())
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.0.get(key).cloned()
    }

    fn first(&self, span: &Span) -> Option<Entry> {
        span.first_in(&self.0).map(|(key, value)| (key.clone(), value.clone()))
    }

    fn set(&mut self, key: &str, value: Option<Vec<u8>>) {
        match value {
            Some(value) => self.0.insert(key.to_owned(), value),
            None => self.0.remove(key),
        };
    }

    fn damaged(&self, key: &str) {
        unreachable!("this process wrote {key}");
    }
}
