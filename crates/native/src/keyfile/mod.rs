//! Wallets on disk.

mod cosmjs;
mod public_half;

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use purser_protocol::{Address, KeySigner, Mnemonic, SignerError, text::clean};
use secrecy::{ExposeSecret, SecretString, zeroize::Zeroizing};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::files::{self, shown};
use cosmjs::Sealed;

/// A real one is under a kilobyte.
const MAX_BYTES: u64 = 64 << 10;

/// A wallet file that has been read but not unlocked: CosmJS's encrypted format, or `{"mnemonic": "..."}`.
pub struct Keyfile {
    path: PathBuf,
    content: Content,
    is_shared: bool,
    /// The SHA-256 of its text, in hex.
    fingerprint: String,
}

enum Content {
    Sealed(Sealed),
    Plain(SecretString),
}

impl Keyfile {
    /// The fewest characters in a new wallet's password.
    pub const MIN_PASSWORD_CHARS: usize = 8;

    /// Reads a wallet file. It needs no password, and takes no time to speak of.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, KeyfileError> {
        let path = path.as_ref().to_owned();
        let unreadable = |source: io::Error| match source.kind() {
            io::ErrorKind::NotFound => KeyfileError::NotFound { path: path.clone() },
            _ => KeyfileError::Io { path: path.clone(), cause: source },
        };
        let text = Zeroizing::new(files::read_text(&path, MAX_BYTES).map_err(unreadable)?);
        let is_shared = files::is_shared(&path).map_err(unreadable)?;
        match parse(text.trim_start_matches('\u{feff}')) {
            Ok(content) => {
                Ok(Self { path, content, is_shared, fingerprint: hex::encode(Sha256::digest(text.as_bytes())) })
            }
            Err(reason) => Err(KeyfileError::Invalid { path, reason }),
        }
    }

    /// Writes an encrypted wallet that CosmJS can open, and answers its address. It never replaces a file.
    ///
    /// The file is 0600, and folders made for it are 0700.
    pub fn create(
        path: impl AsRef<Path>,
        mnemonic: &Mnemonic,
        password: &SecretString,
        prefix: &str,
    ) -> Result<Address, KeyfileError> {
        let path = path.as_ref();
        if password.expose_secret().chars().count() < Self::MIN_PASSWORD_CHARS {
            return Err(KeyfileError::ShortPassword);
        }
        let address = KeySigner::from_mnemonic(mnemonic, prefix)?.address().clone();
        let failed = |cause| KeyfileError::Io { path: path.to_owned(), cause };
        let text = cosmjs::seal(mnemonic, prefix, password).map_err(failed)?;
        files::create_folder(files::folder_of(path)).map_err(failed)?;
        match files::create(path, text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(KeyfileError::Exists { path: path.to_owned() })
            }
            written => written.map(|()| address).map_err(failed),
        }
    }

    /// Whether [`Keyfile::unlock`] needs a password.
    pub fn is_encrypted(&self) -> bool {
        matches!(self.content, Content::Sealed(_))
    }

    /// The SHA-256 of its text, in hex, which tells it from another wallet without a password.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// What its owner should hear: that it is not encrypted, or that others have access to it.
    pub fn warnings(&self) -> Vec<String> {
        let path = shown(&self.path);
        let plain = || format!("the wallet {path} is not encrypted; import its phrase into a new one with a password");
        let shared = || format!("other users have access to the wallet {path}; `chmod 600` it");
        [(!self.is_encrypted()).then(plain), self.is_shared.then(shared)].into_iter().flatten().collect()
    }

    /// The wallet's first account, which must be one with this address prefix.
    ///
    /// This blocks while the password is stretched.
    pub fn unlock(&self, password: Option<&SecretString>, prefix: &str) -> Result<KeySigner, KeyfileError> {
        let (mnemonic, hd_path) = self.open(password, prefix)?;
        Ok(KeySigner::derive(&mnemonic, &hd_path, prefix)?)
    }

    /// The recovery phrase, and the derivation path of the wallet's first account. It blocks as [`Keyfile::unlock`] does.
    pub fn open(&self, password: Option<&SecretString>, prefix: &str) -> Result<(Mnemonic, String), KeyfileError> {
        let path = || self.path.clone();
        let invalid = |reason| KeyfileError::Invalid { path: path(), reason };
        let (phrase, hd_path) = match &self.content {
            Content::Plain(phrase) => (phrase.clone(), KeySigner::HD_PATH.to_owned()),
            Content::Sealed(sealed) => {
                let password = password.ok_or_else(|| KeyfileError::PasswordNeeded { path: path() })?;
                let opened = sealed.open(password).map_err(invalid)?;
                let (phrase, account) = opened.ok_or_else(|| KeyfileError::WrongPassword { path: path() })?;
                if account.prefix != prefix {
                    let (found, wanted) = (clean(&account.prefix), clean(prefix));
                    return Err(invalid(format!(
                        "its addresses start with `{found}`, and this chain's with `{wanted}`"
                    )));
                }
                (phrase, account.hd_path)
            }
        };
        let mnemonic = Mnemonic::parse(&phrase)
            .map_err(|error| SignerError::InvalidMnemonic(format!("{}: {error}", shown(&self.path))))?;
        Ok((mnemonic, hd_path))
    }
}

