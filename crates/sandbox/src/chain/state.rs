//! The chain's state: what is committed, with uncommitted changes on top.
//!
//! Only the latest values are kept in place. Each block also leaves the values that it replaced, so
//! the state at a height costs as much as what has changed since, however long the chain is.

use std::collections::BTreeMap;

use prost::Message;

use crate::store::{Entry, Span, Store};

/// Every key of the chain's state starts with `s/`. `None` is a deletion.
pub(crate) type Changes = BTreeMap<String, Option<Vec<u8>>>;

#[derive(Clone)]
pub(crate) struct State<'a> {
    store: &'a dyn Store,
    pub(crate) changes: Changes,
}

#[derive(Message)]
struct Replaced {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "vec", optional, tag = "2")]
    value: Option<Vec<u8>>,
}

#[derive(Message)]
struct Undo {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Replaced>,
}

impl<'a> State<'a> {
    pub(crate) fn latest(store: &'a dyn Store) -> Self {
        Self { store, changes: Changes::new() }
    }

    pub(crate) fn at(store: &'a dyn Store, height: u64) -> Self {
        let later = Span::prefix("undo/").from(format!("undo/{:020}", height + 1)).reversed(true);
        let mut changes = Changes::new();
        for undo in store.scan(later).filter_map(|(key, bytes)| store.decode::<Undo>(&key, &bytes)) {
            changes.extend(undo.entries.into_iter().map(|entry| (entry.key, entry.value)));
        }
        Self { store, changes }
    }

    /// Writes the changes of the block at `height`. Without one, they have been so since genesis.
    pub(crate) fn commit(store: &mut dyn Store, changes: Changes, height: Option<u64>) {
        if let Some(height) = height.filter(|_| !changes.is_empty()) {
            let entries = changes.keys().map(|key| Replaced { key: key.clone(), value: store.get(key) }).collect();
            store.set(&format!("undo/{height:020}"), Some(Undo { entries }.encode_to_vec()));
        }
        changes.into_iter().for_each(|(key, value)| store.set(&key, value));
    }

    pub(crate) fn get<M: Message + Default>(&self, key: &str) -> Option<M> {
        let bytes = self.changes.get(key).cloned().unwrap_or_else(|| self.store.get(key))?;
        self.store.decode(key, &bytes)
    }

    pub(crate) fn put(&mut self, key: String, value: &impl Message) {
        self.changes.insert(key, Some(value.encode_to_vec()));
    }

    pub(crate) fn delete(&mut self, key: String) {
        self.changes.insert(key, None);
    }

    /// Gives the next number of a counter that starts at zero.
    pub(crate) fn count(&mut self, name: &str) -> u64 {
        let key = format!("s/count/{name}");
        let number: u64 = self.get(&key).unwrap_or_default();
        self.put(key, &(number + 1));
        number
    }

    /// What follows `prefix` in each key of the span.
    pub(crate) fn names_in(&self, prefix: &str, span: Span) -> impl Iterator<Item = String> + use<'_, 'a> {
        let length = prefix.len();
        span.walk(|span| self.first(span.clone())).map(move |(mut key, _)| key.split_off(length))
    }

    pub(crate) fn names(&self, prefix: &str) -> impl Iterator<Item = String> + use<'_, 'a> {
        self.names_in(prefix, Span::prefix(prefix))
    }

    fn first(&self, mut span: Span) -> Option<Entry> {
        loop {
            let stored = self.store.first(&span);
            let Some((key, changed)) = span.first_in(&self.changes) else { return stored };
            if stored.as_ref().is_some_and(|(other, _)| if span.reverse { other > key } else { other < key }) {
                return stored;
            }
            match changed {
                Some(value) => return Some((key.clone(), value.clone())),
                None => span.step_past(key),
            }
        }
    }
}
