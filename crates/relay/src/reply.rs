//! Answers in the contract's shape.

use bytes::Bytes;
use http_body_util::Full;
use hyper::{Response, StatusCode, header, http::HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Why something was refused or failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// For programs, such as `MACHINE_OFFLINE`.
    pub code: String,
    /// For people.
    pub message: String,
}

/// A whole answer, whose body is JSON or empty.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body.
    pub body: Bytes,
}

impl Problem {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    pub(crate) fn with_status(self, status: u16) -> Reply {
        Reply::json(status, &json!({"error": self}))
    }
}

impl Reply {
    pub(crate) const EMPTY: Self = Self { status: 204, body: Bytes::new() };

    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self { status, body: body.to_string().into() }
    }

    pub(crate) fn refusal(status: u16, code: &str, message: impl Into<String>) -> Self {
        Problem::new(code, message).with_status(status)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::refusal(400, "INVALID_REQUEST", message)
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::refusal(403, "FORBIDDEN", message)
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Its body, or null if that is not JSON.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// For an HTTP server to send. It is always called JSON, so that a browser never runs what a machine sent.
    pub fn into_response(self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::new(self.body));
        *response.status_mut() = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}
