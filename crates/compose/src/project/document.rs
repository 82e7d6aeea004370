//! One YAML document: parsed, interpolated, and with each key in the one form that merging needs.

use std::rc::Rc;

use purser_core::spec::{
    Finding, Position, Severity,
    tree::{self, Content, Dialect, Merging, Node},
};
use purser_protocol::manifest::shown_key;

use super::{RESOURCES, marked, withholding};
use crate::{
    disk::Text,
    field::Field,
    import::Import,
    value::{File, Kind, Map, Scalar, VALUE_BYTES, Value},
    variables::{Expanded, expand},
};

pub(super) fn parse(import: &Import, file: &Text) -> Option<Vec<Rc<Node>>> {
    let (finding, position) = if file.text.contains('\0') {
        (Finding::new(Severity::Error, "", "the file holds NUL characters; save it as UTF-8 text"), None)
    } else {
        match tree::parse(file.text.trim_start_matches('\u{feff}'), Dialect::Compose) {
            Ok(documents) => return Some(documents),
            Err(problem) => (Finding::from(problem.clone()), problem.position),
        }
    };
    import.report_at(finding, &file.label, position);
    None
}

pub(super) fn read(import: &Import, document: &Node, file: &Rc<File>) -> Option<Value> {
    let mut value = Reader { import, file, keys: Vec::new() }.value(document, document.position)?;
    let root = Field::root(import, &value);
    let is_service = |entry: &Value| entry.get("image").or(entry.get("build")).is_some();
    let is_first_format = |(key, entry): (&String, &Value)| !key.starts_with("x-") && is_service(entry);
    match value.as_map() {
        None => root.error("a Compose file is a map of keys; start it with `services:`"),
        Some(keys) if !keys.contains_key("services") && keys.iter().any(is_first_format) => {
            root.error("the services stand at the top, as in Compose's first format; indent them under `services:`");
        }
        Some(_) => {
            root.allow(&[&RESOURCES[..], &["version", "name", "include"]].concat());
            let services = value.as_map_mut()?.get_mut("services").and_then(Value::as_map_mut);
            services.into_iter().flatten().for_each(|(name, service)| normalise(import, name, service));
            return Some(value);
        }
    }
    None
}

struct Reader<'a> {
    import: &'a Import<'a>,
    file: &'a Rc<File>,
    /// The keys that lead to the value being read.
    keys: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, node: &'a Node, position: Position) -> Option<Value> {
        self.import.spend(VALUE_BYTES)?;
        let mut value = Value { file: self.file.clone(), position, merging: node.merging, kind: Kind::Null };
        value.kind = match &node.content {
            Content::Null => Kind::Null,
            // YAML has three spellings of each, and Docker passes on one.
            Content::Scalar { text, quoted: false } if matches!(&**text, "True" | "TRUE" | "False" | "FALSE") => {
                value.with_text(&text.to_ascii_lowercase()).kind
            }
            Content::Scalar { text, .. } => {
                self.import.spend(text.len())?;
                self.scalar(text, &value)
            }
            Content::List(items) => {
                Kind::List(items.iter().map(|item| self.value(item, item.position)).collect::<Option<_>>()?)
            }
            Content::Map(entries) => {
                let mut map = Map::new();
                for (key, (position, entry)) in entries {
                    self.import.spend(key.len())?;
                    self.keys.push(key);
                    map.insert(key.clone(), self.value(entry, *position)?);
                    self.keys.pop();
                }
                Kind::Map(map)
            }
        };
        Some(value)
    }

    fn scalar(&self, written: &str, value: &Value) -> Kind {
        let message = match expand(self.import, written, &|name| self.file.scope.get(self.import, name)) {
            Ok(Expanded { text, .. }) if let Some(refusal) = marked::refusal(self.import, &self.keys, &text) => refusal,
            Ok(Expanded { text, withheld: Some(part), .. }) if !withholding::is_kept_in(&self.keys, &text, &part) => {
                withholding::REFUSAL.to_owned()
            }
            Ok(Expanded { text, unset, is_filled, withheld }) => {
                let written = (text != written).then(|| written.to_owned());
                return Kind::Text(Scalar { text, written, unset, is_filled, is_withheld: withheld.is_some() });
            }
            Err(message) => message,
        };
        let (service, keys) = match &self.keys[..] {
            ["services", service, keys @ ..] => (Some(*service), keys),
            keys => (None, keys),
        };
        let key = match keys {
            ["x-purser", setting, ..] => format!("x-purser.{}", shown_key(setting)),
            keys => keys.first().map(|key| shown_key(key)).unwrap_or_default(),
        };
        Field { import: self.import, service, key, value }.error(message);
        Kind::Broken
    }
}

fn normalise(import: &Import, name: &str, service: &mut Value) {
    for (key, value) in service.as_map_mut().into_iter().flatten() {
        let field = Field { import, service: Some(name), key: shown_key(key), value };
        value.kind = match (key.as_str(), &value.kind) {
            ("environment" | "labels", Kind::List(_)) => {
                Kind::Map(field.items().iter().filter_map(assignment).collect())
            }
            ("depends_on", Kind::List(_)) => named(&field, |item| {
                item.with(Kind::Map(Map::from([("condition".to_owned(), item.with_text("service_started"))])))
            }),
            ("build", Kind::Text(_)) => Kind::Map(Map::from([("context".to_owned(), value.with(value.kind.clone()))])),
            ("networks", Kind::List(_)) => named(&field, |item| item.with(Kind::Null)),
            ("env_file" | "label_file" | "tmpfs", Kind::Text(_)) => Kind::List(vec![value.with(value.kind.clone())]),
            _ => continue,
        };
    }
}

/// A list of names as a map.
fn named(list: &Field, entry: impl Fn(&Value) -> Value) -> Kind {
    let entry =
        |item: &Field| Some((item.text()?.to_owned(), Value { merging: item.value.merging, ..entry(item.value) }));
    Kind::Map(list.items().iter().filter_map(entry).collect())
}

/// `NAME=value`, or `NAME` alone.
fn assignment(item: &Field) -> Option<(String, Value)> {
    if item.value.as_map().is_some() {
        item.error("an entry of the list holds `: `; write `- NAME=value`, in quotes if the value holds `: `");
        return None;
    }
    item.text().filter(|text| !text.is_empty())?;
    let mut value = item.value.clone();
    let Kind::Text(scalar) = &mut value.kind else { return None };
    let Some((name, text)) = scalar.text.split_once('=') else {
        // A name that a variable made may be that variable's secret, and findings show names.
        if scalar.written.is_some() && value.merging != Merging::Reset {
            if !scalar.text.is_empty() {
                item.error("once its variables are filled in, an entry has no `=`; write `- NAME=${VARIABLE}`");
            }
            return None;
        }
        return Some((scalar.text.clone(), Value { kind: Kind::Null, ..value }));
    };
    let name = name.to_owned();
    scalar.text = text.to_owned();
    Some((name, value))
}
