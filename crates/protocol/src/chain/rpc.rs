//! JSON-RPC calls: pacing, retries and the envelope.

use std::{
    fmt::Display,
    str::FromStr,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{ChainClient, ChainError, RpcFault};
use crate::{Request, Trust, retry, text::clean_to};

/// Spaces requests out: ten a second, after a burst of thirty.
#[derive(Default)]
pub(super) struct Pace {
    /// When the bucket would be full again.
    refilled_at: Mutex<Duration>,
}

impl Pace {
    const INTERVAL: Duration = Duration::from_millis(100);
    const BURST: u32 = 30;

    /// Books a slot and says how long to wait for it.
    fn book(&self, now: Duration) -> Duration {
        let mut refilled_at = self.refilled_at.lock().unwrap_or_else(PoisonError::into_inner);
        *refilled_at = (*refilled_at).max(now) + Self::INTERVAL;
        refilled_at.saturating_sub(now + Self::INTERVAL * Self::BURST)
    }
}

#[derive(Deserialize)]
struct Envelope {
    result: Option<Value>,
    error: Option<ErrorObject>,
}

#[derive(Deserialize)]
struct ErrorObject {
    code: i64,
    #[serde(default)]
    message: String,
    #[serde(default)]
    data: String,
}

impl ChainClient {
    /// One call, never repeated.
    pub(super) async fn call<T: DeserializeOwned>(&self, method: &str, params: &Value) -> Result<T, ChainError> {
        self.call_dated(method, params).await.map(|(result, _)| result)
    }

    /// The same, with the time of day by the server's clock if its reply gives that.
    pub(super) async fn call_dated<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
    ) -> Result<(T, Option<jiff::Timestamp>), ChainError> {
        let wait = self.pace.book(self.clock.elapsed());
        if !wait.is_zero() {
            self.clock.sleep(wait).await;
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut request = Request::post(self.url.clone(), "application/json", body.to_string().into_bytes());
        request.trust = Trust::Configured;
        // A full block is 21 MiB before base64.
        request.max_reply_bytes = 32 << 20;
        let reply = self.http.send(request).await?;
        match (reply.status, serde_json::from_slice(&reply.body)) {
            (200, Ok(Envelope { result: Some(result), .. })) => Ok((
                T::deserialize(result).map_err(ChainError::malformed)?,
                reply.header("date").and_then(retry::http_date),
            )),
            (200, Ok(Envelope { error: Some(ErrorObject { code, message, data }), .. })) => Err(ChainError::Rpc {
                fault: RpcFault::classify(code, &data),
                message: clean_to(if data.is_empty() { &message } else { &data }, 300),
            }),
            (200, _) => Err(ChainError::NotRpc),
            (status, _) => Err(ChainError::Http { status, retry_after: retry::retry_after(&reply, &*self.clock) }),
        }
    }

    /// Repeats a read while it fails in a way that may pass.
    pub(super) async fn retrying<T, F>(&self, read: impl Fn() -> F) -> Result<T, ChainError>
    where
        F: Future<Output = Result<T, ChainError>>,
    {
        let mut attempt = 0;
        loop {
            let pause = match read().await {
                Err(error) if error.is_transient() && attempt < self.retries => {
                    retry::backoff(&*self.clock, attempt, error.retry_after())
                }
                outcome => return outcome,
            };
            self.clock.sleep(pause).await;
            attempt += 1;
        }
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, ChainError> {
        self.retrying(|| self.call(method, &params)).await
    }
}

/// Reads a number that travels as a string.
pub(super) fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<T, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

/// Bytes that travel as base64, or as `null` when empty.
#[derive(Default)]
pub(super) struct Bytes(pub(super) Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        BASE64_STANDARD.decode(text).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thirty_requests_go_at_once_and_then_ten_a_second() {
        let pace = Pace::default();
        let waits: Vec<_> = (0..40).map(|_| pace.book(Duration::from_secs(5)).as_millis()).collect();
        assert_eq!(waits[..30], [0; 30]);
        assert_eq!(waits[30..], [100, 200, 300, 400, 500, 600, 700, 800, 900, 1000]);
        assert_eq!(pace.book(Duration::from_secs(60)), Duration::ZERO);
    }
}
