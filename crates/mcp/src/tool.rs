//! What a tool is, and how it describes itself.

use futures_util::future::BoxFuture;
use purser_core::Error;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{Output, arguments::Parameter, toolbox::Context};

/// One tool. Its JSON form is an entry of MCP's `tools/list`.
pub struct Tool {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) description: &'static str,
    pub(crate) effect: Effect,
    pub(crate) parameters: &'static [Parameter],
    /// The result's keys and their JSON types. A key that may be absent ends in `?`; `|` joins types.
    pub(crate) results: &'static [(&'static str, &'static str)],
    pub(crate) run: for<'a> fn(&'a Context<'a>) -> BoxFuture<'a, Result<Output, Error>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    Changes { is_destructive: bool, is_idempotent: bool },
}

impl Tool {
    /// The name that it is called by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, for a model that knows nothing of Manifest.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Whether it only reads. Any other tool asks before it spends or changes anything.
    pub fn is_read_only(&self) -> bool {
        self.effect == Effect::Reads
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self) -> Value {
        object(self.parameters.iter().map(|parameter| (parameter.name, parameter.schema(), parameter.is_required)))
    }

    /// The JSON Schema of [`Output::content`].
    fn output_schema(&self) -> Value {
        object(self.results.iter().map(|(key, types)| {
            let schema = match types.split_once('|') {
                Some((first, second)) => json!({"anyOf": [{"type": first}, {"type": second}]}),
                None => json!({"type": types}),
            };
            (key.trim_end_matches('?'), schema, !key.ends_with('?'))
        }))
    }

    /// MCP's hints about its behaviour.
    fn annotations(&self) -> Value {
        match self.effect {
            Effect::Reads => json!({"readOnlyHint": true, "idempotentHint": true, "openWorldHint": true}),
            Effect::Changes { is_destructive, is_idempotent } => json!({
                "readOnlyHint": false,
                "destructiveHint": is_destructive,
                "idempotentHint": is_idempotent,
                "openWorldHint": true,
            }),
        }
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": self.input_schema(),
            "outputSchema": self.output_schema(),
            "annotations": self.annotations(),
            "_meta": {"manifest": {"v": 1, "broadcasts": !self.is_read_only(), "estimable": false}},
        })
        .serialize(serializer)
    }
}

/// The schema of an object, from each field's name, its schema and whether it is required.
pub(crate) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value, bool)>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, schema, is_required) in fields {
        properties.insert(name.to_owned(), schema);
        required.extend(is_required.then_some(name));
    }
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}
