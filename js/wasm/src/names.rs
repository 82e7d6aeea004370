//! What JavaScript calls an operation or an argument. The module that gives the schemas uses this file too.

use serde_json::Value;

/// `wait_time` is `waitTime`.
pub(crate) fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        joined.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        joined.extend(letters);
    }
    joined
}

/// The schema of an operation's arguments, with their keys in camelCase. The keys inside an argument stay.
pub(crate) fn with_camel_case_keys(mut schema: Value) -> Value {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        *properties = std::mem::take(properties).into_iter().map(|(key, value)| (camel_case(&key), value)).collect();
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        *required = required.iter().filter_map(Value::as_str).map(|key| camel_case(key).into()).collect();
    }
    schema
}
