//! The money rule: signing a transaction, recording it and sending it.
//!
//! Sending the same bytes again is always safe; signing again is not. So nothing is signed while an
//! earlier transaction of the signer could still land, and nothing is sent that the journal does not hold.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_protocol::chain::{Admission, ChainError, Rejection, RejectionKind, RpcFault};

use super::{
    approval::ApprovedTransaction,
    failures::{crowded_out_error, failed_in_block_error, never_landed_error, refused_error},
    limits::check_limits,
    lost_journal::{outwait_lost_transactions, unfinished_lost_journal_wait},
    quote::Quote,
    settle::{Resend, settle_transaction},
    tally::{add_to_tally, store_tally},
};
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    journal::{
        Operation, TransactionAttempt, TransactionFate, attempts_of, read_records, write_attempt, write_operation,
    },
    model::{Advice, Error, ErrorKind, Lock, Progress, Selection, Session, TransactionPurpose},
};

/// How many blocks a transaction has in which to land: about a minute on the public networks.
pub(super) const TIMEOUT_BLOCKS: u64 = 10;
/// How often another client of the same key may get in first.
pub(super) const MAX_ROUNDS: u32 = 40;
/// How often a transaction that was admitted and then provably lost is signed anew.
const MAX_LOSSES: u32 = 2;

/// What a fresh look at the chain, taken under the signer's lock, calls for.
pub(crate) enum NextTransaction<T> {
    Send(ApprovedTransaction),
    /// The sequence seen at this height is in use, so the look must be taken again.
    Stale(u64),
    /// The transaction is no longer needed, or no longer what was approved.
    Stop(T),
}

pub(crate) enum TransactionResult<T> {
    /// Committed, or [`TransactionFate::Undetermined`], in which case only the chain's state can tell.
    Spent(Box<TransactionAttempt>),
    Stopped(T),
}

impl<T> TransactionResult<T> {
    pub(crate) fn attempt(&self) -> Option<&TransactionAttempt> {
        if let Self::Spent(attempt) = self { Some(attempt) } else { None }
    }
}

/// Sends what `prepare` calls for, at most once. An error that leaves the outcome unknown names the operation.
pub(crate) async fn send_transaction<T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    prepare: impl Fn() -> F,
) -> Result<TransactionResult<T>, Error>
where
    F: Future<Output = Result<NextTransaction<T>, Error>>,
{
    let _turn = take_signers_turn(session).await?;
    let mut lost = Vec::new();
    let outcome = Box::pin(send_in_rounds(session, operation, prepare, &mut lost)).await;
    outcome.map_err(|error| match lost.last() {
        Some(attempt) if error.submission().is_none() => error.with_submission(attempt.submission()),
        _ => error,
    })
}

async fn send_in_rounds<T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    prepare: impl Fn() -> F,
    lost: &mut Vec<TransactionAttempt>,
) -> Result<TransactionResult<T>, Error>
where
    F: Future<Output = Result<NextTransaction<T>, Error>>,
{
    let mut losses = 0;
    for _ in 0..MAX_ROUNDS {
        let (purpose, quote) = match session.call.race(Box::pin(prepare())).await? {
            NextTransaction::Send(approved) => approved.into_parts(),
            NextTransaction::Stop(reason) => return Ok(TransactionResult::Stopped(reason)),
            NextTransaction::Stale(height) => {
                await_block_after(session, height).await?;
                continue;
            }
        };
        let height = quote.height;
        let (mut attempt, bytes) = sign_and_record(session, operation, purpose, quote).await?;
        if let Some(refusal) = broadcast_and_settle(session, &mut attempt, &bytes).await? {
            if !is_stale_rejection(&refusal) {
                return Err(refused_error(session, refusal));
            }
            // The sequence that a refusal names is never adopted: the other transaction may be this very work.
            await_block_after(session, height).await?;
            continue;
        }
        if attempt.may_have_paid() {
            session.call.note_payment();
        }
        match &attempt.fate {
            TransactionFate::Committed { .. } | TransactionFate::Undetermined { .. } => {
                return Ok(TransactionResult::Spent(Box::new(attempt)));
            }
            TransactionFate::Failed { rejection, fee_paid, .. } if *fee_paid || !is_stale_rejection(rejection) => {
                return Err(failed_in_block_error(session, &attempt));
            }
            TransactionFate::Displaced => {}
            _ if losses == MAX_LOSSES => return Err(never_landed_error(&attempt)),
            _ => losses += 1,
        }
        session.notice(format!("transaction {} did not land and no longer can; looking again", attempt.hash));
        lost.push(attempt);
    }
    Err(crowded_out_error())
}

