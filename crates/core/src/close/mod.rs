//! Ending a lease.

mod by_name;
mod proposal;
mod result;

use proposal::Stop;
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};
use result::ended_by;
pub use result::{CloseResult, StopOutcome};

use crate::{
    Advice, Error, ErrorKind, FlowHooks, Options, Outcome, Purser, Reconciliation, Selection, TransactionPurpose,
    flow::{reported, run_flow},
    money::Transacted,
    records::{Operation, Purpose},
    session::Session,
    spec::AppName,
};

/// A recovery's choice approves a fee of up to this many ordinary messages; closing costs more with each item.
const RECOVERY_FEE: u64 = 4;

impl Purser {
    /// Closes an active lease or cancels a pending one, for good. For one that has ended, nothing is asked or sent.
    pub async fn close_lease(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<CloseResult>,
        options: &Options,
    ) -> Result<CloseResult, Error> {
        run_flow!(self, hooks, options, |call| Session::open(self, &call).await?.close(lease, None, hooks).await)
    }
}

impl Session<'_> {
    async fn close(
        &self,
        lease: LeaseUuid,
        name: Option<AppName>,
        hooks: &dyn FlowHooks<CloseResult>,
    ) -> Result<CloseResult, Error> {
        let (lock, _held) = self.lock_lease(lease).await?;
        let mut operation = Operation::new(&*self.clock, &lock, Purpose::Close, Some(lease));
        let name = if name.is_some() { name } else { self.known_name(lease).await };
        let stop = Stop::asked_about(lease, name);
        let sent = self.ask_and_send(&mut operation, hooks, || self.propose_stop(&stop)).await;
        let mut stopped = match self.reconcile(lease, sent, stop.first_state.get()).await {
            Ok(stopped) => CloseResult { name: stop.name.get().cloned(), ..stopped },
            Err(error) => return Err(self.give_up(&mut operation, error.with_lease(lease)).await),
        };
        self.conclude(&mut operation, Outcome::Done, Some(stopped.to_string())).await;
        if stopped.receipt.is_some() || stopped.reconciliation.is_some() {
            stopped.final_state =
                self.verify_ended(lease).await.map_err(|error| reported(hooks, stopped.attach(error)))?;
        }
        self.conclude_deploys_of(lease).await;
        Ok(stopped)
    }

    /// Ends the lease of a deploy that is being recovered, with the message that its state calls for.
    pub(crate) async fn stop_for_recovery(
        &self,
        operation: &mut Operation,
        lease: LeaseUuid,
    ) -> Result<CloseResult, Error> {
        let ceiling = self.observe_wallet().await?.ample_fees(RECOVERY_FEE);
        let stop = Stop::chosen_already(lease);
        let sent = self.send_within(operation, &ceiling, || self.propose_stop(&stop)).await;
        self.reconcile(lease, sent, stop.first_state.get()).await
    }

    /// After a failed teardown the lease is read once more: it may have ended, or been acknowledged, meanwhile.
    async fn reconcile(
        &self,
        uuid: LeaseUuid,
        sent: Result<Transacted<Lease>, Error>,
        first: Option<&LeaseState>,
    ) -> Result<CloseResult, Error> {
        let error = match sent {
            Ok(Transacted::Stopped(lease)) => return Ok(CloseResult::found(&lease, None)),
            Ok(Transacted::Spent(attempt)) => match attempt.receipt() {
                Some(receipt) => return Ok(ended_by(uuid, attempt.purpose, receipt)),
                None => {
                    Error::new(ErrorKind::TransactionUnknown, "the node cannot show what became of the transaction")
                        .with_submission(attempt.submission())
                }
            },
            Err(error) => error,
        };
        if first.is_none() || error.kind().is_cancellation() {
            return Err(error);
        }
        let was_cancel = match error.submission() {
            Some(submission) => submission.purpose == TransactionPurpose::CancelLease,
            None => first == Some(&LeaseState::Pending),
        };
        match self.chain.lease(uuid).await {
            Ok(Some(lease)) if lease.state.is_terminal() => {
                Ok(CloseResult::found(&lease, Some(Reconciliation::of(error))))
            }
            Ok(Some(lease)) if was_cancel && lease.state == LeaseState::Active => {
                let message = format!("the provider started lease {uuid} before it could be cancelled");
                Err(Error::new(ErrorKind::TransactionFailed, message)
                    .note("It is now active and billed.")
                    .hint("close it, if you still want to end it")
                    .advise(Advice::close(uuid))
                    .with_lease(uuid)
                    .with_reconciliation(Some(Reconciliation::of(error.clone())))
                    .caused_by(error))
            }
            _ => Err(error),
        }
    }

    async fn verify_ended(&self, uuid: LeaseUuid) -> Result<LeaseState, Error> {
        match self.chain.lease(uuid).await?.map(|lease| lease.state) {
            Some(state) if state.is_terminal() => Ok(state),
            found => {
                let found = found.map_or("missing".to_owned(), |state| state.to_string());
                let message = format!("lease {uuid} should have ended, but the node shows it as {found}");
                Err(Error::new(ErrorKind::VerificationFailed, message)
                    .hint("look at the lease again in a moment")
                    .advise(Advice::see_doctor(uuid)))
            }
        }
    }

    /// An interrupted deploy or update has nothing left to finish. If this fails, resuming finds the same.
    async fn conclude_deploys_of(&self, lease: LeaseUuid) {
        let open = self.records(Selection::Open).await.unwrap_or_default().operations;
        let starts_app = |operation: &Operation| operation.deployment().is_some() || operation.rollout().is_some();
        for found in open.iter().filter(|operation| operation.lease == Some(lease) && starts_app(operation)) {
            if let Ok(Some((mut operation, _held))) = self.take_over(found).await {
                self.conclude(&mut operation, Outcome::Cancelled, Some("its lease was closed".to_owned())).await;
            }
        }
    }
}
