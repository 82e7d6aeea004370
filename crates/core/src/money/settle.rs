//! Learning what became of a transaction. Only proof ends the wait.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_protocol::chain::{At, ChainError, RpcFault, TxResult};

use super::send::record_fate;
#[cfg(test)]
use crate::model::Sabotage;
use crate::{
    journal::{TransactionAttempt, TransactionFate},
    model::{Advice, CHAIN_POLL, Error, ErrorKind, Session},
};

/// The account is read less often than the index, which answers first when all is well.
const ACCOUNT_POLL: Duration = Duration::from_secs(1);
/// How long the node may fail to show a new block before the outcome is left unknown.
pub(super) const PATIENCE: Duration = Duration::from_secs(90);
/// How long an interrupted call still waits, so that it can usually say what was paid for.
const GRACE: Duration = Duration::from_secs(15);

/// When to send the same bytes again. What the node answers then is ignored: it refuses committed bytes too.
#[derive(Clone, Copy)]
pub(super) enum Resend {
    /// They belong to an operation that the caller is not running.
    Never,
    AtOnce,
    /// The node may not have them.
    Soon,
    /// The node admitted them, but may lose them.
    IfSlow,
}

impl Resend {
    fn delay(self) -> Option<Duration> {
        match self {
            Self::Never => None,
            Self::AtOnce => Some(Duration::ZERO),
            Self::Soon => Some(Duration::from_secs(1)),
            Self::IfSlow => Some(Duration::from_secs(13)),
        }
    }
}

/// Waits for proof of a transaction's fate and records it. The signer's lock must be held.
pub(super) async fn settle_transaction(
    session: &Session<'_>,
    attempt: &mut TransactionAttempt,
    resend: Resend,
) -> Result<(), Error> {
    match await_proof(session, attempt, resend).await {
        Ok(fate) => {
            record_fate(session, attempt, fate).await;
            Ok(())
        }
        Err(error) => Err(error
            .note(format!("Transaction {} was sent and may still take effect.", attempt.hash))
            .with_submission(attempt.submission())
            .left_open(&attempt.operation)),
    }
}

async fn await_proof(
    session: &Session<'_>,
    attempt: &TransactionAttempt,
    resend: Resend,
) -> Result<TransactionFate, Error> {
    let chain = session.chain.without_retries();
    let blocks = &session.call.blocks;
    let start = session.clock.elapsed();
    let mut resend_at = resend.delay().map(|delay| start + delay);
    // Bytes that the node has only just admitted have neither expired nor been displaced.
    let mut account_at = if matches!(resend, Resend::IfSlow) { start + ACCOUNT_POLL } else { start };
    let mut missed_at = None;
    // Only a block that could hold the transaction is progress: a node can take days to replay the older ones.
    let mut advanced_at = start;
    let mut height = attempt.signed_height;
    let mut indexed = true;
    let mut unpaid_failure = None;
    let mut interrupted_at = None;
    let mut fault = None;
    loop {
        if indexed {
            let asked_at = session.clock.elapsed();
            match chain.transaction(attempt.hash).await {
                Ok(Some(result)) if is_final(&result, attempt) => {
                    if let Some(missed_at) = missed_at {
                        blocks.note(result.height.saturating_sub(1), missed_at);
                        blocks.note(result.height, asked_at);
                    }
                    return Ok(fate_of(result));
                }
                Ok(Some(result)) => {
                    unpaid_failure = Some(result);
                    resend_at = None;
                }
                #[cfg(test)]
                Ok(None) if Sabotage::TakeNotFoundAsProof.is_on() => return Ok(TransactionFate::Expired),
                Ok(None) => missed_at = Some(asked_at),
                Err(error) if error.rpc_fault() == Some(RpcFault::IndexOff) => indexed = false,
                Err(error) => fault = Some(error),
            }
        }
        let now = session.clock.elapsed();
        if now >= account_at || !indexed {
            account_at = now + ACCOUNT_POLL;
            match chain.account(session.tenant()).await.inspect(|read| blocks.note(read.height, now)) {
                Ok(At { value: Some(account), height }) if account.sequence > attempt.sequence => {
                    return accept_fate(session, find_spender(session, attempt, height).await, height).await;
                }
                Ok(At { value: Some(_), height }) if height > attempt.timeout_height => {
                    return accept_fate(session, unpaid_failure.map_or(TransactionFate::Expired, fate_of), height)
                        .await;
                }
                Ok(read) if read.height < attempt.signed_height => {
                    fault = Some(ChainError::Behind { height: read.height, needed: attempt.signed_height });
                }
                Ok(At { value: Some(_), height: read }) if read > height => {
                    height = read;
                    advanced_at = now;
                    fault = None;
                }
                Ok(_) => {}
                Err(error) => fault = Some(error),
            }
        }
        if resend_at.is_some_and(|at| now >= at) {
            let bytes = BASE64_STANDARD.decode(&attempt.bytes).unwrap_or_default();
            let next = match chain.broadcast(&bytes).await {
                #[cfg(test)]
                Ok(purser_protocol::chain::Admission::Refused(why)) if Sabotage::TrustRefusedResend.is_on() => {
                    return Ok(TransactionFate::Refused(why.to_string()));
                }
                Ok(_) => Resend::IfSlow,
                Err(_) => Resend::Soon,
            };
            resend_at = next.delay().map(|delay| now + delay);
        }
        if let Err(interruption) = session.call.check()
            && now >= *interrupted_at.get_or_insert(now) + GRACE
        {
            return Err(interruption.into());
        }
        if now >= advanced_at + PATIENCE {
            return Err(unknown(fault));
        }
        if fault.is_some() || interrupted_at.is_some() {
            let asked = fault.as_ref().and_then(ChainError::retry_after).unwrap_or_default();
            session.clock.sleep(asked.clamp(CHAIN_POLL, Duration::from_secs(5))).await;
            continue;
        }
        let soonest = session.clock.elapsed() + CHAIN_POLL;
        let block_due_at = Box::pin(session.time_to_look_after(height)).await;
        let look_at = resend_at.map_or(block_due_at, |at| at.min(block_due_at)).max(soonest);
        if look_at > soonest + CHAIN_POLL {
            account_at = look_at + ACCOUNT_POLL;
        }
        // An interruption only ends the pause, so that its grace begins at once.
        _ = session.call.pause(look_at.saturating_sub(session.clock.elapsed())).await;
    }
}

