//! An update, rollback or restart, from its record to a running app. Resuming is the same path.

use std::time::Duration;

use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    chain::LeaseState,
    manifest::FredPolicy,
    provider::{FailureRecord, ProviderError, Release},
    secrets::Scrubber,
    text::clean_to,
};

use super::{
    ReleaseResult,
    command::{CommandOutcome, CommandToSend, IN_FLIGHT, SLOWEST_POLL},
};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    flows::outcome::{StartedApp, WhoseLogs, explain_failure, read_connection, result_of_started_app},
    journal::{
        Operation, OperationPurpose, ReleaseCommand, Rollout, conclude_failed_operation, conclude_operation,
        write_operation,
    },
    model::{Advice, DeployResult, Error, ErrorKind, Outcome, Progress, Session},
    money::{Approved, CarriedOut},
    plan::{ProviderReleases, is_same_manifest, read_settled_releases},
};

/// How often another client's release may come between a failure and our putting the good manifest back.
const MAX_UNDOS: usize = 4;
/// Trying the app's addresses can take seconds. After this long, a release is looked at again before it is reported.
const FRESH_FOR: Duration = Duration::from_secs(1);

enum UndoOutcome {
    /// The provider needs nothing more.
    Stands(ProviderReleases),
    Refused(ProviderError),
    LeaseEnded,
}

pub(super) struct RolloutInProgress<'a> {
    pub(super) session: &'a Session<'a>,
    operation: &'a mut Operation,
    pub(super) rollout: Rollout,
    pub(super) lease: LeaseUuid,
    pub(super) patience: Duration,
    /// Until then a request that went unanswered may still land.
    pub(super) in_flight_until: Duration,
}

/// Records a rollout that has just been approved, and carries it out.
pub(crate) async fn roll_out<T>(
    session: &Session<'_>,
    _approved: &Approved<T>,
    operation: &mut Operation,
    patience: Duration,
) -> Result<CarriedOut<ReleaseResult>, Error> {
    let Some(mut rolling) = RolloutInProgress::of(session, operation, patience) else {
        return Ok(CarriedOut::Outdated);
    };
    let lease = rolling.lease;
    if let Err(error) = write_operation(session, rolling.operation).await {
        return Err(conclude_failed_operation(session, rolling.operation, Error::from(error).with_lease(lease)).await);
    }
    let released = Box::pin(rolling.run(false, true)).await.map_err(|error| error.with_lease(lease))?;
    Ok(released.map_or(CarriedOut::Outdated, CarriedOut::Done))
}

/// Finishes a rollout from the journal. `None` if things changed first, so that it was not made.
///
/// One that is no longer wanted is sent no more, but if it has arrived and failed it is still undone.
pub(crate) async fn resume_rollout(
    session: &Session<'_>,
    operation: &mut Operation,
    patience: Duration,
    is_wanted: bool,
) -> Result<Option<ReleaseResult>, Error> {
    let approved = Approved::recorded_in(operation, &[])?;
    let description = operation.describe(&session.network.denoms);
    let Some(mut rolling) = RolloutInProgress::of(session, operation, patience) else { return Ok(None) };
    session.call.emit(Progress::Resuming { operation_id: approved.clone(), description });
    let lease = rolling.lease;
    Box::pin(rolling.run(true, is_wanted)).await.map_err(|error| error.with_lease(lease))
}

impl<'a> RolloutInProgress<'a> {
    /// `None` if the operation is not a rollout.
    fn of(session: &'a Session<'a>, operation: &'a mut Operation, patience: Duration) -> Option<Self> {
        let rollout = operation.rollout()?.clone();
        let lease = operation.lease?;
        let since = |sent: Timestamp| Duration::try_from(session.clock.now().duration_since(sent)).unwrap_or_default();
        let left = rollout.unanswered_at.map(|sent| IN_FLIGHT.saturating_sub(since(sent))).unwrap_or_default();
        Some(Self { session, operation, rollout, lease, patience, in_flight_until: session.clock.elapsed() + left })
    }

    async fn run(&mut self, is_resumed: bool, may_send: bool) -> Result<Option<ReleaseResult>, Error> {
        let session = self.session;
        let noun = self.rollout.kind.noun();
        let manifest = self.rollout.manifest.clone();
        let ending =
            self.send(CommandToSend { command: self.rollout.command, manifest: &manifest, is_resumed, may_send }).await;
        let ending =
            ending.map_err(|error| self.unfinished(&format!("the outcome of the {noun} is unknown"), error))?;
        let error = match ending {
            CommandOutcome::Worked(now) if now.is_ready() => return self.succeed(&now).await,
            CommandOutcome::Worked(now) => {
                let error =
                    Error::new(ErrorKind::ReleaseFailed, format!("the {noun} started, but the app is down again"));
                self.explain(error, now.status.record, WhoseLogs::All).await
            }
            CommandOutcome::Failed(release, now) => self.fail(release, now).await?,
            CommandOutcome::Overtaken => {
                return self.cancel(format!("another client changed the app during this {noun}")).await;
            }
            CommandOutcome::Withdrawn(why) => {
                return self.cancel(format!("the {noun} was not sent, because {why}")).await;
            }
            CommandOutcome::Refused(fault) => {
                Error::new(ErrorKind::ReleaseFailed, format!("the {noun} was refused: {fault}"))
                    .note("The app is as it was.")
                    .caused_by(fault)
            }
            CommandOutcome::LeaseEnded => self.lease_ended().await,
        };
        Err(conclude_failed_operation(session, self.operation, error).await)
    }

