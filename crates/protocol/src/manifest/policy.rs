//! Which version of Fred a provider is taken to run.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Deserializer};
use url::Url;

use super::{InvalidValue, json::Json};
use crate::ids::as_text;

/// A set of manifest rules and retry behaviour.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", extend("enum" = ["v0.13", "pr240"])))]
#[non_exhaustive]
pub enum FredPolicy {
    /// Fred v0.13, written `v0.13`.
    #[default]
    V0_13,
    /// Fred v0.14, read as `v0.14` or `pr240`. It is written `pr240`, as the TypeScript packages write it.
    Pr240,
}

impl FredPolicy {
    /// `v0.13` or `pr240`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V0_13 => "v0.13",
            Self::Pr240 => "pr240",
        }
    }

    /// The version of Fred, `v0.13` or `v0.14`, for people to read.
    pub fn version(self) -> &'static str {
        match self {
            Self::V0_13 => "v0.13",
            Self::Pr240 => "v0.14",
        }
    }
}

impl FromStr for FredPolicy {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text {
            "v0.13" => Ok(Self::V0_13),
            "v0.14" | "pr240" => Ok(Self::Pr240),
            _ => Err(InvalidValue("a Fred policy is `v0.13` or `v0.14` (also written `pr240`)".into())),
        }
    }
}

impl fmt::Display for FredPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

as_text!(FredPolicy);

/// One policy for every provider, or a policy for each listed provider URL. The default states none.
///
/// A provider without a stated policy is asked for its health, which tells the versions apart.
///
/// As text it is a policy or a JSON object from URL to policy. A URL may hold a password, so neither an
/// error nor the `Debug` form shows one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct FredCompatibility {
    for_all: Option<FredPolicy>,
    by_url: BTreeMap<String, FredPolicy>,
}

impl FredCompatibility {
    /// The policy that is stated for the provider with this API URL.
    #[doc(hidden)]
    pub fn stated_for(&self, provider_url: &str) -> Option<FredPolicy> {
        normalise(provider_url).and_then(|url| self.by_url.get(&url).copied()).or(self.for_all)
    }

    fn from_json(json: Json) -> Result<Self, InvalidValue> {
        let entries = match json {
            Json::String(policy) => return policy.parse::<FredPolicy>().map(Self::from).map_err(|_| malformed()),
            Json::Object(entries) => entries,
            _ => return Err(malformed()),
        };
        let mut by_url = BTreeMap::new();
        for (index, (url, policy)) in entries.into_iter().enumerate() {
            let invalid =
                |fault| InvalidValue(format!("entry {} of the Fred compatibility map {fault}", index + 1).into());
            let url = normalise(&url).ok_or_else(|| invalid("needs an absolute http or https URL as its key"))?;
            let policy = if let Json::String(policy) = policy { policy.parse().ok() } else { None };
            let policy = policy.ok_or_else(|| invalid("needs \"v0.13\", \"v0.14\" or \"pr240\" as its value"))?;
            if by_url.insert(url, policy).is_some() {
                return Err(invalid("names the same provider as an earlier one; keep one of them"));
            }
        }
        Ok(Self { by_url, ..Self::default() })
    }
}

fn malformed() -> InvalidValue {
    InvalidValue(
        "Fred compatibility is `v0.13`, `v0.14`, `pr240` or a JSON object from provider URL to one of those".into(),
    )
}

fn normalise(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(url.as_str().trim_end_matches('/').to_owned())
}

impl From<FredPolicy> for FredCompatibility {
    fn from(policy: FredPolicy) -> Self {
        Self { for_all: Some(policy), by_url: BTreeMap::new() }
    }
}

impl FromStr for FredCompatibility {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.trim().parse::<FredPolicy>() {
            Ok(policy) => Ok(policy.into()),
            Err(_) => Self::from_json(serde_json::from_str(text).map_err(|_| malformed())?),
        }
    }
}

impl<'de> Deserialize<'de> for FredCompatibility {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl fmt::Debug for FredCompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FredCompatibility").field("for_all", &self.for_all).field("listed", &self.by_url.len()).finish()
    }
}
