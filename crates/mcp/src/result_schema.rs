//! A tool's output schema. A model reads the whole list of tools, so this gives only the top-level keys and their types.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

/// A result that is no object is put under `list_key`, as [`Tool::result`](crate::Tool::result) puts it.
pub(crate) fn result_schema<R: JsonSchema>(list_key: &str) -> Value {
    let settings = SchemaSettings::draft07().for_serialize().with(|settings| settings.inline_subschemas = true);
    outline(settings.into_generator().into_root_schema_for::<R>(), list_key)
}

fn outline(schema: Schema, list_key: &str) -> Value {
    let schema = schema.to_value();
    if types_of(&schema).is_some_and(|types| types != ["object"]) {
        return json!({"type": "object", "properties": {list_key: type_only(&schema, true)}, "required": [list_key]});
    }
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut properties = Map::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        properties.insert(key.clone(), type_only(property, required.contains(&json!(key))));
    }
    let mut outline = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        outline["required"] = required.into();
    }
    outline
}

/// A key that is not required is left out when it has no value, so it is never null.
fn type_only(property: &Value, is_required: bool) -> Value {
    let mut types = types_of(property).unwrap_or_default();
    types.retain(|name| is_required || *name != "null");
    match types[..] {
        [] => json!({}),
        [only] => json!({"type": only}),
        // Some clients refuse a list as the value of `type`.
        _ => json!({"anyOf": types.iter().map(|name| json!({"type": name})).collect::<Value>()}),
    }
}

/// Nothing if the schema allows any type.
fn types_of(schema: &Value) -> Option<Vec<&str>> {
    match &schema["type"] {
        Value::String(only) => return Some(vec![only]),
        Value::Array(several) => return Some(several.iter().filter_map(Value::as_str).collect()),
        _ => {}
    }
    let mut types = Vec::new();
    for choice in schema["anyOf"].as_array().or(schema["oneOf"].as_array())? {
        types.extend(types_of(choice)?);
    }
    types.sort_by_key(|name| (*name == "null", *name));
    types.dedup();
    Some(types)
}