    async fn cancel(&mut self, note: String) -> Result<Option<ReleaseResult>, Error> {
        self.session.notice(&note);
        conclude_operation(self.session, self.operation, Outcome::Cancelled, Some(note)).await;
        Ok(None)
    }

    async fn send(&mut self, order: CommandToSend<'_>) -> Result<CommandOutcome, Error> {
        let session = self.session;
        session.call.race(Box::pin(self.see_through(&order))).await
    }

    /// The operation itself is in the journal already, and a failed manifest that stays stored does more harm than
    /// a command that is sent twice. So a failing disk stops nothing here.
    pub(super) async fn record(&mut self) {
        self.operation.purpose = OperationPurpose::Rollout(Box::new(self.rollout.clone()));
        if let Err(error) = write_operation(self.session, self.operation).await {
            self.session.notice(format!("the journal could not be written: {error}"));
        }
    }

    async fn succeed(&mut self, now: &ProviderReleases) -> Result<Option<ReleaseResult>, Error> {
        let session = self.session;
        let seen_at = session.clock.elapsed();
        let url = &self.rollout.provider_url;
        let lease = session.call.race(session.existing_lease(self.lease)).await;
        let lease = lease.map_err(|error| self.unfinished("the app runs, but its lease could not be read", error))?;
        let connection = read_connection(session, &session.provider_at(url)?, self.lease).await;
        let holder = lease.items.iter().find_map(|item| Some((item.custom_domain.as_ref()?.parse().ok()?, item)));
        let domain = holder.map(|(domain, item)| (domain, item.service_name.clone()));
        let landed = StartedApp { lease: &lease, manifest: &self.rollout.manifest, size: None, domain };
        let result: DeployResult = result_of_started_app(session, landed, connection.as_ref()).await;
        if session.clock.elapsed() > seen_at + FRESH_FOR && self.is_overtaken_since(now).await {
            return self
                .cancel(format!("another client changed the app during this {}", self.rollout.kind.noun()))
                .await;
        }
        conclude_operation(session, self.operation, Outcome::Done, None).await;
        session.call.emit(Progress::AppReadyConfirmed { lease_uuid: self.lease });
        Ok(Some(ReleaseResult { result, release: now.good().map_or(now.latest(), |(version, _)| version) }))
    }

    /// Whether the provider now runs another manifest than ours. Its silence leaves what was seen standing.
    async fn is_overtaken_since(&self, seen: &ProviderReleases) -> bool {
        let Ok(provider) = self.session.provider_at(&self.rollout.provider_url) else { return false };
        let Ok(now) = ProviderReleases::read(&provider.without_retries(), self.lease, seen.policy).await else {
            return false;
        };
        let is_ours = |manifest: &[u8]| is_same_manifest(manifest, self.rollout.manifest.as_bytes());
        now.latest() > seen.latest() && now.good().is_some_and(|(_, manifest)| !is_ours(&manifest))
    }

    /// The error for a failed release, once the provider holds the last good manifest again.
    async fn fail(&mut self, release: Release, now: ProviderReleases) -> Result<Error, Error> {
        let noun = self.rollout.kind.noun();
        let headline = format!("the {noun} failed as release {}", release.version);
        let must_undo = self.rollout.undo.is_none() && now.may_keep_manifest_of(&release);
        let mut record = FailureRecord::default();
        record.reason = release.reason;
        record.message = release.message;
        // Putting the good manifest back clears the provider's account of the failure, so that is read first.
        let error = Error::new(ErrorKind::ReleaseFailed, &headline).detail("release", release.version);
        let error = self.explain(error, record, WhoseLogs::OfFailedRelease).await;
        let undone = self.undo_for_good(now, must_undo).await.map_err(|cause| {
            let cause = self.unfinished("the last good manifest is not yet back", cause);
            let said = format!("{error}\nAlso, {cause}");
            cause.clone().wrap(cause.kind().clone(), said)
        })?;
        let now = match undone {
            UndoOutcome::Stands(now) => now,
            UndoOutcome::LeaseEnded => return Ok(self.lease_ended().await.note(format!("Before that, {headline}."))),
            // Resuming would meet the same refusal, and an open record would stand in the way of the cure.
            UndoOutcome::Refused(fault) => {
                return Ok(error
                    .note(format!("The last good manifest could not be put back: {fault}"))
                    .hint("deploy a manifest that works now: the failed one can make the provider close the lease")
                    .advise(Advice::Deploy));
            }
        };
        let ours = self.rollout.manifest.as_bytes();
        let is_as_before = now.good().is_some_and(|(_, good)| is_same_manifest(&good, ours));
        let error = error.detail("running", now.is_ready()).note(match (now.is_ready(), is_as_before) {
            (true, true) => "The app still runs.",
            (true, false) => "The last good manifest is back, and it runs.",
            (false, _) => "The provider has the last good manifest, but the app is down.",
        });
        Ok(now.describe_failures_left().into_iter().fold(error, Error::note))
    }

