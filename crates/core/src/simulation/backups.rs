//! What launchers and a repository would hold, worked out from the starts in the sandbox's ledger.

use std::sync::Mutex;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use purser_protocol::{Clock, LeaseUuid, MetaHash, Response};
use purser_sandbox::{LeaseRecord, Ledger, StartRecord};
use serde_json::Value;

use super::{process::Process, script::Step};
use crate::{
    BackupSnapshot, Repositories, Repository, RepositoryError, RepositoryFault, SecretName, SecretValue, SnapshotId,
    SnapshotKind,
    model::{
        Arrival,
        launcher::{TaskReport, Wishes, backed_up_volumes},
    },
    plan::services_of,
};

/// How long a snapshot or a restore takes.
const TASK: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BackupTrouble {
    SnapshotFails,
    RestoreFails,
    Unreachable,
    /// The snapshots are listed, and their data cannot be read back.
    Damaged,
}

#[derive(Default)]
pub(super) struct Backups {
    pub(super) trouble: Mutex<Option<BackupTrouble>>,
}

/// A snapshot, with the start of a lease in which it was taken.
pub(super) struct TakenSnapshot {
    pub(super) snapshot: BackupSnapshot,
    pub(super) lease: LeaseUuid,
}

/// What each service of a manifest asks of its launcher.
pub(super) fn wishes_in(manifest: &[u8]) -> Vec<(String, Wishes)> {
    services_of(manifest)
        .unwrap_or_default()
        .iter()
        .map(|service| (service.name.clone(), Wishes::of(service)))
        .collect()
}

pub(super) fn runs_the_app(start: &StartRecord) -> bool {
    wishes_in(&start.manifest).iter().any(|(_, wishes)| !wishes.held)
}

/// Whether its containers have run for long enough to end a task.
pub(super) fn has_had_time(start: &StartRecord, now: Timestamp) -> bool {
    !start.has_failed && start.until.unwrap_or(now) >= start.at + TASK
}

/// One for each start of the app, and one for each hold that asks for it. Oldest first.
pub(super) fn snapshots_in(ledger: &Ledger, now: Timestamp) -> Vec<TakenSnapshot> {
    let mut taken = Vec::new();
    for lease in &ledger.leases {
        for (index, start) in lease.starts.iter().enumerate().filter(|(_, start)| has_had_time(start, now)) {
            let volumes = backed_up_volumes(&start.manifest);
            let wishes = if volumes.is_empty() { Vec::new() } else { wishes_in(&start.manifest) };
            let saves = |it: &Wishes| !it.held || (it.snapshot_as.is_some() && it.restore.is_none());
            for (service, wishes) in wishes.into_iter().filter(|(_, it)| saves(it)) {
                let Some(paths) = volumes.get(&service) else { continue };
                let id = MetaHash::of(format!("{} {index} {service}", lease.uuid).as_bytes()).to_string();
                let kind = if wishes.held { SnapshotKind::Cold } else { SnapshotKind::Live };
                let mut snapshot = BackupSnapshot::new(id.parse().unwrap(), service, start.at, kind);
                (snapshot.tag, snapshot.paths) = (wishes.snapshot_as, paths.clone());
                taken.push(TakenSnapshot { snapshot, lease: lease.uuid });
            }
        }
    }
    taken.sort_by_key(|taken| taken.snapshot.taken_at);
    taken
}

/// The snapshots from which a lease's volumes were filled to the end, before `time`.
pub(super) fn restored_on(lease: &LeaseRecord, time: Timestamp) -> Vec<SnapshotId> {
    let starts = lease.starts.iter().filter(|start| start.at < time && has_had_time(start, time));
    starts.flat_map(|start| wishes_in(&start.manifest)).filter_map(|(_, wishes)| Some(wishes.restore?.id)).collect()
}

impl Backups {
    fn has(&self, trouble: BackupTrouble) -> bool {
        *self.trouble.lock().unwrap() == Some(trouble)
    }

    /// Adds the launchers' lines to a provider's reply with a lease's logs.
    pub(super) fn add_task_lines(&self, reply: &mut Response, lease: &LeaseRecord, now: Timestamp) {
        let Some(start) = lease.starts.iter().rfind(|start| !start.has_failed) else { return };
        let Ok(mut body) = serde_json::from_slice::<Value>(&reply.body) else { return };
        if reply.status != 200 || !has_had_time(start, now) {
            return;
        }
        for (service, wishes) in wishes_in(&start.manifest) {
            let has_failed = match (&wishes.snapshot_as, &wishes.restore) {
                (None, None) => continue,
                (Some(_), None) => self.has(BackupTrouble::SnapshotFails),
                (_, Some(_)) => self.has(BackupTrouble::RestoreFails),
            };
            let outcome = if has_failed { Err("no space left") } else { Ok(()) };
            body["logs"][format!("{service}/0")] = TaskReport::line_for(&start.manifest, &service, outcome).into();
        }
        reply.body = body.to_string().into();
    }
}

impl Process {
    async fn ask_repository<T>(
        &self,
        trouble: BackupTrouble,
        answer: impl FnOnce() -> T,
    ) -> Result<T, RepositoryError> {
        let ask = async {
            match self.world.backups.has(trouble) {
                true => Err(RepositoryError::new(RepositoryFault::Unreachable, "the repository cannot be used")),
                false => Ok(answer()),
            }
        };
        self.step(Step::Read, ask).await
    }
}

#[async_trait]
impl Repositories for Process {
    async fn snapshots(&self, _: &Repository) -> Result<Vec<BackupSnapshot>, RepositoryError> {
        let list = || snapshots_in(&self.world.ledger(), self.world.clock.now());
        Ok(self.ask_repository(BackupTrouble::Unreachable, list).await?.into_iter().map(|it| it.snapshot).collect())
    }

    async fn create(&self, _: &Repository) -> Result<(), RepositoryError> {
        self.ask_repository(BackupTrouble::Unreachable, || ()).await
    }

    async fn secrets(
        &self,
        _: &Repository,
        _: &BackupSnapshot,
    ) -> Result<std::collections::BTreeMap<SecretName, SecretValue>, RepositoryError> {
        self.ask_repository(BackupTrouble::Unreachable, Default::default).await
    }

    async fn verify(&self, _: &Repository, snapshot: &BackupSnapshot) -> Result<(), RepositoryError> {
        self.ask_repository(BackupTrouble::Damaged, || self.log(format_args!("verifies {}", snapshot.id))).await
    }
}

pub(super) fn has_only_been_held(lease: &LeaseRecord) -> bool {
    !lease.starts.is_empty()
        && !lease.starts.iter().any(runs_the_app)
        && lease.uploaded.as_deref().is_some_and(|manifest| Arrival::of(manifest).is_some())
}
