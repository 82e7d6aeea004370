//! A journal that lasts as long as its process.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use indexmap::IndexMap;

use crate::model::{Entry, Journal, Lock, Scope, Selection, StorageError};

/// A [`Journal`] in memory. Nothing can be resumed after the process ends, and plans say so.
#[derive(Clone, Default)]
pub struct MemoryJournal(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    entries: HashMap<Scope, IndexMap<String, Entry>>,
    locks: HashSet<(Scope, String)>,
}

struct Held(MemoryJournal, (Scope, String));

impl Drop for Held {
    fn drop(&mut self) {
        self.0.contents().locks.remove(&self.1);
    }
}

impl MemoryJournal {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Journal for MemoryJournal {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        let key = (scope.clone(), name.to_owned());
        let was_free = self.contents().locks.insert(key.clone());
        Ok(was_free.then(|| Lock::new(Held(self.clone(), key))))
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        self.contents().entries.entry(scope.clone()).or_default().insert(entry.id.clone(), entry.clone());
        Ok(())
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        let contents = self.contents();
        let entries = contents.entries.get(scope).into_iter().flat_map(IndexMap::values);
        Ok(entries.filter(|entry| entry.open || selection == Selection::All).cloned().collect())
    }

    fn is_durable(&self) -> bool {
        false
    }
}
