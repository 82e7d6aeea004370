//! The names of things. Those that a client chooses are checked, so they are safe in a URL and in a message.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const MAX_NAME_BYTES: usize = 128;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub(crate) struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                if is_name(&text) {
                    return Ok(Self(text));
                }
                Err(format!(
                    "{} must be 1 to {MAX_NAME_BYTES} ASCII letters, digits or `-_.:`, starting with a letter or digit",
                    $what
                ))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

name!(
    /// One conversation, with any number of turns and agents.
    SessionId,
    "a session id"
);
name!(
    /// One prompt and all that follows from it.
    TurnId,
    "a turn id"
);
name!(
    /// One question or permission request.
    RequestId,
    "a request id"
);
name!(
    /// One piece of work that the service does itself.
    JobId,
    "a job id"
);
name!(
    /// A kind of agent, as `/capabilities` lists it.
    Kind,
    "an agent kind"
);

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}

impl SessionId {
    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4().to_string())
    }

    /// The session of a prompt that names none. A retry comes to the same session, which knows the key.
    pub(crate) fn for_key(key: &IdempotencyKey) -> Self {
        let bytes = std::array::from_fn(|place| key.0[place]);
        Self(uuid::Builder::from_custom_bytes(bytes).into_uuid().to_string())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TurnId {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4().to_string())
    }
}

impl RequestId {
    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4().to_string())
    }
}

impl JobId {
    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4().to_string())
    }
}

impl Kind {
    pub(crate) fn built_in(name: &'static str) -> Self {
        Self(name.to_owned())
    }
}

/// A client's name for one prompt, with which it can send that prompt again. Only its hash is kept.
#[derive(Clone, Copy)]
pub(crate) struct IdempotencyKey(pub(crate) [u8; 32]);

impl IdempotencyKey {
    pub(crate) fn new(key: &[u8]) -> Self {
        Self(Sha256::digest(key).into())
    }
}

/// An agent's own name for a conversation, with which it can resume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NativeId(pub(crate) String);

/// An event's place in its session. The first is 1, and there are no gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct EventId(pub(crate) i64);

impl EventId {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
