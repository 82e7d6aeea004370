//! One request, one reply: the only way that the clients reach the network.

use std::{fmt, time::Duration};

use async_trait::async_trait;
use url::Url;

use crate::Shared;

/// Sends a request once. An implementation never retries and never follows a redirect.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Http: Shared {
    /// Any HTTP status is a reply; an error means that no complete reply arrived.
    async fn send(&self, request: Request) -> Result<Response, TransportError>;
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// `GET`
    Get,
    /// `POST`
    Post,
}

impl Method {
    /// The method as it is spelled on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
        }
    }
}

/// Who chose a request's URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// The user did, as for the chain's node and the faucet. It may be on a private network.
    Configured,
    /// A stranger did, as for a provider. It must pass the address guard.
    Untrusted,
}

/// A request. Its `Debug` form leaves out headers and body, which hold tokens and secrets.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The method.
    pub method: Method,
    /// The absolute URL.
    pub url: Url,
    /// Header names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body; empty for none.
    pub body: Vec<u8>,
    /// Who chose the URL.
    pub trust: Trust,
    /// One deadline for connecting, headers and body.
    pub timeout: Duration,
    /// The largest reply body to accept, whatever its status.
    pub max_reply_bytes: usize,
    /// Whether a redirect is a reply, for the caller to judge, rather than an error.
    pub reports_redirect: bool,
}

impl Request {
    /// An untrusted `GET` with a 30 s deadline and a 10 MiB cap on the reply.
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::Get,
            url,
            headers: Vec::new(),
            body: Vec::new(),
            trust: Trust::Untrusted,
            timeout: Duration::from_secs(30),
            max_reply_bytes: 10 << 20,
            reports_redirect: false,
        }
    }

    /// A `POST` with the defaults of [`Request::get`].
    pub fn post(url: Url, content_type: &str, body: Vec<u8>) -> Self {
        Self { method: Method::Post, body, ..Self::get(url) }.with_header("content-type", content_type)
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method.as_str(), self.url.path())
    }
}

/// A complete reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// Header names and values.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Response {
    /// A reply without headers.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// Why no complete reply arrived.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct TransportError {
    /// The kind of fault, which decides whether to retry.
    pub fault: TransportFault,
    /// What happened, without credentials.
    pub message: String,
}

impl TransportError {
    /// An error of this kind.
    pub fn new(fault: TransportFault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }
}

/// The kinds of [`TransportError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransportFault {
    /// No connection could be made.
    Refused,
    /// The connection broke.
    Reset,
    /// The deadline passed.
    TimedOut,
    /// The host name does not resolve.
    UnknownHost,
    /// The address guard refused the URL, or a redirect.
    Blocked,
    /// The reply is over [`Request::max_reply_bytes`].
    TooLarge,
    /// Anything else, such as a bad certificate.
    Other,
}

impl TransportFault {
    /// Whether the same request may succeed a moment later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Refused | Self::Reset | Self::TimedOut)
    }

    /// The `transportCode` of an error's details.
    pub fn code(self) -> &'static str {
        match self {
            Self::Refused => "ECONNREFUSED",
            Self::Reset => "ECONNRESET",
            Self::TimedOut => "ETIMEDOUT",
            Self::UnknownHost => "ENOTFOUND",
            Self::Blocked => "EBLOCKED",
            Self::TooLarge => "EMSGSIZE",
            Self::Other => "EOTHER",
        }
    }
}

/// `route` appended to a base URL, whose own path is kept.
pub(crate) fn below(base: &Url, route: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{route}", base.path().trim_end_matches('/')));
    url
}
