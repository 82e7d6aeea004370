//! Calling off a replacement: its new lease is ended in place of the old one, unless that would lose something.

use futures_util::try_join;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Message},
};

use super::{
    addressed::has_only_been_held,
    handover::within_handover_fees,
    launch::LeaseLaunch,
    premises::{HandoverObjection, HandoverStage, find_objection, read_old_leases, were_taken_down},
};
use crate::{
    journal::{Deployment, Succession, conclude_operation},
    model::{
        Advice, CALLED_OFF, Error, ErrorKind, OperationId, Outcome, Session, Step, TransactionPurpose,
        successor_in_reason,
    },
    money::{Approved, NextTransaction, TransactionResult, read_wallet, send_transaction},
    plan::{read_holdings, read_provider_releases},
};

/// A cancel can lose to the provider's acknowledgement, and a close then follows.
const MAX_TRANSACTIONS: usize = 3;

/// What became of the new lease.
pub(super) enum SuccessorFate {
    Ended,
    /// It stays open, for this reason.
    Kept(&'static str),
}

impl LeaseLaunch<'_> {
    /// Why a replacement that is resumed should go no further.
    pub(super) async fn reason_to_call_off(&self, lease: &Lease) -> Result<Option<String>, Error> {
        let session = &self.deploy.session;
        if self.is_fresh || !self.deployment.replaces_any() {
            return Ok(None);
        }
        let Some(succession) = &self.deployment.succession else {
            return Ok(None);
        };
        if self.is_called_off && lease.state.is_terminal() {
            return Ok(Some("something else was wanted".to_owned()));
        }
        let old = read_old_leases(session, succession).await?;
        let has_old = old.iter().any(|lease| lease.state == LeaseState::Active);
        // A pending lease runs nothing yet. To start it would bring back an app that may since have been taken down.
        let is_spare = has_old || lease.state == LeaseState::Pending;
        if self.is_called_off && is_spare && !holds_moved_domain(lease, succession) && !self.has_taken_over().await {
            return Ok(Some("something else was wanted".to_owned()));
        }
        // The handover looks again before it ends anything. This look keeps a lease from being started in vain.
        if lease.state != LeaseState::Pending {
            return Ok(None);
        }
        if were_taken_down(&old) {
            return Ok(Some("the app was taken down meanwhile".to_owned()));
        }
        Ok(match find_objection(session, succession, &old, HandoverStage::BeforeStart).await? {
            Some(HandoverObjection::Outdated(why)) => Some(why),
            Some(HandoverObjection::Unknown(_)) | None => None,
        })
    }

    /// Whether the app has been started on the data that was moved to this lease, and so may have written to it.
    pub(super) async fn has_taken_over(&self) -> bool {
        let read = read_provider_releases(&self.deploy.session, &self.deployment.provider_url, self.lease);
        self.deployment.brings_data && read.await.is_ok_and(|now| now.good().is_some() && now.awaited_data().is_none())
    }

    /// The error that says what became of the replacement. Its record is closed, unless the calling off failed.
    pub(super) async fn call_off(&mut self, why: &str) -> Error {
        let session = self.deploy.session.clone();
        let lease = self.lease;
        let headline = format!("the replacement was called off, because {why}");
        let (outcome, fate, hint) = match Box::pin(self.end_successor()).await {
            Ok(SuccessorFate::Ended) => (
                Outcome::Cancelled,
                format!("Its new lease {lease} is ended."),
                "deploy again, if you still want the change",
            ),
            Ok(SuccessorFate::Kept(reason)) => (
                Outcome::Failed,
                format!("Its lease {lease} is still open and billed, because {reason}."),
                "deploy again with the file that you want, which ends the lease that does not fit it",
            ),
            Err(error) => {
                let message = format!("{headline}, but its lease {lease} is not yet ended: {}", error.message());
                let is_interrupted = matches!(error.kind(), ErrorKind::Interrupted(_));
                let kind = if is_interrupted { error.kind().clone() } else { ErrorKind::Partial(Step::Handover) };
                return error.wrap(kind, message).with_lease(lease).left_open(&self.operation.id);
            }
        };
        let error = Error::new(ErrorKind::AppExists, &headline)
            .note(&fate)
            .with_lease(lease)
            .with_receipt(self.receipt.clone())
            .hint(hint)
            .advise(Advice::Deploy);
        match conclude_operation(&session, self.operation, outcome, Some(format!("{headline}. {fate}"))).await {
            true => error,
            false => error.left_open(&self.operation.id),
        }
    }

