//! An update, rollback or restart, from its record to a running app. Resuming is the same path.

use std::time::Duration;

use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid, chain::LeaseState, manifest::FredPolicy, provider::FailureRecord, secrets::Scrubber, text::clean_to,
};

use super::{
    ReleaseResult,
    command::{CommandOutcome, CommandToSend, IN_FLIGHT, SLOWEST_POLL},
};
use crate::{
    flows::outcome::{StartedApp, WhoseLogs, explain_failure, read_connection, result_of_started_app},
    journal::{
        Operation, OperationPurpose, ReleaseCommand, Rollout, RolloutKind, conclude_failed_operation,
        conclude_operation, write_operation,
    },
    model::{DeployResult, Error, ErrorKind, Outcome, Progress, Session},
    money::{Approved, CarriedOut},
    plan::{ProviderReleases, UndoMark, is_same_manifest, read_settled_releases},
};

pub(super) struct RolloutInProgress<'a> {
    pub(super) session: &'a Session<'a>,
    operation: &'a mut Operation,
    pub(super) rollout: Rollout,
    pub(super) lease: LeaseUuid,
    pub(super) patience: Duration,
    /// Until then a request that went unanswered may still land.
    pub(super) in_flight_until: Duration,
    /// The last undo that this process has sent.
    pub(super) sent_undo: Option<ReleaseCommand>,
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
    let may_send = is_wanted && !rolling.rollout.is_step_of_move;
    Box::pin(rolling.run(true, may_send)).await.map_err(|error| error.with_lease(lease))
}

