//! What the last 24 hours cost.
//!
//! The journal's transactions are the truth. The tally is a digest of the recent ones, so that a check need not
//! read them all. Whatever is paid for spends a sequence number, so a tally that is behind the account's is known
//! to be stale, and is brought up to date; losing a write of it loses nothing.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use prost::Message as _;
use purser_protocol::{
    Coin, TxHash,
    chain::{Message, Spending},
    proto::cosmos::tx::v1beta1 as tx,
};
use serde::{Deserialize, Serialize};

use crate::{
    journal::{
        SideDocument, TransactionAttempt, TransactionFate, read_records, read_side_document, records_of_last_day,
        write_side_document,
    },
    model::{Cost, DAY, Error, ErrorKind, Selection, Session, seconds_between},
};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SpendingTally {
    /// Every sequence number below this is accounted for.
    next_sequence: u64,
    charges: Vec<Charge>,
    /// Those of transactions that may yet land.
    #[serde(skip)]
    possible: Vec<Charge>,
    #[serde(skip)]
    was_stale: bool,
    /// When the journal was lost, if that was within the day. What was spent before then is unknown.
    #[serde(skip)]
    pub(crate) lost_at: Option<Timestamp>,
}

impl SideDocument for SpendingTally {
    const NAME: &str = "spending";
    const VERSION: u64 = 1;
}

#[derive(Serialize, Deserialize)]
struct Charge {
    hash: TxHash,
    at: Timestamp,
    /// With any allowance that it granted.
    fee: Vec<Coin>,
    /// With any tokens that it sent.
    credit: Vec<Coin>,
}

impl SpendingTally {
    pub(crate) fn fees(&self) -> Vec<Coin> {
        Cost::sum(self.charges.iter().chain(&self.possible).flat_map(|charge| charge.fee.clone()))
    }

    pub(crate) fn credit(&self) -> Vec<Coin> {
        Cost::sum(self.charges.iter().chain(&self.possible).flat_map(|charge| charge.credit.clone()))
    }

    /// What an attempt adds, unless it cost nothing or is counted already.
    fn charge(&self, attempt: &TransactionAttempt, at: Timestamp) -> Result<Option<Charge>, Error> {
        if !attempt.may_have_paid() || self.charges.iter().any(|charge| charge.hash == attempt.hash) {
            return Ok(None);
        }
        let spending = if attempt.may_count() { spending_of(&attempt.bytes) } else { Some(Spending::of(&[])) };
        let spending = spending.ok_or_else(|| {
            let message =
                format!("the journal's copy of transaction {} is damaged, so its cost is unknown", attempt.hash);
            Error::new(ErrorKind::JournalFailed, message)
                .hint("restore the journal from a backup, or lift the limits for a day")
        })?;
        // A new lease is limited by what a day of it costs, and that is not summed over the day's leases.
        let Spending { credit: _, payouts: _, new_leases: _, only_ends_leases } = &spending;
        // An allowance for closing an account's leases is revoked once they are closed, and no limit applies to it.
        let granted = if *only_ends_leases { Vec::new() } else { spending.allowances() };
        let fee = [attempt.fee.coins.clone(), granted].concat();
        Ok(Some(Charge { hash: attempt.hash, at, fee, credit: spending.outgoing() }))
    }
}

/// The last day's charges, for an account whose next sequence number is `sequence`.
pub(crate) async fn read_tally(session: &Session<'_>, sequence: u64) -> Result<SpendingTally, Error> {
    let now = session.clock.now();
    let mut tally = read_side_document::<SpendingTally>(session).await?;
    tally.charges.retain(|charge| is_recent(charge.at, now));
    tally.was_stale = tally.next_sequence < sequence;
    let records = match tally.was_stale {
        true => records_of_last_day(session).await?,
        false => read_records(session, Selection::Open).await?,
    };
    let started: HashMap<_, _> = records.operations.iter().map(|found| (&found.id, found.started_at)).collect();
    for attempt in &records.attempts {
        let at = started.get(&attempt.operation).copied().unwrap_or(now);
        if attempt.fate == TransactionFate::Unknown {
            tally.possible.extend(tally.charge(attempt, now)?);
        } else if is_recent(at, now) {
            tally.charges.extend(tally.charge(attempt, at)?);
        }
    }
    tally.next_sequence = tally.next_sequence.max(sequence);
    tally.lost_at = session.journal.last_loss().await?.filter(|&lost_at| is_recent(lost_at, now));
    Ok(tally)
}

/// Keeps a tally that had to be brought up to date. The signer's lock must be held.
pub(super) async fn store_tally(session: &Session<'_>, tally: Option<SpendingTally>) {
    if let Some(tally) = tally.filter(|tally| tally.was_stale) {
        drop(write_side_document(session, &tally).await);
    }
}

/// Adds a settled transaction to the tally. The signer's lock must be held.
pub(super) async fn add_to_tally(session: &Session<'_>, attempt: &TransactionAttempt) {
    if !(session.limits.are_daily() && attempt.may_have_paid()) {
        return;
    }
    let Ok(mut tally) = read_side_document::<SpendingTally>(session).await else { return };
    let now = session.clock.now();
    tally.charges.retain(|charge| is_recent(charge.at, now));
    let Ok(charge) = tally.charge(attempt, now) else { return };
    tally.charges.extend(charge);
    if tally.next_sequence == attempt.sequence {
        tally.next_sequence = attempt.sequence.saturating_add(1);
    }
    drop(write_side_document(session, &tally).await);
}

/// A time in the future is recent: the clock was put back.
fn is_recent(time: Timestamp, now: Timestamp) -> bool {
    seconds_between(time, now) < DAY
}

/// `None` unless every message can be read, since one that cannot may have spent anything.
fn spending_of(signed: &str) -> Option<Spending> {
    let raw = tx::TxRaw::decode(&*BASE64_STANDARD.decode(signed).ok()?).ok()?;
    let encoded = tx::TxBody::decode(&*raw.body_bytes).ok()?.messages;
    let messages: Vec<_> = encoded.iter().map(Message::decode).collect::<Option<_>>()?;
    Some(Spending::of(&messages))
}
