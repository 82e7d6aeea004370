//! Waiting for an app. Silence means "unconfirmed", never "failed".

use std::time::Duration;

use futures_util::{future::OptionFuture, join};
use purser_protocol::{
    chain::{Lease, LeaseState},
    manifest::Service,
    provider::{Connection, FailureRecord, LeaseStatus, ProviderClient, ProviderError, ProvisionStatus},
    secrets::Scrubber,
    text::{clean, clean_to},
};

use super::launch::{LeaseLaunch, RunningLease};
use crate::{
    flows::{
        outcome::{WhoseLogs, explain_failure, read_connection},
        readiness_reporter::{ReadinessReporter, StartingApp},
    },
    model::{
        Advice, CHAIN_POLL, Error, ErrorCircumstance, ErrorKind, FirstLook, ItemKind, Progress, Step,
        launcher::{Restarts, has_launcher, runs_jobs},
        rejection_remedy,
    },
    plan::{may_have_launcher, read_launcher_report, remember_diskless_size},
};

/// A provider allows a tenant five requests a second over all its leases.
const PROVIDER_POLL: Duration = Duration::from_secs(2);

/// How long the provider may fail to answer.
const SILENCE: Duration = Duration::from_secs(90);
/// The same, where nothing was paid for and so nothing is lost by giving up.
const IDLE_SILENCE: Duration = Duration::from_secs(5);
/// How long the chain and the provider may disagree, as they do while a transaction is on its way.
const DISAGREEMENT: Duration = Duration::from_secs(30);

/// What the two sources last said.
#[derive(Default)]
struct LatestReadings {
    lease: Option<Lease>,
    status: Option<LeaseStatus>,
    fault: Option<ProviderError>,
}

impl LatestReadings {
    fn state(&self) -> Option<LeaseState> {
        self.lease.as_ref().map(|lease| lease.state)
    }

    fn provision(&self) -> Option<&ProvisionStatus> {
        self.status.as_ref()?.provision_status.as_ref()
    }

    fn provider_says_running(&self) -> bool {
        self.provision() == Some(&ProvisionStatus::Ready)
            && self.status.as_ref().is_some_and(|status| status.state == LeaseState::Active)
    }

    fn provider_says_failed(&self) -> bool {
        use ProvisionStatus::{Deprovisioning, Failed, Retained};
        matches!(self.provision(), Some(Failed | Deprovisioning | Retained))
    }

    /// Whether the provider's node may have a block that was not yet due.
    fn states_differ(&self) -> bool {
        self.status.as_ref().is_some_and(|status| Some(status.state) != self.state())
    }

    /// A state that the wait should leave within a few blocks.
    fn is_at_odds(&self) -> bool {
        let has_nothing = self.status.is_some() && self.provision().is_none();
        self.provider_says_running()
            || self.provider_says_failed()
            || (self.state() == Some(LeaseState::Active) && has_nothing)
    }
}

