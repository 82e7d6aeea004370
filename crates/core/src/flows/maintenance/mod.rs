//! Changing what an active lease runs: the restart, the rollback, and the update that `up` makes.

mod command;
mod proposal;
mod rollout;

use purser_protocol::{LeaseUuid, chain::LeaseState};
use serde::Serialize;

use proposal::propose_release;
pub(crate) use rollout::{roll_out, see_rollout_through};

use crate::{
    journal::{RolloutKind, read_records},
    model::{Advice, DeployResult, Error, FlowHooks, Options, Progress, Selection, Session, spec::AppName},
    money::{MAX_CHANGES, keeps_changing_error},
    plan::{name_in_releases, read_provider_releases, read_settled_releases},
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

pub(crate) async fn restart_or_roll_back(
    session: &Session<'_>,
    kind: RolloutKind,
    uuid: LeaseUuid,
    hooks: &dyn FlowHooks<ReleaseResult>,
    options: &Options,
) -> Result<ReleaseResult, Error> {
    let (call, patience) = (&session.call, options.ready_timeout);
    call.race(session.node_status()).await?;
    let lease = call.race(session.own_lease(uuid)).await?;
    if lease.state != LeaseState::Active {
        let message = format!("lease {uuid} is {}, so there is nothing to {}", lease.state, kind.verb());
        return Err(Error::invalid(message)
            .with_lease(uuid)
            .hint("deploy the app, or restore it")
            .advise(Advice::Deploy)
            .advise(Advice::restore(uuid)));
    }
    let provider_url = call.race(session.provider_url(&lease)).await?;
    let name =
        name_in_releases(&call.race(read_provider_releases(session, &provider_url, uuid)).await?.releases).flatten();
    let lock = container_lock_name(name.as_ref(), uuid);
    let _held = session.lock(&lock, "another change to this app").await?;
    for mut earlier in read_records(session, Selection::Open).await?.operations {
        let Some(was) = earlier.rollout().filter(|_| earlier.lease == Some(uuid)).map(|found| found.kind) else {
            continue;
        };
        match see_rollout_through(session, &mut earlier, patience, was == kind).await {
            // Rolling back once more would undo the rollback.
            Ok(Some(done)) if was == kind => return Ok(done),
            Ok(_) => {}
            // A rollback has nothing to add to the putting back that follows a failure.
            Err(error) if earlier.outcome.is_none() || was == kind || kind == RolloutKind::Rollback => {
                return Err(error);
            }
            Err(error) => session.notice(error.to_string()),
        }
    }
    for _ in 0..MAX_CHANGES {
        let now = call.race(read_settled_releases(session, &provider_url, uuid, patience)).await?;
        let (rollout, prompt) =
            call.race(Box::pin(propose_release(session, kind, &lease, &provider_url, &now))).await?;
        if !call.race(hooks.on_confirm(&prompt)).await? {
            return Err(Error::declined());
        }
        call.emit(Progress::UserConfirmed);
        let mut operation = rollout.into_operation(&*session.clock, &lock, Some(uuid));
        if let Some(done) = roll_out(session, &mut operation, patience).await? {
            return Ok(done);
        }
    }
    Err(keeps_changing_error())
}

/// The lock under which a lease's containers change. For a named app it is the one that `up` takes.
pub(super) fn container_lock_name(name: Option<&AppName>, lease: LeaseUuid) -> String {
    name.map_or_else(|| format!("containers:{lease}"), AppName::lock)
}