    pub(super) async fn end_successor(&mut self) -> Result<SuccessorFate, Error> {
        let session = self.deploy.session.clone();
        let deployment = &self.deployment;
        let lease = self.lease;
        let Some(succession) = &deployment.succession else { return Ok(SuccessorFate::Ended) };
        let approved = Approved::recorded_in(self.operation, &succession.fee_ceiling)?;
        let is_known_unstarted = self.is_known_unstarted();
        let saved_release = self.saved_release;
        let mut failure = None;
        for _ in 0..MAX_TRANSACTIONS {
            match send_transaction(&session, self.operation, || {
                next_call_off(&session, deployment, succession, lease, is_known_unstarted, saved_release, &approved)
            })
            .await
            {
                Ok(TransactionResult::Stopped(fate)) => return Ok(fate),
                Ok(TransactionResult::Spent(_)) => {}
                Err(error) if *error.kind() == ErrorKind::FeeTooHigh => {
                    return Ok(SuccessorFate::Kept("ending it would cost more than was approved"));
                }
                Err(error) if matches!(error.kind(), ErrorKind::TransactionFailed | ErrorKind::SimulationFailed) => {
                    failure = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        let unseen = || Error::new(ErrorKind::VerificationFailed, "the node does not show what the transactions did");
        Err(failure.unwrap_or_else(unseen))
    }
}

async fn next_call_off(
    session: &Session<'_>,
    deployment: &Deployment,
    succession: &Succession,
    uuid: LeaseUuid,
    is_known_unstarted: bool,
    saved_release: Option<u64>,
    approved: &Approved<OperationId>,
) -> Result<NextTransaction<SuccessorFate>, Error> {
    // A provider can take longer to answer than a transaction has to land, so it is asked before the chain is read.
    let judged = session.own_lease(uuid).await?;
    let mut holdings = None;
    let mut has_never_served = false;
    let mut is_spare_of_move = false;
    if judged.state == LeaseState::Active && deployment.brings_data {
        is_spare_of_move = match read_provider_releases(session, &deployment.provider_url, uuid).await {
            Ok(now) => now.has_only_awaited_data() || (saved_release == Some(now.latest()) && !now.is_busy()),
            Err(_) if is_known_unstarted => {
                read_old_leases(session, succession).await?.iter().all(|old| !has_moved_on(old))
            }
            Err(_) => false,
        };
    }
    if judged.state == LeaseState::Active && !deployment.is_adopted && !is_spare_of_move {
        has_never_served = !deployment.brings_data && Box::pin(has_only_been_held(session, deployment, uuid)).await;
        holdings = Some(read_holdings(session, &judged).await);
    }
    let wallet = read_wallet(session).await?;
    let (lease, old) = try_join!(session.own_lease(uuid), read_old_leases(session, succession))?;
    let kept = |reason| Ok(NextTransaction::Stop(SuccessorFate::Kept(reason)));
    let (purpose, message) = match (lease.state, holdings) {
        (state, _) if state.is_terminal() => return Ok(NextTransaction::Stop(SuccessorFate::Ended)),
        (LeaseState::Pending, _) => (TransactionPurpose::CancelLease, Message::CancelLeases(vec![uuid])),
        _ if is_spare_of_move => {
            (TransactionPurpose::CloseLease, Message::CloseLeases(vec![uuid], CALLED_OFF.to_owned()))
        }
        _ if old.iter().all(|old| old.state != LeaseState::Active) => return kept("it is the app's only one"),
        _ if deployment.is_adopted => return kept("it was there before"),
        _ if holds_moved_domain(&lease, succession) => return kept("the domain has moved to it"),
        (_, None) => return Ok(NextTransaction::Stale(wallet.height)),
        (_, Some(holdings))
            if holdings.is_provider_silent() && !is_known_to_run_nothing(session, deployment, uuid).await =>
        {
            let error = Error::new(ErrorKind::Unconfirmed, "its provider does not say what it runs");
            return Err(error
                .hint("resume when the provider answers, or deploy again")
                .advise(Advice::Resume)
                .advise(Advice::Deploy));
        }
        (_, Some(holdings)) if holdings.may_hold_data() && !has_never_served => return kept("it may hold data by now"),
        _ => (TransactionPurpose::CloseLease, Message::CloseLeases(vec![uuid], String::new())),
    };
    within_handover_fees(session, approved, &wallet, purpose, &[message]).await
}

/// Whether the provider says that it has nothing for the lease. An active one takes no upload, so it then never starts.
pub(super) async fn is_known_to_run_nothing(session: &Session<'_>, deployment: &Deployment, lease: LeaseUuid) -> bool {
    let Ok(provider) = session.provider_at(&deployment.provider_url) else { return false };
    matches!(provider.without_retries().provision(lease).await, Ok(None))
}

fn has_moved_on(lease: &Lease) -> bool {
    lease.reason.as_deref().and_then(successor_in_reason).is_some()
}

fn holds_moved_domain(lease: &Lease, succession: &Succession) -> bool {
    let mut held = lease.items.iter().filter_map(|item| item.custom_domain.as_deref());
    held.any(|domain| succession.moves.iter().any(|step| step.domain.as_str() == domain))
}
