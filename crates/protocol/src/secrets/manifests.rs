//! Which values in a manifest are secrets.
//!
//! A provider's error is most likely to quote a manifest that it finds invalid, so this reads any JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    VALUES_LABEL,
    forms::{Place, evident_secrets},
    names, shapes,
};
use crate::{
    manifest::launcher,
    text::{clean_lines, looks_like_mnemonic},
};

/// A shorter value with a name that says nothing is too likely to be a word of the log as well.
const SHORTEST_UNMARKED_SECRET: usize = 6;

/// Each is one line.
pub(super) fn secrets_in(manifest: &[u8]) -> BTreeSet<String> {
    let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let mut services: Vec<_> = match manifest["services"].as_object() {
        Some(services) => services.iter().map(|(name, service)| (name.as_str(), service)).collect(),
        None => vec![("", &manifest)],
    };
    let inside_launchers: Vec<_> = services.iter().flat_map(|(_, service)| inside_launcher(service)).collect();
    services.extend(inside_launchers.iter().map(|service| ("", service)));
    let labels = services.iter().filter_map(|(_, service)| field(service, "labels")[VALUES_LABEL].as_str());
    let records: Vec<Value> = labels.filter_map(|label| serde_json::from_str(label).ok()).collect();
    let declared = records.iter().flat_map(|record| pairs(&record["secrets"]));
    let mut secrets: Vec<_> = declared.map(|(_, value)| value).collect();
    secrets.extend(records.iter().filter_map(|record| record["backup"]["password"].as_str()));
    // These are shown in plans and listings. Blanking `postgres` all over a log would only tell the password.
    let mut public_words = BTreeSet::new();
    for (service_name, service) in services {
        public_words.insert(service_name);
        public_words.extend(field(service, "image").as_str().unwrap_or_default().split(['/', ':']));
        for (name, value) in pairs(field(service, "env")) {
            match name {
                launcher::WISHES | launcher::REPLACED | launcher::STEPS => {}
                _ if name.starts_with(launcher::BACKUP_PREFIX) => {}
                _ if name.starts_with(launcher::SECRET_FILE_PREFIX) => {
                    secrets.extend(embedded_secrets(value).into_iter().chain([value]))
                }
                // Most lines of a configuration file are no secret.
                _ if name.starts_with(launcher::FILES_PREFIX) => secrets.extend(embedded_secrets(value)),
                _ => secrets.extend(secrets_of_variable(name, value)),
            }
        }
        for (name, value) in pairs(field(service, "labels")).filter(|(name, _)| !name.starts_with("purser.")) {
            secrets.extend(names::marks_as_secret(name, value).then_some(value));
            secrets.extend(embedded_secrets(value));
        }
        let command = [field(service, "command"), field(service, "args")].map(texts).concat();
        for words in [command, texts(field(field(service, "health_check"), "test"))] {
            secrets.extend(values_of_secret_flags(&words));
            secrets.extend(words.into_iter().flat_map(embedded_secrets));
        }
    }
    let lines = secrets.into_iter().flat_map(str::lines).map(str::trim);
    lines.filter(|line| !public_words.contains(line)).map(clean_lines).collect()
}

/// The jobs that a service's launcher runs, and the fields that it has replaced, each in the form of a service.
fn inside_launcher(service: &Value) -> Vec<Value> {
    let record = |name: &str| serde_json::from_str::<Value>(field(service, "env")[name].as_str()?).ok();
    let jobs = record(launcher::WISHES).and_then(|wishes| wishes["jobs"].as_array().cloned());
    jobs.into_iter().flatten().chain(record(launcher::REPLACED)).collect()
}

/// A name cannot be relied on to mark a secret, so a value is one unless its name or its shape says otherwise.
fn secrets_of_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_unexplained =
        value.len() >= SHORTEST_UNMARKED_SECRET && !names::is_a_setting(name, value) && !shapes::is_ordinary(value);
    let is_key_file = value.contains("PRIVATE KEY-----");
    let mut secrets = embedded_secrets(value);
    let is_marked = names::marks_as_secret(name, value);
    if is_marked || is_unexplained || is_key_file || looks_like_mnemonic(value) {
        secrets.push(value);
    }
    if (is_marked || names::is_list_of_users(name)) && !value.contains("://") {
        secrets.extend(value.split([',', ' ', '\n']).filter_map(password_after_user));
    }
    secrets
}

/// As in `alice:password` and `neo4j/password`.
fn password_after_user(pair: &str) -> Option<&str> {
    let (user, password) = pair.split_once([':', '/'])?;
    (!user.is_empty()).then_some(password)
}

/// The secrets inside a connection string, a document or a script.
fn embedded_secrets(text: &str) -> Vec<&str> {
    let mut secrets: Vec<_> = shapes::random_tokens(text).collect();
    for line in text.lines() {
        secrets.extend(evident_secrets(line, Place::Manifest).into_iter().map(|range| &line[range]));
        let words: Vec<_> = line.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';'])).collect();
        secrets.extend(values_of_secret_flags(&words));
    }
    secrets
}

/// As in `--requirepass x`, and in the short flags of the clients that health checks usually run.
fn values_of_secret_flags<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let runs = |programs: &[&str]| words.iter().any(|word| programs.iter().any(|program| word.contains(program)));
    let runs_mysql = runs(&["mysql", "mariadb"]);
    let runs_redis = runs(&["redis-cli", "valkey-cli"]);
    let runs_mongo = runs(&["mongo"]);
    let runs_curl = runs(&["curl"]);
    let mut secrets = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        let next = words.get(index + 1).copied().filter(|next| !next.starts_with('-'));
        let secret = match word {
            "-a" if runs_redis => next,
            "-p" if runs_mongo => next,
            "-u" | "--user" if runs_curl => next.and_then(|pair| Some(pair.split_once(':')?.1)),
            _ if runs_mysql && word.starts_with("-p") => Some(word[2..].trim_matches(['"', '\''])),
            _ if (word.starts_with('-') && !word.contains(['=', ' '])) || word == "requirepass" => {
                next.filter(|value| names::marks_as_secret(word, value))
            }
            _ => None,
        };
        secrets.extend(secret);
    }
    secrets
}

/// Fred matches the names of fields in any case.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

fn pairs(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    object.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
