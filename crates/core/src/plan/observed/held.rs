//! Whether an app that its provider calls ready is only held back, for its address or for a move.

use indexmap::IndexMap;

use crate::model::{AppValues, DEPLOY, MoveMark, RESUME, Remedy, launcher::HELD_LINE};

pub(crate) const HELD_BACK: &str =
    "its services are held back, since the deploy or the move that is to start them has not been finished";

pub(crate) fn remedy_for_held_app() -> Remedy {
    Remedy::new("resume the deploy, or correct the app and deploy it again", &[RESUME, DEPLOY])
}

/// Any program could print the line, so only the manifest settles it.
pub(super) fn may_be_held(logs: &IndexMap<String, String>) -> bool {
    logs.values().any(|log| log.contains(HELD_LINE))
}

pub(super) fn is_held(manifest: &[u8]) -> bool {
    MoveMark::of(manifest).is_some() || AppValues::of(manifest).is_ok_and(|values| values.awaits_address())
}
