//! Small documents that are kept beside the journal's records, and that can be done without.
//!
//! Each has a scope to itself, so reading one costs the same however long the journal grows.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Entry, Scope, Selection, StorageError, session::Session};

pub(crate) trait Memo: Default + Serialize + DeserializeOwned {
    const NAME: &str;
    const VERSION: u64;
}

#[derive(Serialize, Deserialize)]
struct Document<M> {
    version: u64,
    memo: M,
}

impl Session<'_> {
    /// One that is absent, damaged or of another version starts afresh.
    pub(crate) async fn recall<M: Memo>(&self) -> Result<M, StorageError> {
        let entries = self.journal.read(&self.scope_of::<M>(), Selection::All).await?;
        let document = entries.first().and_then(|entry| serde_json::from_str::<Document<M>>(&entry.document).ok());
        Ok(document.filter(|document| document.version == M::VERSION).map(|document| document.memo).unwrap_or_default())
    }

    pub(crate) async fn remember<M: Memo>(&self, memo: &M) -> Result<(), StorageError> {
        let document = serde_json::to_string(&Document { version: M::VERSION, memo })
            .map_err(|error| StorageError::new(error.to_string()))?;
        self.journal.write(&self.scope_of::<M>(), &Entry::new(M::NAME, false, document)).await
    }

    fn scope_of<M: Memo>(&self) -> Scope {
        Scope::new(format!("{}#{}", self.scope.chain_id, M::NAME), self.scope.signer.clone())
    }
}
