//! After the app has failed to start on a move's new lease.
//!
//! Some of its services may have run for minutes, and nothing shows whether they acknowledged a write. So the new lease
//! counts as having the app's last data. It is given up only once that is on the old lease's volumes again.

use super::{LeaseInMove, source::changed};
use crate::{
    flows::deploy::launch::LeaseLaunch,
    journal::conclude_failed_operation,
    model::{
        Advice, Arrival, BackupSnapshot, Error, ErrorKind, MoveSource, Step, Volumes,
        launcher::{backed_up_volumes, volumes_with_data},
        list_briefly, manifest_held_for, manifest_saving_failed_start, tag_of_failed_start,
    },
    plan::{is_same_manifest, last_snapshots, places_on_disk, time_to_copy},
};

impl LeaseLaunch<'_> {
    /// Saves what the release `start` has written, so that the new lease may be closed. Says where that is now.
    pub(super) async fn give_back_writes(&mut self, start: u64) -> Result<String, Error> {
        let new = self.read_lease_in_move(self.lease, self.deployment.provider_url.clone()).await?;
        let arrival = Arrival::of(&new.manifest).filter(|_| new.now.failed_start() == Some(start));
        let arrival = arrival.ok_or_else(|| changed("another client has changed the app".to_owned()))?;
        let source = arrival.source.clone().ok_or_else(|| no_way_back("the app has no other lease".to_owned()))?;
        // A later move may have brought it writes that are newer than the snapshot of this start.
        if new.now.has_been_held_since(start) {
            return Err(no_way_back("the new lease has been part of another move since".to_owned()));
        }
        let old = self.read_held_source(&source).await?;
        // Writes on top of an earlier snapshot must not replace the present data, so they only go to the backup.
        let is_present_data = arrival.chosen.is_empty();
        let saved = if is_present_data { source.volumes.clone() } else { backed_up_volumes(&new.manifest) };
        let on_disk = places_on_disk(&self.deploy.session, volumes_with_data(&new.manifest), &self.deployment.items);
        require_among(&on_disk, &saved, "the old lease has no place for all data of")?;
        if is_present_data {
            // A restore empties each volume of its service.
            let mut emptied = backed_up_volumes(&old.manifest);
            emptied.retain(|service, _| saved.contains_key(service));
            require_among(&emptied, &saved, "the old lease would lose other data of")?;
        }

        let tag = tag_of_failed_start(self.lease, start);
        let arrival = Arrival { failed_start: Some(start), ..arrival };
        let saving = manifest_saving_failed_start(&new.manifest, &arrival, &saved, &tag)?;
        if new.now.is_on_last_chance() && !is_same_manifest(&new.manifest, saving.as_bytes()) {
            return Err(no_way_back("the new lease has no failure to spare for the snapshot".to_owned()));
        }
        self.deploy.session.notice("the app did not start; saving what it wrote meanwhile");
        let new = self.release_unless_running(new, saving, "save what the failed start wrote").await?;
        let last = last_snapshots(&self.list_snapshots(&new.manifest).await?);
        self.await_task(&new, saved.keys().collect(), "snapshot", time_to_copy(&last)).await?;
        let snapshots = self.find_cold_snapshots(&new.manifest, &saved, &tag).await?;
        if is_present_data {
            Box::pin(self.refill_source(&source, &new, &snapshots)).await?;
        }
        self.saved_release = Some(new.now.latest());
        let ids = Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.id.short())).join(", ");
        Ok(match is_present_data {
            true => "What the app wrote during that start has gone back to the old lease. The data from before the \
                     move is in the backup."
                .to_owned(),
            false => format!("What the app wrote during that start is in the backup, as {ids}."),
        })
    }

    async fn refill_source(
        &mut self,
        source: &MoveSource,
        new: &LeaseInMove,
        snapshots: &[BackupSnapshot],
    ) -> Result<(), Error> {
        let old = self.read_held_source(source).await?;
        let unknown = || no_way_back(format!("lease {} does not show what it ran", old.uuid));
        let (_, in_service) = old.now.last_in_service().ok_or_else(unknown)?;
        let filling = manifest_held_for(self.lease, &in_service, &new.manifest, &source.volumes, snapshots)?;
        self.deploy.session.notice("taking the data back to the old lease");
        let old = self.release_unless_running(old, filling, "take the data back").await?;
        self.await_task(&old, source.volumes.keys().collect(), "restore", time_to_copy(snapshots)).await
    }

    async fn read_held_source(&self, source: &MoveSource) -> Result<LeaseInMove, Error> {
        let old = self.read_source(source.lease).await?;
        match old.now.has_stayed_held_for(self.lease) {
            true => Ok(old),
            false => Err(changed(format!("lease {} did not stay held, and may have writes of its own", old.uuid))),
        }
    }

    /// Gives the lease as it is once it runs this manifest.
    async fn release_unless_running(
        &self,
        lease: LeaseInMove,
        manifest: String,
        change: &str,
    ) -> Result<LeaseInMove, Error> {
        if is_same_manifest(&lease.manifest, manifest.as_bytes()) {
            return Ok(lease);
        }
        self.release(&lease, manifest.clone(), change).await?;
        let lease = self.read_lease_in_move(lease.uuid, lease.provider_url).await?;
        match is_same_manifest(&lease.manifest, manifest.as_bytes()) {
            true => Ok(lease),
            false => Err(changed(format!("another client has changed lease {}", lease.uuid))),
        }
    }

    /// The error for a failed start whose writes could not go back, for this `cause`.
    pub(super) async fn stay_on_new_lease(&mut self, failure: Error, cause: Error) -> Error {
        let lease = self.lease;
        let is_interrupted = matches!(cause.kind(), ErrorKind::Interrupted(_));
        let kind = if is_interrupted { cause.kind().clone() } else { ErrorKind::Partial(Step::Poll) };
        let message = failure.message().to_owned();
        let error = failure.wrap(kind, message).with_lease(lease).with_receipt(self.receipt.clone()).partial();
        let error = error.note(format!(
            "The app is down. Lease {lease} stays, held and billed, since it may have taken writes in that start."
        ));
        let error = error.note(format!("They cannot go back: {}.", cause.headline()));
        if is_interrupted || matches!(cause.kind(), ErrorKind::Unconfirmed | ErrorKind::QueryFailed) {
            let error = error.left_open(&self.operation.id);
            return error
                .hint("resume, or correct the app and deploy it")
                .advise(Advice::Resume)
                .advise(Advice::Deploy);
        }
        let error = error.hint("deploy a corrected app, or the earlier one; either gets the data of that lease");
        conclude_failed_operation(&self.deploy.session, self.operation, error.advise(Advice::Deploy)).await
    }
}

fn no_way_back(why: String) -> Error {
    Error::new(ErrorKind::NotRetained, why)
}

/// `problem` is followed by the services that have a volume outside `allowed`.
fn require_among(volumes: &Volumes, allowed: &Volumes, problem: &str) -> Result<(), Error> {
    let is_outside = |(service, paths): &(&String, &Vec<String>)| {
        paths.iter().any(|path| !allowed.get(*service).is_some_and(|allowed| allowed.contains(path)))
    };
    let services: Vec<_> = volumes.iter().filter(is_outside).map(|(service, _)| service).collect();
    match services.is_empty() {
        true => Ok(()),
        false => Err(no_way_back(format!("{problem} {}", list_briefly(services)))),
    }
}
