//! Services to the bytes that are hashed and uploaded.
//!
//! The bytes are those that the TypeScript client writes, so that one app has one hash whichever client
//! deployed it. Nothing is checked here.

use serde_json::{Map, Value};

/// A service's fields, in the order in which they are written.
pub const SERVICE_FIELDS: [&str; 13] = [
    "image",
    "ports",
    "env",
    "command",
    "args",
    "user",
    "tmpfs",
    "health_check",
    "stop_grace_period",
    "init",
    "expose",
    "labels",
    "depends_on",
];

/// The single manifest for a service. Keys outside [`SERVICE_FIELDS`] are left out.
pub fn build_single(service: &Map<String, Value>) -> String {
    write(manifest_fields(service))
}

/// The stack manifest for named services. Keys outside [`SERVICE_FIELDS`] are left out.
pub fn build_stack<'a>(services: impl IntoIterator<Item = (&'a str, &'a Map<String, Value>)>) -> String {
    let services = services.into_iter().map(|(name, service)| (name.to_owned(), manifest_fields(service))).collect();
    write(Value::from_iter([("services", Value::Object(services))]))
}

fn manifest_fields(service: &Map<String, Value>) -> Value {
    let field = |name: &'static str| match (name, service.get(name)) {
        ("ports", None | Some(Value::Null)) => Some((name, Value::Object(Map::new()))),
        (_, None | Some(Value::Null)) => None,
        ("user" | "stop_grace_period", Some(value)) if value == "" => None,
        (_, Some(value)) => Some((name, value.clone())),
    };
    SERVICE_FIELDS.into_iter().filter_map(field).collect()
}

fn write(manifest: Value) -> String {
    in_javascript_order(manifest).to_string()
}

/// JavaScript lists the keys that could index an array first, ascending, and then the rest as given.
fn in_javascript_order(value: Value) -> Value {
    let Value::Object(object) = value else { return value };
    let mut entries: Vec<_> = object.into_iter().map(|(key, value)| (key, in_javascript_order(value))).collect();
    entries.sort_by_cached_key(|(key, _)| {
        key.parse().ok().filter(|index: &u32| index.to_string() == *key).unwrap_or(u32::MAX)
    });
    entries.into_iter().collect()
}
