//! A call's arguments.

use base64::prelude::*;
use serde_json::{Map, Value};

use super::Error;

pub(super) struct Params(Map<String, Value>);

impl Params {
    /// Arguments come by name, or all of them in order.
    pub(super) fn new(names: &[&str], given: Value) -> Result<Self, Error> {
        match given {
            Value::Null => Ok(Self(Map::new())),
            Value::Object(named) => Ok(Self(named)),
            Value::Array(values) if values.len() == names.len() => {
                Ok(Self(names.iter().map(|name| (*name).to_owned()).zip(values).collect()))
            }
            Value::Array(values) => {
                Err(Error::InvalidParams(format!("expected {} parameters, got {}", names.len(), values.len())))
            }
            _ => Err(Error::InvalidParams("unknown type for JSON params. Expected map or array".into())),
        }
    }

    pub(super) fn text(&self, name: &str) -> Result<&str, Error> {
        match self.0.get(name) {
            None | Some(Value::Null) => Ok(""),
            Some(Value::String(text)) => Ok(text),
            Some(_) => Err(Error::InvalidParams(format!("json: cannot unmarshal {name} into Go value of type string"))),
        }
    }

    /// A 64-bit integer, which must be written as a string.
    pub(super) fn number(&self, name: &str) -> Result<Option<i64>, Error> {
        let Some(value) = self.0.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let number = value.as_str().and_then(|text| text.parse().ok());
        number
            .map(Some)
            .ok_or_else(|| Error::InvalidParams(format!("invalid 64-bit integer encoding {value}, expected string")))
    }

    pub(super) fn base64(&self, name: &str) -> Result<Vec<u8>, Error> {
        BASE64_STANDARD.decode(self.text(name)?).map_err(|_| Error::InvalidParams("illegal base64 data".into()))
    }

    pub(super) fn hex(&self, name: &str) -> Result<Vec<u8>, Error> {
        hex::decode(self.text(name)?).map_err(|error| Error::InvalidParams(format!("encoding/hex: {error}")))
    }
}

/// Respells an argument of a `GET`, where text is quoted and bytes start with `0x`, as a `POST` has it.
pub(super) fn from_uri(name: &str, value: &str) -> (String, Value) {
    let value = match value.strip_prefix("0x").and_then(|digits| hex::decode(digits).ok()) {
        Some(bytes) if name == "data" => hex::encode(bytes),
        Some(bytes) => BASE64_STANDARD.encode(bytes),
        None => value.trim_matches('"').to_owned(),
    };
    (name.to_owned(), value.into())
}