impl LeaseLaunch<'_> {
    pub(super) async fn wait(&self) -> Result<RunningLease, Error> {
        self.deploy.session.call.race(Box::pin(self.poll())).await
    }

    async fn poll(&self) -> Result<RunningLease, Error> {
        let session = &self.deploy.session;
        let chain = session.chain.without_retries();
        let clock = &session.clock;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        let start = clock.elapsed();
        let silence = if self.only_looks() { IDLE_SILENCE } else { SILENCE };
        let mut seen = LatestReadings::default();
        let mut reporter = ReadinessReporter::new(&session.call, self.lease);
        let mut is_classified = false;
        let mut classify = |outcome| {
            if !std::mem::replace(&mut is_classified, true) {
                session.call.emit(Progress::DeployResponseClassified { outcome });
            }
        };
        let compute = self.deployment.items.iter().filter(|item| item.kind == ItemKind::Compute);
        let all_services: Vec<_> =
            compute.map(|item| clean(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME))).collect();
        let mut stopped_services = Vec::new();
        let mut is_first_look = true;
        // Absent while the node fails.
        let mut height = None;
        let mut look_at = start;
        let mut ask_at = start;
        let mut heard_at = start;
        let mut agreed_at = start;
        loop {
            let before = seen.state();
            let now = clock.elapsed();
            let looks_at_chain = now >= look_at;
            // With no block to wait for so far, the app may be running already.
            let may_be_running = !session.call.blocks.has_waited();
            let (read, first_answers) = join!(
                OptionFuture::from(looks_at_chain.then(|| Box::pin(chain.lease_with_height(self.lease)))),
                OptionFuture::from(is_first_look.then(|| Box::pin(self.ask_provider(&provider, may_be_running))))
            );
            is_first_look = false;
            match read {
                Some(Ok(read)) => {
                    session.call.blocks.note(read.height, now);
                    height = Some(read.height);
                    seen.lease = read.value.or(seen.lease);
                }
                Some(Err(error)) => {
                    height = None;
                    let asked = error.retry_after().unwrap_or_default();
                    look_at = clock.elapsed() + asked.clamp(CHAIN_POLL, Duration::from_secs(5));
                }
                None => {}
            }
            if let Some(lease) = seen.lease.as_ref().filter(|lease| lease.state.is_terminal()) {
                classify(FirstLook::Failed);
                return Err(self.ended(lease).await);
            }
            let is_active = seen.state() == Some(LeaseState::Active);
            if now >= ask_at || seen.state() != before {
                let (mut status, connection) = match first_answers {
                    Some(answers) => answers,
                    None => Box::pin(self.ask_provider(&provider, is_active && seen.state() != before)).await,
                };
                // `/status` also leaves the containers out when the provider cannot reach its backend.
                if is_active
                    && status.as_ref().is_ok_and(|status| status.provision_status.is_none())
                    && let Err(fault) = provider.without_retries().provision(self.lease).await
                {
                    status = Err(fault);
                }
                let asked = status.as_ref().err().and_then(ProviderError::retry_after).unwrap_or_default();
                ask_at =
                    now + asked.clamp(if is_active { CHAIN_POLL * 2 } else { PROVIDER_POLL }, Duration::from_secs(30));
                match status {
                    Ok(status) => {
                        seen.status = Some(status);
                        seen.fault = None;
                        heard_at = now;
                    }
                    Err(ProviderError::Signer(error)) => return Err(error.into()),
                    Err(fault) => {
                        seen.status = None;
                        seen.fault = Some(fault);
                    }
                }
                if let Some(lease) = seen.lease.clone()
                    && is_active
                    && seen.provider_says_running()
                {
                    let connection = match connection {
                        Some(connection) => Some(connection),
                        None => read_connection(session, &provider, self.lease).await,
                    };
                    stopped_services =
                        connection.as_ref().map(|connection| connection.stopped_services()).unwrap_or_default();
                    if stopped_services.is_empty() {
                        if let Some(error) = Box::pin(self.failure_in_launcher(&provider, connection.as_ref())).await {
                            classify(FirstLook::Failed);
                            return Err(error);
                        }
                        classify(FirstLook::Active);
                        return Ok(RunningLease { lease, connection });
                    }
                }
            }
            if !seen.is_at_odds() {
                agreed_at = now;
            }
            let is_stuck = now >= agreed_at + DISAGREEMENT;
            // While the lease is pending, a rejection is on its way.
            if seen.provider_says_failed() && (is_active || is_stuck) {
                classify(FirstLook::Failed);
                let error = Error::new(ErrorKind::Partial(Step::Poll), "the provider says that the app failed");
                return Err(self.explain(error, seen.status.map(|status| status.record)).await);
            }
            classify(FirstLook::NeedsWait);
            let knows_which = seen.provider_says_running() && !stopped_services.is_empty();
            let awaited_services = if knows_which { stopped_services.clone() } else { all_services.clone() };
            let provision_status = seen.provision().cloned();
            reporter.report(StartingApp { state: seen.state(), provision_status, awaited_services }, now - start);
            if is_stuck || now >= heard_at + silence || now - start >= self.deploy.ready_timeout {
                return Err(unconfirmed(seen, is_stuck));
            }
            if let Some(height) = height {
                if seen.states_differ() {
                    let soon = clock.elapsed() + CHAIN_POLL;
                    look_at = if looks_at_chain { soon } else { look_at.min(soon) };
                } else if looks_at_chain {
                    look_at = Box::pin(session.time_to_look_after(height)).await;
                }
            }
            clock.sleep(look_at.saturating_sub(clock.elapsed()).min(CHAIN_POLL)).await;
        }
    }

    /// The app's status and, if it may be running, its address. That takes a token of its own, and so a signature.
    async fn ask_provider(
        &self,
        provider: &ProviderClient,
        may_be_running: bool,
    ) -> (Result<LeaseStatus, ProviderError>, Option<Connection>) {
        let provider = provider.without_retries();
        let connection = OptionFuture::from(may_be_running.then(|| provider.connection(self.lease)));
        let (status, connection) = join!(provider.status(self.lease), connection);
        (status, connection.and_then(Result::ok).flatten())
    }

    /// A provider calls an app ready although a job of it has failed, or a program keeps dying.
    async fn failure_in_launcher(&self, provider: &ProviderClient, connection: Option<&Connection>) -> Option<Error> {
        let session = &self.deploy.session;
        let manifest = self.deployment.manifest.as_bytes();
        let has_jobs = runs_jobs(manifest);
        if !has_jobs
            && !has_launcher(manifest)
            && !connection.is_some_and(|connection| may_have_launcher(session, connection))
        {
            return None;
        }
        let report = match read_launcher_report(provider, self.lease, session.clock.now(), has_jobs).await {
            Ok(report) => report,
            Err(fault) => {
                let error =
                    Error::new(ErrorKind::Unconfirmed, format!("whether the app has started is unknown: {fault}"));
                return Some(error.hint("inspect the lease, or resume; do not deploy it again").caused_by(fault));
            }
        };
        let failed = |message: String| Error::new(ErrorKind::Partial(Step::Poll), message);
        if let Some(job) = report.failed_job {
            Box::pin(remember_diskless_size(session, self.lease, Some(&job))).await;
            return Some(job.add_log_to(failed(job.describe())).with_remedy(&job.remedy(), self.lease));
        }
        // A new lease that has crashed already must not take an old one's place.
        let is_down =
            |restarts: &&Restarts| restarts.is_looping || (restarts.is_unsteady && !self.deployment.is_adopted);
        let restarts = report.restarts.iter().find(is_down)?;
        Some(failed(restarts.describe()).hint("read the logs").advise(Advice::see_logs(self.lease)))
    }

    /// The error for a lease that ended, with whatever its provider still knows.
    pub(super) async fn ended(&self, lease: &Lease) -> Error {
        let scrubber = Scrubber::new([&self.deployment.manifest]);
        let reason = lease.reason.as_deref().map(|reason| clean_to(&scrubber.scrub(reason), 256));
        let how = match lease.state {
            LeaseState::Expired => "expired before its app started".to_owned(),
            state => format!("was {state}"),
        };
        let why = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let mut error = Error::new(ErrorKind::LeaseEnded(lease.state), format!("lease {} {how}{why}", lease.uuid))
            .with_circumstance(lease.was_cancelled().then_some(ErrorCircumstance::CancelledByTenant))
            .detail("rejection_reason", &reason);
        if let Some(remedy) = reason.as_deref().and_then(rejection_remedy) {
            error = error.with_remedy(&remedy, lease.uuid);
        }
        let error = Box::pin(self.explain(error, None)).await;
        match (lease.state, self.deployment.funding.is_empty()) {
            (LeaseState::Closed, _) => error,
            (_, true) => error.note("It was never billed: only transaction fees were spent."),
            (_, false) => error.note("It was never billed, and the credit that was bought is still yours to use."),
        }
    }

    async fn explain(&self, error: Error, record: Option<FailureRecord>) -> Error {
        let url = &self.deployment.provider_url;
        let manifest = &self.deployment.manifest;
        explain_failure(&self.deploy.session, url, self.lease, manifest, error, record, WhoseLogs::All).await
    }
}

