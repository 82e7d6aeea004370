//! Changing what an active lease runs: the restart, the rollback, and the update that `up` makes.

mod command;
mod given_manifest;
mod locked_lease;
mod proposal;
mod rollout;
mod undo;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};
use serde::Serialize;

pub(crate) use given_manifest::update_with_manifest;
pub(crate) use locked_lease::LockedLease;
use proposal::{ProposedRelease, propose_release};
pub(crate) use rollout::{resume_rollout, roll_out};

use crate::{
    flows::run_flow,
    journal::RolloutKind,
    model::{Advice, Client, DeployResult, Error, FlowHooks, Options, Session, spec::AppName},
    money::{Answer, Approved, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out, ask_for_approval},
    plan::read_provider_releases,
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
    let lease = call.race(read_active_lease(session, uuid, kind)).await?;
    let provider_url = call.race(session.provider_url(&lease)).await?;
    let now = call.race(read_provider_releases(session, &provider_url, uuid)).await?;
    let target = LockedLease::take(session, lease, provider_url, &now, options.ready_timeout).await?;
    if let Some(released) = target.finish_earlier_rollouts(Some(kind)).await? {
        return Ok(released);
    }
    ask_and_carry_out(session, &mut NewRelease { target, hooks, kind }).await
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

/// A restart or a rollback of an active lease.
struct NewRelease<'a> {
    target: LockedLease<'a>,
    hooks: &'a dyn FlowHooks<ReleaseResult>,
    kind: RolloutKind,
}

impl WorkToApprove for NewRelease<'_> {
    type Proposal = ProposedRelease;
    type Output = ReleaseResult;

    async fn propose(&mut self) -> Result<Proposed<ProposedRelease, ReleaseResult>, Error> {
        let LockedLease { session, lease, provider_url, .. } = &self.target;
        let now = self.target.settled_releases().await?;
        session.call.race(propose_release(session, self.kind, lease, provider_url, &now)).await.map(Proposed::Ask)
    }

    async fn ask(&mut self, proposal: ProposedRelease) -> Result<Answer<ProposedRelease>, Error> {
        let prompt = proposal.prompt.clone();
        ask_for_approval(self.target.session, self.hooks, proposal, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<ProposedRelease>) -> Result<CarriedOut<ReleaseResult>, Error> {
        self.target.roll_out(&approved, approved.rollout.clone()).await
    }
}

/// The lock under which a lease's containers change. For a named app it is the one that `up` takes.
pub(super) fn container_lock_name(name: Option<&AppName>, lease: LeaseUuid) -> String {
    name.map_or_else(|| format!("containers:{lease}"), AppName::lock)
}
