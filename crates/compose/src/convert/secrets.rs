//! `x-purser.secrets`: the secrets that live with the app.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use purser_core::{
    SecretName, SecretSource,
    spec::{marked_names, texts_in},
};
use serde_json::Value;

use super::service::Service;
use crate::{
    field::{Field, listed},
    project::refusal_in_build,
    value::Kind,
    variables::sounds_secret,
};

/// A shorter value, or one of letters alone, turns up in texts that have nothing to do with it.
const SHORTEST_DISTINCTIVE: usize = 8;

/// Each secret, with its entry.
pub(super) fn declared<'a>(root: &Field<'a>) -> IndexMap<SecretName, (SecretSource, Field<'a>)> {
    let mut secrets = IndexMap::new();
    let Some(field) = root.get("x-purser").and_then(|settings| settings.get("secrets")) else { return secrets };
    for (name, entry) in field.entries() {
        let name = match name.parse::<SecretName>() {
            Ok(name) => name,
            Err(error) => {
                entry.error(format!("{error}; {}", error.next_step().unwrap_or_default()));
                continue;
            }
        };
        let source = match entry.value.as_text() {
            Some("generate") => SecretSource::Generate,
            Some("ask") => SecretSource::Ask,
            _ => {
                if !matches!(entry.value.kind, Kind::Broken) {
                    entry
                        .error(format!("`{name}` must be `generate` or `ask`; write one of them, and never the value"));
                }
                SecretSource::Ask
            }
        };
        secrets.insert(name, (source, entry));
    }
    secrets
}

/// Reports how the services use the secrets, and gives what a plan needs of them.
pub(super) fn check(root: &Field, services: &[Service]) -> BTreeMap<SecretName, SecretSource> {
    services.iter().for_each(refuse_misplaced);
    let mut used = names_used_by(services);
    used.extend(super::backup::credentials(root));
    let mut sources = BTreeMap::new();
    for (name, (source, entry)) in declared(root) {
        let mut has_own_value = false;
        for service in services {
            if let Some((value, field)) = service.environment.get(name.as_str())
                && marked_names(value).next().is_none()
            {
                has_own_value = true;
                field.warn(format!("`{name}` has a value of its own here, and not the secret's; write `${{{name}}}`"));
            }
        }
        if !used.contains(name.as_str()) && !has_own_value {
            entry.warn(format!("no service uses `{name}`; write `${{{name}}}` where it belongs, or remove it"));
        }
        // A model could learn a withheld value from the warning that a guess at it causes.
        let values = root.import.supplied.development_values(name.as_str(), None);
        let copies: Vec<_> = services.iter().filter(|service| spells_out(service, &values)).collect();
        if !copies.is_empty() && !root.import.request.is_confined {
            entry.warn(format!(
                "the development value of `{name}` is not used, but {} has it written out, and would not get the \
                 secret; write `${{{name}}}` in its place",
                listed(copies.iter().map(|service| &service.member.name))
            ));
        }
        sources.insert(name, source);
    }
    sources
}

/// The names that these services have marks for.
pub(super) fn names_used_by<'v, 's: 'v, 'a: 's>(
    services: impl IntoIterator<Item = &'v Service<'s, 'a>>,
) -> BTreeSet<String> {
    let values = services.into_iter().flat_map(|service| service.draft.document.values());
    let texts = values.flat_map(texts_in);
    texts.flat_map(|(_, text)| marked_names(text).map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// Whether a service has one of these values as a password, or as a text that is no coincidence.
pub(super) fn spells_out(service: &Service, values: &BTreeSet<String>) -> bool {
    values.iter().filter(|value| !value.is_empty() && marked_names(value).next().is_none()).any(|value| {
        let is_distinctive = value.len() >= SHORTEST_DISTINCTIVE && !value.chars().all(char::is_alphabetic);
        let forms = [format!(":{value}@"), format!("assword={value}")];
        let holds =
            |text: &str| (is_distinctive && text.contains(value)) || forms.iter().any(|form| text.contains(form));
        service.environment.iter().any(|(name, (own, _))| own == value && sounds_secret(name))
            || service
                .draft
                .document
                .values()
                .flat_map(texts_in)
                .any(|(_, text)| holds(text) || holds(&percent_decode_str(text).decode_utf8_lossy()))
    })
}

/// A name alone, or a name that a variable gives, takes a mark where the file's text did not show one.
fn refuse_misplaced(service: &Service) {
    let field = &service.member.field;
    let supplied = &field.import.supplied;
    let arguments = service.provenance.build.iter().flat_map(|build| build.arguments.values());
    for name in arguments.flat_map(|value| marked_names(value)) {
        supplied.note_misplaced(name);
        field.get("build").unwrap_or_else(|| field.clone()).error(refusal_in_build(name));
    }
    for key in ["env", "labels"] {
        let names = service.draft.document.get(key).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        for name in names.flat_map(|name| marked_names(name)).filter(|name| supplied.has(name)) {
            field.error(format!("`{name}` stands in the name of a variable or a label; write `NAME=${{{name}}}`"));
        }
    }
}
