//! Keeping secrets out of logs and errors.

use purser_protocol::text::{REDACTED, looks_like_mnemonic};
use serde_json::Value;

const SECRET_PARTS: [&str; 16] = [
    "password",
    "passphrase",
    "mnemonic",
    "secret",
    "privatekey",
    "privkey",
    "apikey",
    "signingkey",
    "authtoken",
    "bearertoken",
    "accesstoken",
    "refreshtoken",
    "authorization",
    "credential",
    "jwt",
    "cookie",
];
const SECRET_KEYS: [&str; 4] = ["seed", "bearer", "session", "sessionid"];

/// Hides, at any depth, the value of each key that suggests a secret and each string shaped like a recovery phrase.
pub fn redact(value: &mut Value) {
    match value {
        Value::String(text) if looks_like_mnemonic(text) => REDACTED.clone_into(text),
        Value::Array(values) => values.iter_mut().for_each(redact),
        Value::Object(fields) => {
            for (key, value) in fields {
                if is_secret_key(key) { *value = REDACTED.into() } else { redact(value) }
            }
        }
        _ => {}
    }
}

pub(crate) fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    SECRET_KEYS.contains(&key.as_str()) || SECRET_PARTS.iter().any(|part| key.contains(part))
}
