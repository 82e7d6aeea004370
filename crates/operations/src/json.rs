//! Arguments that arrive as an object. They may hold secrets, so no message repeats a value.

use purser_protocol::{
    manifest::shown_key,
    text::{clean, nearest},
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Call, Failure, Operation, Visitor, operations};

/// Keys that a client may add to any call, whatever its schema says. Gemini CLI orders its calls with this one.
const CLIENTS_OWN_KEYS: [&str; 1] = ["wait_for_previous"];

/// The call of the operation with this [name](crate::Declaration::name).
pub fn from_json(name: &str, arguments: &Map<String, Value>) -> Result<Box<dyn Call>, Failure> {
    struct Finding<'a> {
        name: &'a str,
        arguments: &'a Map<String, Value>,
        found: Option<Result<Box<dyn Call>, Failure>>,
    }
    impl Visitor for Finding<'_> {
        fn visit<O: Operation>(&mut self) {
            if O::DECLARATION.name == self.name {
                self.found = Some(read_arguments::<O>(self.arguments).map(|operation| Box::new(operation) as _));
            }
        }
    }
    let mut finding = Finding { name, arguments, found: None };
    operations::visit_all(&mut finding);
    finding.found.unwrap_or_else(|| Err(Failure::bad_input(format!("there is no operation `{}`", clean(name)))))
}

/// The schema of some arguments: one flat object with no references, since clients' support for those varies.
pub fn argument_schema<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generated = settings.into_generator().into_root_schema_for::<A>().to_value();
    let mut properties = generated["properties"].as_object().cloned().unwrap_or_default();
    properties.values_mut().for_each(simplify);
    let mut schema = serde_json::json!({"type": "object", "properties": properties});
    if let Some(required) = generated.get("required") {
        schema["required"] = required.clone();
    }
    schema
}

/// An optional argument is left out rather than null, and Rust's own names for numbers mean nothing to a client.
fn simplify(property: &mut Value) {
    let Some(keywords) = property.as_object_mut() else { return };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "default" | "format" | "additionalProperties"));
    for keyword in ["type", "enum"] {
        if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
            choices.retain(|choice| !choice.is_null() && choice != "null");
        }
    }
    if let Some([only]) = keywords.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        keywords.insert("type".to_owned(), only.clone());
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Checks arguments against their schema, and reads them. A null or a blank text counts as left out.
///
/// Clients add keys of their own, so an unknown one passes unless it looks like a slip for one that is absent.
pub fn read_arguments<A: JsonSchema + DeserializeOwned>(given: &Map<String, Value>) -> Result<A, Failure> {
    let schema = argument_schema::<A>();
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let is_given = |name: &str| given.get(name).is_some_and(|value| !is_blank(value));
    let is_unknown = |key: &&String| !properties.contains_key(*key) && !CLIENTS_OWN_KEYS.contains(&key.as_str());
    for key in given.keys().filter(is_unknown) {
        if let Some(meant) = nearest(key, properties.keys().map(String::as_str).filter(|name| !is_given(name))) {
            let failure = Failure::bad_input(format!("there is no argument `{}`", shown_key(key)));
            return Err(failure.hint(format!("did you mean `{meant}`?")));
        }
    }
    let mut arguments = Map::new();
    for (name, property) in &properties {
        let refuse = |fault: &str| {
            let failure = Failure::bad_input(format!("`{name}` {fault}"));
            property["description"].as_str().into_iter().fold(failure, Failure::hint)
        };
        if is_given(name) {
            let value =
                fit(&given[name], property).ok_or_else(|| refuse(&format!("must be {}", describe(property))))?;
            arguments.insert(name.clone(), value);
        } else if schema["required"].as_array().is_some_and(|required| required.contains(&name.as_str().into())) {
            return Err(refuse("is required"));
        }
    }
    serde_json::from_value(arguments.into()).map_err(|_| Failure::bad_input("the arguments do not fit their schema"))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// The value in the shape that its property has, if it has one.
///
/// Some clients send an object, a list or a number as its JSON text, and a model cannot correct its client.
fn fit(value: &Value, property: &Value) -> Option<Value> {
    let decoded = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    if let Some(choices) = property["anyOf"].as_array() {
        return choices.iter().rev().find_map(|choice| fit(value, choice));
    }
    if property["type"] == "string" {
        return has_type(value, property).then(|| value.clone());
    }
    [Some(value.clone()), decoded].into_iter().flatten().find(|candidate| has_type(candidate, property))
}

fn has_type(value: &Value, property: &Value) -> bool {
    match property["type"].as_str().unwrap_or_default() {
        "string" => value.is_string() && property["enum"].as_array().is_none_or(|choices| choices.contains(value)),
        "boolean" => value.is_boolean(),
        "integer" => value.as_u64().is_some_and(|number| range(property).contains(&number)),
        "number" => value.is_number(),
        "array" => value.as_array().is_some_and(|items| items.iter().all(|item| has_type(item, &property["items"]))),
        "object" => value.is_object(),
        _ => true,
    }
}

fn range(property: &Value) -> std::ops::RangeInclusive<u64> {
    property["minimum"].as_u64().unwrap_or(0)..=property["maximum"].as_u64().unwrap_or(u32::MAX.into())
}

fn describe(property: &Value) -> String {
    if let Some(choices) = property["anyOf"].as_array() {
        return choices.iter().map(describe).collect::<Vec<_>>().join(" or ");
    }
    if let Some(choices) = property["enum"].as_array() {
        return format!("one of {}", choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "));
    }
    match property["type"].as_str().unwrap_or_default() {
        "string" => "a string".to_owned(),
        "boolean" => "true or false".to_owned(),
        "integer" => format!("a whole number from {} to {}", range(property).start(), range(property).end()),
        "number" => "a number".to_owned(),
        "array" => "a list of strings".to_owned(),
        _ => "an object".to_owned(),
    }
}
