//! Small documents that are kept beside the journal's records, and that can be done without.
//!
//! Each has a scope to itself, so reading one costs the same however long the journal grows.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::{Entry, Scope, Selection, Session, StorageError};

pub(crate) trait SideDocument: Default + Serialize + DeserializeOwned {
    const NAME: &str;
    const VERSION: u64;
}

#[derive(Serialize, Deserialize)]
struct Document<M> {
    version: u64,
    memo: M,
}

/// One that is absent, damaged or of another version starts afresh.
pub(crate) async fn read_side_document<M: SideDocument>(session: &Session<'_>) -> Result<M, StorageError> {
    let entries = session.journal.read(&side_document_scope::<M>(session), Selection::All).await?;
    let document = entries.first().and_then(|entry| serde_json::from_str::<Document<M>>(&entry.document).ok());
    Ok(document.filter(|document| document.version == M::VERSION).map(|document| document.memo).unwrap_or_default())
}

pub(crate) async fn write_side_document<M: SideDocument>(session: &Session<'_>, memo: &M) -> Result<(), StorageError> {
    let document = serde_json::to_string(&Document { version: M::VERSION, memo })
        .map_err(|error| StorageError::new(error.to_string()))?;
    session.journal.write(&side_document_scope::<M>(session), &Entry::new(M::NAME, false, document)).await
}

fn side_document_scope<M: SideDocument>(session: &Session<'_>) -> Scope {
    Scope::new(format!("{}#{}", session.scope.chain_id, M::NAME), session.scope.signer.clone())
}
