//! What the journal's entries say, and reading and writing them.

mod attempt;
mod deployment;
mod history;
mod interrupted;
mod memory_journal;
mod operation;
mod payment;
mod records;
mod rollout;
mod side_document;

pub(crate) use attempt::{TransactionAttempt, TransactionFate};
pub(crate) use deployment::{Deployment, DomainClaim, DomainMove, MoveRole, ReplacementPremise, Succession};
pub use history::{HistoryEntry, HistoryTransaction, TransactionOutcome};
pub(crate) use history::{history_of, history_of_app, operation_history, records_of_app};
pub(crate) use interrupted::{InterruptedOperations, Locking, take_over_operation, unfinished_operations};
pub use memory_journal::MemoryJournal;
pub(crate) use operation::{Operation, OperationPurpose};
pub(crate) use payment::Payment;
pub(crate) use records::{
    RECORD_VERSION, Records, attempts_of, check_record, conclude_failed_operation, conclude_operation,
    last_change_height, read_records, records_of_last_day, search_records, write_attempt, write_operation,
};
pub(crate) use rollout::{ReleaseCommand, Rollout, RolloutKind};
pub(crate) use side_document::{SideDocument, read_side_document, write_side_document};
