//! Giving a new lease its data.
//!
//! The lease starts with every service held. Then, by one update each:
//!
//! 1. The old lease is held, and takes a cold snapshot.
//! 2. The new lease, still held, is filled from that snapshot.
//! 3. The new lease runs the app.
//!
//! Each step is chosen from the two leases' releases, so any machine can take the next one. A failure before the third
//! closes the new lease and only then starts the old one again, so no machine can start both. From the third on, the new
//! lease may take writes, even in a start that fails.

mod failed_start;
mod going_back;
mod plain;
mod review;
mod shared_names;
mod source;
mod tasks;

use purser_protocol::{LeaseUuid, text::clean};

pub(crate) use plain::move_app;
pub(crate) use review::allow_repository;
pub(super) use review::{review_held_leases, snapshots_for_spec};

use super::launch::{FailedStep, LeaseLaunch, RunningLease};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    flows::{address::read_address, maintenance::roll_out},
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{
        AppValues, Arrival, BackupSnapshot, Error, ErrorKind, SnapshotId, SnapshotIds, Step,
        launcher::backed_up_volumes, manifest_awaiting_data, manifest_without_move, seconds_between,
    },
    money::Approved,
    plan::{ProviderReleases, no_release_error, read_settled_releases, time_to_copy},
};

/// The new lease takes two updates. Any more mean that another client keeps coming between.
const MAX_LOOKS: usize = 8;
/// For how long a look at the new lease is relied on after its provider has fallen silent.
const LOOK_SECONDS: u64 = 180;

/// One lease of a move, as its provider has just shown it.
struct LeaseInMove {
    uuid: LeaseUuid,
    provider_url: String,
    now: ProviderReleases,
    manifest: Vec<u8>,
}

