//! The value that a running app already has for what is now declared a secret.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{
    Error, SecretName, SecretValue,
    launcher::edit_launched_manifest,
    spec::{AppSpec, MarkedText},
};

/// `None` if the app has no such value, so that the secret is a new one.
pub(super) fn running_value(
    name: &SecretName,
    spec: &AppSpec,
    texts: &[MarkedText],
    manifest: &[u8],
) -> Result<Option<SecretValue>, Error> {
    let mut running = serde_json::Map::new();
    edit_launched_manifest(manifest, |name, service| _ = running.insert(name.to_owned(), service.clone()))
        .ok_or_else(|| unclear(name, "may be in the running app, whose manifest cannot be read"))?;
    let texts = texts.iter().filter(|text| text.uses(name.as_str()));
    let (whole, embedded): (Vec<_>, Vec<_>) = texts.partition(|text| text.parts == ["", name.as_str(), ""]);

    let mut found = BTreeSet::new();
    found.extend(whole.iter().flat_map(|text| counterparts(text, spec, &running)));
    let mut reworded = Vec::new();
    for text in embedded {
        let counterparts = counterparts(text, spec, &running);
        // Whether a pattern fits would tell a model the running text, one letter at a time.
        if spec.origin().provenance.is_confined {
            if found.is_empty() && !counterparts.is_empty() {
                return Err(unclear(name, "may be part of a longer text in the running app"));
            }
            continue;
        }
        for running in counterparts {
            match part_of(running, text, name.as_str()) {
                Some(value) => _ = found.insert(value),
                None if may_hold(running, text, name.as_str()) => reworded.push(running),
                None => {}
            }
        }
    }
    if found.is_empty() {
        let namesakes = running.values().filter_map(|service| service["env"][name.as_str()].as_str());
        found.extend(namesakes.filter(|value| !value.is_empty() && reworded.iter().all(|text| text.contains(value))));
    }
    if found.is_empty() && !reworded.is_empty() {
        return Err(unclear(name, "may be part of a text that is changing too"));
    }
    match found.len() {
        0 | 1 => Ok(found.pop_first().map(|value| SecretValue(value.to_owned()))),
        _ => Err(unclear(name, "has different values in the running app")),
    }
}

/// The texts of the running app that stand where this one does. None is blank.
fn counterparts<'r>(text: &MarkedText, spec: &AppSpec, running: &'r serde_json::Map<String, Value>) -> Vec<&'r str> {
    let Some(service) = running.get(&text.service) else { return Vec::new() };
    let (parent, last) = text.place.rsplit_once('/').unwrap_or_default();
    let mut found = match (service.pointer(parent).and_then(Value::as_array), last.parse::<usize>()) {
        // A word of a command may have moved. One that is all secret is known by the option before it.
        (Some(words), Ok(index)) if text.parts.iter().step_by(2).all(String::is_empty) => {
            let wanted = spec.service_document(&text.service).and_then(|service| service.pointer(parent));
            let option = index.checked_sub(1).and_then(|before| wanted?.get(before));
            words.windows(2).filter(|pair| Some(&pair[0]) == option).filter_map(|pair| pair[1].as_str()).collect()
        }
        (Some(words), Ok(_)) => words.iter().filter_map(Value::as_str).collect(),
        _ => Vec::from_iter(service.pointer(&text.place).and_then(Value::as_str)),
    };
    found.retain(|text| !text.is_empty());
    found
}

/// What stands for `name` in `running`, if that has the plain parts of `text` in their order.
fn part_of<'r>(running: &'r str, text: &MarkedText, name: &str) -> Option<&'r str> {
    let (first, later) = text.parts.split_first()?;
    let mut rest = running.strip_prefix(first.as_str())?;
    let mut found = None;
    let count = later.len() / 2;
    for (index, pair) in later.chunks_exact(2).enumerate() {
        let (marked, plain) = (&pair[0], pair[1].as_str());
        let (value, after) = match index + 1 == count {
            true => (rest.strip_suffix(plain)?, ""),
            false if plain.is_empty() => return None,
            false => rest.split_once(plain)?,
        };
        if marked == name {
            found = Some(value);
        }
        rest = after;
    }
    found.filter(|value| !value.is_empty())
}

/// Whether a running text that does not fit the pattern may have the secret all the same.
fn may_hold(running: &str, text: &MarkedText, name: &str) -> bool {
    // The new text only adds to this one.
    if text.parts.first().is_some_and(|first| first.starts_with(running)) {
        return false;
    }
    // Most words of a command have nothing to do with the secret. One that has is known by what leads up to it.
    let is_word_of_command = text.place.rsplit('/').next().is_some_and(|last| last.parse::<usize>().is_ok());
    let before = text.parts.chunks_exact(2).filter(|pair| pair[1] == name);
    let mut leads = before.filter_map(|pair| pair[0].split_whitespace().next_back());
    !is_word_of_command
        || leads.any(|lead| running.contains(lead))
        || (running.contains("://") && running.contains('@'))
}

fn unclear(name: &SecretName, why: &str) -> Error {
    Error::invalid(format!("the secret {name} {why}, so its value is not known"))
        .having_sent_nothing()
        .hint(format!("give it with `purser secret set {name}`, and deploy again"))
}
