//! What follows a failed release: putting the last good manifest back, and saying how the app stands.

use purser_protocol::{
    manifest::FredPolicy,
    provider::{FailureRecord, ProviderError, Release},
};

use super::{
    command::{CommandOutcome, CommandToSend, SLOWEST_POLL},
    rollout::RolloutInProgress,
};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    flows::outcome::WhoseLogs,
    journal::ReleaseCommand,
    model::{Advice, Error, ErrorKind},
    plan::{ProviderReleases, UndoMark, is_same_manifest, remember_diskless_size},
};

/// How often another client's release may come between a failure and our putting the good manifest back.
const MAX_UNDOS: usize = 4;

enum UndoOutcome {
    /// The provider needs nothing more.
    Stands(Box<ProviderReleases>),
    Refused(ProviderError),
    LeaseEnded,
}

impl RolloutInProgress<'_> {
    /// The error for a failed release, once the provider holds the last good manifest again.
    pub(super) async fn fail(&mut self, release: Release, now: ProviderReleases) -> Result<Error, Error> {
        let noun = self.rollout.kind.noun();
        let headline = format!("the {noun} failed as release {}", release.version);
        let mut record = FailureRecord::default();
        record.reason = release.reason;
        record.message = release.message;
        // Putting the good manifest back clears the provider's account of the failure, so that is read first.
        let error = Error::new(ErrorKind::ReleaseFailed, &headline).detail("release", release.version);
        let error = match now.failed_job.as_ref().filter(|_| now.latest() == release.version) {
            Some(job) if job.refusal.is_some() => {
                Box::pin(remember_diskless_size(self.session, self.lease, Some(job))).await;
                error.note(format!("In it, {}.", job.describe())).with_remedy(&job.remedy(), self.lease)
            }
            Some(job) => job
                .add_log_to(error.note(format!("In it, {}.", job.describe())))
                .hint("correct the job, and deploy again"),
            None => self.explain(error, record, WhoseLogs::OfFailedRelease).await,
        };
        let undone = self.undo_for_good(now).await.map_err(|cause| {
            let cause = self.unfinished("the last good manifest is not yet back", cause);
            let said = format!("{error}\nAlso, {cause}");
            cause.clone().wrap(cause.kind().clone(), said)
        })?;
        Ok(match undone {
            UndoOutcome::Stands(now) => self.add_state_of_app(error, &now),
            UndoOutcome::LeaseEnded => self.lease_ended().await.note(format!("Before that, {headline}.")),
            // Resuming would meet the same refusal, and an open record would stand in the way of the cure.
            UndoOutcome::Refused(fault) => error
                .note(format!("The last good manifest could not be put back: {fault}"))
                .hint("deploy a manifest that works now: the failed one can make the provider close the lease")
                .advise(Advice::Deploy),
        })
    }

    fn add_state_of_app(&self, error: Error, now: &ProviderReleases) -> Error {
        // What is back is only a hold, and the move says what becomes of the app.
        if now.is_held_as_new_lease() {
            return error.detail("running", false);
        }
        let began_after = self.rollout.command.after;
        let runs = |manifest: &[u8]| now.good().is_some_and(|(_, good)| is_same_manifest(&good, manifest));
        let state = if !now.is_ready() {
            "The provider has the last good manifest, but the app is down."
        } else if runs(self.rollout.manifest.as_bytes()) {
            "The app still runs."
        } else if now.as_of(began_after).good().is_none_or(|(_, before)| runs(&before)) {
            "The last good manifest is back, and it runs."
        } else {
            "Another client has updated the app meanwhile, and its manifest runs."
        };
        let mut error = error.detail("running", now.is_ready()).note(state);
        if let Some(job) = &now.failed_job {
            error = error.note(format!("With that manifest too, {}.", job.describe()));
        }
        if let Some((version, _)) = now.release_buried_by_undo(began_after) {
            error = error.detail("replaced_release", version).note(format!(
                "Putting it back replaced another client's release {version}, which had worked. \
                 That change must be deployed again."
            ));
        }
        now.describe_failures_left().into_iter().fold(error, Error::note)
    }

    /// The failed release may have been another client's copy of the same manifest, with ours still on its way.
    async fn undo_for_good(&mut self, now: ProviderReleases) -> Result<UndoOutcome, Error> {
        let session = self.session;
        let mut undone = self.undo(now).await?;
        let mut is_last_look = session.clock.elapsed() >= self.in_flight_until;
        while let UndoOutcome::Stands(before) = &undone
            && before.policy == FredPolicy::V0_13
            && !is_last_look
        {
            let latest = before.latest();
            session.call.pause(SLOWEST_POLL).await?;
            is_last_look = session.clock.elapsed() >= self.in_flight_until;
            let now = self.read_settled().await?;
            if now.latest() > latest {
                self.rollout.undo = None;
                undone = self.undo(now).await?;
            }
        }
        Ok(undone)
    }

    async fn undo(&mut self, mut now: ProviderReleases) -> Result<UndoOutcome, Error> {
        let session = self.session;
        #[cfg(test)]
        if Sabotage::LeaveFailedManifest.is_on() {
            return Ok(UndoOutcome::Stands(Box::new(now)));
        }
        let mut undos = 0;
        loop {
            let buried = self.release_to_bring_back(&now);
            let is_repair = buried.is_some();
            let manifest = match (buried, now.good()) {
                (Some((version, manifest)), _) => {
                    session.notice(format!("that replaced another client's release {version}, which is sent again"));
                    manifest
                }
                (None, Some((_, good))) if now.needs_good_manifest() => {
                    session.notice("putting the last good manifest back");
                    good
                }
                _ => return Ok(UndoOutcome::Stands(Box::new(now))),
            };
            if undos == MAX_UNDOS {
                return Err(Error::new(ErrorKind::Unconfirmed, "another client keeps changing the app"));
            }
            undos += 1;
            let earlier = self.rollout.undo;
            let command = earlier.unwrap_or_else(|| ReleaseCommand {
                is_undo: true,
                ..ReleaseCommand::update(&*session.clock, now.latest())
            });
            self.rollout.undo = Some(command);
            let manifest = String::from_utf8_lossy(&manifest);
            let has_room_for_mark = UndoMark::of_command(command.key).added_to(&manifest).is_some();
            let order = CommandToSend { command, manifest: &manifest, is_resumed: earlier.is_some(), may_send: true };
            now = match self.send(order).await? {
                // Without its mark, the releases will never show that this was an undo.
                CommandOutcome::Worked(now) if !has_room_for_mark && !now.has_just_failed() => {
                    return Ok(UndoOutcome::Stands(Box::new(now)));
                }
                CommandOutcome::Failed(_, now) if !is_repair => return Ok(UndoOutcome::Stands(Box::new(now))),
                // A late copy of the failed manifest may have come since, or another client's update before.
                CommandOutcome::Worked(now) | CommandOutcome::Failed(_, now) => now,
                CommandOutcome::LeaseEnded => return Ok(UndoOutcome::LeaseEnded),
                CommandOutcome::Refused(fault) if matches!(fault.status(), Some(400 | 413 | 422)) && !is_repair => {
                    return Ok(UndoOutcome::Refused(fault));
                }
                CommandOutcome::Refused(fault) if fault.status() != Some(410) && !is_repair => return Err(fault.into()),
                // It is no longer the latest word, or the provider will not take it under this key.
                CommandOutcome::Refused(_) | CommandOutcome::Overtaken | CommandOutcome::Withdrawn(_) => {
                    self.read_settled().await?
                }
            };
            self.rollout.undo = None;
        }
    }

    /// Another client's good release, if it came while this process's undo was on its way.
    ///
    /// After an interruption the app may have run on for days, and on a lease's last chance one more release is a risk
    /// that nobody has accepted. In both cases the release is only reported.
    fn release_to_bring_back(&self, now: &ProviderReleases) -> Option<(u64, Vec<u8>)> {
        let undo = self.sent_undo?;
        let (_, good) = now.good()?;
        if !UndoMark::in_manifest(&good)?.is_of_command(undo.key) || now.is_on_last_chance() {
            return None;
        }
        now.release_buried_by_undo(undo.after)
    }
}
