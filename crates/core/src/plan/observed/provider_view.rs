//! What a provider says of a lease, and what that shows of its app. Every report starts here.

use futures_util::{future::OptionFuture, join};
use purser_protocol::{
    chain::{Lease, LeaseState},
    manifest::FredPolicy,
    provider::{Connection, FailureRecord, LeaseStatus, ProviderError, ProvisionStatus},
};

use super::{
    launcher_report::{LauncherReport, may_have_launcher, read_launcher_report},
    secrets::scrub_record,
};
use crate::model::{
    LeaseAtProvider, PULL_FAILED, ProviderDeadline, Session,
    launcher::{FailedJob, Restarts},
};

/// A provider's answers about one lease.
#[derive(Clone)]
pub(crate) struct ProviderView {
    /// Absent if the provider's own node does not know the lease.
    pub(crate) status: Option<LeaseStatus>,
    /// Absent if the provider has said that it has no containers for the lease.
    pub(crate) provision: Option<ProvisionStatus>,
    /// Its message holds no secret.
    pub(crate) record: FailureRecord,
    /// Only an active lease whose app is ready has one.
    pub(crate) connection: Result<Option<Connection>, ProviderError>,
    pub(crate) policy: FredPolicy,
    pub(crate) launchers: LauncherReport,
}

/// A view, or why there is none.
pub(crate) type ProviderViewOrFault = Result<ProviderView, String>;

/// How the app of an active lease stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AppCondition {
    Running,
    /// The provider is starting, restarting or updating it.
    Changing(ProvisionStatus),
    /// The provider calls it ready, but containers of these services have stopped.
    Stopped {
        services: Vec<String>,
        others_run: bool,
    },
    /// The provider calls it ready, but its launcher holds it back.
    JobFailed(FailedJob),
    /// The provider calls it ready, but a program dies soon after each start.
    CrashLoop(Restarts),
    /// The provider calls it ready, but it has not been given its address, and so has not started.
    Held,
    /// The provider calls it failed, although a failed pull leaves the containers of the last release running.
    Unpulled,
    Failed(ProvisionStatus),
    /// The provider has no containers for it.
    Absent,
    /// For this reason.
    Unknown(String),
}

pub(crate) async fn read_provider_view(
    session: &Session<'_>,
    at: LeaseAtProvider,
) -> Result<ProviderView, ProviderError> {
    let is_active = at.lease.state == LeaseState::Active;
    let connection = OptionFuture::from(is_active.then(|| at.client.connection(at.lease.uuid)));
    let (view, connection) = join!(read_container_view(session, &at), connection);
    let mut view = ProviderView { connection: connection.unwrap_or(Ok(None)), ..view? };
    // The two answers can lie on either side of a change.
    if view.provision != Some(ProvisionStatus::Ready) && view.connection.is_ok() {
        view.connection = Ok(None);
    }
    if view.connection().is_some_and(|connection| may_have_launcher(session, connection)) {
        view.launchers = read_launcher_report(&at.client, at.lease.uuid, session.clock.now(), false).await?;
    }
    // The versions differ only in what they do about failures, so a healthy app costs no request for that.
    let is_untroubled = view.record.fail_count == 0 && view.has_manifest() && view.condition() == AppCondition::Running;
    if view.record.terminal_budget.is_some() {
        view.policy = FredPolicy::Pr240;
    } else if is_active && !is_untroubled {
        view.policy = session.fred_policy(&at.url).await;
    }
    Ok(view)
}

