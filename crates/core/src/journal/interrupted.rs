//! Finding the operations that were interrupted, and taking each over under its lock.

use super::{operation::Operation, records::read_records};
use crate::model::{Error, Lock, Selection, Session};

/// An open operation with its lock, unless another process holds it or has just finished it.
pub(crate) async fn take_over_operation(
    session: &Session<'_>,
    found: &Operation,
) -> Result<Option<(Operation, Lock)>, Error> {
    let Some(held) = session.journal.try_lock(&session.scope, &found.lock).await? else { return Ok(None) };
    let open = read_records(session, Selection::Open).await?.operations;
    Ok(open.into_iter().find(|operation| operation.id == found.id).map(|operation| (operation, held)))
}

/// The open operations in the order for finishing them. An update may be what a handover waits for,
/// and a replacement that was called off may find its lease ended by the one that took its place.
pub(crate) async fn unfinished_operations(session: &Session<'_>) -> Result<Vec<Operation>, Error> {
    let mut operations = read_records(session, Selection::Open).await?.operations;
    operations.sort_by_key(|operation| {
        (operation.rollout().is_none(), operation.deployment().is_some_and(|deployment| deployment.is_called_off))
    });
    Ok(operations)
}
