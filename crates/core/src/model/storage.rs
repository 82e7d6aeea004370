//! What a host provides so that operations outlive a process.

use async_trait::async_trait;
use jiff::Timestamp;
use purser_protocol::{Address, LeaseUuid, MetaHash, Shared};
use serde::{Deserialize, Serialize};

use super::journal_search::JournalSearch;

/// Durable records and locks. The core owns what the records say; a journal only keeps them.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Journal: Shared {
    /// Takes a lock, or answers `None` at once if anyone holds it, this process included.
    ///
    /// A lock holds across every process that shares the journal, and dies with its holder.
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError>;

    /// Adds an entry, or replaces the one with its id. It must be durable before this returns.
    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError>;

    /// The selected entries, in the order in which they were first written.
    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError>;

    /// At least the entries that a search asks for, in the same order. Only a journal with indexes gives fewer than all.
    #[doc(hidden)]
    async fn search(&self, scope: &Scope, _search: JournalSearch) -> Result<Vec<Entry>, StorageError> {
        self.read(scope, Selection::All).await
    }

    /// Whether entries survive the end of this process.
    fn is_durable(&self) -> bool {
        true
    }

    /// When this journal last took the place of one whose entries could not be read, if it ever did.
    ///
    /// Nothing is then signed until any transaction of the lost journal has landed or expired, and for a day the
    /// daily [limits](crate::Limits) count as used up.
    async fn last_loss(&self) -> Result<Option<Timestamp>, StorageError> {
        Ok(None)
    }
}

/// One signer on one chain. Locks and entries of different scopes never meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Scope {
    /// The chain. The scope of a note that is kept beside its records adds `#` and the note's name.
    pub chain_id: String,
    /// The signer.
    pub signer: Address,
}

impl Scope {
    /// This signer on that chain.
    pub fn new(chain_id: impl Into<String>, signer: Address) -> Self {
        Self { chain_id: chain_id.into(), signer }
    }
}

/// One record of a journal.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Unique within its scope.
    pub id: String,
    /// Whether something is still to be done about it.
    pub open: bool,
    /// Versioned JSON. While open it may hold a manifest, with its secrets, so keep it private.
    pub document: String,
}

impl Entry {
    /// An entry with these parts.
    pub fn new(id: impl Into<String>, open: bool, document: impl Into<String>) -> Self {
        Self { id: id.into(), open, document: document.into() }
    }
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entry").field("id", &self.id).field("open", &self.open).finish_non_exhaustive()
    }
}

/// Which entries to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Those marked open.
    Open,
    /// Every one.
    All,
}

/// A held lock. Dropping it lets go.
#[must_use]
pub struct Lock {
    _guard: Box<dyn Shared>,
}

impl Lock {
    /// Wraps a value whose `Drop` releases the lock.
    pub fn new(guard: impl Shared + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

/// A journal or manifest store could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StorageError {
    message: String,
    fault: StorageFault,
}

/// Why a store failed, as far as the remedy differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageFault {
    /// It cannot be reached, read or written just now.
    Unavailable,
    /// What it holds cannot be understood, and trying again will not help.
    Damaged,
    /// A newer release wrote it.
    Newer,
    /// Something that is no journal stands in its place.
    Foreign,
}

impl StorageError {
    /// An error with this message, which should name the place and the cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(StorageFault::Unavailable, message)
    }

    /// The same, for a fault of this kind.
    pub fn of(fault: StorageFault, message: impl Into<String>) -> Self {
        Self { message: message.into(), fault }
    }

    /// Why the store failed.
    pub fn fault(&self) -> StorageFault {
        self.fault
    }
}

/// Keeps a copy of each deployed manifest for the user.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait ManifestStore: Shared {
    /// Saves it and says where, for `DeployResult::manifest_path`.
    async fn save(&self, manifest: &SavedManifest) -> Result<String, StorageError>;

    /// The copy that was last saved for a lease. It helps to tell whether closing that lease would destroy data.
    async fn load(&self, _lease: LeaseUuid) -> Option<SavedManifest> {
        None
    }
}

/// A deployed manifest. Its JSON form is the saved-manifest file of the TypeScript packages.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedManifest {
    /// The version of this format: 3.
    pub schema_version: u32,
    /// The lease that runs it.
    pub lease_uuid: LeaseUuid,
    /// When it was deployed, in RFC 3339.
    pub deployed_at_iso: String,
    /// The same, in seconds.
    pub deployed_at_unix: i64,
    /// The lease's chain.
    pub chain_id: String,
    /// The first service's image.
    pub image: String,
    /// The first service's SKU name.
    pub size: String,
    /// The SHA-256 of `manifest_json`.
    pub meta_hash_hex: MetaHash,
    /// `single` or `stack`.
    pub format: String,
    /// The uploaded bytes, with environment values in clear.
    pub manifest_json: String,
    /// The domain that was attached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_domain: Option<String>,
    /// The service that it was attached to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_domain_service_name: Option<String>,
}
