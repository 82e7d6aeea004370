//! Account addresses.

use std::{fmt, str::FromStr};

use bech32::{Bech32, Hrp, primitives::decode::CheckedHrpstring};

use crate::ids::{ParseError, as_text};

/// A bech32 account address, such as `manifest1…`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct Address(String);

impl Address {
    pub(crate) fn encode(prefix: &str, bytes: &[u8]) -> Result<Self, ParseError> {
        let invalid = || ParseError::new(prefix, "an address prefix");
        let prefix = Hrp::parse(prefix).map_err(|_| invalid())?;
        bech32::encode::<Bech32>(prefix, bytes).map(Self).map_err(|_| invalid())
    }

    /// The address as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it has the length of a key's address, or of a group's or a contract's. The checksum alone lets through
    /// certain slips that change the length.
    pub fn has_usual_length(&self) -> bool {
        CheckedHrpstring::new::<Bech32>(&self.0)
            .is_ok_and(|checked| [32, 52].contains(&checked.data_part_ascii_no_checksum().len()))
    }

    /// What precedes the separator: `manifest` on the public networks.
    pub fn prefix(&self) -> &str {
        self.0.rsplit_once('1').map_or("", |(prefix, _)| prefix)
    }
}

impl FromStr for Address {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        CheckedHrpstring::new::<Bech32>(text).map_err(|_| ParseError::new(text, "an account address"))?;
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

as_text!(Address);
