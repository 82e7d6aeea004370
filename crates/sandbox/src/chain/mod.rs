//! The Manifest chain: its state, the rules that change it, and the blocks that order the changes.

pub(crate) mod address;
pub(crate) mod ante;
pub(crate) mod bank;
pub(crate) mod billing;
pub(crate) mod blocks;
pub(crate) mod catalog;
pub(crate) mod coins;
pub(crate) mod decode;
pub(crate) mod error;
pub(crate) mod exec;
pub(crate) mod fee_grants;
pub(crate) mod mempool;
pub(crate) mod query;
mod schema;
pub(crate) mod state;

use sha2::{Digest, Sha256};

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

pub(crate) fn tx_hash(bytes: &[u8]) -> String {
    hex::encode_upper(sha256(bytes))
}
