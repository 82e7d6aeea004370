//! Reading one JSON-RPC message from an agent. No error repeats any of it but its id.

use serde_json::{Value, json};

const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;

pub(crate) struct RpcRequest {
    pub(crate) id: Value,
    pub(crate) method: String,
    pub(crate) params: Value,
}

impl RpcRequest {
    /// A notification or a response is `None`, since neither is answered. The error is the whole answer.
    pub(crate) fn read(bytes: &[u8]) -> Result<Option<Self>, Value> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let message: Value = serde_json::from_slice(bytes).map_err(|error| {
            let reason = format!("this is not JSON in UTF-8: see line {}, column {}", error.line(), error.column());
            rpc_error(&Value::Null, PARSE_ERROR, &reason)
        })?;
        let (id, params) = (&message["id"], &message["params"]);
        let has_usable_id = id.is_string() || id.is_number();
        match message["method"].as_str() {
            Some(_) if message.get("id").is_none() => Ok(None),
            Some(method) if has_usable_id => {
                Ok(Some(Self { id: id.clone(), method: method.to_owned(), params: params.clone() }))
            }
            None if message.get("result").is_some() || message.get("error").is_some() => Ok(None),
            _ => {
                let shape = "a request is one object with an id and a method";
                Err(rpc_error(if has_usable_id { id } else { &Value::Null }, INVALID_REQUEST, shape))
            }
        }
    }
}

pub(crate) fn rpc_error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