impl<'a> RolloutInProgress<'a> {
    /// `None` if the operation is not a rollout.
    fn of(session: &'a Session<'a>, operation: &'a mut Operation, patience: Duration) -> Option<Self> {
        let rollout = operation.rollout()?.clone();
        let lease = operation.lease?;
        let since = |sent: Timestamp| Duration::try_from(session.clock.now().duration_since(sent)).unwrap_or_default();
        let left = rollout.unanswered_at.map(|sent| IN_FLIGHT.saturating_sub(since(sent))).unwrap_or_default();
        let in_flight_until = session.clock.elapsed() + left;
        Some(Self { session, operation, rollout, lease, patience, in_flight_until, sent_undo: None })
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
            CommandOutcome::Worked(ProviderReleases { failed_job: Some(job), .. }) => {
                let error =
                    Error::new(ErrorKind::ReleaseFailed, format!("the {noun} failed, since {}", job.describe()));
                job.add_log_to(error).with_remedy(&job.remedy(), self.lease)
            }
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

    pub(super) async fn send(&mut self, order: CommandToSend<'_>) -> Result<CommandOutcome, Error> {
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

    pub(super) async fn read_settled(&self) -> Result<ProviderReleases, Error> {
        let read = read_settled_releases(self.session, &self.rollout.provider_url, self.lease, self.patience);
        self.session.call.race(read).await
    }

    /// Trying the app's addresses takes time, so the releases are read again before the app is reported.
    async fn succeed(&mut self, seen: &ProviderReleases) -> Result<Option<ReleaseResult>, Error> {
        let session = self.session;
        let noun = self.rollout.kind.noun();
        let seen_at = session.clock.elapsed();
        let mut result = self.describe_running_app().await?;
        let now = match self.may_meet_undo(seen) {
            true => Box::pin(self.watch_for_undo(seen.latest(), seen_at + IN_FLIGHT))
                .await
                .map_err(|error| self.unfinished(&format!("the {noun} worked, but may have been undone"), error))?,
            false => Box::pin(self.look_again()).await.unwrap_or_else(|| seen.clone()),
        };
        if let Some((version, manifest)) = self.other_running_release(&now) {
            // An undo is nobody's wish, so `up` plans again. A newer change that somebody chose is left standing.
            if self.rollout.kind == RolloutKind::Update && UndoMark::in_manifest(&manifest).is_some() {
                return self.cancel("another client undid its own failed update, and this one with it".into()).await;
            }
            let message = format!("the {noun} worked, but another client has replaced it with release {version}");
            let error = Error::new(ErrorKind::VerificationFailed, message);
            return Err(conclude_failed_operation(session, self.operation, error).await);
        }
        if now.latest() > seen.latest() {
            // New containers can have other ports.
            result = self.describe_running_app().await?;
        }
        if self.rollout.command.is_undo
            && let Some((version, _)) = now.release_buried_by_undo(self.rollout.command.after)
        {
            session.notice(format!("this {noun} replaced another client's release {version}, which came meanwhile"));
        }
        conclude_operation(session, self.operation, Outcome::Done, None).await;
        session.call.emit(Progress::AppReadyConfirmed { lease_uuid: self.lease });
        Ok(Some(ReleaseResult { result, release: now.good().map_or(now.latest(), |(version, _)| version) }))
    }

    async fn describe_running_app(&self) -> Result<DeployResult, Error> {
        let session = self.session;
        let lease = session.call.race(session.existing_lease(self.lease)).await;
        let lease = lease.map_err(|error| self.unfinished("the app runs, but its lease could not be read", error))?;
        let connection = read_connection(session, &session.provider_at(&self.rollout.provider_url)?, self.lease).await;
        let holder = lease.items.iter().find_map(|item| Some((item.custom_domain.as_ref()?.parse().ok()?, item)));
        let domain = holder.map(|(domain, item)| (domain, item.service_name.clone()));
        let landed = StartedApp { lease: &lease, manifest: &self.rollout.manifest, size: None, domain };
        Ok(Box::pin(result_of_started_app(session, landed, connection.as_ref())).await)
    }

    /// Whether this change followed a failed update whose sender may have had its undo on the way already.
    fn may_meet_undo(&self, seen: &ProviderReleases) -> bool {
        let ReleaseCommand { after, is_undo, .. } = self.rollout.command;
        let ours = seen.good().map_or(after, |(version, _)| version);
        // A newer provider undoes a failed update itself, but knows nothing of a failed job.
        let follows_failed_job =
            seen.good().is_some_and(|(_, manifest)| UndoMark::failed_job_before(&manifest).is_some());
        let follows_failure =
            seen.policy == FredPolicy::V0_13 && (after..ours).any(|version| seen.as_of(version).has_just_failed());
        !is_undo && self.rollout.kind != RolloutKind::Restart && (follows_failure || follows_failed_job)
    }

    /// The releases once another manifest runs, or once no undo can land any more.
    async fn watch_for_undo(&self, seen_release: u64, until: Duration) -> Result<ProviderReleases, Error> {
        let session = self.session;
        let seconds = until.saturating_sub(session.clock.elapsed()).as_secs();
        let reason = format!("any undo of the failed update before this one, for up to {seconds} s");
        session.call.emit(Progress::Waiting { reason });
        loop {
            let is_last_look = session.clock.elapsed() >= until;
            let now = self.read_settled().await?;
            if is_last_look || (now.latest() > seen_release && self.other_running_release(&now).is_some()) {
                return Ok(now);
            }
            session.call.pause(SLOWEST_POLL).await?;
        }
    }

    /// `None` if the provider is silent, which leaves what was seen standing.
    async fn look_again(&self) -> Option<ProviderReleases> {
        let session = self.session;
        let url = &self.rollout.provider_url;
        let provider = session.provider_at(url).ok()?.without_retries();
        let read = ProviderReleases::read(&provider, self.lease, session.fred_policy(url).await);
        let now = session.call.race(read).await.ok()?;
        if now.is_busy() { self.read_settled().await.ok() } else { Some(now) }
    }

    fn other_running_release(&self, now: &ProviderReleases) -> Option<(u64, Vec<u8>)> {
        now.good().filter(|(_, manifest)| !is_same_manifest(manifest, self.rollout.manifest.as_bytes()))
    }

    pub(super) async fn explain(&self, error: Error, record: FailureRecord, logs: WhoseLogs) -> Error {
        let Rollout { provider_url, manifest, .. } = &self.rollout;
        Box::pin(explain_failure(self.session, provider_url, self.lease, manifest, error, Some(record), logs)).await
    }

    pub(super) async fn lease_ended(&self) -> Error {
        let lease = self.session.chain.lease(self.lease).await.ok().flatten();
        let reason =
            lease.and_then(|lease| lease.reason).map(|reason| Scrubber::new([&self.rollout.manifest]).scrub(&reason));
        let reason = reason.map(|reason| format!(": {}", clean_to(&reason, 256)));
        let noun = self.rollout.kind.noun();
        let message = format!("lease {} ended before its {noun} did{}", self.lease, reason.unwrap_or_default());
        Error::new(ErrorKind::LeaseEnded(LeaseState::Closed), message)
    }

    pub(super) fn unfinished(&self, what: &str, error: Error) -> Error {
        let message = format!("{what}: {}", error.headline());
        let error = error.clone().wrap(error.kind().clone(), message).left_open(&self.operation.id);
        error.hint("resume soon: a failed manifest that stays with the provider can make it close the lease")
    }
}
