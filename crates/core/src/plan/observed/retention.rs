//! Whether the data of a lease that has ended is still there.

use futures_util::join;
use jiff::Timestamp;
use purser_protocol::{
    chain::{Lease, LeaseState},
    provider::ProvisionStatus,
};

use super::{
    failure_budget::SWEEP_SECONDS,
    provider_view::{ProviderViewOrFault, read_provider_view},
};
use crate::model::{
    ASK_LATER, LeaseAtProvider, NO_CREDIT, ProviderDeadline, RESTORE, Remedy, Rescue, STORAGE_LOST, Session,
    seconds_between,
};

/// How long after a close a provider may take to hear of it, and to start on the containers.
const NOTICE_SECONDS: u64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    /// A provider with no age limit gives no time.
    Kept {
        until: Option<Timestamp>,
    },
    /// The provider has not yet taken the app down. It decides then, and no route says what it will decide.
    Undecided,
    /// The provider did not say.
    Unknown,
    Nothing,
}

impl Retention {
    /// For a lease that has ended.
    pub(crate) fn of(lease: &Lease, viewed: &ProviderViewOrFault, now: Timestamp) -> Self {
        let reason = lease.reason.as_deref();
        let may_have_data = lease.state == LeaseState::Closed && reason != Some(STORAGE_LOST);
        let view = match viewed {
            Ok(view) => view,
            Err(_) if may_have_data => return Self::Unknown,
            Err(_) => return Self::Nothing,
        };
        // A provider learns that credit ran out only at its next sweep.
        let time_to_notice = if reason == Some(NO_CREDIT) { SWEEP_SECONDS } else { NOTICE_SECONDS };
        let is_noticed = lease.ended_at.is_none_or(|ended| seconds_between(ended, now) > time_to_notice);
        match &view.provision {
            Some(ProvisionStatus::Retained) => Self::Kept { until: view.record.retained_until },
            // The record of a last failure outlives the containers by days.
            Some(ProvisionStatus::Failed) if is_noticed => Self::Nothing,
            Some(_) if may_have_data => Self::Undecided,
            _ => Self::Nothing,
        }
    }

    pub(crate) fn rescue(self) -> Option<Rescue> {
        matches!(self, Self::Kept { .. } | Self::Undecided).then_some(Rescue::Restore)
    }

    /// A sentence about the data, and what to do. With nothing retained there is no choice to advise on.
    pub(crate) fn describe(self) -> Option<(String, Remedy)> {
        Some(match self {
            Self::Kept { until } => {
                let until = until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
                (
                    format!("The provider has retained its data{until}."),
                    Remedy::new(
                        "`restore` starts the app on that data, while a new deploy would start empty",
                        &[RESTORE],
                    ),
                )
            }
            Self::Undecided => (
                "The provider has yet to take it down, and may then retain its data.".to_owned(),
                Remedy::new(
                    "look again in five minutes; if the data is retained, `restore` starts the app on it, while a new \
                 deploy would start empty",
                    &[ASK_LATER, RESTORE],
                ),
            ),
            Self::Unknown => (
                "Whether the provider has retained its data is unknown.".to_owned(),
                Remedy::new(
                    "look again when the provider answers; if the data is retained, `restore` starts the app on it, while \
                 a new deploy would start empty",
                    &[ASK_LATER, RESTORE],
                ),
            ),
            Self::Nothing => return None,
        })
    }
}

pub(crate) async fn read_retention(session: &Session<'_>, lease: &Lease, url: &str) -> Retention {
    let Ok(client) = session.provider_for(url, lease.uuid).await else { return Retention::Unknown };
    let at = LeaseAtProvider { lease: lease.clone(), url: url.to_owned(), client };
    let patience = ProviderDeadline::new(&*session.clock, &session.call, url);
    let (viewed, node) = join!(patience.wait(Box::pin(read_provider_view(session, at))), session.chain.status());
    let now = node.map_or_else(|_| session.clock.now(), |node| node.time);
    Retention::of(lease, &viewed.map_err(|error| error.to_string()), now)
}
