//! Keeping secrets out of logs and errors.

use purser_protocol::{
    secrets::is_secret_key,
    text::{REDACTED, looks_like_mnemonic},
};
use serde_json::Value;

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
