//! Whose plan it is, so that no other wallet or account carries it out.

use std::path::Path;

use purser_core::{ErrorKind, Purser};
use purser_native::Keyfile;
use purser_operations::Failure;
use purser_protocol::{AccountName, text::clean_to};
use serde::{Deserialize, Serialize};

use super::Record;

/// Tells one keyfile from another without its password, which even its address needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyfileMark {
    /// Only to show: a copy elsewhere is the same wallet.
    path: String,
    sha256: String,
}

impl KeyfileMark {
    /// `None` if there is no keyfile at this path.
    pub fn read(path: &Path) -> Option<Self> {
        let sha256 = Keyfile::read(path).ok()?.fingerprint().to_owned();
        Some(Self { path: path.to_string_lossy().into_owned(), sha256 })
    }
}

impl Record {
    /// `keyfile` is the one that `purser` signs with, if any. It is unlocked only if that is the one way to tell.
    pub(super) async fn require_own_wallet(
        &self,
        purser: &Purser,
        keyfile: Option<&KeyfileMark>,
    ) -> Result<(), Failure> {
        if self.account.as_ref() != purser.acting_account() {
            let planned = in_words(self.account.as_ref());
            let what = format!("this plan is for {planned}, not for {}", in_words(purser.acting_account()));
            let hint = "run `purser approve` without --account, PURSER_ACCOUNT and PURSER_ACCOUNT_KEY, and it acts as \
                        the plan says";
            return Err(Failure::bad_input(what).hint(hint));
        }
        let what = match (&self.wallet, &self.keyfile) {
            (Some(wallet), _) => match (purser.address().await, &self.account) {
                (Ok(address), _) if address == *wallet => return Ok(()),
                (Ok(address), _) => format!("this plan is for the wallet {wallet}, not for {address}"),
                (Err(error), Some(name)) if matches!(error.kind(), ErrorKind::WalletMissing | ErrorKind::Missing) => {
                    format!("this plan is for the account {name}, and neither its key nor its wallet is here")
                }
                (Err(error), _) => return Err(error.into()),
            },
            (None, Some(planned)) if keyfile.is_some_and(|own| own.sha256 == planned.sha256) => return Ok(()),
            (None, Some(planned)) => {
                let path = clean_to(&planned.path, 512);
                format!("this plan is for the wallet that was in {path}, and another is in use here")
            }
            (None, None) => {
                let failure = Failure::bad_input("this plan does not say which wallet it is for");
                return Err(failure.hint("let it expire, and have the agent propose it again"));
            }
        };
        Err(Failure::bad_input(what).hint(
            "run `purser approve` with the MCP server's settings for the wallet, such as MANIFEST_KEY_FILE or \
             PURSER_ACCOUNT_KEY",
        ))
    }
}

fn in_words(account: Option<&AccountName>) -> String {
    account.map_or_else(|| "the wallet itself".to_owned(), |name| format!("the account {name}"))
}
