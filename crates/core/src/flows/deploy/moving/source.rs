//! The old lease's part in a move: it is held, takes its cold snapshots, and stays held.

use purser_protocol::{LeaseUuid, chain::LeaseState, text::clean};

use super::{LeaseInMove, review::repository_of};
use crate::{
    flows::deploy::{handover::HandoverOutcome, launch::LeaseLaunch},
    journal::{MoveRole, Succession},
    model::{
        Arrival, BackupSnapshot, Error, ErrorKind, MoveSource, SnapshotKind, Volumes, manifest_held_for, tag_of_move_to,
    },
    plan::{last_snapshots, time_to_copy},
};

impl LeaseLaunch<'_> {
    /// Another machine may still be about to start the new lease of an earlier move, so that goes first.
    pub(super) async fn end_spare_leases(&mut self) -> Result<(), Error> {
        let Some(mut spares) = self.deployment.succession.clone() else { return Ok(()) };
        spares.premises.retain(|premise| premise.role == Some(MoveRole::Spare));
        let leases: Vec<_> = spares.premises.iter().map(|premise| premise.lease).collect();
        if leases.is_empty() {
            return Ok(());
        }
        match self.hand_over(&Succession { leases, moves: Vec::new(), ..spares }).await? {
            HandoverOutcome::Done => Ok(()),
            HandoverOutcome::Outdated(why) => Err(changed(why)),
        }
    }

    pub(super) async fn take_cold_snapshots(
        &mut self,
        source: &MoveSource,
        new: &LeaseInMove,
    ) -> Result<Vec<BackupSnapshot>, Error> {
        let mut last = last_snapshots(&self.list_snapshots(&new.manifest).await?);
        last.retain(|snapshot| source.volumes.contains_key(&snapshot.service));
        let mut old = self.read_source(source.lease).await?;
        if old.now.since_hold_for(self.lease).next().is_none() {
            if old.now.is_on_last_chance() && old.now.held_for().is_none() {
                Box::pin(self.verify_snapshots(source, &last, new)).await?;
                old = self.read_source(source.lease).await?;
            }
            Box::pin(self.hold(source, &old, new)).await?;
            old = self.read_source(source.lease).await?;
        }
        if !old.now.has_stayed_held_for(self.lease) {
            return Err(not_held(old.uuid));
        }
        self.await_task(&old, source.volumes.keys().collect(), "snapshot", time_to_copy(&last)).await?;
        self.find_cold_snapshots(&new.manifest, &source.volumes, &tag_of_move_to(self.lease)).await
    }

    /// The first snapshot of each service that has this tag, in the repository that the manifest names.
    pub(super) async fn find_cold_snapshots(
        &self,
        manifest: &[u8],
        volumes: &Volumes,
        tag: &str,
    ) -> Result<Vec<BackupSnapshot>, Error> {
        let all = self.list_snapshots(manifest).await?;
        let cold = |(service, paths): (&String, &Vec<String>)| {
            let mut own = all.iter().filter(|found| found.service == *service && found.tag.as_deref() == Some(tag));
            let whole = own
                .find(|found| found.kind == SnapshotKind::Cold && paths.iter().all(|path| found.paths.contains(path)));
            let message = format!("the repository has no whole cold snapshot of `{}`", clean(service));
            whole.cloned().ok_or_else(|| Error::new(ErrorKind::VerificationFailed, message))
        };
        volumes.iter().map(cold).collect()
    }

    async fn hold(&self, source: &MoveSource, old: &LeaseInMove, new: &LeaseInMove) -> Result<(), Error> {
        let session = &self.deploy.session;
        let in_service = old.now.last_in_service().filter(|_| old.now.is_still_app_of(source.release));
        let Some((_, manifest)) = in_service else {
            return Err(changed(format!("lease {} has been changed since the move was approved", old.uuid)));
        };
        if let Some(other) = old.now.held_for().filter(|other| *other != self.lease)
            && !session.own_lease(other).await?.state.is_terminal()
        {
            return Err(changed(format!("another client is moving the app to lease {other}")));
        }
        let held = manifest_held_for(self.lease, &manifest, &new.manifest, &source.volumes, &[])?;
        session.notice("stopping the app for a snapshot of its data");
        self.release(old, held, "hold the app for a move").await
    }

    /// If the update that holds the lease fails, that may be its end, and these snapshots all that is left.
    async fn verify_snapshots(
        &self,
        source: &MoveSource,
        last: &[BackupSnapshot],
        new: &LeaseInMove,
    ) -> Result<(), Error> {
        let session = &self.deploy.session;
        let mut premises = self.deployment.succession.iter().flat_map(|succession| &succession.premises);
        let is_loss_accepted = premises.any(|premise| premise.lease == source.lease && premise.is_loss_accepted);
        if last.len() < source.volumes.len() && !is_loss_accepted {
            return Err(changed(format!("lease {} has no failure to spare, and no snapshot yet", source.lease)));
        }
        let repository = repository_of(&new.manifest)?;
        for snapshot in last {
            session.notice(format!("reading the snapshot {} back", snapshot.id.short()));
            session.call.race(session.repositories()?.verify(&repository, snapshot)).await?;
        }
        Ok(())
    }

    /// The last look before the app starts on the new lease.
    pub(super) async fn require_source_held(&self, arrival: &Arrival) -> Result<(), Error> {
        let session = &self.deploy.session;
        let mut replaced = self.deployment.succession.iter().flat_map(|succession| &succession.leases);
        let Some(&uuid) = replaced.find(|lease| Some(**lease) == arrival.source_lease()) else { return Ok(()) };
        let lease = session.own_lease(uuid).await?;
        if lease.state.is_terminal() {
            // A provider always gives a reason, and the cold snapshot has all that its lease had.
            return lease.reason.map(drop).ok_or_else(|| changed("the app was taken down meanwhile".to_owned()));
        }
        match self.read_lease_in_move(uuid, session.provider_url(&lease).await?).await {
            Ok(old) if !old.now.has_stayed_held_for(self.lease) => Err(not_held(uuid)),
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted(_)) => Err(error),
            // purser ends a hold only once this lease is closed, so the app need not wait for a provider that is silent.
            Ok(_) | Err(_) => Ok(()),
        }
    }

    pub(super) async fn read_source(&self, uuid: LeaseUuid) -> Result<LeaseInMove, Error> {
        let session = &self.deploy.session;
        let lease = session.own_lease(uuid).await?;
        if lease.state != LeaseState::Active {
            return Err(changed(format!("lease {uuid} was {} meanwhile", lease.state)));
        }
        self.read_lease_in_move(uuid, session.provider_url(&lease).await?).await
    }
}

pub(super) fn changed(why: String) -> Error {
    Error::new(ErrorKind::AppExists, why)
}

fn not_held(lease: LeaseUuid) -> Error {
    changed(format!("lease {lease} did not stay held, so a snapshot might lack its last writes"))
}
