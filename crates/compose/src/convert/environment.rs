//! `environment` and `env_file`.

use indexmap::IndexMap;
use purser_core::spec::{GapPlace, ServiceProvenance};
use purser_protocol::{manifest::child_path, text::looks_like_mnemonic};
use serde_json::{Map, Value};

use super::Draft;
use crate::{
    disk::{self, Entry},
    field::{Field, listed},
    value::Kind,
    variables::{self, Syntax, Unset, Variable, WITHHELD},
};

const RESERVED_PREFIXES: [&str; 3] = ["LD_", "FRED_", "DOCKER_"];
const MAX_VARIABLES: usize = 256;

/// Each value, with the entry or the file that gave it.
pub(super) type Environment<'a> = IndexMap<String, (String, Field<'a>)>;

/// What is missing for want of a variable or a file is added to `provenance`.
pub(super) fn read<'a>(service: &Field<'a>, provenance: &mut ServiceProvenance) -> Environment<'a> {
    let mut own = IndexMap::new();
    for (name, entry) in service.get("environment").iter().flat_map(Field::entries) {
        // `NAME:secret` in a list is all name, and names are shown. Base64 ends in signs that pass for a value.
        let is_valueless = entry.value.as_text().is_none_or(|text| text.bytes().all(|byte| byte == b'='));
        if is_valueless && name.contains([':', ' ']) {
            entry.error("an entry's name holds a colon or a space, and it has no value; write `- NAME=value`");
            continue;
        }
        let value = match entry.value.kind {
            Kind::Null if WITHHELD.contains(&name) => {
                entry.error(variables::withheld(name));
                continue;
            }
            Kind::Null => {
                entry.value.file.scope.get(entry.import, name).filter(|value| entry.import.spend(value.len()).is_some())
            }
            _ => Some(entry.text().unwrap_or_default().to_owned()),
        };
        own.insert(name, (value, entry));
    }

    let mut environment = Environment::new();
    let mut valueless = Vec::new();
    for entry in service.get("env_file").iter().flat_map(Field::items) {
        let before = |name: &str| entry.value.file.scope.get(entry.import, name).or_else(|| own.get(name)?.0.clone());
        let variables = file(&entry, provenance).map(|(text, syntax)| {
            variables::parse(entry.import, &text, syntax, &before, &|name| Some(environment.get(name)?.0.clone()))
        });
        for Variable { name, value } in variables.into_iter().flatten() {
            match value {
                Some(value) => _ = environment.insert(name, (value, entry.clone())),
                None if WITHHELD.contains(&name.as_str()) => {
                    entry.warn(format!("left out: {}", variables::withheld(&name)))
                }
                None => valueless.push(name),
            }
        }
    }

    let unset: Vec<_> = own.iter().filter(|(_, (value, _))| value.is_none()).collect();
    if let Some((_, (_, first))) = unset.first() {
        let names = listed(unset.iter().map(|(name, _)| name));
        let place = first.import.place_for_variables();
        first.warn(format!("left out for want of a value: {names}; give one here, or in {place}"));
    }
    valueless.extend(unset.iter().map(|(name, _)| name.to_string()));
    // As in Docker, a name with no value also undoes what a file gave it.
    environment.retain(|name, _| own.get(name.as_str()).is_none_or(|(value, _)| value.is_some()));
    environment.extend(own.into_iter().filter_map(|(name, (value, entry))| Some((name.to_owned(), (value?, entry)))));

    for name in valueless.into_iter().filter(|name| !environment.contains_key(name)) {
        provenance.gaps.push(Unset::named(&name).gap(GapPlace::Variable(name)));
    }
    for (name, (value, from)) in &environment {
        // The entry that a variable came from is its own text, its name alone, or the path of an env file.
        let own = if from.key == "environment" { from.value.scalars() } else { Vec::new() };
        let unset = Unset::gravest(own.iter().flat_map(|scalar| &scalar.unset));
        let unset = unset.or_else(|| from.import.unset_behind(name, value));
        provenance.gaps.extend(unset.map(|unset| unset.gap(GapPlace::Variable(name.clone()))));
    }
    environment
}

fn file(entry: &Field, provenance: &mut ServiceProvenance) -> Option<(disk::Text, Syntax)> {
    if entry.value.as_map().is_none() {
        return Some((entry.read_variables()?, Syntax::Compose));
    }
    entry.allow(&["path", "required", "format"]);
    let path = Field { key: entry.key.clone(), ..entry.require("path")? };
    let syntax = match entry.get("format") {
        None => Syntax::Compose,
        Some(format) if format.text()? == "raw" => Syntax::Raw,
        Some(format) => {
            format.error("the only format is `raw`; write that, or remove this");
            return None;
        }
    };
    if entry.is_off("required") && disk::entry(entry.import.request, &path.path()?) == Entry::Absent {
        path.note(format!("`{}` does not exist, and is not required; create it to have it read", path.written()));
        provenance.absent_env_files.push(path.written());
        return None;
    }
    // Raw lines could make names out of the lines of one of purser's own values, and names are shown.
    Some((if syntax == Syntax::Raw { path.read()? } else { path.read_variables()? }, syntax))
}

pub(super) fn write<'a>(service: &Field<'a>, environment: &Environment<'a>, draft: &mut Draft<'a>) {
    let (mut env, mut reserved) = (Map::new(), Vec::new());
    for (name, (value, from)) in environment {
        let upper = name.to_ascii_uppercase();
        if upper == "PATH" || RESERVED_PREFIXES.iter().any(|prefix| upper.starts_with(prefix)) {
            reserved.push((name, from));
            continue;
        }
        if looks_like_mnemonic(value) {
            from.warn(format!(
                "{} looks like a recovery phrase, and the provider can read it; leave it out if it is one",
                listed([name])
            ));
        }
        env.insert(name.clone(), value.as_str().into());
        draft.fields.insert(child_path("env", name), from.clone());
    }
    for group in reserved.chunk_by(|(_, one), (_, next)| one.key == next.key) {
        group[0].1.error(format!(
            "providers refuse {}, as they reserve PATH and names that start with {}; \
             set them in the image, or remove them",
            listed(group.iter().map(|(name, _)| name)),
            RESERVED_PREFIXES.join(", ")
        ));
    }
    if let Some(field) = service.get("environment").or_else(|| service.get("env_file")) {
        if env.len() > MAX_VARIABLES {
            return refuse_too_many(&env, environment, &field);
        }
        draft.set("env", env, &field);
    }
}

/// A project's sample env file often lists every option with no value, so the blank ones are the first to remove.
fn refuse_too_many(env: &Map<String, Value>, environment: &Environment, field: &Field) {
    let count = env.len();
    let blanks = env.values().filter(|value| **value == "").count();
    let excess = count - MAX_VARIABLES;
    let remedy = match blanks {
        0 => format!("remove at least {excess}"),
        _ if blanks >= excess => format!("{blanks} of them are blank, so remove those that the app does not need"),
        _ => format!("remove at least {excess}, starting with the blank ones, of which there are {blanks}"),
    };
    let first_blank = environment.values().find(|(value, _)| value.is_empty());
    let field = first_blank.map_or(field, |(_, from)| from);
    field.error(format!("there are {count} variables, and a provider allows a service {MAX_VARIABLES}; {remedy}"));
}
