//! What a provider remembers about a lease.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::start::EXITED;
use crate::{StartCause, chain::sha256, time::Nanos, world::World};

pub(super) const TIMER: &str = "job";

/// The hash under which a manifest's bytes are stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManifestId(String);

/// Version 1 of the store lacks the fields after `commands`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Workload {
    /// The first upload. Only the ledger reads it.
    pub(crate) uploaded: Option<ManifestId>,
    /// What a sweep would start. Fred v0.13 has none for a restored lease until it is updated.
    pub(crate) stored: Option<ManifestId>,
    /// What the containers run, if they do.
    pub(crate) running: Option<ManifestId>,
    pub(super) started_at: Nanos,
    pub(super) status: Option<Status>,
    pub(crate) fail_count: u32,
    pub(super) failure: Option<Failure>,
    /// When the last run of exits began, and how long it is. Only Fred v0.14 goes by it.
    pub(super) streak: Option<(Nanos, u32)>,
    pub(super) releases: Vec<Release>,
    pub(super) job: Option<(Nanos, Job)>,
    pub(crate) retained_until: Option<Nanos>,
    /// The latest commands that came with an idempotency key.
    pub(super) commands: Vec<Command>,
    /// See [`Workload::adopted_manifest`].
    pub(super) adopted: Option<ManifestId>,
    /// Those that its containers last ran.
    pub(super) images: Images,
    /// The services that have files on disk, whether or not their images still mount them.
    pub(super) stateful: BTreeSet<String>,
    /// Whether it was started before the store recorded volumes, so that any service with disk may have data.
    #[serde(default = "yes")]
    pub(super) predates_volumes: bool,
    /// Whether a handle with [`Options::with_retention`](crate::Options::with_retention) started it.
    pub(super) is_promised_retention: bool,
    /// The custom domains that its containers were given.
    pub(super) domains: Domains,
    /// Those that the restart under way will give them, if a sweep began it.
    pub(super) attaching: Option<Domains>,
    /// The lease whose data it is being started on.
    pub(super) restoring: Option<String>,
    /// Whether another lease is being started on its retained data.
    pub(super) is_claimed: bool,
}

fn yes() -> bool {
    true
}

/// By service.
pub(super) type Images = BTreeMap<String, Image>;
/// By service.
pub(super) type Domains = BTreeMap<String, String>;

/// What an image's name led to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Image {
    /// A digest or an engine's id. It is empty for a simulated image that nobody has published.
    pub(super) id: String,
    pub(super) volumes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Provisioning,
    Ready,
    Failed,
    Restarting,
    Updating,
    Deprovisioning,
    Retained,
}

/// What the provider does next for a lease.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Job {
    /// Only version 1 of the store has this. Sweeps now have a timer of their own.
    Sweep,
    FinishStart,
    FinishRelease,
    FinishStop,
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

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Release {
    /// From 1. Version 1 of the store lacks it, and never dropped a release.
    #[serde(default)]
    pub(super) version: u64,
    /// Whether the provider wrote the manifest out from its own reading of it, and did not keep the bytes.
    #[serde(default)]
    pub(super) is_rewritten: bool,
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
    /// How many releases had been made before its own.
    pub(super) release: u64,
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

    /// What a restart, a rollback or a restore starts. It is the active release's manifest, unless a sweep has since
    /// tried the stored one: Fred v0.13 adopts that before it knows that it works.
    pub(super) fn adopted_manifest(&self) -> Option<ManifestId> {
        self.adopted.clone().or_else(|| self.active_manifest())
    }

    /// The manifest whose containers are being started, and why.
    pub(super) fn starting(&self) -> Option<(ManifestId, StartCause)> {
        let newest = || self.releases.last().map(|release| release.manifest.clone());
        Some(match self.status? {
            Status::Provisioning if self.releases.is_empty() => (self.stored.clone()?, StartCause::First),
            Status::Provisioning => (self.stored.clone()?, StartCause::Recovery),
            Status::Restarting if self.restoring.is_some() => (self.adopted.clone()?, StartCause::Restore),
            Status::Restarting if self.attaching.is_some() => (newest()?, StartCause::Domain),
            Status::Restarting => (newest()?, StartCause::Restart),
            Status::Updating => (newest()?, StartCause::Update),
            Status::Ready | Status::Failed | Status::Deprovisioning | Status::Retained => return None,
        })
    }

    /// Whether the provider has ended it, or never had anything of it.
    pub(super) fn is_torn_down(&self) -> bool {
        let is_empty = self.status.is_none() && self.stored.is_none();
        is_empty || matches!(self.job, Some((_, Job::FinishStop | Job::Forget)))
    }

    /// What is left once the provider has forgotten it.
    pub(super) fn forgotten(self) -> Self {
        Self { uploaded: self.uploaded, ..Self::default() }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status == Some(Status::Ready)
    }
}

impl World<'_> {
    pub(crate) fn workload(&self, lease: &str) -> Workload {
        let mut workload: Workload = self.store.load(&format!("workload/{lease}")).unwrap_or_default();
        for (release, position) in workload.releases.iter_mut().zip(1..) {
            release.version = release.version.max(position);
        }
        workload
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