    /// The failed release may have been another client's copy of the same manifest, with ours still on its way.
    async fn undo_for_good(&mut self, now: ProviderReleases, must_undo: bool) -> Result<UndoOutcome, Error> {
        let session = self.session;
        let mut undone = self.undo(now, must_undo).await?;
        let mut is_last_look = session.clock.elapsed() >= self.in_flight_until;
        while let UndoOutcome::Stands(before) = &undone
            && before.policy == FredPolicy::V0_13
            && !is_last_look
        {
            let latest = before.latest();
            session.call.pause(SLOWEST_POLL).await?;
            is_last_look = session.clock.elapsed() >= self.in_flight_until;
            let now = session
                .call
                .race(read_settled_releases(session, &self.rollout.provider_url, self.lease, self.patience))
                .await?;
            if now.latest() > latest {
                self.rollout.undo = None;
                undone = self.undo(now, false).await?;
            }
        }
        Ok(undone)
    }

    /// `must_undo` sends the good manifest once, although the releases no longer show that it is needed.
    async fn undo(&mut self, mut now: ProviderReleases, mut must_undo: bool) -> Result<UndoOutcome, Error> {
        let session = self.session;
        #[cfg(test)]
        if Sabotage::LeaveFailedManifest.is_on() {
            return Ok(UndoOutcome::Stands(now));
        }
        for _ in 0..MAX_UNDOS {
            let good = match now.good() {
                Some((_, good)) if std::mem::take(&mut must_undo) || now.needs_good_manifest() => good,
                _ => return Ok(UndoOutcome::Stands(now)),
            };
            let earlier = self.rollout.undo;
            let command = earlier.unwrap_or_else(|| ReleaseCommand::update(&*session.clock, now.latest()));
            self.rollout.undo = Some(command);
            session.notice("putting the last good manifest back");
            let manifest = String::from_utf8_lossy(&good);
            match self
                .send(CommandToSend { command, manifest: &manifest, is_resumed: earlier.is_some(), may_send: true })
                .await?
            {
                // A late copy of the failed manifest has come since.
                CommandOutcome::Worked(now) if now.needs_good_manifest() => self.rollout.undo = None,
                CommandOutcome::Worked(now) | CommandOutcome::Failed(_, now) => return Ok(UndoOutcome::Stands(now)),
                CommandOutcome::LeaseEnded => return Ok(UndoOutcome::LeaseEnded),
                CommandOutcome::Refused(fault) if matches!(fault.status(), Some(400 | 413 | 422)) => {
                    return Ok(UndoOutcome::Refused(fault));
                }
                CommandOutcome::Refused(fault) if fault.status() != Some(410) => return Err(fault.into()),
                // Its key has expired, or it is no longer the latest word.
                CommandOutcome::Refused(_) | CommandOutcome::Overtaken | CommandOutcome::Withdrawn(_) => {
                    self.rollout.undo = None
                }
            }
            now = session
                .call
                .race(read_settled_releases(session, &self.rollout.provider_url, self.lease, self.patience))
                .await?;
        }
        Err(Error::new(ErrorKind::Unconfirmed, "another client keeps changing the app"))
    }

    async fn explain(&self, error: Error, record: FailureRecord, logs: WhoseLogs) -> Error {
        let Rollout { provider_url, manifest, .. } = &self.rollout;
        Box::pin(explain_failure(self.session, provider_url, self.lease, manifest, error, Some(record), logs)).await
    }

    async fn lease_ended(&self) -> Error {
        let lease = self.session.chain.lease(self.lease).await.ok().flatten();
        let reason =
            lease.and_then(|lease| lease.reason).map(|reason| Scrubber::new([&self.rollout.manifest]).scrub(&reason));
        let reason = reason.map(|reason| format!(": {}", clean_to(&reason, 256)));
        let noun = self.rollout.kind.noun();
        let message = format!("lease {} ended before its {noun} did{}", self.lease, reason.unwrap_or_default());
        Error::new(ErrorKind::LeaseEnded(LeaseState::Closed), message)
    }

    fn unfinished(&self, what: &str, error: Error) -> Error {
        let message = format!("{what}: {}", error.headline());
        let error = error.clone().wrap(error.kind().clone(), message).left_open(&self.operation.id);
        error.hint("resume soon: a failed manifest that stays with the provider can make it close the lease")
    }
}
