//! What became of each lease's containers and data. The providers write it, and only the ledger reads it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, TxHash};
use serde::{Deserialize, Serialize};

use crate::{
    fred::ManifestId,
    store::Span,
    time::{Nanos, timestamp},
    world::World,
};

/// One attempt to start a lease's containers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StartRecord {
    /// When its outcome was known.
    pub at: Timestamp,
    /// When those containers stopped, unless they still run.
    pub until: Option<Timestamp>,
    /// What it started.
    pub manifest: Vec<u8>,
    /// Why.
    pub cause: StartCause,
    /// Whether it failed.
    pub has_failed: bool,
    /// By service, the digest of a published image or the engine's id for a real one. A failed start has none.
    pub images: BTreeMap<String, String>,
}

/// Why containers were started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StartCause {
    /// The lease's upload.
    First,
    /// A sweep found the app failed, and started the stored manifest.
    Recovery,
    /// The tenant's restart.
    Restart,
    /// The tenant's update.
    Update,
    /// The provider undid a restart or an update that failed.
    Rollback,
    /// The tenant's restore.
    Restore,
    /// A sweep found that a custom domain had changed.
    Domain,
}

/// A path whose files persist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Volume {
    /// The service that has it; `app` for an unnamed one.
    pub service: String,
    /// Where its containers see it.
    pub path: String,
}

/// Where a lease's data is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataState {
    /// It never had any.
    #[default]
    None,
    /// In its volumes.
    Held,
    /// The lease has ended, and its provider keeps the data for a restore.
    Retained,
    /// Its provider deleted it, or it is in no volume that the app still has.
    Destroyed,
    /// This lease took it over.
    RestoredInto(LeaseUuid),
}

/// Who or what ended a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// Its tenant closed or cancelled it, in this transaction.
    Tenant(TxHash),
    /// Its provider closed it for failing too often.
    FailureLimit,
    /// Its provider had no manifest to start it from after a crash.
    MissingManifest,
    /// Its credit ran out.
    Exhaustion,
    /// It was pending for too long.
    Expiry,
    /// Its provider rejected it, or closed it for another reason.
    Provider,
}

/// Data that an app had, and has no longer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataLoss {
    /// When.
    pub at: Timestamp,
    /// Which.
    pub volumes: Vec<Volume>,
    /// Why.
    pub cause: LossCause,
}

/// What destroyed data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LossCause {
    /// The lease ended, on a provider that retains nothing.
    Ended(Ending),
    /// New containers lack a volume that the old ones had, through an update or a tag that moved.
    Update,
    /// Nobody restored it in time.
    RetentionExpired,
    /// [`Sandbox::drop_workload`](crate::Sandbox::drop_workload).
    WorkloadDropped,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Happening {
    Started { manifest: ManifestId, cause: StartCause, images: BTreeMap<String, String>, volumes: BTreeSet<Volume> },
    FailedToStart { manifest: ManifestId, cause: StartCause },
    Stopped,
    Ended(Ending),
    Lost(LossCause, Vec<Volume>),
    RestoredFrom(String),
    RestoredInto(String),
}

/// A lease's happenings, summed up.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) starts: Vec<StartRecord>,
    pub(crate) volumes: BTreeSet<Volume>,
    pub(crate) losses: Vec<DataLoss>,
    pub(crate) ending: Option<Ending>,
    pub(crate) restored_from: Option<LeaseUuid>,
    pub(crate) restored_into: Option<LeaseUuid>,
}

impl History {
    /// Containers that ran at `time` ran no longer.
    fn stop(&mut self, time: Timestamp) {
        if let Some(last) = self.starts.iter_mut().rfind(|start| !start.has_failed) {
            last.until.get_or_insert(time);
        }
    }
}

impl World<'_> {
    pub(crate) fn note(&mut self, lease: &str, happening: Happening) {
        let prefix = prefix(lease);
        let last = self.store.first(&Span::prefix(&prefix).reversed(true));
        let number = last.and_then(|(key, _)| key[prefix.len()..].parse::<u64>().ok()).map_or(0, |last| last + 1);
        self.store.save(&format!("{prefix}{number:020}"), &(self.now, happening));
    }

    pub(crate) fn history(&self, lease: &str) -> History {
        let mut history = History::default();
        for (key, bytes) in self.store.scan(Span::prefix(&prefix(lease))) {
            let Some((time, happening)) = self.store.parse::<(Nanos, Happening)>(&key, &bytes) else { break };
            let at = timestamp(time);
            match happening {
                Happening::Started { manifest, cause, images, volumes } => {
                    history.stop(at);
                    history.volumes.extend(volumes);
                    let manifest = self.manifest_bytes(&manifest);
                    history.starts.push(StartRecord { at, until: None, manifest, cause, has_failed: false, images });
                }
                Happening::FailedToStart { manifest, cause } => {
                    let manifest = self.manifest_bytes(&manifest);
                    let images = BTreeMap::new();
                    history.starts.push(StartRecord { at, until: Some(at), manifest, cause, has_failed: true, images });
                }
                Happening::Stopped => history.stop(at),
                Happening::Ended(ending) => history.ending = Some(ending),
                Happening::Lost(cause, volumes) => history.losses.push(DataLoss { at, volumes, cause }),
                Happening::RestoredFrom(source) => history.restored_from = source.parse().ok(),
                Happening::RestoredInto(target) => history.restored_into = target.parse().ok(),
            }
        }
        history
    }
}

fn prefix(lease: &str) -> String {
    format!("history/{lease}/")
}
