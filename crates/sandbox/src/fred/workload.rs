//! What a provider remembers about a lease.

use serde::{Deserialize, Serialize};

use super::containers::EXITED;
use crate::{chain::sha256, time::Nanos, world::World};

pub(super) const TIMER: &str = "job";

/// The hash under which a manifest's bytes are stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManifestId(String);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Workload {
    /// The first upload. Only the ledger reads it.
    pub(crate) uploaded: Option<ManifestId>,
    /// What a sweep would start.
    pub(crate) stored: Option<ManifestId>,
    /// What the containers run, if they do.
    pub(crate) running: Option<ManifestId>,
    pub(super) started_at: Nanos,
    pub(super) status: Option<Status>,
    pub(crate) fail_count: u32,
    pub(super) failure: Option<Failure>,
    /// When the present run of failures began, and how long it is.
    pub(super) streak: Option<(Nanos, u32)>,
    pub(super) releases: Vec<Release>,
    pub(super) job: Option<(Nanos, Job)>,
    pub(super) retained_until: Option<Nanos>,
    /// The latest commands that came with an idempotency key.
    pub(super) commands: Vec<Command>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Provisioning,
    Ready,
    Failed,
    Restarting,
    Updating,
    Retained,
}

/// What the provider does next for a lease.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Job {
    Sweep,
    FinishStart,
    FinishRelease,
    Forget,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Failure {
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) at: Nanos,
    /// Each container's name and last words.
    pub(super) logs: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Release {
    pub(super) manifest: ManifestId,
    pub(super) status: ReleaseStatus,
    pub(super) created_at: Nanos,
    /// Reason and message.
    pub(super) failure: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ReleaseStatus {
    Deploying,
    Active,
    Superseded,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Command {
    pub(super) key: String,
    /// An update's manifest. A restart has none.
    pub(super) manifest: Option<ManifestId>,
    /// The index of the release that it made.
    pub(super) release: usize,
}

impl ManifestId {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(sha256(bytes)))
    }
}

impl Failure {
    pub(super) fn unexpected_exit(at: Nanos, logs: Vec<(String, String)>) -> Self {
        Self { reason: EXITED.into(), message: "container exited unexpectedly".into(), at, logs }
    }
}

impl Workload {
    pub(super) fn active_manifest(&self) -> Option<ManifestId> {
        let active = self.releases.iter().rfind(|release| release.status == ReleaseStatus::Active);
        active.map(|release| release.manifest.clone())
    }

    /// The manifest whose containers are being started.
    pub(super) fn starting(&self) -> Option<&ManifestId> {
        match self.status? {
            Status::Provisioning => self.stored.as_ref(),
            Status::Restarting | Status::Updating => self.releases.last().map(|release| &release.manifest),
            Status::Ready | Status::Failed | Status::Retained => None,
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status == Some(Status::Ready)
    }
}

impl World<'_> {
    pub(crate) fn workload(&self, lease: &str) -> Workload {
        self.store.load(&format!("workload/{lease}")).unwrap_or_default()
    }

    pub(super) fn save_workload(&mut self, lease: &str, workload: &Workload) {
        self.store.save(&format!("workload/{lease}"), workload);
        if let Some((due, _)) = workload.job {
            self.set_timer(due, &format!("{TIMER}/{lease}"));
        }
    }

    pub(super) fn keep_manifest(&mut self, bytes: &[u8]) -> ManifestId {
        let id = ManifestId::of(bytes);
        self.store.set(&format!("manifest/{}", id.0), Some(bytes.to_vec()));
        id
    }

    pub(crate) fn manifest_bytes(&self, id: &ManifestId) -> Vec<u8> {
        self.store.get(&format!("manifest/{}", id.0)).unwrap_or_default()
    }
}
