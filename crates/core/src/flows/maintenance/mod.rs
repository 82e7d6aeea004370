//! Changing what an active lease runs: the restart, the rollback, and the update that `up` makes.

mod command;
mod given_manifest;
mod proposal;
mod rollout;
mod undo;

use std::time::Duration;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};
use serde::Serialize;

pub(crate) use given_manifest::update_with_manifest;
use proposal::{ProposedRelease, propose_release};
pub(crate) use rollout::{resume_rollout, roll_out};

use crate::{
    flows::run_flow,
    journal::{InterruptedOperations, Locking, Operation, RolloutKind},
    model::{Advice, Client, DeployResult, Error, FlowHooks, Options, Session, spec::AppName},
    money::{Answer, Approved, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out, ask_for_approval},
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
    client: &Client,
    kind: RolloutKind,
    lease: LeaseUuid,
    hooks: &dyn FlowHooks<ReleaseResult>,
    options: &Options,
) -> Result<ReleaseResult, Error> {
    run_flow!(client, hooks, options, |session| make_release(&session, kind, lease, hooks, options).await)
}

async fn make_release(
    session: &Session<'_>,
    kind: RolloutKind,
    uuid: LeaseUuid,
    hooks: &dyn FlowHooks<ReleaseResult>,
    options: &Options,
) -> Result<ReleaseResult, Error> {
    let call = &session.call;
    let patience = options.ready_timeout;
    let lease = call.race(read_active_lease(session, uuid, kind)).await?;
    let provider_url = call.race(session.provider_url(&lease)).await?;
    let releases = call.race(read_provider_releases(session, &provider_url, uuid)).await?.releases;
    let lock = container_lock_name(name_in_releases(&releases).flatten().as_ref(), uuid);
    let _held = session.lock(&lock, "another change to this app").await?;

    if let Some(released) = finish_earlier_rollouts(session, uuid, kind, patience).await? {
        return Ok(released);
    }
    ask_and_carry_out(session, &mut NewRelease { session, hooks, kind, lease, provider_url, lock, patience }).await
}

async fn read_active_lease(session: &Session<'_>, uuid: LeaseUuid, kind: RolloutKind) -> Result<Lease, Error> {
    session.node_status().await?;
    let lease = session.own_lease(uuid).await?;
    if lease.state != LeaseState::Active {
        let message = format!("lease {uuid} is {}, so there is nothing to {}", lease.state, kind.verb());
        let error = Error::invalid(message).with_lease(uuid).hint("deploy the app, or restore it");
        return Err(error.advise(Advice::Deploy).advise(Advice::restore(uuid)));
    }
    Ok(lease)
}

/// Gives the result of an interrupted rollout of the wanted kind, since a second rollback would undo the first.
async fn finish_earlier_rollouts(
    session: &Session<'_>,
    lease: LeaseUuid,
    kind: RolloutKind,
    patience: Duration,
) -> Result<Option<ReleaseResult>, Error> {
    let is_rollout_of_lease = |found: &Operation| found.lease == Some(lease) && found.rollout().is_some();
    let mut interrupted = InterruptedOperations::find(session, Locking::HeldByCaller, is_rollout_of_lease).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        let operation = &mut earlier.operation;
        let is_wanted = operation.rollout().is_some_and(|rollout| rollout.kind == kind);
        match resume_rollout(session, operation, patience, is_wanted).await {
            Ok(Some(released)) if is_wanted => return Ok(Some(released)),
            Ok(_) => {}
            // A failed release is followed by the last good manifest, so a rollback has nothing to add to that.
            Err(error) if operation.outcome.is_none() || is_wanted || kind == RolloutKind::Rollback => {
                return Err(error);
            }
            Err(error) => session.notice(error.to_string()),
        }
    }
    Ok(None)
}

/// A restart or a rollback of an active lease, whose lock is held.
struct NewRelease<'a> {
    session: &'a Session<'a>,
    hooks: &'a dyn FlowHooks<ReleaseResult>,
    kind: RolloutKind,
    lease: Lease,
    provider_url: String,
    lock: String,
    patience: Duration,
}

impl WorkToApprove for NewRelease<'_> {
    type Proposal = ProposedRelease;
    type Output = ReleaseResult;

    async fn propose(&mut self) -> Result<Proposed<ProposedRelease, ReleaseResult>, Error> {
        let Self { session, lease, provider_url, .. } = &*self;
        let now = session.call.race(read_settled_releases(session, provider_url, lease.uuid, self.patience)).await?;
        session.call.race(propose_release(session, self.kind, lease, provider_url, &now)).await.map(Proposed::Ask)
    }

    async fn ask(&mut self, proposal: ProposedRelease) -> Result<Answer<ProposedRelease>, Error> {
        let prompt = proposal.prompt.clone();
        ask_for_approval(self.session, self.hooks, proposal, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<ProposedRelease>) -> Result<CarriedOut<ReleaseResult>, Error> {
        let rollout = approved.rollout.clone();
        let mut operation = rollout.into_operation(&*self.session.clock, &self.lock, Some(self.lease.uuid));
        roll_out(self.session, &approved, &mut operation, self.patience).await
    }
}

/// The lock under which a lease's containers change. For a named app it is the one that `up` takes.
pub(super) fn container_lock_name(name: Option<&AppName>, lease: LeaseUuid) -> String {
    name.map_or_else(|| format!("containers:{lease}"), AppName::lock)
}
