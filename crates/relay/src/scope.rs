//! What a device may do.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Each scope includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Read sessions and apps.
    Watch,
    /// Also prompt, answer and stop agents, and decline a plan.
    Drive,
    /// Also approve a plan, and revoke other devices.
    Approve,
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut scopes = [Self::Watch, Self::Drive, Self::Approve].into_iter();
        scopes.find(|scope| scope.to_string().eq_ignore_ascii_case(text)).ok_or("choose watch, drive or approve")
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Watch => "watch",
            Self::Drive => "drive",
            Self::Approve => "approve",
        })
    }
}
