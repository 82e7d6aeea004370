//! From JSON to a draft: field names and types. What the values may be is left to the rules.
//!
//! Fred decodes into Go structures, so a repeated key replaces a scalar or a list but adds to a map, and
//! `null` empties a list or a map but leaves a scalar as it was. Decoding in place does the same.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    Format, HealthCheck, SERVICE_FIELDS, Service, child_path,
    json::Json,
    parse_duration,
    problem::{Complaint, Report, unknown_key},
};

/// How field names and repeated keys are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Exact,
    Loose,
}

pub(super) struct Draft {
    pub(super) format: Format,
    pub(super) services: IndexMap<String, DraftService>,
}

#[derive(Default)]
pub(super) struct DraftService {
    pub(super) image: String,
    pub(super) ports: IndexMap<String, DraftPort>,
    pub(super) env: IndexMap<String, String>,
    pub(super) command: Vec<String>,
    pub(super) args: Vec<String>,
    pub(super) user: String,
    pub(super) tmpfs: Vec<String>,
    pub(super) health_check: Option<HealthCheck>,
    pub(super) stop_grace_period: Option<i64>,
    pub(super) init: bool,
    pub(super) expose: Vec<String>,
    pub(super) labels: IndexMap<String, String>,
    pub(super) depends_on: IndexMap<String, String>,
}

#[derive(Default)]
pub(super) struct DraftPort {
    pub(super) host_port: i64,
    pub(super) ingress: bool,
}

pub(super) fn manifest(root: &Json, spelling: Spelling, report: &mut Report) -> Draft {
    let mut decoder = Decoder { spelling, report };
    let mut services = IndexMap::new();
    if !matches!(root, Json::Object(entries) if entries.iter().any(|(key, _)| key == "services")) {
        services.insert(Service::SINGLE_NAME.to_owned(), decoder.service("", root));
        return Draft { format: Format::Single, services };
    }
    for (path, _, value) in decoder.fields("", root, &["services"]) {
        decoder.map(&path, value, &mut services, Decoder::service);
    }
    Draft { format: Format::Stack, services }
}

/// Lower-cases as far as Go does when it matches ASCII: two letters outside ASCII fold into it.
pub(super) fn fold(text: &str) -> String {
    let fold = |c: char| match c {
        '\u{212a}' => 'k',
        '\u{17f}' => 's',
        c => c.to_ascii_lowercase(),
    };
    text.chars().map(fold).collect()
}

struct Decoder<'r> {
    spelling: Spelling,
    report: &'r mut Report,
}

