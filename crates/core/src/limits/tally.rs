//! What the last 24 hours cost.
//!
//! The journal's transactions are the truth. The tally is a digest of the recent ones, so that a check need not
//! read them all. Whatever is paid for spends a sequence number, so a tally that is behind the account's is known
//! to be stale, and is brought up to date; losing a write of it loses nothing.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use prost::{Message, Name};
use purser_protocol::{
    Coin, TxHash,
    proto::{billing::MsgFundCredit, cosmos::tx::v1beta1 as tx},
};
use serde::{Deserialize, Serialize};

use crate::{
    Cost, Error, ErrorKind, Selection,
    memo::Memo,
    records::{Attempt, Fate},
    runway::{DAY, seconds_between},
    session::Session,
};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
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
    pub(super) lost_at: Option<Timestamp>,
}

impl Memo for Tally {
    const NAME: &str = "spending";
    const VERSION: u64 = 1;
}

#[derive(Serialize, Deserialize)]
struct Charge {
    hash: TxHash,
    at: Timestamp,
    fee: Vec<Coin>,
    credit: Vec<Coin>,
}

impl Tally {
    pub(super) fn fees(&self) -> Vec<Coin> {
        Cost::sum(self.charges.iter().chain(&self.possible).flat_map(|charge| charge.fee.clone()))
    }

    pub(super) fn credit(&self) -> Vec<Coin> {
        Cost::sum(self.charges.iter().chain(&self.possible).flat_map(|charge| charge.credit.clone()))
    }

    /// What an attempt adds, unless it cost nothing or is counted already.
    fn charge(&self, attempt: &Attempt, at: Timestamp) -> Result<Option<Charge>, Error> {
        if !attempt.may_have_paid() || self.charges.iter().any(|charge| charge.hash == attempt.hash) {
            return Ok(None);
        }
        let credit = if attempt.may_count() { credit_bought(&attempt.bytes) } else { Some(Vec::new()) };
        let credit = credit.ok_or_else(|| {
            let message =
                format!("the journal's copy of transaction {} is damaged, so its cost is unknown", attempt.hash);
            Error::new(ErrorKind::JournalFailed, message)
                .hint("restore the journal from a backup, or lift the limits for a day")
        })?;
        Ok(Some(Charge { hash: attempt.hash, at, fee: attempt.fee.coins.clone(), credit }))
    }
}

impl Session<'_> {
    /// The last day's charges, for an account whose next sequence number is `sequence`.
    pub(crate) async fn tally(&self, sequence: u64) -> Result<Tally, Error> {
        let (now, mut tally) = (self.clock.now(), self.recall::<Tally>().await?);
        tally.charges.retain(|charge| is_recent(charge.at, now));
        tally.was_stale = tally.next_sequence < sequence;
        let records = self.records(if tally.was_stale { Selection::All } else { Selection::Open }).await?;
        let started: HashMap<_, _> = records.operations.iter().map(|found| (&found.id, found.started_at)).collect();
        for attempt in &records.attempts {
            let at = started.get(&attempt.operation).copied().unwrap_or(now);
            if attempt.fate == Fate::Unknown {
                tally.possible.extend(tally.charge(attempt, now)?);
            } else if is_recent(at, now) {
                tally.charges.extend(tally.charge(attempt, at)?);
            }
        }
        tally.next_sequence = tally.next_sequence.max(sequence);
        tally.lost_at = self.journal.last_loss().await?.filter(|&lost_at| is_recent(lost_at, now));
        Ok(tally)
    }

    /// Keeps a tally that had to be brought up to date. The signer's lock must be held.
    pub(crate) async fn keep_tally(&self, tally: Option<Tally>) {
        if let Some(tally) = tally.filter(|tally| tally.was_stale) {
            drop(self.remember(&tally).await);
        }
    }

    /// Adds a settled transaction to the tally. The signer's lock must be held.
    pub(crate) async fn count(&self, attempt: &Attempt) {
        if !(self.limits.are_daily() && attempt.may_have_paid()) {
            return;
        }
        let Ok(mut tally) = self.recall::<Tally>().await else { return };
        let now = self.clock.now();
        tally.charges.retain(|charge| is_recent(charge.at, now));
        let Ok(charge) = tally.charge(attempt, now) else { return };
        tally.charges.extend(charge);
        if tally.next_sequence == attempt.sequence {
            tally.next_sequence = attempt.sequence.saturating_add(1);
        }
        drop(self.remember(&tally).await);
    }
}

/// A time in the future is recent: the clock was put back.
fn is_recent(time: Timestamp, now: Timestamp) -> bool {
    seconds_between(time, now) < DAY
}

fn credit_bought(signed: &str) -> Option<Vec<Coin>> {
    let raw = tx::TxRaw::decode(&*BASE64_STANDARD.decode(signed).ok()?).ok()?;
    let messages = tx::TxBody::decode(&*raw.body_bytes).ok()?.messages;
    let purchases = messages.iter().filter(|message| message.type_url == MsgFundCredit::type_url());
    purchases
        .map(|message| {
            let coin = MsgFundCredit::decode(&*message.value).ok()?.amount?;
            Some(Coin { amount: coin.amount.parse().ok()?, denom: coin.denom.as_str().into() })
        })
        .collect()
}
