//! How a device names the card that it approves.

use serde_json::{Value, json};

use crate::keys::{base64url, sha256};

/// The SHA-256, in base64url, of all that an `input_request` shows, as JSON with sorted keys and no spaces.
pub fn card_digest(request: &Value) -> String {
    let mut shown = json!(["request_id", "message", "questions", "approval"].map(|field| &request[field]));
    shown.sort_all_objects();
    base64url(sha256(shown.to_string().as_bytes()))
}
