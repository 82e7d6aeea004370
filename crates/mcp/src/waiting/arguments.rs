//! A waiting call's arguments. Any that may hold a secret are sealed, with a key that only the wallet can make.

use std::path::Path;

use purser_core::{Error, ErrorKind, Purser};
use purser_native::SealingKey;
use purser_operations::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::envelope::holds_no_secret;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredArguments {
    /// Only names, ids, sizes and images. A server that cannot unlock the wallet can still leave these.
    Plain(Map<String, Value>),
    Sealed(String),
}

/// What a seal is tied to, so that secrets cannot be moved into another call.
pub(super) struct SealedFor<'a> {
    pub(super) tool: &'a str,
    pub(super) folder: &'a Path,
}

impl StoredArguments {
    pub(super) async fn new(
        arguments: &Map<String, Value>,
        call: SealedFor<'_>,
        purser: &Purser,
    ) -> Result<Self, Failure> {
        if holds_no_secret(arguments) {
            return Ok(Self::Plain(arguments.clone()));
        }
        let key = call.key(purser).await.map_err(|error| {
            Failure::from(error)
                .hint("or put the app in a file and name that, which can wait while the wallet is locked")
        })?;
        let sealed = key.seal(json!(arguments).to_string().as_bytes());
        let failed = |error| Error::new(ErrorKind::JournalFailed, format!("the plan could not be sealed: {error}"));
        Ok(Self::Sealed(sealed.map_err(failed)?))
    }

    pub(super) async fn open(&self, call: SealedFor<'_>, purser: &Purser) -> Result<Map<String, Value>, Failure> {
        match self {
            Self::Plain(arguments) => Ok(arguments.clone()),
            Self::Sealed(sealed) => {
                let opened = call.key(purser).await?.open(sealed);
                opened.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| {
                    Failure::bad_input("this plan's record has been changed since it was left")
                        .hint("let it expire, and have the agent propose it again")
                })
            }
        }
    }
}

impl SealedFor<'_> {
    async fn key(&self, purser: &Purser) -> Result<SealingKey, Error> {
        let purpose = json!(["waiting plan", purser.network().chain_id, self.tool, self.folder.to_string_lossy()]);
        Ok(SealingKey::new(&purser.derive_secret(&purpose.to_string()).await?))
    }
}
