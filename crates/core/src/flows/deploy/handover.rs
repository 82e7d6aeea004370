//! The end of a replacement: with the successor running, move the domains to it, and only then close the old leases.

use futures_util::try_join;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState, Message},
    provider::ProvisionStatus,
};

use super::{
    launch::LeaseLaunch,
    premises::{HandoverObjection, HandoverStage, find_objection, read_old_leases},
};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    journal::{Deployment, DomainMove, MoveRole, Succession, TransactionAttempt, attempts_of},
    model::{Advice, CALLED_OFF, Error, ErrorKind, OperationId, Session, TransactionPurpose, reason_of_move_to},
    money::{
        Approved, NextTransaction, TransactionResult, WalletState, quote_transaction, read_wallet, send_transaction,
    },
};

/// A look that still finds work after this many transactions comes from a node that cannot be believed.
const MAX_TRANSACTIONS: usize = 6;

pub(super) enum HandoverOutcome {
    Done,
    /// The approval no longer holds, for this reason.
    Outdated(String),
}

impl LeaseLaunch<'_> {
    /// Each transaction is chosen from the chain as it is then, so a step that is done is not done again.
    pub(super) async fn hand_over(&mut self, succession: &Succession) -> Result<HandoverOutcome, Error> {
        let session = self.deploy.session.clone();
        let deployment = &self.deployment;
        let successor = self.lease;
        let approved = Approved::recorded_in(self.operation, &succession.fee_ceiling)?;
        for _ in 0..MAX_TRANSACTIONS {
            let prepare = || next_handover(&session, deployment, succession, successor, &approved);
            let attempt = match send_transaction(&session, self.operation, prepare).await? {
                TransactionResult::Spent(attempt) => attempt,
                TransactionResult::Stopped(handover) => return Ok(handover),
            };
            match attempt.purpose {
                _ if attempt.receipt().is_none() => {}
                TransactionPurpose::MoveDomain => session.notice(format!("moved the domain to lease {successor}")),
                _ => succession.leases.iter().for_each(|old| session.notice(format!("lease {old} has ended"))),
            }
        }
        Err(Error::new(ErrorKind::VerificationFailed, "the node does not show what the transactions did"))
    }

    #[cfg(test)]
    pub(super) async fn sabotage_handover(&mut self) {
        if Sabotage::ForgetHandoverOnResume.is_on() && !self.is_fresh {
            self.deployment.succession = None;
        }
        if let Some(succession) = self.deployment.succession.clone()
            && Sabotage::CloseWithoutWaiting.is_on()
        {
            drop(self.hand_over(&succession).await);
        }
    }
}

async fn next_handover(
    session: &Session<'_>,
    deployment: &Deployment,
    succession: &Succession,
    successor: LeaseUuid,
    approved: &Approved<OperationId>,
) -> Result<NextTransaction<HandoverOutcome>, Error> {
    let attempts = handover_attempts(session, approved).await?;
    // A provider can take longer to answer than a transaction has to land, so it is asked before the chain is read.
    let judged = read_old_leases(session, succession).await?;
    match find_objection(session, succession, &judged, HandoverStage::BeforeEnding).await? {
        Some(HandoverObjection::Outdated(why)) => return Ok(NextTransaction::Stop(HandoverOutcome::Outdated(why))),
        Some(HandoverObjection::Unknown(error)) => return Err(error),
        None => {}
    }
    // Every read from here on is no older than the sequence, so whoever closed the successor has moved that.
    let wallet = read_wallet(session).await?;
    let (new, old) = try_join!(session.own_lease(successor), read_old_leases(session, succession))?;
    if old.iter().zip(&judged).any(|(now, then)| now.state == LeaseState::Active && then.state != now.state) {
        return Ok(NextTransaction::Stale(wallet.height));
    }
    let mut messages = Vec::new();
    // A domain that has moved once and is gone again was taken off on purpose.
    let has_moved =
        |attempt: &TransactionAttempt| attempt.purpose == TransactionPurpose::MoveDomain && attempt.receipt().is_some();
    if !attempts.iter().any(has_moved) {
        for step in &succession.moves {
            messages.extend(messages_to_move_domain(session, step, successor).await?);
        }
    }
    let mut purpose = TransactionPurpose::MoveDomain;
    if messages.is_empty() {
        purpose = TransactionPurpose::EndReplacedLease;
        messages.extend(old.iter().filter_map(|lease| ending(lease, succession, successor)));
    }
    if messages.is_empty() {
        return Ok(NextTransaction::Stop(HandoverOutcome::Done));
    }
    // A restore takes its domains from no running app, so it need not wait.
    if deployment.replaces_any() {
        let status = session.provider_at(&deployment.provider_url)?.status(successor).await?;
        let is_ready = new.state == LeaseState::Active && status.provision_status == Some(ProvisionStatus::Ready);
        #[cfg(test)]
        let is_ready = is_ready || Sabotage::CloseWithoutWaiting.is_on();
        if !is_ready {
            return Err(Error::new(ErrorKind::Unconfirmed, format!("lease {successor} is no longer running")));
        }
    }
    within_handover_fees(session, approved, &wallet, purpose, &messages).await
}