impl Decoder<'_> {
    fn service(&mut self, path: &str, json: &Json) -> DraftService {
        let mut service = DraftService::default();
        if !matches!(json, Json::Object(_)) {
            self.wrong_type(path, "an object with an `image`", json);
            return service;
        }
        for (path, field, value) in self.fields(path, json, &SERVICE_FIELDS) {
            match field {
                "image" => self.string(&path, value, &mut service.image),
                "ports" => self.map(&path, value, &mut service.ports, Self::port),
                "env" => self.map(&path, value, &mut service.env, Self::text),
                "command" => service.command = self.strings(&path, value),
                "args" => service.args = self.strings(&path, value),
                "user" => self.string(&path, value, &mut service.user),
                "tmpfs" => service.tmpfs = self.strings(&path, value),
                "health_check" => service.health_check = self.health_check(&path, value, service.health_check.take()),
                "stop_grace_period" if matches!(value, Json::Null) => service.stop_grace_period = None,
                "stop_grace_period" => service.stop_grace_period = self.duration(&path, value),
                "init" => self.boolean(&path, value, &mut service.init),
                "expose" => service.expose = self.strings(&path, value),
                "labels" => self.map(&path, value, &mut service.labels, Self::text),
                _ => self.map(&path, value, &mut service.depends_on, Self::condition),
            }
        }
        service
    }

    fn port(&mut self, path: &str, json: &Json) -> DraftPort {
        let mut port = DraftPort::default();
        for (path, field, value) in self.fields(path, json, &["host_port", "ingress"]) {
            match field {
                "host_port" => self.integer(&path, value, &mut port.host_port),
                _ => self.boolean(&path, value, &mut port.ingress),
            }
        }
        port
    }

    fn condition(&mut self, path: &str, json: &Json) -> String {
        let mut condition = String::new();
        for (path, _, value) in self.fields(path, json, &["condition"]) {
            self.string(&path, value, &mut condition);
        }
        condition
    }

    fn health_check(&mut self, path: &str, json: &Json, earlier: Option<HealthCheck>) -> Option<HealthCheck> {
        let mut check = earlier.unwrap_or_default();
        for (path, field, value) in self.fields(path, json, &["test", "interval", "timeout", "retries", "start_period"])
        {
            match field {
                "test" => check.test = self.strings(&path, value),
                "retries" => self.integer(&path, value, &mut check.retries),
                "interval" => check.interval_nanos = self.duration(&path, value).unwrap_or(0),
                "timeout" => check.timeout_nanos = self.duration(&path, value).unwrap_or(0),
                _ => check.start_period_nanos = self.duration(&path, value).unwrap_or(0),
            }
        }
        matches!(json, Json::Object(_)).then_some(check)
    }

    /// The known fields of an object, each with its path and its proper name.
    fn fields<'j>(
        &mut self,
        path: &str,
        json: &'j Json,
        known: &[&'static str],
    ) -> Vec<(String, &'static str, &'j Json)> {
        let mut fields = Vec::new();
        for (key, value) in self.entries(path, json) {
            let path = child_path(path, key);
            let name = if self.spelling == Spelling::Loose { fold(key) } else { key.clone() };
            match known.iter().find(|field| **field == name) {
                Some(field) => fields.push((path, *field, value)),
                None if known == ["services"] => {
                    self.report.add(
                        &path,
                        Complaint::with_remedy(
                            "a stack has no key beside `services`",
                            "remove this or move it into a service",
                        ),
                    );
                }
                None => self.report.add(&path, unknown_key(key, known)),
            }
        }
        fields
    }

    fn entries<'j>(&mut self, path: &str, json: &'j Json) -> &'j [(String, Json)] {
        let Json::Object(entries) = json else {
            if !matches!(json, Json::Null) {
                self.wrong_type(path, "an object", json);
            }
            return &[];
        };
        if self.spelling == Spelling::Exact {
            let mut seen = HashSet::new();
            for (key, _) in entries.iter().filter(|(key, _)| !seen.insert(key)) {
                self.report.add(
                    &child_path(path, key),
                    Complaint::with_remedy("this key is given more than once", "keep one"),
                );
            }
        }
        entries
    }

    fn map<T>(
        &mut self,
        path: &str,
        json: &Json,
        map: &mut IndexMap<String, T>,
        item: fn(&mut Self, &str, &Json) -> T,
    ) {
        if matches!(json, Json::Null) {
            map.clear();
        }
        for (key, value) in self.entries(path, json) {
            map.insert(key.clone(), item(self, &child_path(path, key), value));
        }
    }

    fn strings(&mut self, path: &str, json: &Json) -> Vec<String> {
        match json {
            Json::Array(items) => {
                return items.iter().enumerate().map(|(i, item)| self.text(&format!("{path}[{i}]"), item)).collect();
            }
            Json::Null => {}
            _ => self.wrong_type(path, "a list of strings", json),
        }
        Vec::new()
    }

    fn text(&mut self, path: &str, json: &Json) -> String {
        let mut text = String::new();
        self.string(path, json, &mut text);
        text
    }

    fn string(&mut self, path: &str, json: &Json, target: &mut String) {
        match json {
            Json::String(text) => target.clone_from(text),
            Json::Null => {}
            Json::Array(_) | Json::Object(_) => self.wrong_type(path, "a string", json),
            _ => {
                self.report.add_unreadable(path, Complaint::with_remedy("must be a string", "put the value in quotes"))
            }
        }
    }

    fn boolean(&mut self, path: &str, json: &Json, target: &mut bool) {
        match json {
            Json::Bool(value) => *target = *value,
            Json::Null => {}
            _ => self.wrong_type(path, "`true` or `false`", json),
        }
    }

    fn integer(&mut self, path: &str, json: &Json, target: &mut i64) {
        match json {
            Json::Integer(value) => *target = *value,
            Json::Null => {}
            _ => self.wrong_type(path, "a whole number", json),
        }
    }

    fn duration(&mut self, path: &str, json: &Json) -> Option<i64> {
        let nanos = match json {
            Json::Integer(nanos) => Some(*nanos),
            Json::String(text) => parse_duration(text),
            _ => None,
        };
        if nanos.is_none() {
            let message = Complaint::with_remedy(
                "must be a duration such as \"30s\" or \"1m30s\"",
                "the units are ns, us, ms, s, m and h",
            );
            self.report.add_unreadable(path, message);
        }
        nanos
    }

    fn wrong_type(&mut self, path: &str, wanted: &str, found: &Json) {
        let subject = if path.is_empty() { "the manifest " } else { "" };
        self.report.add_unreadable(path, format!("{subject}must be {wanted}, not {}", found.kind()));
    }
}
