//! Ending a lease.

mod by_name;
mod proposal;
mod result;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};

pub(crate) use by_name::close_app;
use proposal::{CloseAttempt, propose_close};
use result::ended_by;
pub use result::{CloseResult, StopOutcome};

use super::{run::report_failure, single_transaction::lock_lease};
use crate::{
    journal::{
        InterruptedOperations, Locking, Operation, OperationPurpose, conclude_failed_operation, conclude_operation,
    },
    model::{Advice, Error, ErrorKind, FlowHooks, Outcome, Reconciliation, Session, TransactionPurpose, spec::AppName},
    money::{TransactionResult, ask_and_send, read_wallet, send_within},
    plan::known_app_name,
};

/// A recovery's choice approves a fee of up to this many ordinary messages; closing costs more with each item.
const RECOVERY_FEE: u64 = 4;

pub(crate) async fn close_one_lease(
    session: &Session<'_>,
    lease: LeaseUuid,
    name: Option<AppName>,
    hooks: &dyn FlowHooks<CloseResult>,
) -> Result<CloseResult, Error> {
    let (lock, _held) = lock_lease(session, lease).await?;
    let mut operation = Operation::new(&*session.clock, &lock, OperationPurpose::Close, Some(lease));
    let name = if name.is_some() { name } else { known_app_name(session, lease).await };
    let stop = CloseAttempt::asked_about(lease, name);
    let sent = ask_and_send(session, &mut operation, hooks, || propose_close(session, &stop)).await;
    let mut stopped = match reconcile_close(session, lease, sent, stop.first_state.get()).await {
        Ok(stopped) => CloseResult { name: stop.name.get().cloned(), ..stopped },
        Err(error) => return Err(conclude_failed_operation(session, &mut operation, error.with_lease(lease)).await),
    };
    conclude_operation(session, &mut operation, Outcome::Done, Some(stopped.to_string())).await;
    if stopped.receipt.is_some() || stopped.reconciliation.is_some() {
        stopped.final_state =
            verify_ended(session, lease).await.map_err(|error| report_failure(hooks, stopped.attach(error)))?;
    }
    conclude_deploys_of(session, lease).await;
    Ok(stopped)
}

/// Ends the lease of a deploy that is being recovered, with the message that its state calls for.
pub(super) async fn close_for_recovery(
    session: &Session<'_>,
    operation: &mut Operation,
    lease: LeaseUuid,
) -> Result<CloseResult, Error> {
    let ceiling = read_wallet(session).await?.ample_fees(RECOVERY_FEE);
    let stop = CloseAttempt::chosen_already(lease);
    let sent = send_within(session, operation, &ceiling, || propose_close(session, &stop)).await;
    reconcile_close(session, lease, sent, stop.first_state.get()).await
}

/// After a failed teardown the lease is read once more: it may have ended, or been acknowledged, meanwhile.
async fn reconcile_close(
    session: &Session<'_>,
    uuid: LeaseUuid,
    sent: Result<TransactionResult<Lease>, Error>,
    first: Option<&LeaseState>,
) -> Result<CloseResult, Error> {
    let error = match sent {
        Ok(TransactionResult::Stopped(lease)) => return Ok(CloseResult::found(&lease, None)),
        Ok(TransactionResult::Spent(attempt)) => match attempt.receipt() {
            Some(receipt) => return Ok(ended_by(uuid, attempt.purpose, receipt)),
            None => Error::new(ErrorKind::TransactionUnknown, "the node cannot show what became of the transaction")
                .with_submission(attempt.submission()),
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
    match session.chain.lease(uuid).await {
        Ok(Some(lease)) if lease.state.is_terminal() => Ok(CloseResult::found(&lease, Some(Reconciliation::of(error)))),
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

async fn verify_ended(session: &Session<'_>, uuid: LeaseUuid) -> Result<LeaseState, Error> {
    match session.chain.lease(uuid).await?.map(|lease| lease.state) {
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
async fn conclude_deploys_of(session: &Session<'_>, lease: LeaseUuid) {
    let starts_app =
        |found: &Operation| found.lease == Some(lease) && (found.deployment().is_some() || found.rollout().is_some());
    let Ok(mut interrupted) = InterruptedOperations::find(session, Locking::SkipIfTaken, starts_app).await else {
        return;
    };
    while let Ok(Some(mut earlier)) = interrupted.next().await {
        let note = "its lease was closed".to_owned();
        conclude_operation(session, &mut earlier.operation, Outcome::Cancelled, Some(note)).await;
    }
}