fn unconfirmed(seen: LatestReadings, is_stuck: bool) -> Error {
    let state = seen.state();
    let error = |message: &str| Error::new(ErrorKind::Unconfirmed, message).detail("last_state", state);
    let error = if is_stuck && seen.provider_says_running() && state != Some(LeaseState::Active) {
        error("the provider says that the app runs, but the chain does not show its lease as active")
            .with_circumstance(ErrorCircumstance::ChainDisagrees)
            .detail("readiness_reason", "final_state_mismatch")
            .detail("operation", "deploy")
            .detail("state_source", "poll_lease_until_ready_response.state")
            .detail("observed_state", state.unwrap_or(LeaseState::Unspecified))
    } else if let Some(fault) = &seen.fault {
        error(&format!("the app's state is unknown: {fault}")).detail("poll_reason", "provider_unreachable")
    } else {
        let message = match is_stuck {
            true if seen.provider_says_running() => "the lease is billed, but a container of the app has exited",
            true => "the lease is billed, but its provider shows no running container",
            false => "the app was not ready in the time allowed; it may still start",
        };
        let idle = (state == Some(LeaseState::Active)).then_some(ErrorCircumstance::ActiveButIdle);
        error(message).with_circumstance(idle).detail("poll_reason", "deadline")
    };
    let error = error.detail("last_provision_status", seen.provision().map(ToString::to_string));
    seen.fault.into_iter().fold(error.hint("inspect the lease, or resume; do not deploy it again"), Error::caused_by)
}
