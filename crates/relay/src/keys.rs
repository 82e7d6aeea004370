//! Keys, and the ids that are made from them.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    digest::{SHA256, digest},
    hmac,
    rand::{SecureRandom, SystemRandom},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

macro_rules! bytes_as_text {
    ($(#[$attribute:meta])* $name:ident, $length:literal) => {
        $(#[$attribute])*
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(pub(crate) [u8; $length]);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
                bytes.map(Self).ok_or(concat!("expected ", $length, " bytes in base64url"))
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                base64url(value.0)
            }
        }
    };
}

bytes_as_text!(
    /// A private or shared key. It has no `Debug` or `Display`.
    Secret,
    32
);
bytes_as_text!(
    /// The X25519 public key of a machine or a device.
    #[derive(Copy, PartialEq, Eq)]
    PublicKey,
    32
);
bytes_as_text!(
    /// Where a machine is found on a relay. It comes from the key that the machine registers with.
    #[derive(Copy, Debug, PartialEq, Eq, Hash)]
    MachineId,
    16
);

/// Tells the machine which link a new device has. It is no secret.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkId(pub(crate) [u8; 8]);

/// Names a paired device: 16 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct DeviceId(String);

impl Secret {
    /// A new one.
    pub fn random() -> Self {
        Self(random())
    }

    /// A key for one purpose, which tells nothing about this one.
    pub(crate) fn derive(&self, purpose: &str) -> Self {
        Self(first(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), purpose.as_bytes()).as_ref()))
    }
}

impl MachineId {
    pub(crate) fn of(registration_key: &[u8]) -> Self {
        Self(first(&sha256(registration_key)))
    }
}

impl fmt::Display for MachineId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&base64url(self.0))
    }
}

impl LinkId {
    /// What a device sends once it is paired, so that the relay cannot recognise it.
    pub const NONE: Self = Self([0; 8]);

    /// That of the link with this secret.
    pub fn of(secret: &Secret) -> Self {
        Self(first(&sha256(&secret.0)))
    }
}

impl DeviceId {
    pub(crate) fn of(key: &PublicKey) -> Self {
        Self(short_id(&sha256(&key.0)))
    }
}

impl TryFrom<String> for DeviceId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl FromStr for DeviceId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() != 16 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("a device's id is 16 hexadecimal digits");
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub(crate) fn random<const LENGTH: usize>() -> [u8; LENGTH] {
    let mut bytes = [0; LENGTH];
    SystemRandom::new().fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    first(digest(&SHA256, bytes).as_ref())
}

pub(crate) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn short_id(hash: &[u8; 32]) -> String {
    format!("{:016x}", u64::from_be_bytes(first(hash)))
}

pub(crate) fn is_secret(offered: &[u8], secret: &SecretString) -> bool {
    offered.ct_eq(secret.expose_secret().as_bytes()).into()
}

/// The start of a hash or a key that is known to be long enough.
pub(crate) fn first<const LENGTH: usize>(bytes: &[u8]) -> [u8; LENGTH] {
    std::array::from_fn(|place| bytes[place])
}
