//! The places in a spec that await one of the app's secrets, or its address.
//!
//! Those values live with the running app, so whoever reads the files cannot know them. The reader leaves a mark in
//! the text, and a plan fills it in.

use purser_protocol::manifest::Service;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AppSpec, services};

/// The variable that stands for the app's address, such as `https://shop.example.com`.
#[doc(hidden)]
pub const URL_VARIABLE: &str = "PURSER_URL";
/// The variable that stands for the host name in that address.
#[doc(hidden)]
pub const HOST_VARIABLE: &str = "PURSER_HOST";

/// Unicode keeps these two characters for a program's internal use, so no file has a reason to hold them.
const DELIMITER: &str = "\u{fdd0}\u{fdd1}";

/// The text that stands for the value of this name until it is known.
#[doc(hidden)]
pub fn mark_of(name: &str) -> String {
    format!("{DELIMITER}{name}{DELIMITER}")
}

/// The names that a text has marks for.
#[doc(hidden)]
pub fn marked_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(DELIMITER).skip(1).step_by(2)
}

#[doc(hidden)]
pub fn is_address_variable(name: &str) -> bool {
    name == URL_VARIABLE || name == HOST_VARIABLE
}

/// Each text in a value, with its JSON pointer.
#[doc(hidden)]
pub fn texts_in(value: &Value) -> Vec<(String, &str)> {
    fn collect<'v>(value: &'v Value, pointer: String, texts: &mut Vec<(String, &'v str)>) {
        match value {
            Value::String(text) => texts.push((pointer, text)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| collect(item, format!("{pointer}/{index}"), texts));
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    collect(entry, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), texts);
                }
            }
            _ => {}
        }
    }
    let mut texts = Vec::new();
    collect(value, String::new(), &mut texts);
    texts
}

/// One text of a service that holds a secret or the address. It has no `Debug` form, since its parts may be secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct MarkedText {
    pub(crate) service: String,
    /// A JSON pointer into the service, as a spec has it.
    pub(crate) place: String,
    /// Plain text and names by turns, starting and ending with plain text.
    pub(crate) parts: Vec<String>,
}

impl MarkedText {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().skip(1).step_by(2).map(String::as_str)
    }

    pub(crate) fn uses(&self, name: &str) -> bool {
        self.names().any(|used| used == name)
    }

    pub(crate) fn uses_address(&self) -> bool {
        self.names().any(is_address_variable)
    }

    pub(crate) fn filled<'v>(&'v self, value_of: impl Fn(&str) -> &'v str) -> String {
        let parts = self.parts.iter().enumerate();
        parts.map(|(index, part)| if index % 2 == 0 { part.as_str() } else { value_of(part) }).collect()
    }
}

impl AppSpec {
    /// Only a Compose file can give a spec marks, and such a spec is a stack.
    pub(crate) fn marked_texts(&self) -> Vec<MarkedText> {
        let mut marked = Vec::new();
        for (name, service) in services::stack(&self.document).into_iter().flatten() {
            for (place, text) in texts_in(service).into_iter().filter(|(_, text)| text.contains(DELIMITER)) {
                let parts = text.split(DELIMITER).map(str::to_owned).collect();
                marked.push(MarkedText { service: name.clone(), place, parts });
            }
        }
        marked.sort();
        marked
    }

    /// One service of a stack, in its JSON form.
    pub(crate) fn service_document(&self, name: &str) -> Option<&Value> {
        services::stack(&self.document)?.get(name)
    }

    /// This spec, once `edit` has changed each of its services. The result is not checked again.
    pub(crate) fn with_edited_services(mut self, mut edit: impl FnMut(&str, &mut Value)) -> Self {
        if !self.is_stack() {
            let mut service = Value::Object(std::mem::take(&mut self.document));
            edit(Service::SINGLE_NAME, &mut service);
            self.document = service.as_object().cloned().unwrap_or_default();
        }
        for (name, service) in self.document.get_mut("services").and_then(Value::as_object_mut).into_iter().flatten() {
            edit(name, service);
        }
        self
    }
}
