//! A tool's parameters, which give both its schema and the check of a call. No message repeats a value.

use std::{borrow::Cow, str::FromStr};

use purser_core::{Error, ErrorKind};
use purser_protocol::{manifest::shown_key, text::nearest};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) is_required: bool,
    kind: Kind,
    description: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Texts,
    Flag,
    Number,
    Whole(u64, u64),
    OneOf(&'static [&'static str]),
    Object,
    /// An object that the tool checks itself, with this schema.
    Described(fn() -> Value),
}

pub(crate) const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, is_required: false, kind, description }
}

pub(crate) const fn required(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, is_required: true, kind, description }
}

impl Parameter {
    pub(crate) fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Number => json!({"type": "number"}),
            Kind::Whole(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
            Kind::OneOf(choices) => json!({"type": "string", "enum": choices}),
            Kind::Object => json!({"type": "object"}),
            Kind::Described(schema) => schema(),
        };
        schema["description"] = self.description.into();
        schema
    }

    fn check(&self, value: Option<&Value>) -> Result<(), Error> {
        let Some(value) = value else {
            return if self.is_required { Err(self.refuse("is required")) } else { Ok(()) };
        };
        let (fits, expected) = match self.kind {
            Kind::Text => (value.is_string(), "a string".to_owned()),
            Kind::Texts => {
                (value.as_array().is_some_and(|list| list.iter().all(Value::is_string)), "a list of strings".to_owned())
            }
            Kind::Flag => (value.is_boolean(), "true or false".to_owned()),
            Kind::Number => (value.is_number(), "a number".to_owned()),
            Kind::Whole(least, most) => (
                value.as_u64().is_some_and(|number| (least..=most).contains(&number)),
                format!("a whole number from {least} to {most}"),
            ),
            Kind::OneOf(choices) => {
                (value.as_str().is_some_and(|text| choices.contains(&text)), format!("one of {}", choices.join(", ")))
            }
            Kind::Object | Kind::Described(_) => (value.is_object(), "an object".to_owned()),
        };
        if fits { Ok(()) } else { Err(self.refuse(&format!("must be {expected}"))) }
    }

    /// Some clients send an object, a list or a number as its JSON text, and a model cannot correct its client.
    fn decode(&self, value: &Value) -> Option<Value> {
        if matches!(self.kind, Kind::Text | Kind::OneOf(_)) {
            return None;
        }
        serde_json::from_str(value.as_str()?).ok()
    }

    fn refuse(&self, fault: &str) -> Error {
        invalid(format!("`{}` {fault}", self.name)).hint(self.description)
    }
}

/// Arguments that fit their parameters. A null is an absent one.
pub(crate) struct Arguments<'a>(Cow<'a, Map<String, Value>>);

impl<'a> Arguments<'a> {
    /// An unknown argument passes, as the schemas promise, unless it looks like a slip for one that is absent.
    pub(crate) fn check(given: &'a Map<String, Value>, parameters: &[Parameter]) -> Result<Self, Error> {
        let mut arguments = Self(Cow::Borrowed(given));
        for parameter in parameters {
            if let Some(decoded) = given.get(parameter.name).and_then(|value| parameter.decode(value)) {
                arguments.0.to_mut().insert(parameter.name.to_owned(), decoded);
            }
        }
        let names = || parameters.iter().map(|parameter| parameter.name);
        for key in given.keys().filter(|key| !names().any(|name| name == *key)) {
            if let Some(meant) = nearest(key, names().filter(|name| arguments.get(name).is_none())) {
                let error = invalid(format!("there is no argument `{}`", shown_key(key)));
                return Err(error.hint(format!("did you mean `{meant}`?")));
            }
        }
        parameters.iter().try_for_each(|parameter| parameter.check(arguments.get(parameter.name)))?;
        Ok(arguments)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// Trimmed. Blank text is none.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn needed(&self, name: &str) -> Result<&str, Error> {
        self.text(name).ok_or_else(|| invalid(format!("`{name}` is required")).hint("call again with it"))
    }

    pub(crate) fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Error> {
        let parse = |text: &str| text.parse().map_err(|_| invalid(format!("`{name}` must be {expected}")));
        self.text(name).map(parse).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.as_bool()
    }

    pub(crate) fn whole(&self, name: &str) -> Option<u64> {
        self.get(name)?.as_u64()
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
