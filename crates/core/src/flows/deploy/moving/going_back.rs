//! After a failure in a move: back to the old lease if that has all of the data, and otherwise nowhere.

use std::time::Duration;

use purser_protocol::{LeaseUuid, chain::LeaseState};

use crate::{
    flows::deploy::{
        call_off::SuccessorFate,
        launch::{FailedStep, LeaseLaunch, RunningLease},
        restore::await_teardown,
    },
    journal::conclude_operation,
    model::{Advice, CALLED_OFF, Error, ErrorKind, Outcome, Step, manifest_without_move},
    plan::read_provider_releases,
};

/// Another client may come between the look and the update.
const MAX_UPDATES: usize = 3;
/// How long a held app waits for its provider to stop the new lease.
const TEARDOWN: Duration = Duration::from_secs(45);

/// How the old lease stands once a move has been given up.
enum OldLease {
    /// There is none, or it has ended.
    Gone,
    InService,
    /// It is the new lease of an earlier move, and its own start had failed.
    HeldAsBefore,
    /// The lease for which it is held may have taken writes, or may yet.
    StillHeld(LeaseUuid),
}

impl LeaseLaunch<'_> {
    /// Whether a failure is a move's to deal with. A pending lease has stopped nothing.
    pub(in crate::flows::deploy) async fn has_move_begun(&self) -> bool {
        if !self.deployment.brings_data || !self.operation.is_recorded {
            return false;
        }
        let lease = self.deploy.session.chain.lease(self.lease).await.ok().flatten();
        lease.is_none_or(|lease| matches!(lease.state, LeaseState::Active | LeaseState::Closed))
    }

    pub(in crate::flows::deploy) async fn fail_move(&mut self, step: Step, error: Error) -> Error {
        if matches!(error.kind(), ErrorKind::Interrupted(_)) {
            return self.report(step, error).await.note("The app may be down until the move is resumed.");
        }
        let session = self.deploy.session.clone();
        let lease = session.chain.lease(self.lease).await.ok().flatten();
        let has_ended = lease.is_some_and(|lease| lease.state.is_terminal());
        let now = read_provider_releases(&session, &self.deployment.provider_url, self.lease).await;
        let noun = if self.deployment.replaces_any() { "move" } else { "restore" };
        let as_failure = |error: Error| {
            let message = format!("the {noun} failed: {}", error.message());
            error.wrap(ErrorKind::ReleaseFailed, message).concluded()
        };
        let mut has_started = false;
        if let Some(now) = now.as_ref().ok().filter(|now| !has_ended && now.good().is_some()) {
            self.take_note_of(now);
            has_started = now.awaited_data().is_none();
            if let Some(start) = now.failed_start().filter(|_| now.is_held_as_new_lease() && !now.is_busy()) {
                return match Box::pin(self.give_back_writes(start)).await {
                    Ok(whereabouts) => {
                        let failure = as_failure(error).note(whereabouts).hint("correct the app, and deploy it again");
                        Box::pin(self.go_back(failure)).await
                    }
                    Err(cause) => Box::pin(self.stay_on_new_lease(as_failure(error), cause)).await,
                };
            }
        }
        if !has_ended && !self.is_known_unstarted() {
            if let Some(why) = self.objection.take().filter(|_| has_started) {
                return Box::pin(self.call_off(&why)).await;
            }
            let note = match has_started {
                true => "The app has started on the new lease, so the move does not go back.",
                false => "The app may have started on the new lease, so the old one is not started again yet.",
            };
            let kind = if has_started { ErrorKind::Partial(step) } else { ErrorKind::Unconfirmed };
            let message = error.message().to_owned();
            return self.report(step, error.wrap(kind, message)).await.note(note);
        }
        Box::pin(self.go_back(as_failure(error))).await
    }

    /// Closes the new lease, starts the old one again, and adds what came of that to the error.
    async fn go_back(&mut self, error: Error) -> Error {
        let session = self.deploy.session.clone();
        let lease = self.lease;
        let error = error.with_lease(lease).with_receipt(self.receipt.clone());
        let gone_back = async {
            if let SuccessorFate::Kept(reason) = Box::pin(self.end_successor()).await? {
                let message = format!("its new lease {lease} is still open and billed, because {reason}");
                return Err(Error::new(ErrorKind::Unconfirmed, message));
            }
            Box::pin(self.put_old_lease_back()).await
        };
        let error = match gone_back.await {
            Ok(OldLease::Gone) if self.deployment.replaces_any() => error
                .note("Both its new and its old lease have ended.")
                .hint("if the app has no other lease, restore it")
                .advise(Advice::RestoreBackup),
            Ok(OldLease::Gone) => error.note("Its new lease is closed, and the backup is as it was."),
            Ok(OldLease::InService) => {
                error.note("Its new lease is closed. The old lease runs the app, with all of its data.")
            }
            Ok(OldLease::HeldAsBefore) => error
                .note("Its new lease is closed. The old lease is held as before, with all of its data.")
                .hint("correct the app, and deploy it again")
                .advise(Advice::Deploy),
            Ok(OldLease::StillHeld(successor)) => error
                .note(format!("The old lease stays held, since lease {successor} may have taken writes that it lacks."))
                .hint("deploy to start the old lease again, or start the app on a later snapshot")
                .advise(Advice::Deploy)
                .advise(Advice::RestoreSnapshot),
            Err(cause) => {
                let message = format!("{}\nAlso, the app may be down: {}", error.message(), cause.message());
                let is_interrupted = matches!(cause.kind(), ErrorKind::Interrupted(_));
                let kind = if is_interrupted { cause.kind().clone() } else { ErrorKind::Partial(Step::Handover) };
                let error = error.wrap(kind, message).left_open(&self.operation.id);
                return error.hint("resume, or deploy again").advise(Advice::Resume).advise(Advice::Deploy);
            }
        };
        match conclude_operation(&session, self.operation, Outcome::Failed, Some(error.headline().to_owned())).await {
            true => error,
            false => error.left_open(&self.operation.id),
        }
    }

    /// For a deploy whose own lease has ended.
    async fn put_old_lease_back(&self) -> Result<OldLease, Error> {
        let session = &self.deploy.session;
        let mut standing = OldLease::Gone;
        for &uuid in self.deployment.succession.iter().flat_map(|succession| &succession.leases) {
            let lease = session.own_lease(uuid).await?;
            if lease.state != LeaseState::Active {
                continue;
            }
            let old = self.read_lease_in_move(uuid, session.provider_url(&lease).await?).await?;
            if let Some(successor) = old.now.held_for() {
                let new = session.own_lease(successor).await?;
                let has_never_run =
                    new.reason.as_deref() == Some(CALLED_OFF) || (successor == self.lease && self.is_known_unstarted());
                if !new.state.is_terminal() || !has_never_run {
                    if matches!(standing, OldLease::Gone) {
                        standing = OldLease::StillHeld(successor);
                    }
                    continue;
                }
                // Until its containers have stopped, a service's name may still lead to them.
                if new.provider_uuid == lease.provider_uuid {
                    session.call.race(Box::pin(await_teardown(session, &new, &old.provider_url, TEARDOWN))).await?;
                }
            } else if old.now.awaited_data().is_some() {
                continue;
            }
            self.end_hold(uuid, &old.provider_url).await?;
            standing = if old.now.failed_start().is_some() { OldLease::HeldAsBefore } else { OldLease::InService };
        }
        Ok(standing)
    }

    /// Sends a lease the manifest from before its hold, unless it has that.
    async fn end_hold(&self, uuid: LeaseUuid, provider_url: &str) -> Result<(), Error> {
        let session = &self.deploy.session;
        for _ in 0..MAX_UPDATES {
            let old = self.read_lease_in_move(uuid, provider_url.to_owned()).await?;
            match old.now.held_for() {
                // Fred v0.13 keeps the manifest of a hold that has failed.
                None if !old.now.has_just_failed() => return Ok(()),
                Some(successor) if !session.own_lease(successor).await?.state.is_terminal() => break,
                _ => {}
            }
            let manifest = match old.now.manifest_before_hold() {
                Some(manifest) => String::from_utf8_lossy(&manifest).into_owned(),
                None => manifest_without_move(&old.manifest)?,
            };
            session.notice(format!("starting the app on lease {uuid} again"));
            self.release(&old, manifest, "end the hold").await?;
        }
        Err(Error::new(ErrorKind::Unconfirmed, format!("another client keeps lease {uuid} held")))
    }

    /// The step of a deploy that keeps a held lease. The lease that it was held for has been ended by now.
    pub(in crate::flows::deploy) async fn end_own_hold(
        &mut self,
        running: &mut RunningLease,
    ) -> Result<(), FailedStep> {
        if !self.deployment.ends_hold {
            return Ok(());
        }
        let ended = async {
            Box::pin(self.end_hold(self.lease, &self.deployment.provider_url)).await?;
            self.wait().await
        };
        *running = ended.await.map_err(|error| match error.kind() {
            ErrorKind::ReleaseFailed => {
                let message = format!("the app did not start again: {}", error.message());
                (Step::Poll, error.wrap(ErrorKind::Partial(Step::Poll), message))
            }
            _ => (Step::Poll, error),
        })?;
        Ok(())
    }
}
