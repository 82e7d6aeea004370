//! A wallet's public key, in a file beside it. CosmJS's format encrypts even the address.

use std::{io, path::PathBuf};

use purser_protocol::{KeySigner, PublicKey, SignerAccount};
use serde::{Deserialize, Serialize};

use super::{Keyfile, MAX_BYTES};
use crate::files;

const VERSION: u64 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
struct PublicHalf {
    version: u64,
    /// A wallet that takes this one's place has another.
    keyfile_sha256: String,
    prefix: String,
    public_key: String,
}

impl Keyfile {
    /// The wallet's account, with no password, if [`Keyfile::remember`] has noted it for this very file.
    pub fn remembered_account(&self, prefix: &str) -> Option<SignerAccount> {
        let half =
            self.read_public_half().filter(|half| half.keyfile_sha256 == self.fingerprint && half.prefix == prefix)?;
        let key = PublicKey::from(<[u8; 33]>::try_from(hex::decode(half.public_key).ok()?).ok()?);
        Some(SignerAccount::new(key.address(prefix).ok()?, key))
    }

    /// Notes the public key of an encrypted wallet in a file of the same name with `.pub` added.
    pub fn remember(&self, unlocked: &KeySigner) -> io::Result<()> {
        let half = PublicHalf {
            version: VERSION,
            keyfile_sha256: self.fingerprint.clone(),
            prefix: unlocked.address().prefix().to_owned(),
            public_key: hex::encode(unlocked.public_key().as_bytes()),
        };
        if !self.is_encrypted() || self.read_public_half().as_ref() == Some(&half) {
            return Ok(());
        }
        files::replace(&self.public_path(), &serde_json::to_vec(&half)?)
    }

    /// Tokens are sent to the address that comes of it, so a file that others have access to is not believed.
    fn read_public_half(&self) -> Option<PublicHalf> {
        let path = self.public_path();
        let half: PublicHalf = serde_json::from_str(&files::read_text(&path, MAX_BYTES).ok()?).ok()?;
        (half.version == VERSION && !files::is_shared(&path).ok()?).then_some(half)
    }

    fn public_path(&self) -> PathBuf {
        self.path.with_added_extension("pub")
    }
}
