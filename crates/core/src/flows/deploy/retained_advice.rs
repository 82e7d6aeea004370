//! Telling someone who is about to start an app empty that its old data can be had back.

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    manifest::Service,
};

use crate::{
    journal::{history_of_app, records_of_app},
    model::{Advice, Remark, RemarkKind, Risk, RiskKind, Session, is_pursers_reason, spec::AppName},
    plan::{LeaseIdentity, Retention, WantedApp, identify_leases, read_retention},
};

/// A later lease that never started does not hide the one with the data, so a few are looked at.
const MAX_CANDIDATES: usize = 3;

/// A closed lease whose provider has kept its data, or may yet.
pub(super) struct RetainedData {
    lease: Lease,
    keeps: &'static str,
    /// Otherwise it only had the same services.
    is_this_app: bool,
}

impl RetainedData {
    pub(super) fn advice(&self) -> Remark {
        let message = format!("This lease starts empty, but {}", self.describe());
        RemarkKind::DataRetained.saying(message).advise(Advice::restore(self.lease.uuid))
    }

    /// For an app that starts on its last snapshots. What a lease had at its end is newer, unless it moved on from there.
    pub(super) fn risk_to(&self, wanted: &WantedApp) -> Option<Risk> {
        let last = wanted.chosen_snapshots.as_ref()?.snapshots.iter().map(|snapshot| snapshot.taken_at).max()?;
        let message = format!("The snapshot lacks what was written after it, but {}", self.describe());
        let risk = RiskKind::DataLoss.because(message).advise(Advice::restore(self.lease.uuid));
        self.lease.ended_at.is_none_or(|ended| ended >= last).then_some(risk)
    }

    fn describe(&self) -> String {
        let kept = format!("the provider {} the data of lease {}", self.keeps, self.lease.uuid);
        match self.is_this_app {
            true => format!("{kept}. Restoring that lease starts the app on its data instead."),
            false => format!(
                "{kept}, which had the same services. If that was this app, restoring that lease starts it on its data \
                 instead."
            ),
        }
    }
}

pub(super) async fn find_retained_data(
    session: &Session<'_>,
    name: &AppName,
    wanted: &WantedApp,
) -> Option<RetainedData> {
    for uuid in recorded_leases(session, name).await? {
        let lease = session.chain.lease(uuid).await.ok()??;
        if lease.state != LeaseState::Closed || has_no_last_data(&lease) {
            continue;
        }
        let Some(keeps) = keeps_data_of(session, &lease).await else { break };
        return Some(RetainedData { lease, keeps, is_this_app: true });
    }
    if wanted.volumes().is_empty() {
        return None;
    }
    for lease in closed_leases_like(session, name, wanted).await? {
        if let Some(keeps) = keeps_data_of(session, &lease).await {
            return Some(RetainedData { lease, keeps, is_this_app: false });
        }
    }
    None
}

/// Whether a move has left it behind, or was called off before it ran the app.
pub(super) fn has_no_last_data(lease: &Lease) -> bool {
    lease.reason.as_deref().is_some_and(is_pursers_reason)
}

async fn keeps_data_of(session: &Session<'_>, lease: &Lease) -> Option<&'static str> {
    match read_retention(session, lease, &session.provider_url(lease).await.ok()?).await {
        Retention::Kept { .. } => Some("has kept"),
        Retention::Undecided => Some("may yet keep"),
        Retention::Unknown | Retention::Nothing => None,
    }
}

/// The last leases that this machine deployed under the name, newest first.
pub(super) async fn recorded_leases(session: &Session<'_>, name: &AppName) -> Option<Vec<LeaseUuid>> {
    let history = history_of_app(session, &records_of_app(session, name).await.ok()?, name);
    let mut uuids: Vec<_> = history.iter().rev().filter_map(|entry| entry.lease_uuid).collect();
    uuids.dedup();
    uuids.truncate(MAX_CANDIDATES);
    Some(uuids)
}

/// The last closed leases that may have been this app on another machine, newest first.
///
/// A provider shows no name for a closed lease, so the names of its services are all that there is to go by.
pub(super) async fn closed_leases_like(
    session: &Session<'_>,
    name: &AppName,
    wanted: &WantedApp,
) -> Option<Vec<Lease>> {
    let services: Vec<_> = wanted.images().into_iter().map(|image| image.service).collect();
    let has_same_services = |lease: &Lease| {
        let mut names = lease.items.iter().map(|item| item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME));
        names.all(|name| services.iter().any(|service| service == name))
    };
    let mut leases = session.chain.leases(session.tenant(), Some(LeaseState::Closed)).await.ok()?.value;
    leases.retain(|lease| has_same_services(lease) && !has_no_last_data(lease));
    let identities = identify_leases(session, &leases, &[]).await.ok()?;
    leases.retain(|lease| match &identities[&lease.uuid] {
        LeaseIdentity::Known(known) => known.as_ref() == Some(name),
        LeaseIdentity::Unknown => true,
    });
    Some(leases.into_iter().rev().take(MAX_CANDIDATES).collect())
}