async fn read_container_view(session: &Session<'_>, at: &LeaseAtProvider) -> Result<ProviderView, ProviderError> {
    let status = match at.client.status(at.lease.uuid).await {
        Err(error) if error.is_absent() => None,
        answer => Some(answer?),
    };
    let mut provision = status.as_ref().and_then(|status| status.provision_status.clone());
    let mut record = status.as_ref().map(|status| status.record.clone()).unwrap_or_default();
    // `/status` leaves the containers out both when there are none and when the provider cannot reach its backend.
    // `/provision` tells the two apart, with a 404 and a 500.
    if provision.is_none()
        && at.lease.state != LeaseState::Pending
        && let Some(found) = at.client.provision(at.lease.uuid).await?
    {
        provision = Some(found.status);
        record = found.record;
    }
    scrub_record(session, &at.client, at.lease.uuid, &mut record).await;
    let status = status.map(|mut status| {
        status.record = record.clone();
        status
    });
    Ok(ProviderView {
        status,
        provision,
        record,
        connection: Ok(None),
        policy: session.known_fred_policy(&at.url),
        launchers: LauncherReport::default(),
    })
}

impl ProviderView {
    pub(crate) fn connection(&self) -> Option<&Connection> {
        self.connection.as_ref().ok()?.as_ref()
    }

    /// Whether the provider has a manifest to start the app from. A restore gives it none.
    pub(crate) fn has_manifest(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.payload_received)
    }

    pub(crate) fn condition(&self) -> AppCondition {
        let Some(status) = &self.provision else { return AppCondition::Absent };
        match status {
            ProvisionStatus::Ready => match self.connection() {
                Some(connection) if !connection.stopped_services().is_empty() => AppCondition::Stopped {
                    services: connection.stopped_services(),
                    others_run: connection.has_running_container(),
                },
                _ if self.launchers.is_held => AppCondition::Held,
                _ => match (
                    &self.launchers.failed_job,
                    self.launchers.restarts.iter().find(|restarts| restarts.is_looping),
                ) {
                    (Some(job), _) => AppCondition::JobFailed(job.clone()),
                    (None, Some(restarts)) => AppCondition::CrashLoop(restarts.clone()),
                    (None, None) => AppCondition::Running,
                },
            },
            ProvisionStatus::Changing(word) if word == "unknown" => {
                AppCondition::Unknown("the provider cannot tell how its containers stand".to_owned())
            }
            ProvisionStatus::Changing(word) if word != "failing" => AppCondition::Changing(status.clone()),
            ProvisionStatus::Failed if self.record.reason.as_deref() == Some(PULL_FAILED) => AppCondition::Unpulled,
            _ => AppCondition::Failed(status.clone()),
        }
    }
}

impl AppCondition {
    pub(crate) fn of(viewed: &ProviderViewOrFault) -> Self {
        match viewed {
            Ok(view) => view.condition(),
            Err(fault) => Self::Unknown(fault.clone()),
        }
    }

    /// The few words of a listing.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Changing(_) => "billed, not yet running",
            Self::Stopped { others_run: true, .. } => "billed, partly running",
            Self::Stopped { .. } | Self::Failed(_) | Self::Absent => "billed, not running",
            Self::JobFailed(FailedJob { refusal: Some(_), .. }) => "billed; its size does not suit it",
            Self::JobFailed(_) => "billed; a job has failed",
            Self::CrashLoop(_) => "billed; it keeps crashing",
            Self::Held => "billed; held back",
            Self::Unpulled => "billed; its image could not be pulled",
            Self::Unknown(_) => "billed; its provider's view is unknown",
        }
    }
}

/// As in "a container of `db` has exited".
pub(crate) fn describe_stopped(services: &[String]) -> String {
    let names: Vec<_> = services.iter().take(20).map(|service| format!("`{service}`")).collect();
    match services.len() {
        1 => format!("a container of {} has exited", names.join(", ")),
        _ => format!("containers of {} have exited", names.join(", ")),
    }
}

/// `None` if the provider does not say.
pub(crate) async fn provider_status_of(session: &Session<'_>, lease: &Lease) -> Option<LeaseStatus> {
    let url = session.provider_url(lease).await.ok()?;
    let provider = session.provider_at(&url).ok()?;
    ProviderDeadline::new(&*session.clock, &session.call, &url).wait(provider.status(lease.uuid)).await.ok()
}