impl LeaseLaunch<'_> {
    /// Ends with the app running on this lease.
    pub(super) async fn bring_data(&mut self, running: &mut RunningLease) -> Result<(), FailedStep> {
        if !self.deployment.brings_data {
            return Ok(());
        }
        Box::pin(self.take_steps(running)).await.map_err(|error| (Step::Poll, error))?;
        *running = self.wait().await.map_err(|error| (Step::Poll, error))?;
        Ok(())
    }

    async fn take_steps(&mut self, running: &RunningLease) -> Result<(), Error> {
        for _ in 0..MAX_LOOKS {
            let new = self.read_lease_in_move(self.lease, self.deployment.provider_url.clone()).await?;
            self.take_note_of(&new.now);
            let Some(arrival) = Arrival::of(&new.manifest) else {
                self.deployment.manifest = String::from_utf8_lossy(&new.manifest).into_owned();
                return Ok(());
            };
            let failed_start = new.now.failed_start();
            // Another machine's request has landed late, and holds an app that had started.
            if new.now.awaited_data().is_none() && failed_start.is_none() {
                Box::pin(self.start_app(&new, running)).await?;
                continue;
            }
            let failed = new.now.releases.iter().find(|release| release.status == "failed");
            if let Some(version) = failed_start.or(failed.map(|release| release.version)) {
                return Err(Error::new(ErrorKind::ReleaseFailed, format!("release {version} of the new lease failed")));
            }
            let prepared = match &arrival.filling {
                None => Box::pin(self.begin_filling(&new, arrival.clone())).await,
                Some(filling) => Box::pin(self.await_filling(&new, &arrival, filling)).await,
            };
            match prepared {
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted(_)) => return Err(error),
                // Another machine has got further.
                Err(_) if self.has_taken_over().await => {}
                Err(error) => return Err(error),
                Ok(()) if arrival.filling.is_none() => {}
                Ok(()) => {
                    if let Err(error) = Box::pin(self.start_app(&new, running)).await {
                        Box::pin(self.hold_after_failed_job(&new, arrival)).await?;
                        return Err(error);
                    }
                }
            }
        }
        Err(Error::new(ErrorKind::Unconfirmed, "another client keeps changing the app"))
    }

    async fn begin_filling(&mut self, new: &LeaseInMove, arrival: Arrival) -> Result<(), Error> {
        let places = backed_up_volumes(&new.manifest);
        let carried = arrival.source.iter().flat_map(|source| &source.volumes);
        for (service, path) in carried.flat_map(|(service, paths)| paths.iter().map(move |path| (service, path))) {
            if !places.get(service).is_some_and(|places| places.contains(path)) {
                let message = format!("the new lease has no volume for {} in `{}`", clean(path), clean(service));
                return Err(Error::new(ErrorKind::VerificationFailed, message));
            }
        }
        // This also shows that the repository answers, before anything is stopped.
        let mut snapshots = self.find_snapshots(&new.manifest, &arrival.chosen).await?;
        Box::pin(self.end_spare_leases()).await?;
        #[cfg(test)]
        let arrival = if Sabotage::StartBesideOldLease.is_on() { Arrival::default() } else { arrival };
        if let Some(source) = &arrival.source {
            let cold = Box::pin(self.take_cold_snapshots(source, new)).await?;
            snapshots.extend(cold.into_iter().filter(|cold| !arrival.chosen.contains_key(&cold.service)));
        }
        #[cfg(test)]
        snapshots.retain(|_| !Sabotage::StartBeforeRestore.is_on());
        let filling = snapshots.iter().map(|snapshot| (snapshot.service.clone(), snapshot.id.clone())).collect();
        let manifest =
            manifest_awaiting_data(&new.manifest, &Arrival { filling: Some(filling), ..arrival }, &snapshots)?;
        self.deploy.session.notice("filling the new lease's volumes");
        self.release(new, manifest, "fill the volumes from the backup").await
    }

    async fn await_filling(
        &mut self,
        new: &LeaseInMove,
        arrival: &Arrival,
        filling: &SnapshotIds,
    ) -> Result<(), Error> {
        let snapshots = self.find_snapshots(&new.manifest, filling).await?;
        self.await_task(new, filling.keys().collect(), "restore", time_to_copy(&snapshots)).await?;
        Box::pin(self.require_source_held(arrival)).await
    }

    /// A provider goes on running the services that do not wait for the job, and the old lease must not start beside them.
    async fn hold_after_failed_job(&self, before: &LeaseInMove, arrival: Arrival) -> Result<(), Error> {
        let Ok(new) = self.read_lease_in_move(self.lease, before.provider_url.clone()).await else { return Ok(()) };
        if new.now.failed_job.is_none() || new.now.latest() != before.now.latest() + 1 {
            return Ok(());
        }
        let arrival = Arrival { failed_start: Some(new.now.latest()), ..arrival };
        self.release(&new, manifest_awaiting_data(&before.manifest, &arrival, &[])?, "hold the app again").await
    }

    fn take_note_of(&mut self, now: &ProviderReleases) {
        self.seen_unstarted_at = now.has_only_awaited_data().then(|| self.deploy.session.clock.now());
    }

    /// For when the lease's provider no longer says. An older look is no proof, since another machine can start the app.
    pub(super) fn is_known_unstarted(&self) -> bool {
        self.seen_unstarted_at.is_some_and(|at| seconds_between(at, self.deploy.session.clock.now()) < LOOK_SECONDS)
    }

    async fn start_app(&mut self, new: &LeaseInMove, running: &RunningLease) -> Result<(), Error> {
        let session = &self.deploy.session;
        let mut manifest = manifest_without_move(&new.manifest)?;
        let values = AppValues::of(manifest.as_bytes())?;
        // A custom domain is the app's address although it has yet to move here. A provider's name is one lease's.
        if let Some(service) = &values.address_service
            && values.address.as_ref().is_none_or(|address| address.lease.is_some())
        {
            let read = read_address(session, &running.lease, &new.provider_url, service, &new.now);
            let unknown = || Error::new(ErrorKind::Unconfirmed, "the provider did not give the new lease's address");
            let address = session.call.race(Box::pin(read)).await?.ok_or_else(unknown)?;
            manifest = values.with_address(address).refill(manifest.as_bytes())?;
        }
        session.notice("starting the app on its data");
        self.seen_unstarted_at = None;
        self.release(new, manifest, Rollout::START_OF_MOVED_APP).await
    }

    async fn read_lease_in_move(&self, uuid: LeaseUuid, provider_url: String) -> Result<LeaseInMove, Error> {
        let session = &self.deploy.session;
        let read = read_settled_releases(session, &provider_url, uuid, self.deploy.ready_timeout);
        let now = session.call.race(Box::pin(read)).await?;
        let (_, manifest) = now.good().ok_or_else(|| no_release_error(uuid, ErrorKind::Unconfirmed))?;
        Ok(LeaseInMove { uuid, provider_url, now, manifest })
    }

    /// Sends an update. Whether it worked or another client came first, the next look shows what runs.
    async fn release(&self, lease: &LeaseInMove, manifest: String, change: &str) -> Result<(), Error> {
        let session = &self.deploy.session;
        let command = ReleaseCommand {
            is_undo: lease.now.is_undone_by(manifest.as_bytes()),
            ..ReleaseCommand::update(&*session.clock, lease.now.latest())
        };
        let update =
            Rollout::new(RolloutKind::Update, self.deployment.name.clone(), &lease.provider_url, manifest, command);
        let rollout = Rollout { is_step_of_move: true, changes: vec![change.to_owned()], ..update };
        let mut operation = rollout.into_operation(&*session.clock, &self.operation.lock, Some(lease.uuid));
        let approved = Approved::recorded_in(self.operation, &[])?;
        Box::pin(roll_out(session, &approved, &mut operation, self.deploy.ready_timeout)).await.map(drop)
    }

    /// Every snapshot in the repository that a manifest names.
    async fn list_snapshots(&self, manifest: &[u8]) -> Result<Vec<BackupSnapshot>, Error> {
        let session = &self.deploy.session;
        let repository = review::repository_of(manifest)?;
        session.call.race(session.repositories()?.snapshots(&repository)).await
    }

    async fn find_snapshots(&self, manifest: &[u8], ids: &SnapshotIds) -> Result<Vec<BackupSnapshot>, Error> {
        let all = self.list_snapshots(manifest).await?;
        let find = |id: &SnapshotId| {
            let gone = || Error::new(ErrorKind::NotRetained, format!("the backup no longer has the snapshot {id}"));
            all.iter().find(|snapshot| snapshot.id == *id).cloned().ok_or_else(gone)
        };
        ids.values().map(find).collect()
    }
}
