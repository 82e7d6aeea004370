//! The node's JSON-RPC, as CometBFT 0.38 speaks it.

mod methods;
mod params;
pub(crate) mod render;
mod search;

use purser_protocol::{Method, Request, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::params::Params;
use crate::{Fault, chain::query::Horizon, front, time::rfc3339, world::World};

const MAX_BATCH: usize = 10;
const MAX_BODY_BYTES: usize = 2 << 20;
const LAG: u64 = 3;

/// What one HTTP request asks of the node.
pub(crate) enum Calls {
    One(Call),
    Batch(Vec<Call>),
    /// `GET /method?name=value`.
    Uri(Call),
    /// An HTTP status, and the error that goes with it.
    Refused(u16, Error),
    NoSuchPage,
}

#[derive(Deserialize)]
pub(crate) struct Call {
    #[serde(default)]
    id: Value,
    #[serde(default)]
    method: String,
    #[serde(default)]
    params: Value,
}

pub(crate) enum Error {
    Parse(String),
    InvalidRequest(String),
    UnknownMethod,
    InvalidParams(String),
    Internal(String),
}

/// The node as one request finds it.
#[derive(Clone, Copy)]
struct Node {
    horizon: Horizon,
    indexed: bool,
}

impl Calls {
    pub(crate) fn read(path: &str, request: &Request) -> Self {
        let method = path.trim_start_matches('/');
        if !method.is_empty() {
            if request.method != Method::Get || methods::parameters(method).is_none() {
                return Self::NoSuchPage;
            }
            let params: Map<_, _> =
                request.url.query_pairs().map(|(name, value)| params::from_uri(&name, &value)).collect();
            return Self::Uri(Call { id: json!(-1), method: method.to_owned(), params: params.into() });
        }
        if request.body.len() > MAX_BODY_BYTES {
            return Self::Refused(
                400,
                Error::InvalidRequest("error reading request body: http: request body too large".into()),
            );
        }
        let calls = if request.body.trim_ascii_start().starts_with(b"[") {
            serde_json::from_slice(&request.body).map(Self::Batch)
        } else {
            serde_json::from_slice(&request.body).map(Self::One)
        };
        match calls {
            Ok(Self::Batch(calls)) if calls.len() > MAX_BATCH => {
                let cause = format!("batch request exceeds maximum ({MAX_BATCH}) allowed number of requests");
                Self::Refused(200, Error::InvalidRequest(cause))
            }
            Ok(calls) => calls,
            Err(error) => Self::Refused(500, Error::Parse(format!("error unmarshaling request: {error}"))),
        }
    }

    pub(crate) fn broadcasts(&self) -> bool {
        let calls = match self {
            Self::One(call) | Self::Uri(call) => std::slice::from_ref(call),
            Self::Batch(calls) => calls,
            Self::Refused(..) | Self::NoSuchPage => &[],
        };
        calls.iter().any(|call| call.method.starts_with("broadcast_tx_"))
    }
}

impl World<'_> {
    pub(crate) fn node(&mut self, calls: Calls) -> Response {
        let lag = if self.faults.bite(Fault::LaggingNode) { LAG } else { 0 };
        let stall = self.faults.strike(Fault::StalledNode, None);
        self.faults.hold_stall(stall, self.head.height);
        let height = self.faults.stall.map_or(self.head.height, |stall| stall.height);
        let latest = height.saturating_sub(lag).max(1);
        let earliest = if self.faults.bite(Fault::PrunedBlocks) { latest.max(2) - 1 } else { 1 };
        let node = Node { horizon: Horizon { earliest, latest }, indexed: !self.faults.bite(Fault::IndexOff) };
        let calls = match calls {
            Calls::NoSuchPage => return front::no_such_page(),
            Calls::Refused(status, error) => {
                return front::json(status, &json!({"jsonrpc": "2.0", "error": error.render()}));
            }
            Calls::Uri(call) => {
                let reply = self.call(call, node);
                return front::json(if reply.get("error").is_some() { 500 } else { 200 }, &reply);
            }
            Calls::One(call) => vec![call],
            Calls::Batch(calls) => calls,
        };
        // A call without an id is a notification, which the node skips. One reply is never wrapped in a list.
        let replies: Vec<_> =
            calls.into_iter().filter(|call| !call.id.is_null()).map(|call| self.call(call, node)).collect();
        match replies.as_slice() {
            [] => Response::new(200, ""),
            [reply] => front::json(200, reply),
            _ => front::json(200, &replies.into()),
        }
    }

    /// A block's time, as this node shows it.
    fn shown_time(&self, height: u64) -> String {
        rfc3339(self.block_time(height) - self.faults.stall.map_or(0, |stall| stall.backdating))
    }

    fn call(&mut self, Call { id, method, params }: Call, node: Node) -> Value {
        let params =
            methods::parameters(&method).ok_or(Error::UnknownMethod).and_then(|names| Params::new(names, params));
        let (key, value) = match params.and_then(|params| self.method(&method, &params, node)) {
            Ok(result) => ("result", result),
            Err(error) => ("error", error.render()),
        };
        Value::from_iter([("jsonrpc", "2.0".into()), ("id", id), (key, value)])
    }
}

impl Error {
    fn render(self) -> Value {
        let (code, message, data) = match self {
            Self::UnknownMethod => return json!({"code": -32601, "message": "Method not found"}),
            Self::Parse(data) => (-32700, "Parse error. Invalid JSON", data),
            Self::InvalidRequest(data) => (-32600, "Invalid Request", data),
            Self::InvalidParams(data) => {
                (-32602, "Invalid params", format!("error converting json params to arguments: {data}"))
            }
            Self::Internal(data) => (-32603, "Internal error", data),
        };
        json!({"code": code, "message": message, "data": data})
    }
}
