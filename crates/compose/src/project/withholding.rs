//! Where a confined request may use a value from a file of variables.
//!
//! A model writes the Compose file and needs nobody's approval for a plan. So such a value may go only where no plan
//! or finding shows it, and no node, provider or registry is asked about it.

use std::ops::Range;

use crate::convert::is_dropped_key;

/// The keys of a service whose values are never shown. An image's name is shown as it was written.
const UNSHOWN_KEYS: &str = "image build environment labels env_file label_file entrypoint command healthcheck user \
    init stop_grace_period secrets configs extends container_name hostname networks deploy";

pub(super) const REFUSAL: &str =
    "a plan would show or send this before anyone approves, so here it cannot come from an env file; write the value";

/// `keys` lead to a text, or to the list that holds it. `value` is the part of the text that variables gave.
pub(super) fn is_kept_in(keys: &[&str], text: &str, value: &Range<usize>) -> bool {
    match keys {
        ["services", _, keys @ ..] => is_kept_in_service(keys, text, value),
        // A plan shows a size only if it is on offer, and so public.
        ["x-purser", "size"] => true,
        ["name" | "x-purser", ..] | ["include", "project_directory"] => false,
        _ => true,
    }
}

fn is_kept_in_service(keys: &[&str], text: &str, value: &Range<usize>) -> bool {
    match keys {
        // In `NAME=value` the name is shown.
        ["environment" | "labels"] => text.find('=').is_some_and(|sign| sign < value.start),
        // The host's side of a port or a volume is dropped, and the container's is shown.
        ["ports"] => text.rfind(':').is_some_and(|colon| value.end <= colon),
        ["volumes"] => text.find(':').is_some_and(|colon| value.end <= colon && text[colon..].starts_with(":/")),
        ["ports", "published" | "host_ip"] | ["volumes", "source"] | ["x-purser", "size"] => true,
        ["x-purser", ..] | ["deploy", "replicas"] => false,
        [key, ..] => {
            key.starts_with("x-") || is_dropped_key(key) || UNSHOWN_KEYS.split_whitespace().any(|known| known == *key)
        }
        [] => false,
    }
}
