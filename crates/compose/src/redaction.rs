//! A spec as JSON to print, with or without its variables' values.

use purser_core::spec::{marked_names, texts_in};
use purser_protocol::{secrets::Scrubber, text::REDACTED};
use serde_json::{Value, json};

use crate::Loaded;

/// A shorter value, such as `1` or `on`, is part of many words that have nothing to do with it.
const SHORTEST_SOUGHT: usize = 4;

impl Loaded {
    /// The spec's JSON form, or `null`. A size that nobody stated is left out, so that the copy states none either.
    #[doc(hidden)]
    pub fn spec_with_values(&self) -> Value {
        let mut document = json!(self.spec);
        if self.spec.as_ref().is_some_and(|spec| !spec.has_stated_size())
            && let Some(keys) = document.as_object_mut()
        {
            keys.shift_remove("size");
        }
        // Neither a secret nor the address is known here, and purser refuses to deploy a copy that says so.
        let marked = texts_in(&document).into_iter().filter(|(_, text)| marked_names(text).next().is_some());
        for pointer in marked.map(|(pointer, _)| pointer).collect::<Vec<_>>() {
            document.pointer_mut(&pointer).into_iter().for_each(|text| *text = REDACTED.into());
        }
        document
    }

    /// The same without the value of any variable or label, the content of any file, or any text that holds a variable's value.
    #[doc(hidden)]
    pub fn spec_without_values(&self) -> Value {
        let mut document = self.spec_with_values();
        let scrubber = Scrubber::new(self.spec.iter().map(|spec| spec.manifest_json(None)));
        for pointer in &self.filled {
            if let Some(text) = document.pointer_mut(pointer) {
                *text = REDACTED.into();
            }
        }
        let mut services: Vec<_> = if document["services"].is_object() {
            children(document.get_mut("services")).collect()
        } else {
            vec![&mut document]
        };

        let mut values = Vec::new();
        for service in &services {
            let jobs = service["jobs"].as_array().into_iter().flatten();
            let variables = jobs.chain([&**service]).filter_map(|process| process["env"].as_object()).flatten();
            let own = variables.filter_map(|(_, value)| value.as_str().map(str::to_owned));
            values.extend(own.filter(|value| value.len() >= SHORTEST_SOUGHT));
        }
        for service in &mut services {
            for file in children(service.get_mut("files")) {
                for key in ["content", "base64"] {
                    file.get_mut(key).into_iter().for_each(|content| *content = REDACTED.into());
                }
            }
            children(service.get_mut("jobs")).for_each(|job| hide_values(job, &values, &scrubber));
            hide_values(service, &values, &scrubber);
        }
        document
    }
}

/// In a service or a job. `values` are those of the app's variables.
fn hide_values(service: &mut Value, values: &[String], scrubber: &Scrubber) {
    for key in ["env", "labels"] {
        children(service.get_mut(key)).filter(|value| **value != "").for_each(|value| *value = REDACTED.into());
    }
    // A file can also spell a password out twice, once as a variable and once in a command.
    for pointer in ["/command", "/args", "/health_check/test"] {
        for word in children(service.pointer_mut(pointer)) {
            let Some(text) = word.as_str() else { continue };
            if values.iter().any(|value| text.contains(value)) {
                *word = REDACTED.into();
            } else {
                *word = scrubber.scrub(text).into();
            }
        }
    }
}

/// The items of a list, or the values of an object.
fn children(value: Option<&mut Value>) -> std::vec::IntoIter<&mut Value> {
    let children: Vec<_> = match value {
        Some(Value::Array(items)) => items.iter_mut().collect(),
        Some(Value::Object(entries)) => entries.values_mut().collect(),
        _ => Vec::new(),
    };
    children.into_iter()
}
