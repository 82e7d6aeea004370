//! What the journal's entries say.
//!
//! An operation and each of its transactions are separate entries, because they change under different
//! locks: the operation under its app's, a transaction under the signer's.

use std::collections::HashSet;

use jiff::SignedDuration;
use purser_protocol::LeaseUuid;
use serde::{Deserialize, Serialize};

use super::{
    attempt::{TransactionAttempt, TransactionFate},
    operation::Operation,
};
use crate::model::{
    DAY, Entry, Error, JournalSearch, OperationId, Outcome, Selection, Session, StorageError, StorageFault,
};

/// Each version only adds to the one before. Version 2 added rollouts, successions and restores. Version 3 added what
/// a decision rested on, which an older purser would ignore and so act on unchecked.
pub(crate) const RECORD_VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
struct Document<R> {
    version: u64,
    #[serde(flatten)]
    record: R,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record<O, T> {
    Operation(O),
    Transaction(T),
}

/// Entries of the journal, oldest first.
#[derive(Default)]
pub(crate) struct Records {
    pub(crate) operations: Vec<Operation>,
    pub(crate) attempts: Vec<TransactionAttempt>,
}

pub(crate) async fn read_records(session: &Session<'_>, selection: Selection) -> Result<Records, Error> {
    decode_records(session.journal.read(&session.scope, selection).await?)
}

/// The records that a search asks for, and perhaps any others.
pub(crate) async fn search_records(session: &Session<'_>, search: JournalSearch) -> Result<Records, Error> {
    decode_records(session.journal.search(&session.scope, search).await?)
}

/// At least the operations that were started in the last 24 hours, with their transactions.
pub(crate) async fn records_of_last_day(session: &Session<'_>) -> Result<Records, Error> {
    // The caller has its own idea of now, which may be a little earlier.
    let span = SignedDuration::from_secs(DAY as i64) + SignedDuration::from_hours(1);
    let since = session.clock.now().checked_sub(span).unwrap_or_default();
    search_records(session, JournalSearch::StartedSince(since)).await
}

/// An operation's transactions, oldest first.
pub(crate) async fn attempts_of(session: &Session<'_>, id: &OperationId) -> Result<Vec<TransactionAttempt>, Error> {
    let mut attempts = search_records(session, JournalSearch::TransactionsOf(id.clone())).await?.attempts;
    attempts.retain(|attempt| attempt.operation == *id);
    Ok(attempts)
}

fn decode_records(entries: Vec<Entry>) -> Result<Records, Error> {
    let mut records = Records::default();
    for entry in entries {
        match decode_record(&entry)? {
            Record::Operation(operation) => records.operations.push(Operation { is_recorded: true, ..operation }),
            Record::Transaction(attempt) => records.attempts.push(attempt),
        }
    }
    Ok(records)
}

/// The latest block in which this journal saw any of these leases change.
///
/// A node that is behind it could show a change as undone. A journal that cannot be read gives no such help.
pub(crate) async fn last_change_height(session: &Session<'_>, leases: &[LeaseUuid]) -> u64 {
    if leases.is_empty() {
        return 0;
    }
    let search = JournalSearch::OutlinesOf(leases.to_vec());
    let Records { operations, attempts } = search_records(session, search).await.unwrap_or_default();
    let leases: HashSet<_> = leases.iter().collect();
    let on_these = operations.iter().filter(|operation| operation.lease.is_some_and(|uuid| leases.contains(&uuid)));
    let ids: HashSet<_> = on_these.map(|operation| &operation.id).collect();
    let theirs = attempts.iter().filter(|attempt| ids.contains(&attempt.operation));
    theirs.map(TransactionAttempt::settled_height).max().unwrap_or_default()
}

pub(crate) async fn write_operation(session: &Session<'_>, operation: &mut Operation) -> Result<(), StorageError> {
    // A write that reports failure may still have happened.
    operation.is_recorded = true;
    let id = format!("operation:{}", operation.id);
    write_record(session, id, operation.outcome.is_none(), Record::Operation(operation)).await
}

pub(crate) async fn write_attempt(session: &Session<'_>, attempt: &TransactionAttempt) -> Result<(), StorageError> {
    let id = format!("transaction:{}", attempt.hash);
    write_record(session, id, attempt.fate == TransactionFate::Unknown, Record::Transaction(attempt)).await
}

async fn write_record(
    session: &Session<'_>,
    id: String,
    open: bool,
    record: Record<&Operation, &TransactionAttempt>,
) -> Result<(), StorageError> {
    let document = serde_json::to_string(&Document { version: RECORD_VERSION, record })
        .map_err(|error| StorageError::new(error.to_string()))?;
    session.journal.write(&session.scope, &Entry::new(id, open, document)).await
}

/// Closes an operation's record, and says whether that is certain. If not, resuming will close it.
pub(crate) async fn conclude_operation(
    session: &Session<'_>,
    operation: &mut Operation,
    outcome: Outcome,
    note: Option<String>,
) -> bool {
    operation.conclude(outcome, note);
    if !operation.is_recorded {
        return true;
    }
    let written = write_operation(session, operation).await;
    written.inspect_err(|error| session.notice(format!("the outcome could not be put in the journal: {error}"))).is_ok()
}

/// Closes the record of an operation that failed, unless its transaction may still land.
pub(crate) async fn conclude_failed_operation(session: &Session<'_>, operation: &mut Operation, error: Error) -> Error {
    if error.unfinished().is_some() {
        return error;
    }
    let is_cancelled = error.kind().is_cancellation();
    let outcome = if is_cancelled { Outcome::Cancelled } else { Outcome::Failed };
    let note = Some(error.headline().to_owned());
    if conclude_operation(session, operation, outcome, note).await {
        error
    } else {
        error.left_open(&operation.id).note("The journal may still show this as open, so resuming may complete it.")
    }
}

/// Fails unless this release can read the entry as a record.
pub(crate) fn check_record(entry: &Entry) -> Result<(), StorageError> {
    decode_record(entry).map(drop)
}

fn decode_record(entry: &Entry) -> Result<Record<Operation, TransactionAttempt>, StorageError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let id = || purser_protocol::text::clean_to(&entry.id, 100);
    // The parser's message could quote a manifest.
    let damaged = |_| StorageError::of(StorageFault::Damaged, format!("the journal's entry {} is damaged", id()));
    if serde_json::from_str::<Versioned>(&entry.document).map_err(damaged)?.version > RECORD_VERSION {
        let message = format!("the journal's entry {} was written by a newer purser", id());
        return Err(StorageError::of(StorageFault::Newer, message));
    }
    Ok(serde_json::from_str::<Document<_>>(&entry.document).map_err(damaged)?.record)
}
