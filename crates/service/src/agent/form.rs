//! A form that an agent's MCP server wants a person to fill in, as questions and back.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::driver::{Reply, some_text, word};
use crate::{
    event::{Ask, Choice, Question},
    json::{Json, object},
};

pub(super) struct Form {
    fields: Vec<Field>,
}

struct Field {
    name: String,
    question: String,
    json_type: String,
}

impl Form {
    /// A form without fields, such as a request to visit `url`, is a permission request.
    pub(super) fn read(server: &Json, message: &Json, schema: &Json, url: &Json) -> (Self, Ask) {
        let properties: IndexMap<_, _> = schema["properties"].fields().collect();
        let required: HashSet<_> = schema["required"].items().iter().map(Json::word).collect();
        let (mut fields, mut questions, mut titles) = (Vec::new(), Vec::new(), HashSet::new());
        for (&name, &property) in &properties {
            // A question is the key of its answer, so a title may be neither an earlier one nor another field's name.
            let is_free = |title: &String| !properties.contains_key(title.as_str()) && titles.insert(title.clone());
            let title = some_text(&property["title"]).filter(is_free);
            let (question, json_type) = (title.unwrap_or_else(|| name.to_owned()), word(&property["type"]));
            questions.push(Question {
                question: question.clone(),
                header: property["description"].text(),
                options: choices(property),
                multi_select: json_type == "array",
                required: required.contains(name),
            });
            fields.push(Field { name: name.to_owned(), question, json_type });
        }
        let ask = if questions.is_empty() {
            let tool_input = Json::of(object! {message: message, url: url});
            Ask::Permission { tool_name: format!("mcp__{}", server.word()), tool_input, tool_use_id: None }
        } else {
            Ask::Question { questions, message: Some(format!("{}: {}", server.word(), message.text())) }
        };
        (Self { fields }, ask)
    }

    pub(super) fn result(&self, reply: &Reply) -> Value {
        if !reply.allows() {
            return json!({"action": "decline"});
        }
        let value =
            |field: &Field| Some((field.name.clone(), field.value(reply.answers.get(&field.question)?.labels())));
        json!({"action": "accept", "content": self.fields.iter().filter_map(value).collect::<Map<_, _>>()})
    }
}

impl Field {
    /// Text that is not of the field's type stays text, for the server to refuse.
    fn value(&self, labels: &[String]) -> Value {
        let answer = labels.concat();
        match self.json_type.as_str() {
            "array" => json!(labels),
            "boolean" => answer.parse().map_or(json!(answer), Value::Bool),
            "number" | "integer" => answer.parse().map_or(json!(answer), Value::Number),
            _ => json!(answer),
        }
    }
}

fn choices(property: &Json) -> Vec<Choice> {
    let choice = |label: String, description: String| Choice { label, description };
    if property["type"] == "boolean" {
        return vec![choice("true".into(), "Yes".into()), choice("false".into(), "No".into())];
    }
    let property = property.get("items").unwrap_or(property);
    let plain = property["enum"].items().iter().map(|label| choice(label.text(), String::new()));
    let titled = property["oneOf"].items().iter().chain(property["anyOf"].items());
    plain.chain(titled.map(|option| choice(option["const"].text(), option["title"].text()))).collect()
}
