//! The label that tells an undo from a restart.
//!
//! Both add a release of the manifest that ran before, but only an undo replaces the failed manifest that Fred v0.13
//! has stored. So an undo carries a label that no other command has. A restart copies the label of the release that it
//! restarts. The label alone is no change to the app.

use purser_protocol::{
    manifest::{self, MAX_UPDATE_BYTES},
    provider::IdempotencyKey,
};
use serde_json::{Map, Value, json};

use super::manifest_diff::is_same_manifest;
use crate::model::spec::UNDO_LABEL;

/// Marks are mostly compared, so one of a later version serves as well.
#[derive(PartialEq, Eq)]
pub(crate) struct UndoMark(Value);

impl UndoMark {
    pub(crate) fn of_command(key: IdempotencyKey) -> Self {
        Self(json!({"version": 1, "command": key}))
    }

    /// The mark for a command, if it needs one. A provider goes on listing a release whose job failed as one that
    /// worked, so whatever is sent next says otherwise, whether or not it is an undo.
    pub(crate) fn for_next_release(undo: Option<IdempotencyKey>, failed_job: Option<u64>) -> Option<Self> {
        let mut mark = undo.map_or_else(|| Self(json!({"version": 1})), Self::of_command);
        failed_job.into_iter().for_each(|release| mark.0["failed_job"] = release.into());
        (undo.is_some() || failed_job.is_some()).then_some(mark)
    }

    /// The release in which a job had failed when this manifest was sent.
    pub(crate) fn failed_job_before(manifest: &[u8]) -> Option<u64> {
        Self::any_in(manifest)?.0["failed_job"].as_u64()
    }

    pub(crate) fn is_of_command(&self, key: IdempotencyKey) -> bool {
        self.0["command"] == json!(key)
    }

    /// `None` unless it is an undo.
    pub(crate) fn in_manifest(manifest: &[u8]) -> Option<Self> {
        Self::any_in(manifest).filter(|mark| mark.0["failed_job"].is_null() || !mark.0["command"].is_null())
    }

    fn any_in(manifest: &[u8]) -> Option<Self> {
        manifest::label(manifest, UNDO_LABEL).map(|label| Self(serde_json::from_str(&label).unwrap_or(label.into())))
    }

    /// The manifest with this mark in place of any other. `None` if a provider's limits leave no room for it.
    pub(crate) fn added_to(&self, manifest: &str) -> Option<String> {
        let unmarked: Value = serde_json::from_str(&Self::removed_from(manifest)).ok()?;
        let on_service = |index: usize| {
            let mut document = unmarked.clone();
            let labels = services_in(&mut document).into_iter().nth(index)?.entry("labels").or_insert(Value::Null);
            if labels.is_null() {
                *labels = json!({});
            }
            labels.as_object_mut()?.insert(UNDO_LABEL.to_owned(), self.0.to_string().into());
            Some(document.to_string())
        };
        (0..)
            .map_while(on_service)
            .find(|marked| marked.len() <= MAX_UPDATE_BYTES && is_same_manifest(marked.as_bytes(), manifest.as_bytes()))
    }

    /// A manifest that has no mark keeps its bytes.
    pub(crate) fn removed_from(manifest: &str) -> String {
        if Self::any_in(manifest.as_bytes()).is_none() {
            return manifest.to_owned();
        }
        let Ok(mut document) = serde_json::from_str::<Value>(manifest) else { return manifest.to_owned() };
        for service in services_in(&mut document) {
            if let Some(Value::Object(labels)) = service.get_mut("labels") {
                labels.shift_remove(UNDO_LABEL);
            }
        }
        document.to_string()
    }
}

fn services_in(document: &mut Value) -> Vec<&mut Map<String, Value>> {
    if document.get("services").is_none() {
        return Vec::from_iter(document.as_object_mut());
    }
    let stack = document.get_mut("services").and_then(Value::as_object_mut);
    stack.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut).collect()
}
