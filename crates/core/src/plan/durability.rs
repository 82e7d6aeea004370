//! What a plan says of a journal that ends with its process.

use crate::model::{Remark, RemarkKind, Session};

/// A warning for whoever approves work that the end of this process would leave unfinished for good.
pub(crate) fn journal_warning(session: &Session<'_>) -> Option<Remark> {
    let warning = "The journal is in memory: if this process ends, nothing can be resumed.";
    (!session.journal.is_durable()).then(|| RemarkKind::JournalInMemory.saying(warning))
}
