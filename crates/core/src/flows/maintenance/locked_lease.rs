//! An active lease that one call is about to change, and the steps that all such calls share.

use std::time::Duration;

use purser_protocol::chain::Lease;

use super::{ReleaseResult, container_lock_name, resume_rollout, roll_out};
use crate::{
    journal::{InterruptedOperations, Locking, Operation, Rollout, RolloutKind},
    model::{Error, Lock, Session},
    money::{Approved, CarriedOut},
    plan::{ProviderReleases, name_in_releases, read_settled_releases},
};

/// It holds the lock under which the lease's containers change.
pub(crate) struct LockedLease<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) lease: Lease,
    pub(crate) provider_url: String,
    /// How long a release may take.
    pub(crate) patience: Duration,
    lock_name: String,
    _lock: Lock,
}

impl<'a> LockedLease<'a> {
    pub(crate) async fn take(
        session: &'a Session<'a>,
        lease: Lease,
        provider_url: String,
        now: &ProviderReleases,
        patience: Duration,
    ) -> Result<Self, Error> {
        let lock_name = container_lock_name(name_in_releases(&now.releases).flatten().as_ref(), lease.uuid);
        let lock = session.lock(&lock_name, "another change to this app").await?;
        Ok(Self { session, lease, provider_url, patience, lock_name, _lock: lock })
    }

    /// Gives the result of an interrupted rollout of the `wanted` kind, since a second rollback would undo the first.
    pub(crate) async fn finish_earlier_rollouts(
        &self,
        wanted: Option<RolloutKind>,
    ) -> Result<Option<ReleaseResult>, Error> {
        let (session, uuid) = (self.session, self.lease.uuid);
        let is_rollout_of_lease = |found: &Operation| found.lease == Some(uuid) && found.rollout().is_some();
        let mut interrupted = InterruptedOperations::find(session, Locking::HeldByCaller, is_rollout_of_lease).await?;
        while let Some(mut earlier) = interrupted.next().await? {
            let operation = &mut earlier.operation;
            let is_wanted = operation.rollout().is_some_and(|rollout| Some(rollout.kind) == wanted);
            match Box::pin(resume_rollout(session, operation, self.patience, is_wanted)).await {
                Ok(Some(released)) if is_wanted => return Ok(Some(released)),
                Ok(_) => {}
                // A failed release is followed by the last good manifest, so a rollback has nothing to add to that.
                Err(error) if operation.outcome.is_none() || is_wanted || wanted == Some(RolloutKind::Rollback) => {
                    return Err(error);
                }
                Err(error) => session.notice(error.to_string()),
            }
        }
        Ok(None)
    }

    pub(crate) async fn settled_releases(&self) -> Result<ProviderReleases, Error> {
        let reading = read_settled_releases(self.session, &self.provider_url, self.lease.uuid, self.patience);
        self.session.call.race(reading).await
    }

    pub(crate) async fn roll_out<T>(
        &self,
        approved: &Approved<T>,
        rollout: Rollout,
    ) -> Result<CarriedOut<ReleaseResult>, Error> {
        let mut operation = rollout.into_operation(&*self.session.clock, &self.lock_name, Some(self.lease.uuid));
        roll_out(self.session, approved, &mut operation, self.patience).await
    }
}