/// Takes the signer's lock, and settles each transaction of the signer that could still land.
pub(super) async fn take_signers_turn(session: &Session<'_>) -> Result<Lock, Error> {
    let turn = lock_signer(session).await?;
    for mut attempt in read_records(session, Selection::Open).await?.attempts {
        let reason = format!("an earlier transaction of this wallet ({}) to land or expire", attempt.hash);
        session.call.emit(Progress::Waiting { reason });
        let settled = session.call.race(settle_transaction(session, &mut attempt, Resend::Never)).await;
        settled.map_err(|error| match error.kind() {
            ErrorKind::Interrupted(interruption) => Error::from(*interruption),
            _ => {
                let message = format!("an earlier transaction of this wallet ({}) could still land", attempt.hash);

                Error::new(ErrorKind::QueryFailed, format!("{message}: {}", error.headline()))
                    .note("No other is signed until the node shows what became of it.")
                    .hint("try again when the node answers, or use another node")
                    .advise(Advice::RunAgainLater)
                    .advise(Advice::UseAnotherNode)
            }
        })?;
    }
    // Another process can set the journal aside at any time. So this comes last: if the records that were read
    // above were already the new journal's, the loss is seen here.
    Box::pin(outwait_lost_transactions(session)).await?;
    Ok(turn)
}

/// Settles any change to a lease that may be on its way. Until then, "it is so already" could be untrue.
///
/// The signer's lock must not be held.
pub(crate) async fn settle_lease_changes(session: &Session<'_>) -> Result<(), Error> {
    let open = read_records(session, Selection::Open).await?.attempts;

    if open.iter().any(|attempt| attempt.purpose.changes_an_existing_lease())
        || unfinished_lost_journal_wait(session).await?.is_some()
    {
        drop(take_signers_turn(session).await?);
    }
    Ok(())
}

/// Settles every transaction that could still land, and sends none of them again.
pub(crate) async fn settle_all_transactions(session: &Session<'_>) -> Result<(), Error> {
    take_signers_turn(session).await.map(drop)
}

/// Settles transactions whose operation is over, so that the history can say what became of them.
pub(crate) async fn settle_leftover_transactions(session: &Session<'_>) {
    let open = read_records(session, Selection::Open).await.unwrap_or_default();
    let is_left =
        |attempt: &TransactionAttempt| open.operations.iter().all(|operation| operation.id != attempt.operation);
    if open.attempts.iter().any(is_left)
        && let Err(error) = take_signers_turn(session).await
    {
        session.notice(error.to_string());
    }
}

async fn lock_signer(session: &Session<'_>) -> Result<Lock, Error> {
    session.lock("signer", "another transaction of this wallet").await
}

/// An interrupted operation's transactions, oldest first, with all that can be known about each.
pub(crate) async fn settle_operation(
    session: &Session<'_>,
    operation: &Operation,
) -> Result<Vec<TransactionAttempt>, Error> {
    let id = &operation.id;
    let description = operation.describe(&session.network.denoms);
    session.call.emit(Progress::Resuming { operation_id: id.clone(), description });
    let settled = async {
        // Another chain's account would prove nothing.
        session.call.race(session.node_status()).await?;
        let _turn = lock_signer(session).await?;
        let mut attempts = attempts_of(session, id).await?;
        // One that a later attempt replaced was settled then, even if the journal missed it.
        let last = attempts.len().saturating_sub(1);
        for (index, attempt) in attempts.iter_mut().enumerate() {
            if matches!(attempt.fate, TransactionFate::Unknown | TransactionFate::Undetermined { .. }) {
                settle_transaction(session, attempt, if index == last { Resend::AtOnce } else { Resend::Never })
                    .await?;
            }
            session.chain.require_height(attempt.settled_height());
            if attempt.may_have_paid() {
                session.call.note_earlier_payment();
            }
        }
        Ok(attempts)
    };
    settled.await.map_err(|error: Error| error.left_open(id))
}

