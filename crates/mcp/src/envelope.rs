//! A failure as a model reads it: `{error, tool, code, message, details, input}`, of bounded size.

use purser_operations::Failure;
use purser_protocol::{
    manifest::shown_key,
    text::{REDACTED, clean, clean_lines, clean_to, looks_like_mnemonic},
};
use serde_json::{Map, Value, json};

const MAX_CHARACTERS: usize = 8000;
const MAX_MESSAGE: usize = 2000;
const MAX_HINT: usize = 1000;
/// What a caller needs to find its money again. These are the last to go.
const EVIDENCE: [&str; 12] = [
    "lease_uuid",
    "operation_id",
    "partial",
    "sent",
    "transactionHash",
    "transaction_hash",
    "create_transaction_hash",
    "readiness_unconfirmed",
    "recovery_outcome",
    "stop_outcome",
    "lease_state",
    "hint",
];
/// The only arguments that are echoed. A secret can be anywhere else, such as under a misspelt `env`.
const HARMLESS: &[&str] = &[
    "action",
    "amount",
    "app",
    "clear",
    "customDomain",
    "custom_domain",
    "env_file",
    "file",
    "files",
    "fqdn",
    "fund",
    "gas_multiplier",
    "generate",
    "image",
    "lease_uuid",
    "name",
    "port",
    "profiles",
    "providerUuid",
    "provider_uuid",
    "pull",
    "rebuild",
    "serviceName",
    "service_name",
    "size",
    "skuUuid",
    "sku_uuid",
    "source_lease_uuid",
    "storage",
    "template",
    "tenant",
    "timeout_seconds",
    "wait_for_previous",
    "wait_time",
];

/// Why a call of `tool` failed, with no secret, within 8,000 characters.
pub fn envelope(tool: &str, arguments: &Map<String, Value>, failure: &Failure) -> Value {
    let mut details = failure.details().clone();
    if !failure.hints().is_empty() {
        details.insert("hint".to_owned(), clean_to(&failure.hints().join("; "), MAX_HINT).into());
    }
    details.values_mut().for_each(clean_all);
    let whole = clean_lines(failure.message());
    let message: String = whole.chars().take(MAX_MESSAGE).collect();
    let mut envelope = json!({"error": true, "tool": clean(tool), "code": failure.code(), "message": message});
    if !details.is_empty() {
        envelope["details"] = details.into();
    }
    envelope["input"] = echo(arguments, Place::Arguments);
    if message.len() < whole.len() || is_too_long(&envelope) {
        envelope["truncated"] = true.into();
    }
    if is_too_long(&envelope) {
        envelope["input"] = "[TRUNCATED]".into();
    }
    while is_too_long(&envelope) && drop_largest_detail(&mut envelope) {}
    envelope
}

/// Whether a failure would repeat all of these arguments.
pub(crate) fn holds_no_secret(arguments: &Map<String, Value>) -> bool {
    echo(arguments, Place::Arguments).as_object() == Some(arguments)
}

fn is_too_long(envelope: &Value) -> bool {
    envelope.to_string().chars().count() > MAX_CHARACTERS
}

fn drop_largest_detail(envelope: &mut Value) -> bool {
    let Some(details) = envelope.get_mut("details").and_then(Value::as_object_mut) else { return false };
    let spare = details.iter().filter(|(key, _)| !EVIDENCE.contains(&key.as_str()));
    let largest = spare.max_by_key(|(_, value)| value.to_string().len()).map(|(key, _)| key.clone());
    largest.is_some_and(|key| details.shift_remove(&key).is_some())
}

fn clean_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = clean_lines(text),
        Value::Array(values) => values.iter_mut().for_each(clean_all),
        Value::Object(fields) => fields.values_mut().for_each(clean_all),
        _ => {}
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Arguments,
    Spec,
    Services,
    Service,
    /// Keys are shown here, and no value.
    Elsewhere,
}

fn echo(fields: &Map<String, Value>, place: Place) -> Value {
    let field = |(key, value): (&String, &Value)| {
        let is_harmless = !matches!(place, Place::Services | Place::Elsewhere) && HARMLESS.contains(&key.as_str());
        let inner = match (place, key.as_str()) {
            (Place::Arguments, "spec") => Place::Spec,
            (Place::Arguments | Place::Spec, "services") => Place::Services,
            (Place::Services, _) => Place::Service,
            _ => Place::Elsewhere,
        };
        let shown = match value {
            Value::Object(fields) if place != Place::Elsewhere => echo(fields, inner),
            Value::Array(values) if is_harmless => values.iter().map(echo_harmless).collect(),
            _ if is_harmless => echo_harmless(value),
            _ => REDACTED.into(),
        };
        (shown_key(key), shown)
    };
    fields.iter().map(field).collect::<Map<_, _>>().into()
}

fn echo_harmless(value: &Value) -> Value {
    match value {
        Value::String(text) if !looks_like_mnemonic(text.trim()) && !has_password(text) => clean_to(text, 256).into(),
        Value::Number(_) | Value::Bool(_) | Value::Null => value.clone(),
        _ => REDACTED.into(),
    }
}

/// Whether it starts as `user:password@host` does. In an image's `name:tag@digest`, a digest follows.
fn has_password(text: &str) -> bool {
    text.split_once('@').is_some_and(|(before, after)| before.contains(':') && !after.starts_with("sha256:"))
}

#[cfg(test)]
mod tests {
    use purser_core::{Error, ErrorKind};

    use super::*;

    fn of(arguments: Value, error: &Error) -> Value {
        envelope("tool", arguments.as_object().unwrap(), &error.clone().into())
    }

    #[test]
    fn no_value_is_echoed_but_those_known_to_be_harmless() {
        let service = json!({"image": "redis:7", "env": {"image": "s1", "A=s2": 3}, "args": ["--pass", "s3"]});
        let spec = json!({"size": "big", "enviroment": {"name": "s4"}, "env": "s5", "services": {"db": service}});
        let arguments = json!({"spec": spec, "manifest": "s6", "image": "me:s7@host/app", "variables": {"size": "s8"}});
        let input = of(arguments, &Error::new(ErrorKind::InvalidInput, "no"))["input"].take();
        assert_eq!(
            (&input["spec"]["size"], &input["spec"]["services"]["db"]["image"]),
            (&"big".into(), &"redis:7".into())
        );
        assert_eq!(input["spec"]["services"]["db"]["env"], json!({"image": REDACTED, "A=…": REDACTED}));
        assert!((1..=8).all(|number| !input.to_string().contains(&format!("s{number}"))), "{input}");
    }

    #[test]
    fn a_huge_failure_is_cut_to_size_and_keeps_its_hint() {
        let problems = vec![purser_protocol::manifest::Problem::new("env", "x".repeat(100)); 200];
        let error = Error::new(ErrorKind::InvalidManifest(problems), "\u{1b}\"".repeat(5000)).hint("mend it");
        let env: Map<_, _> = (0..2000).map(|number| (format!("KEY_{number}"), "value".into())).collect();
        let envelope = of(json!({"spec": {"env": env}}), &error);
        assert!(envelope.to_string().chars().count() <= MAX_CHARACTERS);
        assert_eq!(envelope["message"], "\"".repeat(MAX_MESSAGE));
        assert_eq!((&envelope["truncated"], &envelope["details"]), (&true.into(), &json!({"hint": "mend it"})));
    }
}
