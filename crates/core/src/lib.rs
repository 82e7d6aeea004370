//! Plans, pricing, flows and recovery for deploying on the Manifest Network.

pub mod spec;
mod storage;

pub use storage::{Entry, Journal, Lock, ManifestStore, SavedManifest, Scope, Selection, StorageError};
