//! The host's journal and folder of manifests.

use async_trait::async_trait;
use purser_core::{Entry, Journal, Lock, ManifestStore, SavedManifest, Scope, Selection, StorageError, StorageFault};
use purser_protocol::LeaseUuid;
use serde::Deserialize;
use serde_json::json;
use wasm_bindgen::JsValue;

use crate::host::{Host, field, parsed};

pub(crate) struct Storage {
    pub(crate) host: Host,
    pub(crate) is_durable: bool,
}

impl Storage {
    fn failed(&self, context: &'static str) -> impl Fn(JsValue) -> StorageError {
        move |thrown| {
            let fault = match field(&thrown, "code").as_string().as_deref() {
                Some("EDAMAGED") => StorageFault::Damaged,
                Some("ENEWER") => StorageFault::Newer,
                _ => StorageFault::Unavailable,
            };
            StorageError::of(fault, self.host.explain(context, thrown))
        }
    }
}

struct Held(Host, JsValue);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.unlock(&self.1);
    }
}

#[async_trait(?Send)]
impl Journal for Storage {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        let lock = self.host.try_lock(&scope.chain_id, scope.signer.as_str(), name).await;
        let lock = lock.map_err(self.failed("cannot take a lock"))?;
        Ok((!lock.is_null()).then(|| Lock::new(Held(self.host.clone(), lock))))
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        let entry = json!({"id": entry.id, "open": entry.open, "document": entry.document}).to_string();
        let written = self.host.write(&scope.chain_id, scope.signer.as_str(), &entry).await;
        written.map(drop).map_err(self.failed("cannot write"))
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        #[derive(Deserialize)]
        struct Stored {
            id: String,
            open: bool,
            document: String,
        }
        let which = if selection == Selection::Open { "open" } else { "all" };
        let text = self.host.read(&scope.chain_id, scope.signer.as_str(), which).await;
        let stored: Vec<Stored> = parsed(&text.map_err(self.failed("cannot read"))?)
            .ok_or_else(|| StorageError::new("`read` did not give a list of `{id, open, document}`"))?;
        let selected = stored.into_iter().filter(|entry| entry.open || selection == Selection::All);
        Ok(selected.map(|entry| Entry::new(entry.id, entry.open, entry.document)).collect())
    }

    fn is_durable(&self) -> bool {
        self.is_durable
    }
}

#[async_trait(?Send)]
impl ManifestStore for Storage {
    async fn save(&self, manifest: &SavedManifest) -> Result<String, StorageError> {
        let text = format!("{:#}\n", json!(manifest));
        let path = self.host.save_manifest(&manifest.lease_uuid.to_string(), &text).await;
        Ok(path.map_err(self.failed("cannot save the manifest"))?.as_string().unwrap_or_default())
    }

    async fn load(&self, lease: LeaseUuid) -> Option<SavedManifest> {
        parsed(&self.host.load_manifest(&lease.to_string()).await.ok()?)
    }
}
