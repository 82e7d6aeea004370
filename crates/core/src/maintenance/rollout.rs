//! An update, rollback or restart, from its record to a running app. Resuming is the same path.

use std::time::Duration;

use purser_protocol::{
    LeaseUuid,
    chain::LeaseState,
    provider::{FailureRecord, ProviderError, Release},
    text::clean_to,
};

use super::{
    Deployed, ReleaseResult,
    command::{Ending, Sending},
};
use crate::{
    DeployResult, Error, ErrorKind, Outcome, Progress,
    deploy::{Landed, Logs},
    plan::is_same_manifest,
    records::{Command, Operation, Purpose, Rollout},
    session::Session,
};

/// How often another client's release may come between a failure and our putting the good manifest back.
const MAX_UNDOS: usize = 4;

enum Undone {
    /// The provider needs nothing more.
    Stands(Deployed),
    Refused(ProviderError),
    LeaseEnded,
}

struct Rolling<'a> {
    session: &'a Session<'a>,
    operation: &'a mut Operation,
    rollout: Rollout,
    lease: LeaseUuid,
    patience: Duration,
}

impl Session<'_> {
    /// Carries out a recorded or a newly approved rollout. `None` if somebody else's release overtook it.
    pub(crate) async fn roll_out(
        &self,
        operation: &mut Operation,
        patience: Duration,
    ) -> Result<Option<ReleaseResult>, Error> {
        let (Some(rollout), Some(lease)) = (operation.rollout().cloned(), operation.lease) else { return Ok(None) };
        let is_resumed = operation.is_recorded;
        if is_resumed {
            let description = operation.describe(&self.network.denoms);
            self.call.emit(Progress::Resuming { operation_id: operation.id.clone(), description });
        } else if let Err(error) = self.write_operation(operation).await {
            return Err(self.give_up(operation, Error::from(error).with_lease(lease)).await);
        }
        let mut rolling = Rolling { session: self, operation, rollout, lease, patience };
        Box::pin(rolling.run(is_resumed)).await.map_err(|error| error.with_lease(lease))
    }
}

