//! A lease's release history, and its limits.

use base64::prelude::*;
use purser_protocol::{manifest::Service, proto::billing::Lease};
use serde_json::{Value, json};

use super::{
    Fred,
    reports::{about, object},
    routes::{Reply, backend_failure, not_provisioned},
    workload::{Job, ManifestId, Release, ReleaseStatus, Status, Workload},
};
use crate::{
    StartCause,
    time::{DAY, Nanos, rfc3339},
    world::World,
};

const MAX_AGE: Nanos = 90 * DAY;
/// Fred v0.13 keeps any amount of history, but its API reads no more than this from its backend.
const MAX_READABLE_BYTES: usize = 8 << 20;
/// Fred v0.14 drops old releases to stay within this.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// About what a release takes as JSON, beside its manifest.
const ENTRY_BYTES: usize = 128;

impl Workload {
    /// How many releases it has ever had.
    pub(super) fn releases_made(&self) -> u64 {
        self.releases.last().map_or(0, |release| release.version)
    }

    pub(super) fn activate_newest_release(&mut self) {
        let [earlier @ .., newest] = self.releases.as_mut_slice() else { return };
        for release in earlier.iter_mut().filter(|release| release.status == ReleaseStatus::Active) {
            release.status = ReleaseStatus::Superseded;
        }
        newest.status = ReleaseStatus::Active;
    }

    pub(super) fn fail_newest_release(&mut self, reason: &str, message: &str) {
        if let Some(newest) = self.releases.last_mut() {
            newest.status = ReleaseStatus::Failed;
            newest.failure = Some((reason.to_owned(), message.to_owned()));
        }
    }
}

impl World<'_> {
    /// Begins to replace a lease's containers, for an update or a restart of any kind.
    pub(super) fn begin_release(
        &self,
        lease: &Lease,
        workload: &mut Workload,
        manifest: &ManifestId,
        cause: StartCause,
    ) {
        self.add_release(lease, workload, manifest, cause, ReleaseStatus::Deploying);
        workload.status = Some(if cause == StartCause::Update { Status::Updating } else { Status::Restarting });
        workload.job = Some((self.now + self.options.start_time, Job::FinishRelease));
    }

    pub(super) fn add_release(
        &self,
        lease: &Lease,
        workload: &mut Workload,
        manifest: &ManifestId,
        cause: StartCause,
        status: ReleaseStatus,
    ) {
        let is_from_memory = matches!(cause, StartCause::Restart | StartCause::Domain | StartCause::Restore);
        workload.releases.push(Release {
            version: workload.releases_made() + 1,
            is_rewritten: is_from_memory && self.fred_of(lease) == Fred::First,
            manifest: manifest.clone(),
            status,
            created_at: self.now,
            failure: None,
        });
        self.prune(lease, &mut workload.releases);
    }

    /// The oldest go first. The newest release and the active one always stay.
    fn prune(&self, lease: &Lease, releases: &mut Vec<Release>) {
        let active = releases.iter().rfind(|release| release.status == ReleaseStatus::Active);
        let spared = [releases.last(), active].map(|release| release.map(|release| release.version));
        let is_spared = |release: &Release| spared.contains(&Some(release.version));
        releases.retain(|release| is_spared(release) || self.now - release.created_at <= MAX_AGE);
        if self.fred_of(lease) == Fred::Second {
            let size = |release: &Release| ENTRY_BYTES + self.manifest_bytes(&release.manifest).len().div_ceil(3) * 4;
            let mut total: usize = releases.iter().map(size).sum();
            releases.retain(|release| {
                let stays = total <= MAX_KEPT_BYTES || is_spared(release);
                if !stays {
                    total -= size(release);
                }
                stays
            });
        }
    }

    pub(super) fn releases(&self, lease: &Lease) -> Reply {
        let mut workload = self.workload(&lease.uuid);
        let is_gone = workload.is_torn_down() && workload.status != Some(Status::Deprovisioning);
        if workload.status.is_none() || is_gone {
            return Err(not_provisioned());
        }
        self.prune(lease, &mut workload.releases);
        let reply = about(lease, [("releases", workload.releases.iter().map(|release| self.entry(release)).collect())]);
        if self.fred_of(lease) == Fred::First && reply.body.len() > MAX_READABLE_BYTES {
            return Err(backend_failure());
        }
        Ok(reply)
    }

    fn entry(&self, release: &Release) -> Value {
        let (reason, message) = release.failure.clone().unzip();
        let sent = self.manifest_bytes(&release.manifest);
        let manifest = if release.is_rewritten { as_stack(&sent).unwrap_or(sent) } else { sent };
        object([
            ("version", json!(release.version)),
            ("image", json!("stack")),
            ("status", json!(release.status)),
            ("created_at", json!(rfc3339(release.created_at))),
            ("reason", json!(reason)),
            ("message", json!(message)),
            ("manifest", BASE64_STANDARD.encode(manifest).into()),
        ])
    }
}

/// Fred holds every manifest as a stack, and writes it out so.
fn as_stack(manifest: &[u8]) -> Option<Vec<u8>> {
    let read: Value = serde_json::from_slice(manifest).ok()?;
    let stack = if read.get("services").is_some() { read } else { json!({"services": {Service::SINGLE_NAME: read}}) };
    Some(stack.to_string().into_bytes())
}
