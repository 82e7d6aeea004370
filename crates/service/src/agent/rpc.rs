//! The JSON-RPC bookkeeping that codex and ACP share.

use std::collections::HashMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use super::driver::{Output, Word};
use crate::json::{Json, object};

/// `Call` says what a request of ours was for, and comes back with its response.
pub(super) struct Rpc<Call> {
    last_id: u64,
    calls: HashMap<u64, Call>,
}

pub(super) enum Incoming<'a, Call> {
    Response(Call, Result<&'a Json, &'a Json>),
    /// The agent numbers its own requests, so its ids overlap ours.
    Request {
        id: &'a Json,
        method: &'a str,
        params: &'a Json,
    },
    Notification {
        method: &'a str,
        params: &'a Json,
    },
}

#[derive(Deserialize)]
struct Typed<'a, Params> {
    #[serde(default, rename = "id", deserialize_with = "is_present")]
    is_request: bool,
    #[serde(borrow)]
    method: Word<'a>,
    params: Params,
}

impl<Call> Rpc<Call> {
    pub(super) fn new() -> Self {
        Self { last_id: 0, calls: HashMap::new() }
    }

    pub(super) fn call(&mut self, call: Call, method: &str, params: impl Serialize, output: &mut Output) {
        self.last_id += 1;
        self.calls.insert(self.last_id, call);
        output.send(object! {jsonrpc: "2.0", id: self.last_id, method: method, params: params});
    }

    /// A second response to the same request is nothing.
    pub(super) fn classify<'a>(&mut self, message: &'a Json) -> Option<Incoming<'a, Call>> {
        let (method, params) = (&message["method"], &message["params"]);
        Some(match (message.get("id"), method.is_string()) {
            (Some(id), true) => Incoming::Request { id, method: method.word(), params },
            (None, _) => Incoming::Notification { method: method.word(), params },
            (Some(id), false) => {
                let error = message.get("error").filter(|error| !error.is_null());
                Incoming::Response(self.calls.remove(&id.as_u64()?)?, error.map_or(Ok(&message["result"]), Err))
            }
        })
    }
}

/// The method and the parameters of a line, if it is a notification whose parameters have that shape.
pub(super) fn notification<'a, Params: Deserialize<'a>>(line: &'a [u8]) -> Option<(Word<'a>, Params)> {
    let Typed { is_request, method, params } = serde_json::from_slice(line).ok()?;
    (!is_request).then_some((method, params))
}

fn is_present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}

pub(super) fn notify(method: &str, params: impl Serialize, output: &mut Output) {
    output.send(object! {jsonrpc: "2.0", method: method, params: params});
}

pub(super) fn respond(id: &Json, result: impl Serialize, output: &mut Output) {
    output.send(object! {jsonrpc: "2.0", id: id, result: result});
}

/// An agent waits for ever on a request that gets no response.
pub(super) fn refuse(id: &Json, output: &mut Output) {
    output.send(object! {jsonrpc: "2.0", id: id, error: json!({"code": -32601, "message": "Method not found"})});
}
