//! What the journal remembers.

use std::collections::HashMap;

use jiff::Timestamp;
use purser_protocol::{Coin, LeaseUuid, TxHash};
use serde::Serialize;

use super::{
    attempt::{TransactionAttempt, TransactionFate},
    records::{Records, read_records, search_records},
};
use crate::model::{Error, JournalSearch, OperationId, Outcome, Selection, Session, TransactionPurpose, spec::AppName};

/// How many of an app's leases are looked at to learn where it last ran.
const LAST_LEASES: u32 = 16;

/// One operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// Its id.
    pub operation_id: OperationId,
    /// When it was approved, by this machine's clock.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub started_at: Timestamp,
    /// What it set out to do.
    pub description: String,
    /// The app, if it has a name.
    pub name: Option<AppName>,
    /// What it changed in the app, in lines such as `web: image a -> b`. Records of earlier releases have none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// The lease, once there is one.
    pub lease_uuid: Option<LeaseUuid>,
    /// How it ended; absent while it is open.
    pub outcome: Option<Outcome>,
    /// Why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Each transaction that was signed for it.
    pub transactions: Vec<HistoryTransaction>,
}

/// One signed transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryTransaction {
    /// What it was for.
    pub purpose: TransactionPurpose,
    /// Its hash.
    pub transaction_hash: TxHash,
    /// What became of it.
    pub outcome: TransactionOutcome,
    /// The fee that it paid, or may have paid if its outcome is unknown.
    pub fee: Vec<Coin>,
    /// The block that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub height: Option<u64>,
}

/// What became of a signed transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TransactionOutcome {
    /// It succeeded.
    Committed,
    /// It failed in a block.
    Failed,
    /// The node refused it.
    Refused,
    /// It was never sent.
    Withheld,
    /// It reached no block, and no longer can.
    Expired,
    /// There is no proof either way.
    Unknown,
}

/// With each note as it was recorded, and so not to be shown.
pub(crate) async fn operation_history(session: &Session<'_>) -> Result<Vec<HistoryEntry>, Error> {
    Ok(history_of(session, &read_records(session, Selection::All).await?))
}

/// At least an app's open operations, and enough of the others to tell which leases it had last.
pub(crate) async fn records_of_app(session: &Session<'_>, name: &AppName) -> Result<Records, Error> {
    search_records(session, JournalSearch::LastLeasesOf(name.clone(), LAST_LEASES)).await
}

/// The entries of those records that are this app's.
pub(crate) fn history_of_app(session: &Session<'_>, records: &Records, name: &AppName) -> Vec<HistoryEntry> {
    let mut history = history_of(session, records);
    history.retain(|entry| entry.name.as_ref() == Some(name));
    history
}

pub(crate) fn history_of(session: &Session<'_>, records: &Records) -> Vec<HistoryEntry> {
    let mut transactions = HashMap::<_, Vec<_>>::new();
    for attempt in &records.attempts {
        transactions.entry(&attempt.operation).or_default().push(summarise(attempt));
    }
    let names: HashMap<_, _> = (records.operations.iter())
        .filter_map(|operation| Some((operation.lease?, operation.name()?.clone())))
        .collect();
    let entries = records.operations.iter().map(|operation| HistoryEntry {
        operation_id: operation.id.clone(),
        started_at: operation.started_at,
        description: operation.describe(&session.network.denoms),
        name: match operation.deployment() {
            Some(deployment) => deployment.name.clone(),
            None => operation.lease.and_then(|lease| names.get(&lease).cloned()),
        },
        changes: operation.changes().to_vec(),
        lease_uuid: operation.lease,
        outcome: operation.outcome,
        note: operation.note.clone(),
        transactions: transactions.remove(&operation.id).unwrap_or_default(),
    });
    entries.collect()
}

fn summarise(attempt: &TransactionAttempt) -> HistoryTransaction {
    let (outcome, height) = match attempt.fate {
        TransactionFate::Committed { height, .. } => (TransactionOutcome::Committed, Some(height)),
        TransactionFate::Failed { height, .. } => (TransactionOutcome::Failed, Some(height)),
        TransactionFate::Refused(_) => (TransactionOutcome::Refused, None),
        TransactionFate::Withheld => (TransactionOutcome::Withheld, None),
        TransactionFate::Expired | TransactionFate::Displaced => (TransactionOutcome::Expired, None),
        TransactionFate::Unknown | TransactionFate::Undetermined { .. } => (TransactionOutcome::Unknown, None),
    };
    let fee = if attempt.may_have_paid() { attempt.fee.coins.clone() } else { Vec::new() };
    HistoryTransaction { purpose: attempt.purpose, transaction_hash: attempt.hash, outcome, fee, height }
}
