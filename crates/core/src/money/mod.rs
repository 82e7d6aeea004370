//! The money rule: the one way that a transaction is signed and sent.
//!
//! Sending the same bytes again is always safe; signing again is not. So nothing is signed while an
//! earlier transaction of the signer could still land, and nothing is sent that the journal does not hold.

mod consent;
mod failures;
mod judge;
mod lost_journal;
mod quote;
mod settle;

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
pub(crate) use consent::{Look, MAX_CHANGES, Proposal, describe_fee, describe_fee_ceiling, keeps_changing};
use failures::{crowded_out, never_landed, refused};
use purser_protocol::chain::{Admission, ChainError, Rejection, RejectionKind, RpcFault};
pub(crate) use quote::{Quote, Wallet, covers, with_margin};
use settle::Resend;

#[cfg(test)]
use crate::simulation::sabotage::Sabotage;
use crate::{
    Advice, Error, ErrorKind, Lock, Progress, Selection, TransactionPurpose,
    records::{Attempt, Fate, Operation},
    session::Session,
};

/// How many blocks a transaction has in which to land: about a minute on the public networks.
const TIMEOUT_BLOCKS: u64 = 10;
/// How often another client of the same key may get in first.
const MAX_ROUNDS: u32 = 40;
/// How often a transaction that was admitted and then provably lost is signed anew.
const MAX_LOSSES: u32 = 2;

/// What a fresh look at the chain, taken under the signer's lock, calls for.
pub(crate) enum Next<T> {
    Send(TransactionPurpose, Quote),
    /// The sequence seen at this height is in use, so the look must be taken again.
    Stale(u64),
    /// The transaction is no longer needed, or no longer what was approved.
    Stop(T),
}

pub(crate) enum Transacted<T> {
    /// Committed, or [`Fate::Undetermined`], in which case only the chain's state can tell.
    Spent(Box<Attempt>),
    Stopped(T),
}

impl<T> Transacted<T> {
    pub(crate) fn attempt(&self) -> Option<&Attempt> {
        if let Self::Spent(attempt) = self { Some(attempt) } else { None }
    }
}