impl Rolling<'_> {
    async fn run(&mut self, is_resumed: bool) -> Result<Option<ReleaseResult>, Error> {
        let (session, noun) = (self.session, self.rollout.kind.noun());
        let ending = self.send(self.rollout.command, self.rollout.manifest.as_bytes(), is_resumed).await;
        let ending =
            ending.map_err(|error| self.unfinished(&format!("the outcome of the {noun} is unknown"), error))?;
        let error = match ending {
            Ending::Worked(now) if now.is_ready() => return self.succeed(&now).await.map(Some),
            Ending::Worked(now) => {
                let error =
                    Error::new(ErrorKind::ReleaseFailed, format!("the {noun} started, but the app is down again"));
                self.explain(error, now.status.record, Logs::All).await
            }
            Ending::Failed(release, now) => self.fail(release, now).await?,
            Ending::Overtaken => {
                let note = format!("another client changed the app during this {noun}");
                session.notice(&note);
                session.conclude(self.operation, Outcome::Cancelled, Some(note)).await;
                return Ok(None);
            }
            Ending::Refused(fault) => Error::new(ErrorKind::ReleaseFailed, format!("the {noun} was refused: {fault}"))
                .note("The app is as it was.")
                .caused_by(fault),
            Ending::LeaseEnded => self.lease_ended().await,
        };
        Err(session.give_up(self.operation, error).await)
    }

    async fn send(&self, command: Command, manifest: &[u8], is_resumed: bool) -> Result<Ending, Error> {
        let Self { session, lease, patience, .. } = *self;
        let provider_url = &self.rollout.provider_url;
        let sending = Sending { session, provider_url, lease, command, manifest, is_resumed, patience };
        session.call.race(Box::pin(sending.see_through())).await
    }

    async fn succeed(&mut self, now: &Deployed) -> Result<ReleaseResult, Error> {
        let (session, url) = (self.session, &self.rollout.provider_url);
        let lease = session.call.race(session.existing_lease(self.lease)).await;
        let lease = lease.map_err(|error| self.unfinished("the app runs, but its lease could not be read", error))?;
        let connection = session.connection(&session.provider_at(url)?, self.lease).await;
        let holder = lease.items.iter().find_map(|item| Some((item.custom_domain.as_ref()?.parse().ok()?, item)));
        let domain = holder.map(|(domain, item)| (domain, item.service_name.clone()));
        let landed = Landed { lease: &lease, manifest: &self.rollout.manifest, size: None, domain };
        let result: DeployResult = session.result_of(landed, connection.as_ref()).await;
        session.conclude(self.operation, Outcome::Done, None).await;
        session.call.emit(Progress::AppReadyConfirmed { lease_uuid: self.lease });
        Ok(ReleaseResult { result, release: now.good().map_or(now.latest(), |(version, _)| version) })
    }

    /// The error for a failed release, once the provider holds the last good manifest again.
    async fn fail(&mut self, release: Release, now: Deployed) -> Result<Error, Error> {
        let noun = self.rollout.kind.noun();
        let headline = format!("the {noun} failed as release {}", release.version);
        let mut record = FailureRecord::default();
        (record.reason, record.message) = (release.reason, release.message);
        // Putting the good manifest back clears the provider's account of the failure, so that is read first.
        let error = Error::new(ErrorKind::ReleaseFailed, &headline).detail("release", release.version);
        let error = self.explain(error, record, Logs::OfFailedRelease).await;
        let undone = self.undo(now).await.map_err(|cause| {
            let cause = self.unfinished("the last good manifest is not yet back", cause);
            let said = format!("{error}\nAlso, {cause}");
            cause.clone().wrap(cause.kind().clone(), said)
        })?;
        let now = match undone {
            Undone::Stands(now) => now,
            Undone::LeaseEnded => return Ok(self.lease_ended().await.note(format!("Before that, {headline}."))),
            // Resuming would meet the same refusal, and an open record would stand in the way of the cure.
            Undone::Refused(fault) => {
                return Ok(error
                    .note(format!("The last good manifest could not be put back: {fault}"))
                    .hint("deploy a manifest that works now: the failed one can make the provider close the lease"));
            }
        };
        let ours = self.rollout.manifest.as_bytes();
        let is_as_before = now.good().is_some_and(|(_, good)| is_same_manifest(&good, ours));
        let error = error.detail("running", now.is_ready()).note(match (now.is_ready(), is_as_before) {
            (true, true) => "The app still runs.",
            (true, false) => "The last good manifest is back, and it runs.",
            (false, _) => "The provider has the last good manifest, but the app is down.",
        });
        Ok(now.last_chance().into_iter().fold(error, Error::note))
    }

    async fn undo(&mut self, mut now: Deployed) -> Result<Undone, Error> {
        let session = self.session;
        #[cfg(test)]
        if crate::simulation::sabotage::Sabotage::LeaveFailedManifest.is_on() {
            return Ok(Undone::Stands(now));
        }
        for _ in 0..MAX_UNDOS {
            let Some((_, good)) = now.good().filter(|_| now.needs_good_manifest()) else {
                return Ok(Undone::Stands(now));
            };
            let earlier = self.rollout.undo;
            let command = earlier.unwrap_or_else(|| Command::update(&*session.clock, now.latest()));
            self.rollout.undo = Some(command);
            self.operation.purpose = Purpose::Rollout(Box::new(self.rollout.clone()));
            // The failed manifest does more harm than this command sent twice, so a failing disk does not stop it.
            if let Err(error) = session.write_operation(self.operation).await {
                session.notice(format!("the journal could not be written: {error}"));
            }
            session.notice("putting the last good manifest back");
            match self.send(command, &good, earlier.is_some()).await? {
                Ending::Worked(now) | Ending::Failed(_, now) => return Ok(Undone::Stands(now)),
                Ending::LeaseEnded => return Ok(Undone::LeaseEnded),
                Ending::Refused(fault) if matches!(fault.status(), Some(400 | 413 | 422)) => {
                    return Ok(Undone::Refused(fault));
                }
                Ending::Refused(fault) if fault.status() != Some(410) => return Err(fault.into()),
                // Its key has expired, or it is no longer the latest word.
                Ending::Refused(_) | Ending::Overtaken => self.rollout.undo = None,
            }
            now = session.call.race(session.settled(&self.rollout.provider_url, self.lease, self.patience)).await?;
        }
        Err(Error::new(ErrorKind::Unconfirmed, "another client keeps changing the app"))
    }

    async fn explain(&self, error: Error, record: FailureRecord, logs: Logs) -> Error {
        let Rollout { provider_url, manifest, .. } = &self.rollout;
        Box::pin(self.session.explain_failure(provider_url, self.lease, manifest, error, Some(record), logs)).await
    }

    async fn lease_ended(&self) -> Error {
        let lease = self.session.chain.lease(self.lease).await.ok().flatten();
        let reason = lease.and_then(|lease| lease.reason).map(|reason| format!(": {}", clean_to(&reason, 256)));
        let noun = self.rollout.kind.noun();
        let message = format!("lease {} ended before its {noun} did{}", self.lease, reason.unwrap_or_default());
        Error::new(ErrorKind::LeaseEnded(LeaseState::Closed), message)
    }

    fn unfinished(&self, what: &str, error: Error) -> Error {
        let why = error.to_string();
        let message = format!("{what}: {}", why.lines().next().unwrap_or_default());
        let error = error.clone().wrap(error.kind().clone(), message).left_open(&self.operation.id);
        error.hint("resume soon: a failed manifest that stays with the provider can make it close the lease")
    }
}
