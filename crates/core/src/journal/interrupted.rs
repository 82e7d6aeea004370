//! Finding the operations that were interrupted, and taking each over under its lock.

use super::{operation::Operation, records::read_records};
use crate::model::{Error, Lock, Selection, Session};

/// The open operations that a flow must finish before its own work, in the order for finishing them.
pub(crate) struct InterruptedOperations<'a> {
    session: &'a Session<'a>,
    locking: Locking<'a>,
    remaining: std::vec::IntoIter<Operation>,
}

/// How the lock of each interrupted operation is had. Whoever works on an operation must hold its lock.
#[derive(Clone, Copy)]
pub(crate) enum Locking<'a> {
    /// The caller's own lock covers them all.
    HeldByCaller,
    /// Each is waited for, apart from the one with this name, which the caller holds.
    WaitForAllBut(&'a str),
    /// One that another process holds is that process's to finish, and is left out.
    SkipIfTaken,
}

/// An open operation that this process may now work on.
pub(crate) struct InterruptedOperation {
    pub(crate) operation: Operation,
    /// Absent if the caller holds it.
    _lock: Option<Lock>,
}

impl<'a> InterruptedOperations<'a> {
    pub(crate) async fn find(
        session: &'a Session<'a>,
        locking: Locking<'a>,
        is_relevant: impl Fn(&Operation) -> bool,
    ) -> Result<Self, Error> {
        let mut operations = unfinished_operations(session).await?;
        operations.retain(is_relevant);
        Ok(Self { session, locking, remaining: operations.into_iter() })
    }

    pub(crate) async fn next(&mut self) -> Result<Option<InterruptedOperation>, Error> {
        for found in self.remaining.by_ref() {
            let taken = match self.locking {
                Locking::SkipIfTaken => take_over_operation(self.session, &found).await?,
                Locking::WaitForAllBut(held) if held != found.lock => {
                    let lock = self.session.lock(&found.lock, "another change to this app").await?;
                    read_again_under_lock(self.session, &found, lock).await?
                }
                Locking::WaitForAllBut(_) | Locking::HeldByCaller => {
                    Some(InterruptedOperation { operation: found, _lock: None })
                }
            };
            if taken.is_some() {
                return Ok(taken);
            }
        }
        Ok(None)
    }
}

/// An open operation with its lock, unless another process holds it or has just finished it.
pub(crate) async fn take_over_operation(
    session: &Session<'_>,
    found: &Operation,
) -> Result<Option<InterruptedOperation>, Error> {
    let Some(lock) = session.journal.try_lock(&session.scope, &found.lock).await? else { return Ok(None) };
    read_again_under_lock(session, found, lock).await
}

/// The process that held the lock until now may have changed the record, or closed it.
async fn read_again_under_lock(
    session: &Session<'_>,
    found: &Operation,
    lock: Lock,
) -> Result<Option<InterruptedOperation>, Error> {
    let open = read_records(session, Selection::Open).await?.operations;
    let operation = open.into_iter().find(|operation| operation.id == found.id);
    Ok(operation.map(|operation| InterruptedOperation { operation, _lock: Some(lock) }))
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
