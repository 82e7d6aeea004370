//! JSON that stays text until it is looked into.
//!
//! A tree of `serde_json::Value` takes 36 times the size of `[0,0,0]`. Most of what an agent writes is only passed on,
//! such as a tool's input, so a [`Json`] is a slice of the line that it came in, and splits itself when it is indexed.

use std::{
    borrow::Cow,
    fmt,
    ops::Index,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// How many keys, values and items of one message may be looked at.
pub(crate) const MAX_PARTS: usize = 50_000;
/// The longest text that is a name, an id or a path.
const MAX_WORD_BYTES: usize = 4 << 10;

static NULL: Json = Json::new(Bytes::from_static(b"null"), None);

/// An object that borrows its values. `json!` would build a tree of each [`Json`] in it.
macro_rules! object {
    ($($key:ident: $value:expr),+ $(,)?) => {{
        #[allow(non_camel_case_types, non_snake_case, reason = "each key names both its field and that field's type")]
        mod shape {
            #[derive(serde::Serialize)]
            pub(super) struct Object<$($key),+> { $(pub(super) $key: $key),+ }
        }
        shape::Object { $($key: $value),+ }
    }};
}
pub(crate) use object;

/// One valid JSON value, on one line. As with a `Value`, what is missing or of another type reads as null or empty.
pub(crate) struct Json {
    text: Bytes,
    parts: OnceLock<Parts>,
    /// How many parts of the whole message have been split off.
    part_count: Option<Arc<AtomicUsize>>,
}

enum Parts {
    /// The items of an array, or the keys and values of an object in turn.
    Values(Vec<Json>),
    /// A short string that has escapes.
    Word(String),
}

impl Json {
    const fn new(text: Bytes, part_count: Option<Arc<AtomicUsize>>) -> Self {
        Self { text, parts: OnceLock::new(), part_count }
    }

    /// `line` must hold no line break.
    pub(crate) fn parse(line: Bytes) -> serde_json::Result<Self> {
        serde_json::from_slice::<Valid>(&line)?;
        Ok(Self::new(line.slice_ref(line.trim_ascii()), Some(Arc::default())))
    }

    pub(crate) fn of(value: impl Serialize) -> Self {
        Self::new(serde_json::to_vec(&value).expect("its keys are strings").into(), None)
    }

    /// Whether some array or object of this message has read as empty, because [`MAX_PARTS`] was reached.
    pub(crate) fn has_too_many_parts(&self) -> bool {
        self.part_count.as_ref().is_some_and(|count| count.load(Ordering::Relaxed) > MAX_PARTS)
    }

    /// The length of its JSON text.
    pub(crate) fn size(&self) -> usize {
        self.text.len()
    }

    pub(crate) fn as_json_text(&self) -> &str {
        str::from_utf8(&self.text).unwrap_or_default()
    }

    pub(crate) fn is_null(&self) -> bool {
        self.text == "null"
    }

    pub(crate) fn is_object(&self) -> bool {
        self.text.starts_with(b"{")
    }

    pub(crate) fn is_string(&self) -> bool {
        self.text.starts_with(b"\"")
    }

    pub(crate) fn as_u64(&self) -> Option<u64> {
        self.as_json_text().parse().ok()
    }

    /// A string that names something. A longer one reads as empty, since a part of it would name something else.
    pub(crate) fn word(&self) -> &str {
        if !self.is_string() || self.size() > MAX_WORD_BYTES {
            return "";
        }
        let inside = &self.text[1..self.size() - 1];
        if !inside.contains(&b'\\') {
            return str::from_utf8(inside).unwrap_or_default();
        }
        match self.parts.get_or_init(|| Parts::Word(self.text())) {
            Parts::Word(word) => word,
            Parts::Values(_) => "",
        }
    }

    /// A string of any length.
    pub(crate) fn text(&self) -> String {
        if self.is_string() { serde_json::from_slice(&self.text).unwrap_or_default() } else { String::new() }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if self.text.starts_with(b"[") { self.values() } else { &[] }
    }

    pub(crate) fn fields(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        let values = if self.is_object() { self.values() } else { &[] };
        values.as_chunks().0.iter().map(|[key, value]| (key.word(), value))
    }

    /// Of two fields with one key, the last counts, as it does in JavaScript.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.fields().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    fn values(&self) -> &[Self] {
        let split = || {
            let splitter = Splitter { whole: self, part_count: self.part_count.clone().unwrap_or_default() };
            Parts::Values(
                serde_json::Deserializer::from_slice(&self.text).deserialize_any(splitter).unwrap_or_default(),
            )
        };
        match self.parts.get_or_init(split) {
            Parts::Values(values) => values,
            Parts::Word(_) => &[],
        }
    }
}

impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&NULL)
    }
}

/// A small value is copied, so that keeping an id does not keep the line around it.
impl Clone for Json {
    fn clone(&self) -> Self {
        let is_small = self.size() <= MAX_WORD_BYTES;
        Self::new(if is_small { Bytes::copy_from_slice(&self.text) } else { self.text.clone() }, None)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::new(NULL.text.clone(), None)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, other: &&str) -> bool {
        self.is_string() && self.word() == *other
    }
}

impl PartialEq<bool> for Json {
    fn eq(&self, other: &bool) -> bool {
        self.text == if *other { "true" } else { "false" }
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_json_text())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_slice::<&RawValue>(&self.text).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::of)
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Value::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Value::json_schema(generator)
    }
}

struct Splitter<'a> {
    whole: &'a Json,
    part_count: Arc<AtomicUsize>,
}

impl Splitter<'_> {
    fn part<E: de::Error>(&self, part: &RawValue) -> Result<Json, E> {
        if self.part_count.fetch_add(1, Ordering::Relaxed) >= MAX_PARTS {
            return Err(E::custom("too many parts"));
        }
        Ok(Json::new(self.whole.text.slice_ref(part.get().as_bytes()), Some(self.part_count.clone())))
    }
}

impl<'de> Visitor<'de> for Splitter<'_> {
    type Value = Vec<Json>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Json>, A::Error> {
        let mut parts = Vec::new();
        while let Some(item) = items.next_element()? {
            parts.push(self.part(item)?);
        }
        Ok(parts)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Vec<Json>, A::Error> {
        let mut parts = Vec::new();
        while let Some((key, value)) = fields.next_entry()? {
            parts.extend([self.part(key)?, self.part(value)?]);
        }
        Ok(parts)
    }
}

/// Accepts what a `Value` accepts, and keeps none of it. `IgnoredAny` would let through text that is not UTF-8, and
/// nesting of any depth, and the log's readers would then meet them.
struct Valid;

impl<'de> Deserialize<'de> for Valid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Valid {
    type Value = Self;

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        while fields.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> serde_json::Result<Json> {
        Json::parse(Bytes::copy_from_slice(text.as_bytes()))
    }

    #[test]
    fn it_reads_as_a_value_would_and_is_written_as_it_came() {
        let json = parse(r#" {"a": 1, "\u0061": [true, "x\/y", {"n": 7}], "big": 123456789012345678901234567890} "#);
        let json = json.unwrap();
        let [flag, word, inner] = json["a"].items() else { panic!("{json:?}") };
        assert!(*flag == true && *word == "x/y" && inner["n"].as_u64() == Some(7));
        assert!(json["none"]["deeper"].is_null() && word.items().is_empty() && flag.text().is_empty());
        assert_eq!(
            Json::of(object! {r#type: &json["big"]}).as_json_text(),
            r#"{"type":123456789012345678901234567890}"#
        );
    }

    #[test]
    fn only_what_is_looked_into_counts_against_the_limit() {
        let json = parse(&format!(r#"{{"input": [{}0], "id": "a"}}"#, "0,".repeat(MAX_PARTS))).unwrap();
        assert!(json["id"] == "a" && json["input"].size() > MAX_PARTS && !json.has_too_many_parts());
        assert!(json["input"].items().is_empty() && json.has_too_many_parts());
    }

    #[test]
    fn what_a_reader_of_the_log_could_not_parse_is_refused() {
        assert!(parse(&("[".repeat(200) + &"]".repeat(200))).is_err());
        assert!(Json::parse(Bytes::from_static(b"[\"\xff\"]")).is_err());
    }
}
