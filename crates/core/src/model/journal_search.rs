//! The questions that are asked of a journal's past, so that it need not be read whole.

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, MetaHash};

use super::{operation::OperationId, spec::AppName};

/// The operations that a caller needs, each with its transactions. It must make do with more.
///
/// Every search also finds the open entries, and each that is no record of a known version, since that could be any.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum JournalSearch {
    /// Only the transactions of this operation.
    TransactionsOf(OperationId),
    /// Every operation on these leases.
    OperationsOn(Vec<LeaseUuid>),
    /// The same, but of each lease's rollouts, which can be any number, only the last that names its app.
    OutlinesOf(Vec<LeaseUuid>),
    /// The outlines of so many of an app's latest leases, and of the leases that those were to replace or restore.
    LastLeasesOf(AppName, u32),
    /// For each hash, the last deploy of that manifest, other than a restore of an app whose name was unknown.
    LastDeploysOf(Vec<MetaHash>),
    /// The operations that were started at this time or later.
    StartedSince(Timestamp),
    /// So many of the operations that were started last.
    LastStarted(u32),
}
