//! A value under its service and key, which reports its own faults as it is read.

use std::path::PathBuf;

use purser_core::spec::{Finding, FindingTopic, Severity};
use purser_protocol::{
    manifest::{child_path, shown_key},
    text::{clean, clean_to, nearest},
};

use crate::{
    disk::{ChosenBy, Text},
    import::Import,
    value::{Kind, Scalar, Value},
};

#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub(crate) import: &'a Import<'a>,
    pub(crate) service: Option<&'a str>,
    pub(crate) key: String,
    pub(crate) value: &'a Value,
}

impl<'a> Field<'a> {
    pub(crate) fn root(import: &'a Import<'a>, value: &'a Value) -> Self {
        Self { import, service: None, key: String::new(), value }
    }

    pub(crate) fn service(import: &'a Import<'a>, name: &'a str, value: &'a Value) -> Self {
        Self { service: Some(name), ..Self::root(import, value) }
    }

    /// A key that is there and has a value.
    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key).filter(|value| !matches!(value.kind, Kind::Null))?;
        Some(Self { key: child_path(&self.key, key), value, ..*self })
    }

    /// The keys that have a value, but for extensions.
    pub(crate) fn keys(&self) -> Vec<(&'a str, Self)> {
        let keys = self.entries().into_iter().filter(|(key, _)| !key.starts_with("x-"));
        keys.filter_map(|(key, _)| Some((key, self.get(key)?))).collect()
    }

    /// Refuses keys that are not `known`, extensions apart.
    pub(crate) fn allow(&self, known: &[&str]) {
        for (key, entry) in self.entries().into_iter().filter(|(key, _)| !key.starts_with("x-") && !known.contains(key))
        {
            let hint = match self.import.has_room().then(|| nearest(key, known.iter().copied())).flatten() {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if known.len() > 12 => "remove it, or check its indentation".to_owned(),
                None => format!("remove it, or use one of {}", known.join(", ")),
            };
            Self { key: child_path(&self.key, key), ..entry }.error(format!("unknown key; {hint}"));
        }
    }

    /// The entries of a map whose keys are the user's own. Findings about them keep this field's key.
    pub(crate) fn entries(&self) -> Vec<(&'a str, Self)> {
        let Some(map) = self.value.as_map() else {
            self.mistyped("must be a map of keys and values; write each as `key: value`, indented under it");
            return Vec::new();
        };
        map.iter().map(|(key, value)| (key.as_str(), Self { value, ..self.clone() })).collect()
    }

    pub(crate) fn items(&self) -> Vec<Self> {
        let Kind::List(items) = &self.value.kind else {
            self.mistyped("must be a list; start each entry with `- `");
            return Vec::new();
        };
        items.iter().map(|value| Self { value, ..self.clone() }).collect()
    }

    /// The items of a list, or the value alone.
    pub(crate) fn one_or_more(&self) -> Vec<Self> {
        if matches!(self.value.kind, Kind::List(_)) { self.items() } else { vec![self.clone()] }
    }

    pub(crate) fn text(&self) -> Option<&'a str> {
        match &self.value.kind {
            Kind::Text(scalar) => return Some(&scalar.text),
            Kind::Null => self.error("an entry has no value; give it one, or remove it"),
            _ => self.mistyped("must be a single value; put one that holds `: ` or brackets in quotes"),
        }
        None
    }

    pub(crate) fn text_unless_null(&self) -> Option<&'a str> {
        if matches!(self.value.kind, Kind::Null) { None } else { self.text() }
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => return Some(true),
            "false" | "no" | "n" | "off" => return Some(false),
            _ => self.error("must be `true` or `false`; write one of them"),
        }
        None
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.get(key).and_then(|field| field.flag()) == Some(true)
    }

    pub(crate) fn is_off(&self, key: &str) -> bool {
        self.get(key).and_then(|field| field.flag()) == Some(false)
    }

    pub(crate) fn number(&self) -> Option<u64> {
        let text = self.text()?.trim();
        let number = text.strip_suffix(".0").unwrap_or(text).parse();
        number.inspect_err(|_| self.error("must be a whole number; write one, such as 2")).ok()
    }

    /// The key that a long form cannot do without.
    pub(crate) fn require(&self, key: &str) -> Option<Self> {
        let field = self.get(key);
        if field.is_none() && self.value.as_map().is_some() {
            self.error(format!("`{key}` is missing; add it"));
        }
        field
    }

    /// The text as the file has it, with no variable filled in. Never ask this of what may be a secret.
    pub(crate) fn written(&self) -> String {
        let Kind::Text(scalar) = &self.value.kind else { return String::new() };
        clean_to(scalar.written.as_ref().unwrap_or(&scalar.text), 160)
    }

    /// A message from rules that saw only the filled-in value, with its quote of that value as the file has it.
    pub(crate) fn requoted(&self, message: String) -> String {
        match &self.value.kind {
            Kind::Text(Scalar { text, written: Some(_), .. }) => {
                message.replace(&format!("`{}`", clean(text)), &format!("`{}`", self.written()))
            }
            _ => message,
        }
    }

    /// A path on this machine, from the request's folder. One under `~` needs the variable `HOME`.
    pub(crate) fn local(&self, path: &str) -> Option<PathBuf> {
        let file = &self.value.file;
        match path.strip_prefix("~/").or((path == "~").then_some("")) {
            Some(rest) => Some(PathBuf::from(file.scope.peek(self.import, "HOME")?).join(rest)),
            None => Some(file.folder.join(path)),
        }
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        let text = self.text()?;
        if text.contains("://") || text.starts_with("git@") {
            self.error("nothing is fetched from the network; save the file beside this one and give its path");
            return None;
        }
        let path = self.local(text);
        if path.is_none() {
            self.error("there is no home folder for `~` here; give a path from the Compose file's folder");
        }
        path
    }

    /// The file that this value names.
    pub(crate) fn read(&self) -> Option<Text> {
        let text = self.import.read(&self.path()?, ChosenBy::File);
        text.inspect_err(|error| self.error(error.message(&format!("`{}`", self.written())))).ok()?
    }

    /// The file of variables that this value names.
    pub(crate) fn read_variables(&self) -> Option<Text> {
        let text = self.import.read_variables(&self.path()?, ChosenBy::File);
        text.inspect_err(|error| self.error(error.message(&format!("`{}`", self.written())))).ok()?
    }

    pub(crate) fn note(&self, message: impl Into<String>) {
        self.report(Severity::Note, message);
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.report(Severity::Warning, message);
    }

    pub(crate) fn error(&self, message: impl Into<String>) {
        self.report(Severity::Error, message);
    }

    pub(crate) fn report(&self, severity: Severity, message: impl Into<String>) {
        self.report_on(None, severity, message);
    }

    /// Reports something that a plan may leave out, because it knows more of the topic.
    pub(crate) fn report_on(&self, topic: Option<FindingTopic>, severity: Severity, message: impl Into<String>) {
        let mut finding = Finding::new(severity, self.key.clone(), message);
        finding.service = self.service.map(clean);
        finding.topic = topic;
        self.import.report_at(finding, &self.value.file.label, Some(self.value.position));
    }

    fn mistyped(&self, message: &str) {
        if !matches!(self.value.kind, Kind::Broken | Kind::Null) {
            self.error(message);
        }
    }
}

/// Names as "`a`, `b` and `c`", cut short where there are many.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 6;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", shown_key(name.as_ref()))).collect();
    shown.extend(Some(names.count()).filter(|rest| *rest > 0).map(|rest| format!("{rest} more")));
    match shown.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => shown.concat(),
    }
}
