//! Whether the approval of a replacement still holds. It may be acted on days later, by a watcher.

use futures_util::future::try_join_all;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};

#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    journal::{MoveRole, Succession},
    model::{Advice, Error, ErrorKind, Session},
    plan::{KnownLeaseFacts, ProviderReleases, gather_holdings, read_provider_releases},
};

/// Why an old lease may not be ended now.
pub(super) enum HandoverObjection {
    /// It is no longer what was approved, for this reason.
    Outdated(String),
    /// Nobody can say, and the loss of its data was not accepted.
    Unknown(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HandoverStage {
    BeforeStart,
    BeforeEnding,
}

pub(super) async fn read_old_leases(session: &Session<'_>, succession: &Succession) -> Result<Vec<Lease>, Error> {
    let reads: Vec<_> = succession.leases.iter().map(|&uuid| session.own_lease(uuid)).collect();
    try_join_all(reads).await
}

pub(super) async fn find_objection(
    session: &Session<'_>,
    succession: &Succession,
    old: &[Lease],
    stage: HandoverStage,
) -> Result<Option<HandoverObjection>, Error> {
    #[cfg(test)]
    if Sabotage::TrustAnOldDecision.is_on() {
        return Ok(None);
    }
    for lease in old.iter().filter(|lease| lease.state == LeaseState::Active) {
        let uuid = lease.uuid;
        let premise = succession.premises.iter().find(|premise| premise.lease == uuid);
        let is_loss_accepted = premise.is_some_and(|premise| premise.is_loss_accepted);
        let url = session.provider_url(lease).await?;
        let Ok(now) = read_provider_releases(session, &url, uuid).await else {
            // An app must be able to leave a provider that is gone.
            if is_loss_accepted {
                continue;
            }
            let message = format!("the provider of lease {uuid} does not say what it runs, so it may hold data by now");
            let error = Error::new(ErrorKind::Unconfirmed, message)
                .hint("resume when it answers, or deploy again")
                .advise(Advice::Resume)
                .advise(Advice::Deploy);
            return Ok(Some(HandoverObjection::Unknown(error)));
        };
        if now.has_only_awaited_data() {
            continue;
        }
        if let Some(MoveRole::Source | MoveRole::Superseded) = premise.and_then(|premise| premise.role) {
            if stage == HandoverStage::BeforeStart || has_been_superseded(session, uuid, &now).await? {
                continue;
            }
            let why = format!("lease {uuid} did not stay held, so it may have data that the new lease lacks");
            return Ok(Some(HandoverObjection::Outdated(why)));
        }
        match premise.and_then(|premise| premise.release) {
            Some(release) if now.has_changed_since(release) && now.good().is_some() => {
                return Ok(Some(HandoverObjection::Outdated(format!(
                    "lease {uuid} has been changed since it was approved"
                ))));
            }
            // A later release of the same manifest may have pulled another build.
            Some(release) if now.good().is_some_and(|(latest, _)| latest == release) => {}
            _ if is_loss_accepted => {}
            _ => {
                let manifest = now.good().map(|(_, manifest)| manifest);
                let skus = session.chain.skus(false).await?;
                let holdings = gather_holdings(
                    session,
                    lease,
                    KnownLeaseFacts { manifest: manifest.as_deref(), file: None, skus: &skus },
                )
                .await;
                if holdings.may_hold_data() {
                    let why = format!("lease {uuid} may hold data, and its loss was not accepted");
                    return Ok(Some(HandoverObjection::Outdated(why)));
                }
            }
        }
    }
    Ok(None)
}

/// Whether the lease has run nothing since its cold snapshot, and another has started the app after that.
async fn has_been_superseded(session: &Session<'_>, uuid: LeaseUuid, now: &ProviderReleases) -> Result<bool, Error> {
    let Some(successor) = now.held_for().filter(|successor| now.has_stayed_held_for(*successor)) else {
        return Ok(false);
    };
    let url = session.provider_url(&session.own_lease(successor).await?).await?;
    Ok(read_provider_releases(session, &url, successor).await?.has_taken_over_from(uuid))
}

/// Whether the tenant has ended the app that these leases were. A provider always gives a reason.
pub(super) fn were_taken_down(old: &[Lease]) -> bool {
    let was_closed = old.iter().any(|lease| lease.state == LeaseState::Closed && lease.reason.is_none());
    let were_cancelled = old.iter().all(|lease| lease.state.is_terminal()) && old.iter().any(Lease::was_cancelled);
    old.iter().all(|lease| lease.state != LeaseState::Active) && (was_closed || were_cancelled)
}
