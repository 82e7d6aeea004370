//! What a provider says of a lease, and what that shows of its app. Every report starts here.

use futures_util::{future::OptionFuture, join};
use purser_protocol::{
    chain::LeaseState,
    manifest::FredPolicy,
    provider::{Connection, FailureRecord, LeaseStatus, ProviderError, ProvisionStatus},
};

use crate::{doctor::PULL_FAILED, patience::AtProvider, session::Session};

/// A provider's answers about one lease.
#[derive(Clone)]
pub(crate) struct View {
    /// Absent if the provider's own node does not know the lease.
    pub(crate) status: Option<LeaseStatus>,
    /// Absent if the provider has said that it has no containers for the lease.
    pub(crate) provision: Option<ProvisionStatus>,
    /// Its message holds no secret.
    pub(crate) record: FailureRecord,
    /// Only an active lease whose app is ready has one.
    pub(crate) connection: Result<Option<Connection>, ProviderError>,
    pub(crate) policy: FredPolicy,
}

/// A view, or why there is none.
pub(crate) type Viewed = Result<View, String>;

/// How the app of an active lease stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Running,
    /// The provider is starting, restarting or updating it.
    Changing(ProvisionStatus),
    /// The provider calls it ready, but containers of these services have stopped.
    Stopped {
        services: Vec<String>,
        others_run: bool,
    },
    /// The provider calls it failed, although a failed pull leaves the containers of the last release running.
    Unpulled,
    Failed(ProvisionStatus),
    /// The provider has no containers for it.
    Absent,
    /// For this reason.
    Unknown(String),
}

impl Session<'_> {
    pub(crate) async fn view(&self, at: AtProvider) -> Result<View, ProviderError> {
        let is_active = at.lease.state == LeaseState::Active;
        let connection = OptionFuture::from(is_active.then(|| at.client.connection(at.lease.uuid)));
        let (view, connection) = join!(self.view_of_containers(&at), connection);
        let mut view = View { connection: connection.unwrap_or(Ok(None)), ..view? };
        // The two answers can lie on either side of a change.
        if view.provision != Some(ProvisionStatus::Ready) && view.connection.is_ok() {
            view.connection = Ok(None);
        }
        // The versions differ only in what they do about failures, so a healthy app costs no request for that.
        let is_untroubled =
            view.record.fail_count == 0 && view.has_manifest() && view.condition() == Condition::Running;
        if view.record.terminal_budget.is_some() {
            view.policy = FredPolicy::Pr240;
        } else if is_active && !is_untroubled {
            view.policy = self.fred_policy(&at.url).await;
        }
        Ok(view)
    }

    async fn view_of_containers(&self, at: &AtProvider) -> Result<View, ProviderError> {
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
        self.scrub_record(&at.client, at.lease.uuid, &mut record).await;
        let status = status.map(|mut status| {
            status.record = record.clone();
            status
        });
        Ok(View { status, provision, record, connection: Ok(None), policy: self.known_fred_policy(&at.url) })
    }
}

impl View {
    pub(crate) fn connection(&self) -> Option<&Connection> {
        self.connection.as_ref().ok()?.as_ref()
    }

    /// Whether the provider has a manifest to start the app from. A restore gives it none.
    pub(crate) fn has_manifest(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.payload_received)
    }

    pub(crate) fn condition(&self) -> Condition {
        let Some(status) = &self.provision else { return Condition::Absent };
        match status {
            ProvisionStatus::Ready => match self.connection() {
                Some(connection) if !connection.stopped_services().is_empty() => Condition::Stopped {
                    services: connection.stopped_services(),
                    others_run: connection.has_running_container(),
                },
                _ => Condition::Running,
            },
            ProvisionStatus::Changing(word) if word == "unknown" => {
                Condition::Unknown("the provider cannot tell how its containers stand".to_owned())
            }
            ProvisionStatus::Changing(word) if word != "failing" => Condition::Changing(status.clone()),
            ProvisionStatus::Failed if self.record.reason.as_deref() == Some(PULL_FAILED) => Condition::Unpulled,
            _ => Condition::Failed(status.clone()),
        }
    }
}

impl Condition {
    pub(crate) fn of(viewed: &Viewed) -> Self {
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
