//! The addresses that a user gives.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::{MachineId, wire::VERSION};

const MAX_BYTES: usize = 500;

/// Where a relay is. `ws` and `wss` are kept as `http` and `https`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RelayUrl(Url);

/// Where the exported console is hosted.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ConsoleUrl(Url);

impl RelayUrl {
    /// Whether it is reached over TLS, or on this computer. A page that was loaded over TLS can use no other.
    pub fn is_secure(&self) -> bool {
        is_secure(&self.0)
    }

    /// A machine and its devices use one path, so that a load balancer that hashes it sends them to one relay.
    pub(crate) fn place_of(&self, machine: MachineId, role: Option<&str>) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/v{VERSION}/{machine}", self.0.path().trim_end_matches('/')));
        url.set_query(role.map(|role| format!("role={role}")).as_deref());
        url
    }
}

impl FromStr for RelayUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let text = text.strip_prefix("ws").map_or_else(|| text.to_owned(), |rest| format!("http{rest}"));
        plain_url(&text).map(Self).ok_or("give an address such as https://relay.example.com, with no login, `?` or `#`")
    }
}

impl ConsoleUrl {
    /// Whether a page from it may only open connections over TLS.
    pub fn uses_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for ConsoleUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url =
            plain_url(text).ok_or("give an address such as https://console.example.com, with no login, `?` or `#`")?;
        if !is_secure(&url) {
            return Err("a browser lets a page use keys only if it comes over https");
        }
        Ok(Self(url))
    }
}

impl TryFrom<String> for ConsoleUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl TryFrom<String> for RelayUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<RelayUrl> for String {
    fn from(url: RelayUrl) -> Self {
        url.to_string()
    }
}

impl fmt::Display for RelayUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

pub(crate) fn plain_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let has_extras =
        !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some();
    (matches!(url.scheme(), "http" | "https") && !has_extras && url.as_str().len() <= MAX_BYTES).then_some(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}
