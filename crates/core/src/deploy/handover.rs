//! The end of a replacement: with the successor running, move the domains to it, and only then close the old leases.

use futures_util::try_join;
use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseState, Message},
    provider::ProvisionStatus,
};

use super::{launch::Launch, premises::Objection};
#[cfg(test)]
use crate::simulation::sabotage::Sabotage;
use crate::{
    Advice, Error, ErrorKind, Selection, TransactionPurpose,
    money::{Next, Transacted, Wallet, covers},
    records::{Attempt, Deployment, Move, OperationId, Succession},
    session::Session,
};

/// A look that still finds work after this many transactions comes from a node that cannot be believed.
const MAX_TRANSACTIONS: usize = 6;

pub(super) enum Handover {
    Done,
    /// The approval no longer holds, for this reason.
    Outdated(String),
}

impl Launch<'_> {
    /// Each transaction is chosen from the chain as it is then, so a step that is done is not done again.
    pub(super) async fn hand_over(&mut self, succession: &Succession) -> Result<Handover, Error> {
        let session = self.deploy.session.clone();
        let (deployment, successor, id) = (&self.deployment, self.lease, self.operation.id.clone());
        for _ in 0..MAX_TRANSACTIONS {
            let prepare = || session.next_handover(deployment, succession, successor, &id);
            let attempt = match session.transact(self.operation, prepare).await? {
                Transacted::Spent(attempt) => attempt,
                Transacted::Stopped(handover) => return Ok(handover),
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
        if let Some(succession) = self.deployment.succession.clone().filter(|_| Sabotage::CloseWithoutWaiting.is_on()) {
            drop(self.hand_over(&succession).await);
        }
    }
}

impl Session<'_> {
    async fn next_handover(
        &self,
        deployment: &Deployment,
        succession: &Succession,
        successor: LeaseUuid,
        id: &OperationId,
    ) -> Result<Next<Handover>, Error> {
        let attempts = self.handover_attempts(id).await?;
        // A provider can take longer to answer than a transaction has to land, so it is asked before the chain is read.
        let judged = self.old_leases(succession).await?;
        match self.objection(succession, &judged).await? {
            Some(Objection::Outdated(why)) => return Ok(Next::Stop(Handover::Outdated(why))),
            Some(Objection::Unknown(error)) => return Err(error),
            None => {}
        }
        // Every read from here on is no older than the sequence, so whoever closed the successor has moved that.
        let wallet = self.observe_wallet().await?;
        let (new, old) = try_join!(self.own_lease(successor), self.old_leases(succession))?;
        if old.iter().zip(&judged).any(|(now, then)| now.state == LeaseState::Active && then.state != now.state) {
            return Ok(Next::Stale(wallet.height));
        }
        let mut messages = Vec::new();
        // A domain that has moved once and is gone again was taken off on purpose.
        let has_moved =
            |attempt: &Attempt| attempt.purpose == TransactionPurpose::MoveDomain && attempt.receipt().is_some();
        for step in succession.moves.iter().filter(|_| !attempts.iter().any(has_moved)) {
            messages.extend(self.moving(step, successor).await?);
        }
        let mut purpose = TransactionPurpose::MoveDomain;
        if messages.is_empty() {
            purpose = TransactionPurpose::EndReplacedLease;
            messages.extend(old.iter().filter_map(ending));
        }
        if messages.is_empty() {
            return Ok(Next::Stop(Handover::Done));
        }
        // A restore takes its domains from no running app, so it need not wait.
        if deployment.replaces_any() {
            let status = self.provider_at(&deployment.provider_url)?.status(successor).await?;
            let is_ready = new.state == LeaseState::Active && status.provision_status == Some(ProvisionStatus::Ready);
            #[cfg(test)]
            let is_ready = is_ready || Sabotage::CloseWithoutWaiting.is_on();
            if !is_ready {
                return Err(Error::new(ErrorKind::Unconfirmed, format!("lease {successor} is no longer running")));
            }
        }
        self.within_handover_fees(succession, id, &wallet, purpose, &messages).await
    }

    /// The transaction for these messages, if its fee fits in what is left of the handover's.
    pub(super) async fn within_handover_fees<T>(
        &self,
        succession: &Succession,
        id: &OperationId,
        wallet: &Wallet,
        purpose: TransactionPurpose,
        messages: &[Message],
    ) -> Result<Next<T>, Error> {
        let Some(quote) = self.quote(wallet, messages).await? else { return Ok(Next::Stale(wallet.height)) };
        let paid = self.handover_attempts(id).await?.into_iter().filter(Attempt::may_have_paid);
        let spent: Vec<_> = paid.flat_map(|attempt| attempt.fee.coins).collect();
        let left = succession
            .fee_ceiling
            .iter()
            .map(|most| Coin::new(most.amount.saturating_sub(&Coin::total(&spent, &most.denom)), most.denom.clone()));
        if !covers(&left.collect::<Vec<_>>(), &quote.draft.fee) {
            let error = Error::new(ErrorKind::FeeTooHigh, "the fees would be more than was approved");
            return Err(error.hint("deploy again to approve another").advise(Advice::Deploy));
        }
        Ok(Next::Send(purpose, quote))
    }

    async fn handover_attempts(&self, id: &OperationId) -> Result<Vec<Attempt>, Error> {
        let mut attempts = self.records(Selection::All).await?.attempts;
        attempts.retain(|attempt| {
            attempt.operation == *id && (attempt.purpose.is_handover() || attempt.purpose.is_teardown())
        });
        Ok(attempts)
    }

    /// Clearing and setting go in one transaction, so that nobody else can claim the domain between them.
    async fn moving(&self, step: &Move, successor: LeaseUuid) -> Result<Vec<Message>, Error> {
        let Move { domain, from, from_service, to_service } = step;
        let set =
            Message::SetDomain { lease: successor, service: to_service.clone(), domain: Some(domain.to_string()) };
        let holds = |lease: &Lease| {
            let mut items = lease.items.iter().filter(|item| item.service_name == *from_service);
            lease.uuid == *from && items.any(|item| item.custom_domain.as_deref() == Some(domain.as_str()))
        };
        Ok(match self.chain.lease_by_domain(domain.as_str()).await? {
            Some(holder) if holds(&holder) => {
                vec![Message::SetDomain { lease: *from, service: from_service.clone(), domain: None }, set]
            }
            None if self.own_lease(*from).await?.state.is_terminal() => vec![set],
            _ => Vec::new(),
        })
    }
}

fn ending(lease: &Lease) -> Option<Message> {
    match lease.state {
        LeaseState::Pending => Some(Message::CancelLeases(vec![lease.uuid])),
        LeaseState::Active => Some(Message::CloseLeases(vec![lease.uuid], String::new())),
        _ => None,
    }
}
