//! What a line from the client is. No error repeats any of it but its id.

use rmcp::model::{ClientJsonRpcMessage, ErrorCode};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

pub(super) const MAX_LINE_BYTES: usize = 16 << 20;

pub(super) enum Incoming {
    Message(Box<ClientJsonRpcMessage>),
    /// The JSON-RPC error that answers it.
    Refused(Value),
    /// A blank line, or a notification that means nothing here. A notification is never answered.
    Nothing,
}

/// What tells the kinds of message apart. It can be read even where the parameters are not valid JSON text.
#[derive(Default, Deserialize)]
struct Head {
    #[serde(default)]
    id: Value,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

pub(super) fn read(line: &[u8]) -> Incoming {
    if line.len() > MAX_LINE_BYTES {
        return refuse(&[], ErrorCode::INVALID_REQUEST, "a message may have at most 16 MiB");
    }
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return Incoming::Nothing;
    }
    let mut message: Value = match serde_json::from_slice(line) {
        Ok(message) => message,
        Err(error) => {
            let reason = format!("this is not a line of JSON in UTF-8: see column {}", error.column());
            return refuse(line, ErrorCode::PARSE_ERROR, &reason);
        }
    };
    let has_id = message.get("id").is_some();
    if has_id
        && message["method"] == "tools/call"
        && let Some(arguments) = message.pointer_mut("/params/arguments")
        && let Some(text) = arguments.as_str()
    {
        // Some clients send an object as its JSON text. The library's refusal would quote that text, secrets and all.
        match serde_json::from_str(text) {
            Ok(object) => *arguments = Value::Object(object),
            Err(_) => return refuse(line, ErrorCode::INVALID_PARAMS, "`arguments` must be an object"),
        }
    }
    let is_notification = !has_id && message["jsonrpc"] == "2.0" && message["method"].is_string();
    match serde_json::from_value(message) {
        // The library takes a request whose id it cannot use for a notification.
        Ok(ClientJsonRpcMessage::Notification(_)) if has_id => {}
        Ok(message) => return Incoming::Message(Box::new(message)),
        Err(_) if is_notification => return Incoming::Nothing,
        Err(_) => {}
    }
    let shape = r#"a request is one object with "jsonrpc": "2.0", an id that is text or a whole number, a method, and an object as its params"#;
    refuse(line, ErrorCode::INVALID_REQUEST, shape)
}

fn refuse(line: &[u8], code: ErrorCode, reason: &str) -> Incoming {
    let head: Head =
        if line.starts_with(b"{") { serde_json::from_slice(line).unwrap_or_default() } else { Head::default() };
    // A response's id is one of ours, and the client would take it for that of a request of its own.
    let is_response = head.result.is_some() || head.error.is_some();
    let id = if !is_response && (head.id.is_string() || head.id.is_number()) { head.id } else { Value::Null };
    Incoming::Refused(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": reason}}))
}
