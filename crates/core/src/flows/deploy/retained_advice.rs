//! Telling someone who is about to start an app empty that its old data can be had back.

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    manifest::Service,
};

use crate::{
    journal::operation_history,
    model::{Advice, Remark, RemarkKind, Session, spec::AppName},
    plan::{LeaseIdentity, Retention, WantedApp, identify_leases, read_retention},
};

/// A later lease that never started does not hide the one with the data, so a few are looked at.
const MAX_CANDIDATES: usize = 3;

pub(super) async fn advice_to_restore(session: &Session<'_>, name: &AppName, wanted: &WantedApp) -> Option<Remark> {
    for uuid in recorded_leases(session, name).await? {
        let lease = session.chain.lease(uuid).await.ok()??;
        if lease.state != LeaseState::Closed {
            continue;
        }
        let Some(keeps) = keeps_data_of(session, &lease).await else { break };
        let message = format!(
            "This lease starts empty, but the provider {keeps} the data of lease {uuid}. Restoring that lease starts \
             the app on its data instead."
        );
        return Some(RemarkKind::DataRetained.saying(message).advise(Advice::restore(uuid)));
    }
    if wanted.volumes().is_empty() {
        return None;
    }
    for lease in closed_leases_like(session, name, wanted).await? {
        if let Some(keeps) = keeps_data_of(session, &lease).await {
            let message = format!(
                "This lease starts empty, but the provider {keeps} the data of lease {}, which had the same \
                 services. If that was this app, restoring that lease starts it on its data instead.",
                lease.uuid
            );
            return Some(RemarkKind::DataRetained.saying(message).advise(Advice::restore(lease.uuid)));
        }
    }
    None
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
    let mut history = operation_history(session).await.ok()?;
    history.retain(|entry| entry.name.as_ref() == Some(name));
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
    leases.retain(has_same_services);
    let identities = identify_leases(session, &leases, &[]).await.ok()?;
    leases.retain(|lease| match &identities[&lease.uuid] {
        LeaseIdentity::Known(known) => known.as_ref() == Some(name),
        LeaseIdentity::Unknown => true,
    });
    Some(leases.into_iter().rev().take(MAX_CANDIDATES).collect())
}
