//! Custom domains.

use std::{fmt, str::FromStr};

use super::{InvalidValue, problem::Complaint};
use crate::{ids::as_text, text::clean};

/// A fully qualified domain name that the chain would accept, trimmed and in lower case.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct Domain(String);

impl Domain {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether this is 1 to 63 of `a-z0-9-` with no hyphen at either end, as service names must be.
pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

impl FromStr for Domain {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let name = text.trim().to_ascii_lowercase();
        let fault = match name.rsplit_once('.') {
            _ if name.is_empty() => {
                return Err(InvalidValue(Complaint::with_remedy(
                    "the domain is empty",
                    "give one such as app.example.com",
                )));
            }
            // Not shown, because a URL may hold a password.
            _ if name.contains(['/', '@']) => {
                return Err(InvalidValue(Complaint::with_remedy(
                    "a domain has no scheme, user or path",
                    "give only the name, such as app.example.com",
                )));
            }
            _ if name.contains(':') => "leave out the port",
            _ if name.contains('*') => {
                let fault = format!("`{}` is not a domain: wildcards cannot be claimed", clean(text));
                return Err(InvalidValue(Complaint::with_remedy(fault, "name one host")));
            }
            _ if !name.is_ascii() => "write an international name in its ASCII form, which starts with xn--",
            _ if name.len() > 253 => "it is longer than 253 characters",
            None => "it needs at least two parts, as in app.example.com",
            Some((_, "")) => "leave out the final dot",
            _ if !name.split('.').all(is_dns_label) => {
                "each part is 1 to 63 letters, digits and hyphens, with no hyphen at either end"
            }
            Some((_, last)) if !last.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                "its last part must start with a letter"
            }
            Some(_) => return Ok(Self(name)),
        };
        Err(InvalidValue(format!("`{}` is not a domain: {fault}", clean(text)).into()))
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

as_text!(Domain);
