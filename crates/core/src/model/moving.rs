//! What the two leases of a move say of it, in the label `purser.move`.
//!
//! A provider keeps each release, so any machine with the wallet can tell from them how far a move has come. A manifest
//! with this label runs nothing of the app.

use std::collections::BTreeMap;

use purser_protocol::{LeaseUuid, manifest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{SnapshotId, error::Error, launcher::services_in};

pub(crate) const MOVE_LABEL: &str = "purser.move";
/// The reason with which a new lease is closed that has nothing which the old one lacks.
/// The chain keeps it after the provider has forgotten.
pub(crate) const CALLED_OFF: &str = "purser called off the move to it";
const MOVED_TO: &str = "purser moved its data to lease ";
const VERSION: u64 = 1;

/// Folders, by their service.
pub(crate) type Volumes = BTreeMap<String, Vec<String>>;
/// One snapshot for each service.
pub(crate) type SnapshotIds = BTreeMap<String, SnapshotId>;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MoveMark {
    /// The old lease is held, so that its data can go to this one.
    HeldFor(LeaseUuid),
    /// The new lease is held until it has its data.
    Arrival(Arrival),
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Arrival {
    /// The lease that is held, and whose cold snapshots are taken, before this one is filled.
    pub(crate) source: Option<MoveSource>,
    /// The snapshots to start from. If there are none, those are the source's cold ones.
    pub(crate) chosen: SnapshotIds,
    /// What its volumes are being filled from, once that has begun.
    pub(crate) filling: Option<SnapshotIds>,
    /// The start that had just failed when the lease was held again. If a job failed, a provider lists it as good.
    pub(crate) failed_start: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MoveSource {
    pub(crate) lease: LeaseUuid,
    /// The release that ran the app when the move was planned.
    pub(crate) release: u64,
    pub(crate) volumes: Volumes,
}

/// Which snapshot an app is to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SnapshotChoice {
    /// The last of each service, for an app that does not run.
    Last,
    /// The start of an id, as it was typed.
    Named(String),
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    #[serde(flatten)]
    mark: MoveMark,
    /// The services whose places stand-ins have taken. A lease that is restored has no earlier release to show them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<String, Value>,
}

impl Record {
    fn of(manifest: &[u8]) -> Option<Self> {
        let record: Self = serde_json::from_str(&manifest::label(manifest, MOVE_LABEL)?).ok()?;
        (record.version == VERSION).then_some(record)
    }
}

/// The services that a held lease ran before stand-ins took their places.
pub(super) fn replaced_services(manifest: &[u8]) -> BTreeMap<String, Value> {
    Record::of(manifest).map(|record| record.replaced).unwrap_or_default()
}

impl MoveMark {
    pub(crate) fn of(manifest: &[u8]) -> Option<Self> {
        Record::of(manifest).map(|record| record.mark)
    }

    /// A lease with a mark of a later release must not be taken for one that may run its app.
    pub(crate) fn require_readable(manifest: &[u8]) -> Result<(), Error> {
        if manifest::label(manifest, MOVE_LABEL).is_none() || Self::of(manifest).is_some() {
            return Ok(());
        }
        Err(Error::invalid("the app is being moved in a way that this purser cannot read")
            .hint("use the release of purser that began the move, or a later one"))
    }

    /// The manifest with this mark in place of any other.
    pub(crate) fn added_to(&self, manifest: String) -> String {
        self.added_with(manifest, BTreeMap::new())
    }

    /// The same, for a manifest in which stand-ins have `replaced` these services.
    pub(super) fn added_with(&self, manifest: String, replaced: BTreeMap<String, Value>) -> String {
        let Ok(mut document) = serde_json::from_str::<Value>(&manifest) else { return manifest };
        let mut label = Some(json!(Record { version: VERSION, mark: self.clone(), replaced }).to_string());
        for (_, service) in services_in(&mut document) {
            remove_move_mark(service);
            if let Some(label) = label.take() {
                service["labels"][MOVE_LABEL] = label.into();
            }
        }
        document.to_string()
    }
}

pub(super) fn remove_move_mark(service: &mut Value) {
    if let Some(labels) = service.get_mut("labels").and_then(Value::as_object_mut) {
        labels.shift_remove(MOVE_LABEL);
    }
}

impl Arrival {
    pub(crate) fn of(manifest: &[u8]) -> Option<Self> {
        match MoveMark::of(manifest)? {
            MoveMark::Arrival(arrival) => Some(arrival),
            MoveMark::HeldFor(_) => None,
        }
    }

    pub(crate) fn source_lease(&self) -> Option<LeaseUuid> {
        self.source.as_ref().map(|source| source.lease)
    }

    /// Whether it starts from what was asked for. With no choice, that is the present data.
    pub(crate) fn answers(&self, choice: Option<&SnapshotChoice>) -> bool {
        match choice {
            None => self.chosen.is_empty(),
            Some(SnapshotChoice::Last) => !self.chosen.is_empty(),
            Some(SnapshotChoice::Named(start)) => self.chosen.values().any(|id| id.to_string().starts_with(start)),
        }
    }
}

/// The tag of the cold snapshots for a new lease. A lease is held only once for each successor.
pub(crate) fn tag_of_move_to(successor: LeaseUuid) -> String {
    format!("move-{successor}")
}

/// The tag of the cold snapshots that a new lease takes after the release `start` has failed.
pub(crate) fn tag_of_failed_start(lease: LeaseUuid, start: u64) -> String {
    format!("start-{start}-{lease}")
}

/// The reason with which the old lease is closed. It leads any machine from there to the newer data.
pub(crate) fn reason_of_move_to(successor: LeaseUuid) -> String {
    format!("{MOVED_TO}{successor}")
}

pub(crate) fn successor_in_reason(reason: &str) -> Option<LeaseUuid> {
    reason.strip_prefix(MOVED_TO)?.parse().ok()
}

/// Any other reason for a close is a provider's or the chain's.
pub(crate) fn is_pursers_reason(reason: &str) -> bool {
    reason == CALLED_OFF || successor_in_reason(reason).is_some()
}