async fn sign_and_record(
    session: &Session<'_>,
    operation: &mut Operation,
    purpose: TransactionPurpose,
    Quote { mut draft, height, limited, .. }: Quote,
) -> Result<(TransactionAttempt, Vec<u8>), Error> {
    draft.memo = operation.memo();
    let signed = session.call.race(draft.sign(&*session.signer, &session.network.chain_id)).await?;
    // Only now is the fee final: a wallet may change it.
    let tally = Box::pin(check_limits(session, &limited, &signed.fee.coins, draft.account.sequence)).await?;
    store_tally(session, tally).await;
    let mut attempt = TransactionAttempt {
        operation: operation.id.clone(),
        purpose,
        hash: signed.hash,
        bytes: BASE64_STANDARD.encode(&signed.bytes),
        sequence: draft.account.sequence,
        signed_height: height,
        timeout_height: draft.timeout_height,
        fee: signed.fee,
        fate: TransactionFate::Unknown,
    };
    #[cfg(test)]
    if Sabotage::SendBeforeWriting.is_on() {
        drop(session.chain.broadcast(&signed.bytes).await);
    }
    let unsent = |error: Error| error.with_sent(false);
    write_operation(session, operation).await.map_err(|error| unsent(error.into()))?;
    let recorded = write_attempt(session, &attempt).await.map_err(Error::from);
    if let Err(error) = recorded.and_then(|()| Ok(session.call.check()?)) {
        record_fate(session, &mut attempt, TransactionFate::Withheld).await;
        return Err(unsent(error));
    }
    Ok((attempt, signed.bytes))
}

/// Sends new bytes and settles them. Only here, on their first send, does a refusal count.
async fn broadcast_and_settle(
    session: &Session<'_>,
    attempt: &mut TransactionAttempt,
    bytes: &[u8],
) -> Result<Option<Rejection>, Error> {
    session.call.emit(Progress::TransactionSent { purpose: attempt.purpose, transaction_hash: attempt.hash });
    let resend = match session.chain.broadcast(bytes).await {
        Ok(Admission::Refused(rejection)) => {
            record_fate(session, attempt, TransactionFate::Refused(rejection.to_string())).await;
            return Ok(Some(rejection));
        }
        Err(error @ ChainError::Rpc { fault: RpcFault::TxTooLarge, .. }) => {
            record_fate(session, attempt, TransactionFate::Refused(error.to_string())).await;
            return Err(Error::from_chain(ErrorKind::TransactionFailed, error.to_string(), error));
        }
        Ok(Admission::Admitted) => Resend::IfSlow,
        Err(_) => Resend::Soon,
    };
    settle_transaction(session, attempt, resend).await.map(|()| None)
}

/// If this write fails the record stays unknown, which is safe: it is settled again later.
pub(super) async fn record_fate(session: &Session<'_>, attempt: &mut TransactionAttempt, fate: TransactionFate) {
    attempt.fate = fate;
    session.chain.require_height(attempt.settled_height());
    if let Err(error) = write_attempt(session, attempt).await {
        session.notice(format!("a transaction's outcome could not be put in the journal: {error}"));
    }
    Box::pin(add_to_tally(session, attempt)).await;
}

/// Waits until the node is past `height`, or for about two blocks if it does not say so.
pub(super) async fn await_block_after(session: &Session<'_>, height: u64) -> Result<(), Error> {
    let chain = session.chain.without_retries();
    for _ in 0..50 {
        if session.call.race(async { Ok::<_, Error>(chain.status().await) }).await?.is_ok_and(|now| now.height > height)
        {
            break;
        }
        session.call.pause(Duration::from_millis(200 + session.clock.random() % 100)).await?;
    }
    Ok(())
}

/// Whether the chain has moved on from what a transaction was built on.
pub(super) fn is_stale_rejection(rejection: &Rejection) -> bool {
    matches!(rejection.kind(), RejectionKind::WrongSequence | RejectionKind::TimedOut)
}