impl Session<'_> {
    /// Sends what `prepare` calls for, at most once. An error that leaves the outcome unknown names the operation.
    pub(crate) async fn transact<T, F>(
        &self,
        operation: &mut Operation,
        prepare: impl Fn() -> F,
    ) -> Result<Transacted<T>, Error>
    where
        F: Future<Output = Result<Next<T>, Error>>,
    {
        let _turn = self.take_turn().await?;
        let mut lost = Vec::new();
        let outcome = Box::pin(self.rounds(operation, prepare, &mut lost)).await;
        outcome.map_err(|error| match lost.last() {
            Some(attempt) if error.submission().is_none() => error.with_submission(attempt.submission()),
            _ => error,
        })
    }

    async fn rounds<T, F>(
        &self,
        operation: &mut Operation,
        prepare: impl Fn() -> F,
        lost: &mut Vec<Attempt>,
    ) -> Result<Transacted<T>, Error>
    where
        F: Future<Output = Result<Next<T>, Error>>,
    {
        let mut losses = 0;
        for _ in 0..MAX_ROUNDS {
            let (purpose, quote) = match self.call.race(Box::pin(prepare())).await? {
                Next::Send(purpose, quote) => (purpose, quote),
                Next::Stop(reason) => return Ok(Transacted::Stopped(reason)),
                Next::Stale(height) => {
                    self.await_block_after(height).await?;
                    continue;
                }
            };
            let height = quote.height;
            let (mut attempt, bytes) = self.sign_and_record(operation, purpose, quote).await?;
            if let Some(refusal) = self.send(&mut attempt, &bytes).await? {
                if !is_stale(&refusal) {
                    return Err(refused(refusal, self.tenant()));
                }
                // The sequence that a refusal names is never adopted: the other transaction may be this very work.
                self.await_block_after(height).await?;
                continue;
            }
            match &attempt.fate {
                Fate::Committed { .. } | Fate::Undetermined { .. } => return Ok(Transacted::Spent(Box::new(attempt))),
                Fate::Failed { rejection, fee_paid, .. } if *fee_paid || !is_stale(rejection) => {
                    return Err(self.failed_in_block(&attempt));
                }
                Fate::Displaced => {}
                _ if losses == MAX_LOSSES => return Err(never_landed(&attempt)),
                _ => losses += 1,
            }
            self.notice(format!("transaction {} did not land and no longer can; looking again", attempt.hash));
            lost.push(attempt);
        }
        Err(crowded_out())
    }

    /// Takes the signer's lock, and settles each transaction of the signer that could still land.
    async fn take_turn(&self) -> Result<Lock, Error> {
        let turn = self.lock_signer().await?;
        for mut attempt in self.records(Selection::Open).await?.attempts {
            let reason = format!("an earlier transaction of this wallet ({}) to land or expire", attempt.hash);
            self.call.emit(Progress::Waiting { reason });
            let settled = self.call.race(self.settle(&mut attempt, Resend::Never)).await;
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
        Box::pin(self.outwait_lost_transactions()).await?;
        Ok(turn)
    }

    /// Settles any change to a lease that may be on its way. Until then, "it is so already" could be untrue.
    ///
    /// The signer's lock must not be held.
    pub(crate) async fn settle_changes(&self) -> Result<(), Error> {
        use TransactionPurpose::{CreateLease, FundCredit};
        let open = self.records(Selection::Open).await?.attempts;
        let changes_lease = |attempt: &Attempt| !matches!(attempt.purpose, CreateLease | FundCredit);
        if open.iter().any(changes_lease) || self.unfinished_wait().await?.is_some() {
            drop(self.take_turn().await?);
        }
        Ok(())
    }

    /// Settles every transaction that could still land, and sends none of them again.
    pub(crate) async fn settle_all(&self) -> Result<(), Error> {
        self.take_turn().await.map(drop)
    }

    /// Settles transactions whose operation is over, so that the history can say what became of them.
    pub(crate) async fn settle_leftovers(&self) {
        let open = self.records(Selection::Open).await.unwrap_or_default();
        let is_left = |attempt: &Attempt| open.operations.iter().all(|operation| operation.id != attempt.operation);
        if open.attempts.iter().any(is_left)
            && let Err(error) = self.take_turn().await
        {
            self.notice(error.to_string());
        }
    }

    async fn lock_signer(&self) -> Result<Lock, Error> {
        self.lock("signer", "another transaction of this wallet").await
    }

    /// An interrupted operation's transactions, oldest first, with all that can be known about each.
    pub(crate) async fn settle_operation(&self, operation: &Operation) -> Result<Vec<Attempt>, Error> {
        let (id, description) = (&operation.id, operation.describe(&self.network.denoms));
        self.call.emit(Progress::Resuming { operation_id: id.clone(), description });
        let settled = async {
            // Another chain's account would prove nothing.
            self.call.race(self.node_status()).await?;
            let _turn = self.lock_signer().await?;
            let mut attempts = self.records(Selection::All).await?.attempts;
            attempts.retain(|attempt| attempt.operation == *id);
            // One that a later attempt replaced was settled then, even if the journal missed it.
            let last = attempts.len().saturating_sub(1);
            for (index, attempt) in attempts.iter_mut().enumerate() {
                if matches!(attempt.fate, Fate::Unknown | Fate::Undetermined { .. }) {
                    self.settle(attempt, if index == last { Resend::AtOnce } else { Resend::Never }).await?;
                }
                self.chain.require_height(attempt.settled_height());
                if attempt.may_have_paid() {
                    self.call.note_earlier_payment();
                }
            }
            Ok(attempts)
        };
        settled.await.map_err(|error: Error| error.left_open(id))
    }

    async fn sign_and_record(
        &self,
        operation: &mut Operation,
        purpose: TransactionPurpose,
        Quote { mut draft, height, outlay }: Quote,
    ) -> Result<(Attempt, Vec<u8>), Error> {
        draft.memo = operation.id.memo();
        let signed = self.call.race(draft.sign(&*self.signer, &self.network.chain_id)).await?;
        // Only now is the fee final: a wallet may change it.
        let tally = Box::pin(self.check_limits(&outlay, &signed.fee.coins, draft.account.sequence)).await?;
        self.keep_tally(tally).await;
        let mut attempt = Attempt {
            operation: operation.id.clone(),
            purpose,
            hash: signed.hash,
            bytes: BASE64_STANDARD.encode(&signed.bytes),
            sequence: draft.account.sequence,
            signed_height: height,
            timeout_height: draft.timeout_height,
            fee: signed.fee,
            fate: Fate::Unknown,
        };
        #[cfg(test)]
        if Sabotage::SendBeforeWriting.is_on() {
            drop(self.chain.broadcast(&signed.bytes).await);
        }
        let unsent = |error: Error| error.with_sent(false);
        self.write_operation(operation).await.map_err(|error| unsent(error.into()))?;
        let recorded = self.write_attempt(&attempt).await.map_err(Error::from);
        if let Err(error) = recorded.and_then(|()| Ok(self.call.check()?)) {
            self.record_fate(&mut attempt, Fate::Withheld).await;
            return Err(unsent(error));
        }
        Ok((attempt, signed.bytes))
    }

    /// Sends new bytes and settles them. Only here, on their first send, does a refusal count.
    async fn send(&self, attempt: &mut Attempt, bytes: &[u8]) -> Result<Option<Rejection>, Error> {
        self.call.emit(Progress::TransactionSent { purpose: attempt.purpose, transaction_hash: attempt.hash });
        let resend = match self.chain.broadcast(bytes).await {
            Ok(Admission::Refused(rejection)) => {
                self.record_fate(attempt, Fate::Refused(rejection.to_string())).await;
                return Ok(Some(rejection));
            }
            Err(error @ ChainError::Rpc { fault: RpcFault::TxTooLarge, .. }) => {
                self.record_fate(attempt, Fate::Refused(error.to_string())).await;
                return Err(Error::from_chain(ErrorKind::TransactionFailed, error.to_string(), error));
            }
            Ok(Admission::Admitted) => Resend::IfSlow,
            Err(_) => Resend::Soon,
        };
        self.settle(attempt, resend).await.map(|()| None)
    }

    /// If this write fails the record stays unknown, which is safe: it is settled again later.
    async fn record_fate(&self, attempt: &mut Attempt, fate: Fate) {
        attempt.fate = fate;
        self.chain.require_height(attempt.settled_height());
        if let Err(error) = self.write_attempt(attempt).await {
            self.notice(format!("a transaction's outcome could not be put in the journal: {error}"));
        }
        Box::pin(self.count(attempt)).await;
    }

    /// Waits until the node is past `height`, or for about two blocks if it does not say so.
    pub(crate) async fn await_block_after(&self, height: u64) -> Result<(), Error> {
        let chain = self.chain.without_retries();
        for _ in 0..50 {
            if self
                .call
                .race(async { Ok::<_, Error>(chain.status().await) })
                .await?
                .is_ok_and(|now| now.height > height)
            {
                break;
            }
            self.call.pause(Duration::from_millis(200 + self.clock.random() % 100)).await?;
        }
        Ok(())
    }
}

/// Whether the chain has moved on from what a transaction was built on.
fn is_stale(rejection: &Rejection) -> bool {
    matches!(rejection.kind(), RejectionKind::WrongSequence | RejectionKind::TimedOut)
}
