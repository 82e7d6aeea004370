//! What the journal's entries say.
//!
//! An operation and each of its transactions are separate entries, because they change under different
//! locks: the operation under its app's, a transaction under the signer's.

mod attempt;
mod deployment;
mod operation;
mod rollout;

use std::collections::HashSet;

pub use attempt::TransactionPurpose;
pub(crate) use attempt::{Attempt, Fate};
pub(crate) use deployment::{Claim, Deployment, Move, Premise, Succession};
pub(crate) use operation::{Operation, Purpose};
pub use operation::{OperationId, Outcome};
use purser_protocol::LeaseUuid;
pub(crate) use rollout::{Command, Rollout, RolloutKind};
use serde::{Deserialize, Serialize};

use crate::{Entry, Error, Selection, StorageError, StorageFault, session::Session};

/// Each version only adds to the one before. Version 2 added rollouts, successions and restores. Version 3 added what
/// a decision rested on, which an older purser would ignore and so act on unchecked.
const VERSION: u64 = 3;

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
    pub(crate) attempts: Vec<Attempt>,
}

impl Session<'_> {
    pub(crate) async fn records(&self, selection: Selection) -> Result<Records, Error> {
        let mut records = Records::default();
        for entry in self.journal.read(&self.scope, selection).await? {
            match decode(&entry)? {
                Record::Operation(operation) => records.operations.push(Operation { is_recorded: true, ..operation }),
                Record::Transaction(attempt) => records.attempts.push(attempt),
            }
        }
        Ok(records)
    }

    /// The open operations in the order for finishing them. An update may be what a handover waits for,
    /// and a replacement that was called off may find its lease ended by the one that took its place.
    pub(crate) async fn unfinished(&self) -> Result<Vec<Operation>, Error> {
        let mut operations = self.records(Selection::Open).await?.operations;
        operations.sort_by_key(|operation| {
            (operation.rollout().is_none(), operation.deployment().is_some_and(|deployment| deployment.is_called_off))
        });
        Ok(operations)
    }

    /// The latest block in which this journal saw any of these leases change.
    ///
    /// A node that is behind it could show a change as undone. A journal that cannot be read gives no such help.
    pub(crate) async fn last_change(&self, leases: &[LeaseUuid]) -> u64 {
        if leases.is_empty() {
            return 0;
        }
        let Records { operations, attempts } = self.records(Selection::All).await.unwrap_or_default();
        let leases: HashSet<_> = leases.iter().collect();
        let on_these = operations.iter().filter(|operation| operation.lease.is_some_and(|uuid| leases.contains(&uuid)));
        let ids: HashSet<_> = on_these.map(|operation| &operation.id).collect();
        let theirs = attempts.iter().filter(|attempt| ids.contains(&attempt.operation));
        theirs.map(Attempt::settled_height).max().unwrap_or_default()
    }

    pub(crate) async fn write_operation(&self, operation: &mut Operation) -> Result<(), StorageError> {
        // A write that reports failure may still have happened.
        operation.is_recorded = true;
        let id = format!("operation:{}", operation.id);
        self.write(id, operation.outcome.is_none(), Record::Operation(operation)).await
    }

    pub(crate) async fn write_attempt(&self, attempt: &Attempt) -> Result<(), StorageError> {
        let id = format!("transaction:{}", attempt.hash);
        self.write(id, attempt.fate == Fate::Unknown, Record::Transaction(attempt)).await
    }

    async fn write(&self, id: String, open: bool, record: Record<&Operation, &Attempt>) -> Result<(), StorageError> {
        let document = serde_json::to_string(&Document { version: VERSION, record })
            .map_err(|error| StorageError::new(error.to_string()))?;
        self.journal.write(&self.scope, &Entry::new(id, open, document)).await
    }

    /// Closes an operation's record, and says whether that is certain. If not, resuming will close it.
    pub(crate) async fn conclude(&self, operation: &mut Operation, outcome: Outcome, note: Option<String>) -> bool {
        operation.conclude(outcome, note);
        if !operation.is_recorded {
            return true;
        }
        let written = self.write_operation(operation).await;
        written
            .inspect_err(|error| self.notice(format!("the outcome could not be put in the journal: {error}")))
            .is_ok()
    }

    /// Closes the record of an operation that failed, unless its transaction may still land.
    pub(crate) async fn give_up(&self, operation: &mut Operation, error: Error) -> Error {
        if error.unfinished().is_some() {
            return error;
        }
        let is_cancelled = error.kind().is_cancellation();
        let outcome = if is_cancelled { Outcome::Cancelled } else { Outcome::Failed };
        let note = Some(error.headline().to_owned());
        if self.conclude(operation, outcome, note).await {
            error
        } else {
            error.left_open(&operation.id).note("The journal may still show this as open, so resuming may complete it.")
        }
    }
}

impl Entry {
    /// Fails unless this release can read the entry as the record of an operation or a transaction.
    #[doc(hidden)]
    pub fn check_record(&self) -> Result<(), StorageError> {
        decode(self).map(drop)
    }
}

fn decode(entry: &Entry) -> Result<Record<Operation, Attempt>, StorageError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let id = || purser_protocol::text::clean_to(&entry.id, 100);
    // The parser's message could quote a manifest.
    let damaged = |_| StorageError::of(StorageFault::Damaged, format!("the journal's entry {} is damaged", id()));
    if serde_json::from_str::<Versioned>(&entry.document).map_err(damaged)?.version > VERSION {
        let message = format!("the journal's entry {} was written by a newer purser", id());
        return Err(StorageError::of(StorageFault::Newer, message));
    }
    Ok(serde_json::from_str::<Document<_>>(&entry.document).map_err(damaged)?.record)
}
