//! Changing what an active lease runs: the restart, the rollback, and the update that `up` makes.

mod command;
mod deployed;
mod proposal;
mod rollout;
mod stakes;

use std::time::Duration;

pub(crate) use deployed::{Deployed, last_good};
use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};
use serde::Serialize;

use crate::{
    Advice, DeployResult, Error, ErrorKind, FlowHooks, Options, Progress, Purser, Selection,
    flow::run_flow,
    identity::labelled,
    money::{MAX_CHANGES, keeps_changing},
    records::RolloutKind,
    session::Session,
    spec::AppName,
};

/// A running app, after a restart or a rollback.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReleaseResult {
    /// The app.
    #[serde(flatten)]
    pub result: DeployResult,
    /// The provider's number for the release that now runs.
    pub release: u64,
}

impl Purser {
    /// Recreates an app's containers, keeping their volumes. It costs no fee.
    pub async fn restart(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        run_flow!(self, hooks, options, |call| {
            Session::open(self, &call).await?.maintain(RolloutKind::Restart, lease, hooks, options).await
        })
    }

    /// Goes back to the manifest that ran before the present one.
    ///
    /// While a failed update has not been undone, it goes to the last good one. Data in volumes does not go back. It costs no fee.
    pub async fn rollback(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        run_flow!(self, hooks, options, |call| {
            Session::open(self, &call).await?.maintain(RolloutKind::Rollback, lease, hooks, options).await
        })
    }
}

impl Session<'_> {
    async fn maintain(
        &self,
        kind: RolloutKind,
        uuid: LeaseUuid,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        let (call, patience) = (&self.call, options.ready_timeout);
        call.race(self.node_status()).await?;
        let lease = call.race(self.own_lease(uuid)).await?;
        if lease.state != LeaseState::Active {
            let message = format!("lease {uuid} is {}, so there is nothing to {}", lease.state, kind.verb());
            return Err(Error::invalid(message)
                .with_lease(uuid)
                .hint("deploy the app, or restore it")
                .advise(Advice::Deploy)
                .advise(Advice::restore(uuid)));
        }
        let provider_url = call.race(self.provider_url(&lease)).await?;
        let name = labelled(&call.race(self.deployed(&provider_url, uuid)).await?.releases).flatten();
        let lock = lock_of(name.as_ref(), uuid);
        let _held = self.lock(&lock, "another change to this app").await?;
        for mut earlier in self.records(Selection::Open).await?.operations {
            let Some(was) = earlier.rollout().filter(|_| earlier.lease == Some(uuid)).map(|found| found.kind) else {
                continue;
            };
            match self.see_rollout_through(&mut earlier, patience, was == kind).await {
                // Rolling back once more would undo the rollback.
                Ok(Some(done)) if was == kind => return Ok(done),
                Ok(_) => {}
                // A rollback has nothing to add to the putting back that follows a failure.
                Err(error) if earlier.outcome.is_none() || was == kind || kind == RolloutKind::Rollback => {
                    return Err(error);
                }
                Err(error) => self.notice(error.to_string()),
            }
        }
        for _ in 0..MAX_CHANGES {
            let now = call.race(self.settled(&provider_url, uuid, patience)).await?;
            let (rollout, prompt) = call.race(Box::pin(self.propose(kind, &lease, &provider_url, &now))).await?;
            if !call.race(hooks.on_confirm(&prompt)).await? {
                return Err(Error::declined());
            }
            call.emit(Progress::UserConfirmed);
            let mut operation = rollout.into_operation(&*self.clock, &lock, Some(uuid));
            if let Some(done) = self.roll_out(&mut operation, patience).await? {
                return Ok(done);
            }
        }
        Err(keeps_changing())
    }

    /// What a lease runs, once any change that is under way has ended or `patience` has run out.
    pub(crate) async fn settled(&self, url: &str, lease: LeaseUuid, patience: Duration) -> Result<Deployed, Error> {
        let deadline = self.clock.elapsed() + patience;
        let mut now = self.deployed(url, lease).await?;
        if now.is_busy() && !patience.is_zero() {
            self.call.emit(Progress::Waiting { reason: format!("a change to lease {lease} to end") });
        }
        while now.is_busy() && self.clock.elapsed() < deadline {
            self.clock.sleep(Duration::from_secs(1)).await;
            now = self.deployed(url, lease).await?;
        }
        Ok(now)
    }

    pub(crate) async fn provider_url(&self, lease: &Lease) -> Result<String, Error> {
        Ok(self.chain.provider(lease.provider_uuid).await?.map(|provider| provider.api_url).unwrap_or_default())
    }
}

/// The lock under which a lease's containers change. For a named app it is the one that `up` takes.
pub(crate) fn lock_of(name: Option<&AppName>, lease: LeaseUuid) -> String {
    name.map_or_else(|| format!("containers:{lease}"), AppName::lock)
}

pub(crate) fn no_release(lease: LeaseUuid, kind: ErrorKind) -> Error {
    Error::new(kind, format!("lease {lease} is billed, but its provider shows no manifest that has run on it"))
        .with_lease(lease)
        .hint("try again in a few minutes; if it stays so, close the lease and deploy again")
        .advise(Advice::RunAgainLater)
        .advise(Advice::close(lease))
}
