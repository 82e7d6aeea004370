//! The name and the value of one of an app's secrets.

use std::{borrow::Borrow, fmt, str::FromStr};

use purser_protocol::text::REDACTED;
use serde::{Deserialize, Serialize};

use super::error::Error;

/// The name of a secret, which a Compose file uses as `${NAME}`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct SecretName(String);

impl SecretName {
    const MAX_BYTES: usize = 128;
    /// These belong to purser and its wallet.
    const RESERVED: [&str; 3] = ["COSMOS_MNEMONIC", "MANIFEST_KEY_PASSWORD", "PURSER_ACCOUNT_KEY"];

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SecretName {
    type Err = Error;

    /// The error does not repeat the text, which may be a value that was typed in the wrong place.
    fn from_str(text: &str) -> Result<Self, Error> {
        let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
            && text.len() <= Self::MAX_BYTES
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name {
            return Err(Error::invalid("that cannot name a secret")
                .hint("use letters, digits and `_`, as in STRIPE_KEY, and give the name without its value"));
        }
        if text.starts_with("PURSER_") || text.starts_with("COMPOSE_") || Self::RESERVED.contains(&text) {
            return Err(Error::invalid(format!("the name `{text}` is reserved")).hint("give the secret another"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for SecretName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl Borrow<str> for SecretName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The value of a secret. It is hidden from `Debug`, and has no JSON form.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretValue(pub(crate) String);

impl SecretValue {
    /// The most that a value may hold. It leaves room for the text around it in a variable.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Refuses a value that is blank, or that no container could be given.
    pub fn new(value: impl Into<String>) -> Result<Self, Error> {
        let value = value.into();
        if value.trim().is_empty() {
            Err(Error::invalid("a secret cannot be blank").hint("give it a value"))
        } else if value.contains('\0') {
            Err(Error::invalid("a secret cannot hold a NUL character").hint("encode it, as with base64"))
        } else if value.len() > Self::MAX_BYTES {
            Err(Error::invalid(format!("a secret can have at most {} bytes", Self::MAX_BYTES))
                .hint("give a shorter one"))
        } else {
            Ok(Self(value))
        }
    }

    /// 32 random bytes as 64 hex digits, which need no escaping in a URL, a command or a configuration file.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn generate() -> Result<Self, Error> {
        let mut bytes = [0u8; 32];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::invalid(format!("this machine gave no random bytes for a secret: {error}")).hint("try again")
        })?;
        Ok(Self(hex::encode(bytes)))
    }

    /// The core has no source of randomness here that is fit for keys.
    #[cfg(target_arch = "wasm32")]
    pub fn generate() -> Result<Self, Error> {
        Err(Error::invalid("no secret can be generated here").hint("give a value, as from `crypto.randomUUID()`"))
    }

    /// The value in clear.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

/// Where a secret's first value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum SecretSource {
    Generate,
    Ask,
}
