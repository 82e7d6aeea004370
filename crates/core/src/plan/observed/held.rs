//! Whether an app that its provider calls ready is only held back, and still awaits its address.

use indexmap::IndexMap;

use crate::model::{AppValues, DEPLOY, RESUME, Remedy, launcher::HELD_LINE};

pub(crate) const HELD_BACK: &str =
    "its services are held back, since the update that gives it its address has not worked";

pub(crate) fn remedy_for_held_app() -> Remedy {
    Remedy::new("resume the deploy, or correct the app and deploy it again", &[RESUME, DEPLOY])
}

/// Any program could print the line, so only the manifest settles it.
pub(super) fn may_be_held(logs: &IndexMap<String, String>) -> bool {
    logs.values().any(|log| log.contains(HELD_LINE))
}

pub(super) fn awaits_address(manifest: &[u8]) -> bool {
    AppValues::of(manifest).is_ok_and(|values| values.awaits_address())
}
