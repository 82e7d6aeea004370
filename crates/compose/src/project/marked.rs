//! Where a secret or the app's address may stand: only in what a container is given, and no plan shows.

use purser_core::spec::{is_address_variable, marked_names};

use crate::{convert::is_dropped_key, import::Import};

/// Why a text cannot stand under these keys, if it has a mark that could not be filled in there.
pub(super) fn refusal(import: &Import, keys: &[&str], text: &str) -> Option<String> {
    let name = marked_names(text).find(|name| import.supplied.has(name)).filter(|_| !may_hold_marks(keys))?;
    marked_names(text).for_each(|name| import.supplied.note_misplaced(name));
    Some(match keys {
        ["services", _, "build", ..] => refusal_in_build(name),
        _ => format!(
            "`{name}` is known only as the app is deployed, so it can stand only in a variable, a command, a health \
             check, a label or a config's content; write a value here"
        ),
    })
}

pub(crate) fn refusal_in_build(name: &str) -> String {
    match is_address_variable(name) {
        true => format!("an image is built before `{name}` is known; pass it under `environment`, or write a domain"),
        false => {
            format!("anyone can pull a build, so it cannot be given the secret `{name}`; pass it under `environment`")
        }
    }
}

fn may_hold_marks(keys: &[&str]) -> bool {
    match keys {
        ["services", _, "environment" | "labels" | "command" | "entrypoint", ..]
        | ["services", _, "healthcheck", "test"]
        | ["configs" | "secrets", _, "content"] => true,
        ["x-purser", ..] | ["services", _, "x-purser", ..] => false,
        ["services", _, key, ..] => key.starts_with("x-") || is_dropped_key(key),
        [key, ..] => key.starts_with("x-"),
        [] => false,
    }
}