/// The transaction for these messages, if its fee fits in what is left of the handover's.
pub(super) async fn within_handover_fees<T>(
    session: &Session<'_>,
    approved: &Approved<OperationId>,
    wallet: &WalletState,
    purpose: TransactionPurpose,
    messages: &[Message],
) -> Result<NextTransaction<T>, Error> {
    let Some(quote) = quote_transaction(session, wallet, messages).await? else {
        return Ok(NextTransaction::Stale(wallet.height));
    };
    let paid = handover_attempts(session, approved).await?.into_iter().filter(TransactionAttempt::may_have_paid);
    let spent: Vec<_> = paid.flat_map(|attempt| attempt.fee.coins).collect();
    let Some(transaction) = approved.after_paying(&spent).allow(purpose, quote) else {
        let error = Error::new(ErrorKind::FeeTooHigh, "the fees would be more than was approved");
        return Err(error.hint("deploy again to approve another").advise(Advice::Deploy));
    };
    Ok(NextTransaction::Send(transaction))
}

async fn handover_attempts(session: &Session<'_>, id: &OperationId) -> Result<Vec<TransactionAttempt>, Error> {
    let mut attempts = attempts_of(session, id).await?;
    attempts.retain(|attempt| attempt.purpose.is_handover() || attempt.purpose.is_teardown());
    Ok(attempts)
}

/// Clearing and setting go in one transaction, so that nobody else can claim the domain between them.
async fn messages_to_move_domain(
    session: &Session<'_>,
    step: &DomainMove,
    successor: LeaseUuid,
) -> Result<Vec<Message>, Error> {
    let DomainMove { domain, from, from_service, to_service } = step;
    let set = Message::SetDomain { lease: successor, service: to_service.clone(), domain: Some(domain.to_string()) };
    let holds = |lease: &Lease| {
        let mut items = lease.items.iter().filter(|item| item.service_name == *from_service);
        lease.uuid == *from && items.any(|item| item.custom_domain.as_deref() == Some(domain.as_str()))
    };
    Ok(match session.chain.lease_by_domain(domain.as_str()).await? {
        Some(holder) if holds(&holder) => {
            vec![Message::SetDomain { lease: *from, service: from_service.clone(), domain: None }, set]
        }
        None if session.own_lease(*from).await?.state.is_terminal() => vec![set],
        _ => Vec::new(),
    })
}

fn ending(lease: &Lease, succession: &Succession, successor: LeaseUuid) -> Option<Message> {
    let premise = succession.premises.iter().find(|premise| premise.lease == lease.uuid);
    let reason = match premise.and_then(|premise| premise.role) {
        Some(MoveRole::Source | MoveRole::Superseded) => reason_of_move_to(successor),
        Some(MoveRole::Spare) => CALLED_OFF.to_owned(),
        None => String::new(),
    };
    match lease.state {
        LeaseState::Pending => Some(Message::CancelLeases(vec![lease.uuid])),
        LeaseState::Active => Some(Message::CloseLeases(vec![lease.uuid], reason)),
        _ => None,
    }
}
