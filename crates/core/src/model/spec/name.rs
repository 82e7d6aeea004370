//! What people call an app.

use std::{fmt, str::FromStr};

use purser_protocol::{LeaseUuid, manifest::is_dns_label, text::clean};
use serde::{Deserialize, Serialize};

use super::{SpecError, SpecProblem};

/// An app's name: 1 to 63 of `a-z0-9-` with no hyphen at either end, and never mistakable for a lease id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(try_from = "String")]
pub struct AppName(String);

impl AppName {
    /// A name for a file stem or an image: `my-blog` for both `My Blog` and `ghcr.io/team/my_blog:2`.
    ///
    /// There is none if letters would be lost, since two apps could then end up with one name.
    #[doc(hidden)]
    pub fn derive(source: &str) -> Option<Self> {
        let last = source.split('@').next()?.rsplit('/').next()?.split(':').next()?;
        let words: Vec<_> = last.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Some(words.join("-").to_ascii_lowercase()).filter(|name| is_valid(name)).map(Self)
    }

    /// The lock that whoever changes the app holds.
    pub(crate) fn lock(&self) -> String {
        format!("app:{self}")
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn is_valid(name: &str) -> bool {
    is_dns_label(name) && name.parse::<LeaseUuid>().is_err()
}

impl FromStr for AppName {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        if is_valid(text) {
            return Ok(Self(text.to_owned()));
        }
        let hint = match Self::derive(text) {
            // The message shows the name without them.
            _ if is_valid(&clean(text)) => "remove the spaces or invisible characters around it".to_owned(),
            Some(name) => format!("use a-z, 0-9 and `-`, as in `{name}`"),
            None if is_dns_label(text) => "choose one that does not look like a lease id".to_owned(),
            None => "use 1 to 63 of a-z, 0-9 and `-`, with no `-` at either end".to_owned(),
        };
        Err(SpecProblem::new("", format!("`{}` cannot be an app's name", clean(text))).with_hint(hint).into())
    }
}

impl TryFrom<String> for AppName {
    type Error = SpecError;

    fn try_from(text: String) -> Result<Self, SpecError> {
        text.parse()
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