/// Takes what follows from the account at `height`. Unless a block held the hash, that could be another chain's.
async fn accept_fate(session: &Session<'_>, fate: TransactionFate, height: u64) -> Result<TransactionFate, Error> {
    if !matches!(fate, TransactionFate::Committed { .. } | TransactionFate::Failed { .. }) {
        session.node_status().await?;
    }
    session.chain.require_height(height);
    Ok(fate)
}

/// Whether it was this transaction that spent its sequence by `height`.
async fn find_spender(session: &Session<'_>, attempt: &TransactionAttempt, height: u64) -> TransactionFate {
    if let Ok(Some(result)) = session.chain.without_retries().transaction(attempt.hash).await
        && is_final(&result, attempt)
    {
        return fate_of(result);
    }
    let mut fate = TransactionFate::Displaced;
    // Newest first: it has usually just landed, and pruning takes the oldest.
    for block in (attempt.signed_height.saturating_add(1)..=height.min(attempt.timeout_height)).rev() {
        match session.chain.transaction_in_block(attempt.hash, block).await {
            Ok(Some(result)) if is_final(&result, attempt) => return fate_of(result),
            Ok(_) => {}
            Err(_) => fate = TransactionFate::Undetermined { height },
        }
    }
    fate
}

fn unknown(fault: Option<ChainError>) -> Error {
    let message = match &fault {
        Some(ChainError::Behind { needed, .. }) => {
            format!("the node is behind block {needed}, so it cannot show the transaction's outcome")
        }
        _ => "the node stopped showing new blocks before the transaction's outcome was known".to_owned(),
    };
    let error = Error::new(ErrorKind::TransactionUnknown, message)
        .hint("resume when it is back, or with another node")
        .advise(Advice::UseAnotherNode);
    fault.into_iter().fold(error, Error::caused_by)
}

/// A failure that took no fee left the sequence unspent, so until the timeout the same bytes could still land.
fn is_final(result: &TxResult, attempt: &TransactionAttempt) -> bool {
    result.fee_paid || result.height > attempt.timeout_height
}

fn fate_of(TxResult { height, failure, fee_paid, created_lease, .. }: TxResult) -> TransactionFate {
    match failure {
        None => TransactionFate::Committed { height, lease: created_lease },
        Some(rejection) => TransactionFate::Failed { height, rejection, fee_paid },
    }
}
