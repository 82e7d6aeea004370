//! Identifiers. Each is checked when it is made, so all are safe to print and to put in a URL.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use crate::text::clean;

/// Text that is not a value of the wanted type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{found}` is not {wanted}")]
pub struct ParseError {
    found: String,
    wanted: &'static str,
}

impl ParseError {
    pub(crate) fn new(found: &str, wanted: &'static str) -> Self {
        Self { found: clean(found), wanted }
    }
}

/// Gives a type with `Display` and `FromStr` that text as its `Debug` and JSON forms.
macro_rules! as_text {
    ($name:ident) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use as_text;

macro_rules! uuid_type {
    ($(#[$doc:meta])* $name:ident, $wanted:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
        pub struct $name(uuid::Uuid);

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let parsed = uuid::fmt::Hyphenated::from_str(text).map_err(|_| ParseError::new(text, $wanted))?;
                Ok(Self(parsed.into_uuid()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        as_text!($name);
    };
}

uuid_type!(
    /// Names a lease. The chain mints it when the lease is created, so it cannot be known before.
    LeaseUuid,
    "a lease id (a UUID)"
);
uuid_type!(
    /// Names a provider on the chain.
    ProviderUuid,
    "a provider id (a UUID)"
);
uuid_type!(
    /// Names one provider's offer. Unlike a SKU's name, it is unique.
    SkuUuid,
    "a SKU id (a UUID)"
);

macro_rules! hash_type {
    ($(#[$doc:meta])* $name:ident, $encode:path) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
        pub struct $name([u8; 32]);

        impl $name {
            /// The hash of these bytes.
            pub fn of(bytes: &[u8]) -> Self {
                Self(Sha256::digest(bytes).into())
            }

            /// The hash itself.
            pub fn as_bytes(&self) -> &[u8; 32] {
                &self.0
            }
        }

        impl From<[u8; 32]> for $name {
            fn from(hash: [u8; 32]) -> Self {
                Self(hash)
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                hex::FromHex::from_hex(text).map(Self).map_err(|_| ParseError::new(text, "a hash of 64 hex digits"))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&$encode(self.0))
            }
        }

        as_text!($name);
    };
}

hash_type!(
    /// The SHA-256 of a signed transaction, known before it is sent. Shown in upper case.
    TxHash,
    hex::encode_upper
);
hash_type!(
    /// The SHA-256 of a manifest's exact bytes, which ties a lease to its upload. Shown in lower case.
    MetaHash,
    hex::encode
);
