//! Closing the record of an operation that is one transaction: a close, a change of domain or a purchase.

use purser_protocol::LeaseUuid;

use super::domain::DomainChange;
use crate::{
    journal::{
        InterruptedOperations, Locking, Operation, OperationPurpose, TransactionAttempt, conclude_operation,
        last_change_height,
    },
    model::{Advice, Error, ErrorKind, Lock, Outcome, Receipt, Session},
    money::{failed_in_block_error, settle_lease_changes, settle_operation},
};

/// Takes the lock for changing a lease, and finishes any change to it that was interrupted.
pub(super) async fn lock_lease(session: &Session<'_>, lease: LeaseUuid) -> Result<(String, Lock), Error> {
    let name = format!("lease:{lease}");
    let held = session.lock(&name, "another change to this lease").await?;
    let mut interrupted =
        InterruptedOperations::find(session, Locking::HeldByCaller, |found| found.lock == name).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        resume_transaction(session, &mut earlier.operation).await?;
    }
    settle_lease_changes(session).await?;
    session.chain.require_height(last_change_height(session, &[lease]).await);
    Ok((name, held))
}

/// Finishes an operation that is one transaction, and gives its receipt if that was found.
pub(super) async fn resume_transaction(
    session: &Session<'_>,
    operation: &mut Operation,
) -> Result<Option<Receipt>, Error> {
    let attempts = settle_operation(session, operation).await?;
    conclude_from_transactions(session, operation, &attempts).await
}

/// Closes the record of such an operation, from its settled transactions or else from the chain's state.
pub(super) async fn conclude_from_transactions(
    session: &Session<'_>,
    operation: &mut Operation,
    attempts: &[TransactionAttempt],
) -> Result<Option<Receipt>, Error> {
    let receipt = attempts.iter().find_map(TransactionAttempt::receipt);
    let is_done = match attempts.iter().find(|attempt| attempt.may_count()) {
        _ if receipt.is_some() => true,
        Some(attempt) => has_taken_effect(session, operation).await.map_err(|error| {
            error
                .note(format!("Transaction {} may have taken effect.", attempt.hash))
                .with_submission(attempt.submission())
                .left_open(&operation.id)
        })?,
        None => false,
    };
    if is_done {
        conclude_operation(session, operation, Outcome::Done, None).await;
    } else {
        conclude_unspent(session, operation, attempts).await;
    }
    Ok(receipt)
}

async fn has_taken_effect(session: &Session<'_>, operation: &Operation) -> Result<bool, Error> {
    let Some(uuid) = operation.lease else {
        let (question, evidence) = match operation.payment() {
            Some(_) => ("the payment was made", "wallet"),
            None => ("the credit was bought", "credit"),
        };
        let message = format!("the node no longer has the blocks that would show whether {question}");
        return Err(Error::new(ErrorKind::TransactionUnknown, message)
            .hint(format!("resume with a node that has them, or check the {evidence} and abandon the operation"))
            .advise(Advice::UseAnotherNode)
            .advise(Advice::Abandon { operation_id: operation.id.clone() }));
    };
    let lease = session.existing_lease(uuid).await?;
    Ok(match &operation.purpose {
        OperationPurpose::SetDomain { service, domain, .. } => {
            DomainChange { lease: uuid, service: service.clone(), domain: domain.clone() }.is_shown_by(&lease)
        }
        _ => lease.state.is_terminal(),
    })
}

/// Closes the record of an operation none of whose transactions took effect.
pub(super) async fn conclude_unspent(
    session: &Session<'_>,
    operation: &mut Operation,
    attempts: &[TransactionAttempt],
) {
    let (outcome, note) = match attempts.iter().find(|attempt| attempt.may_have_paid()) {
        None => (Outcome::Dropped, "its transaction did not take effect, and no longer can".to_owned()),
        Some(attempt) => (Outcome::Failed, failed_in_block_error(session, attempt).to_string().replace('\n', " ")),
    };
    session.notice(format!("operation {} is over: {note}", operation.id));
    conclude_operation(session, operation, outcome, Some(note)).await;
}