impl fmt::Debug for Keyfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyfile").field("path", &self.path).finish_non_exhaustive()
    }
}

fn parse(text: &str) -> Result<Content, String> {
    #[derive(Deserialize)]
    struct Head {
        r#type: Option<String>,
        mnemonic: Option<SecretString>,
    }
    match serde_json::from_str(text).map_err(malformed)? {
        Head { r#type: Some(format), .. } => Sealed::parse(&format, text).map(Content::Sealed),
        Head { mnemonic: Some(phrase), .. } => Ok(Content::Plain(phrase)),
        _ => Err("it has neither a `type` nor a `mnemonic`; check that this is the right file".to_owned()),
    }
}

/// The parser's own message would quote the file.
fn malformed(error: serde_json::Error) -> String {
    let (line, column) = (error.line(), error.column());
    format!("it is not a wallet's JSON (line {line}, column {column}); restore it, or import its recovery phrase")
}

/// A new 24-word recovery phrase, from the operating system's randomness.
pub fn generate_mnemonic() -> Result<Mnemonic, SignerError> {
    let mut entropy = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *entropy)
        .map_err(|error| SignerError::Failed(format!("the system gave no randomness for a key: {error}")))?;
    Ok(Mnemonic::from_entropy(&entropy))
}

/// Why a wallet file could not be read, unlocked or written. No message holds any of its secrets.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyfileError {
    /// There is no such file.
    #[error("there is no wallet at {}; create or import one", shown(path))]
    #[non_exhaustive]
    NotFound {
        /// Where it was looked for.
        path: PathBuf,
    },
    /// A new wallet would replace a file.
    #[error("{} exists and was left as it is; move it away or choose another place", shown(path))]
    #[non_exhaustive]
    Exists {
        /// The file.
        path: PathBuf,
    },
    /// The file is no wallet that can be used here.
    #[error("cannot use the wallet {}: {reason}", shown(path))]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// It is encrypted, and no password was given.
    #[error("the wallet {} is encrypted; give its password", shown(path))]
    #[non_exhaustive]
    PasswordNeeded {
        /// The file.
        path: PathBuf,
    },
    /// The password does not open it.
    #[error("wrong password for the wallet {}, or the file is damaged", shown(path))]
    #[non_exhaustive]
    WrongPassword {
        /// The file.
        path: PathBuf,
    },
    /// A new wallet's password is too short.
    #[error("a wallet's password needs at least {} characters", Keyfile::MIN_PASSWORD_CHARS)]
    ShortPassword,
    /// No key comes of the phrase, the derivation path and the prefix.
    #[error(transparent)]
    Key(#[from] SignerError),
    /// The system refused.
    #[error("cannot use the wallet {}: {cause}", shown(path))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl From<KeyfileError> for SignerError {
    fn from(error: KeyfileError) -> Self {
        match error {
            KeyfileError::Key(error) => error,
            KeyfileError::NotFound { .. } => Self::Missing(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
