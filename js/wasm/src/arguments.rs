//! An operation's arguments, with their keys in camelCase.

use std::borrow::Cow;

use purser_operations::{Failure, Operation, argument_schema, read_arguments};
use purser_protocol::manifest::shown_key;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};

use crate::names::{camel_case, with_camel_case_keys};

pub(crate) fn read<O: Operation>(given: &Map<String, Value>) -> Result<O, Failure> {
    let CamelCased(operation) = read_arguments::<CamelCased<O>>(given)?;
    refuse_unknown_keys(given, &argument_schema::<O>())?;
    Ok(operation)
}

/// The shared reader lets a client's own keys pass. In a program, such a key is a slip or a misplaced option.
fn refuse_unknown_keys(given: &Map<String, Value>, schema: &Value) -> Result<(), Failure> {
    let known: Vec<_> = declared_keys(schema).map(camel_case).collect();
    let Some(unknown) = given.keys().find(|key| !known.contains(key)) else { return Ok(()) };
    let names = if known.is_empty() { "no keys".to_owned() } else { format!("`{}`", known.join("`, `")) };
    Err(Failure::bad_input(format!("there is no argument `{}`", shown_key(unknown)))
        .hint(format!("the first argument takes {names}, and options go in the last")))
}

/// Shows the shared reader the keys that a program writes, so that its messages name those.
struct CamelCased<O>(O);

impl<O: Operation> JsonSchema for CamelCased<O> {
    fn schema_name() -> Cow<'static, str> {
        O::schema_name()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        with_camel_case_keys(argument_schema::<O>()).try_into().unwrap_or_default()
    }
}

impl<'de, O: Operation> Deserialize<'de> for CamelCased<O> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let arguments = with_declared_keys(Map::deserialize(deserializer)?, &argument_schema::<O>());
        serde_json::from_value(arguments).map(Self).map_err(D::Error::custom)
    }
}

fn with_declared_keys(mut given: Map<String, Value>, schema: &Value) -> Value {
    declared_keys(schema).filter_map(|key| Some((key, given.remove(&camel_case(key))?))).collect()
}

fn declared_keys(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
