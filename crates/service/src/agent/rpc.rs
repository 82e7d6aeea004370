//! The JSON-RPC bookkeeping that codex and ACP share.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::driver::Output;

/// `Call` says what a request of ours was for, and comes back with its response.
pub(super) struct Rpc<Call> {
    last_id: u64,
    calls: HashMap<u64, Call>,
}

pub(super) enum Incoming<'a, Call> {
    Response(Call, Result<&'a Value, &'a Value>),
    /// The agent numbers its own requests, so its ids overlap ours.
    Request {
        id: &'a Value,
        method: &'a str,
        params: &'a Value,
    },
    Notification {
        method: &'a str,
        params: &'a Value,
    },
}

impl<Call> Rpc<Call> {
    pub(super) fn new() -> Self {
        Self { last_id: 0, calls: HashMap::new() }
    }

    pub(super) fn call(&mut self, call: Call, method: &str, params: Value, output: &mut Output) {
        self.last_id += 1;
        self.calls.insert(self.last_id, call);
        output.messages.push(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
    }

    /// A second response to the same request is nothing.
    pub(super) fn classify<'a>(&mut self, message: &'a Value) -> Option<Incoming<'a, Call>> {
        let params = &message["params"];
        Some(match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some(method)) => Incoming::Request { id, method, params },
            (None, method) => Incoming::Notification { method: method?, params },
            (Some(id), None) => {
                let error = message.get("error").filter(|error| !error.is_null());
                Incoming::Response(self.calls.remove(&id.as_u64()?)?, error.map_or(Ok(&message["result"]), Err))
            }
        })
    }
}

pub(super) fn notify(method: &str, params: Value, output: &mut Output) {
    output.messages.push(json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

pub(super) fn respond(id: &Value, result: Value, output: &mut Output) {
    output.messages.push(json!({"jsonrpc": "2.0", "id": id, "result": result}));
}

/// An agent waits for ever on a request that gets no response.
pub(super) fn refuse(id: &Value, output: &mut Output) {
    output.messages.push(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}));
}
