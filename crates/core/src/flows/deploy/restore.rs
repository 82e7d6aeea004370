//! Starting a new lease on the volumes that a provider has kept from a closed one.

use std::time::Duration;

use futures_util::try_join;
use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{
    DeployContext,
    launch::launch_lease,
    launched::Launched,
    pay::{lease_creation, purchase_lease},
    resume_deploy,
};
use crate::{
    flows::maintenance::container_lock_name,
    journal::{InterruptedOperations, Locking, Operation, OperationPurpose, read_records},
    model::{
        Advice, CALLED_OFF, DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, Options, Plan, Progress, Prompt,
        Selection, Session, Verdict,
    },
    money::{
        Answer, Approved, CarriedOut, NextTransaction, Proposed, Quote, WorkToApprove, ask_and_carry_out,
        ask_for_approval, quote_transaction, until_sequence_is_free,
    },
    plan::{
        LeaseIdentity, PlannedRestore, RetainedLease, Retention, identify_leases, journal_warning, last_good_release,
        name_in_releases, read_provider_releases, read_retention, take_snapshot,
    },
};

/// A provider tears a lease down at its next five-minute sweep at the latest, and gives containers 30 s to stop.
const LONGEST_TEARDOWN: Duration = Duration::from_secs(360);
const POLL: Duration = Duration::from_secs(2);

/// A restore offers no recovery: after an error its new lease may own the data, so it is never ended.
pub(super) struct NoRecoveryHooks;

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl DeployHooks for NoRecoveryHooks {
    async fn on_plan(&self, _: &Plan) -> Result<Verdict, Error> {
        Ok(Verdict::Cancel)
    }

    async fn on_confirm(&self, _: &Prompt) -> Result<bool, Error> {
        Ok(false)
    }
}

pub(crate) async fn restore_lease(
    session: &Session<'_>,
    lease: LeaseUuid,
    hooks: &dyn FlowHooks<DeployResult>,
    options: &Options,
) -> Result<DeployResult, Error> {
    let deploy = DeployContext::new(session.clone(), &NoRecoveryHooks, options);
    let source = lease_to_restore(session, lease).await?;
    let restoring_lock = format!("restore:{source}");
    let _restoring = session.lock(&restoring_lock, "another restore of this lease").await?;
    if let Some(launched) = finish_earlier_restore(&deploy, source, &restoring_lock).await? {
        return launched.into_result();
    }

    let retained = session.call.race(Box::pin(read_retained_lease(session, source))).await?;
    session
        .call
        .race(Box::pin(await_teardown(session, &retained.lease, &retained.provider_url, options.ready_timeout)))
        .await?;
    let lock = container_lock_name(retained.name.as_ref(), source);
    let _held = session.lock(&lock, "another change to this app").await?;
    let mut restore = NewRestore { deploy, hooks, retained, fund: &options.fund, lock };
    ask_and_carry_out(session, &mut restore).await?.into_result()
}

/// An app's name stands for its open lease, and while a restore is unfinished that is the new one, not the source.
async fn lease_to_restore(session: &Session<'_>, given: LeaseUuid) -> Result<LeaseUuid, Error> {
    let open = read_records(session, Selection::Open).await?.operations;
    let source = open.iter().filter(|found| found.lease == Some(given)).find_map(|found| found.deployment()?.restores);
    Ok(source.unwrap_or(given))
}

async fn finish_earlier_restore(
    deploy: &DeployContext<'_>,
    source: LeaseUuid,
    held_lock: &str,
) -> Result<Option<Launched>, Error> {
    let session = &deploy.session;
    let restores_source = |found: &Operation| found.deployment().is_some_and(|found| found.restores == Some(source));
    let mut interrupted =
        InterruptedOperations::find(session, Locking::WaitForAllBut(held_lock), restores_source).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        if let Some(launched) = Box::pin(resume_deploy(deploy, &mut earlier.operation)).await? {
            return Ok(Some(launched));
        }
    }
    Ok(None)
}

/// A restore whose source is torn down, and whose app's lock is held.
struct NewRestore<'a> {
    deploy: DeployContext<'a>,
    hooks: &'a dyn FlowHooks<DeployResult>,
    retained: RetainedLease,
    fund: &'a [Coin],
    lock: String,
}

struct PricedRestore {
    plan: PlannedRestore,
    quote: Quote,
}

impl WorkToApprove for NewRestore<'_> {
    type Proposal = PricedRestore;
    type Output = Launched;

    async fn propose(&mut self) -> Result<Proposed<PricedRestore, Launched>, Error> {
        let session = &self.deploy.session;
        until_sequence_is_free(session, || look_at_restore(session, &self.retained, self.fund)).await.map(Proposed::Ask)
    }

    async fn ask(&mut self, priced: PricedRestore) -> Result<Answer<PricedRestore>, Error> {
        let session = &self.deploy.session;
        let prompt = priced.plan.prompt(&priced.quote.draft.fee, &session.network);
        ask_for_approval(session, self.hooks, priced, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<PricedRestore>) -> Result<CarriedOut<Launched>, Error> {
        let session = &self.deploy.session;
        let deployment = &approved.plan.deployment;
        let purpose = OperationPurpose::Deploy(deployment.clone().into());
        let mut operation = Operation::new(&*session.clock, &self.lock, purpose, None);
        let prepare = || async {
            Ok(match look_at_restore(session, &self.retained, &deployment.funding).await? {
                Ok(now) if approved.plan.covers(&now.plan) => {
                    lease_creation(&approved, &approved.quote.draft.fee, now.quote)
                }
                Ok(_) => NextTransaction::Stop(()),
                Err(height) => NextTransaction::Stale(height),
            })
        };
        let CarriedOut::Done(paid) = purchase_lease(session, &mut operation, deployment, prepare).await? else {
            return Ok(CarriedOut::Outdated);
        };
        launch_lease(&self.deploy, &mut operation, deployment.clone(), paid).await.map(CarriedOut::Done)
    }
}

async fn read_retained_lease(session: &Session<'_>, uuid: LeaseUuid) -> Result<RetainedLease, Error> {
    let (_, lease) = try_join!(session.node_status(), session.own_lease(uuid))?;
    if !lease.state.is_terminal() && Box::pin(awaits_its_snapshot(session, &lease)).await {
        return Err(Error::new(ErrorKind::Missing, format!("lease {uuid} is held, and has yet to get the app's data"))
            .with_lease(uuid)
            .detail("in_service", false)
            .hint("resume, or restore the app by its name in its folder")
            .advise(Advice::Resume));
    }
    if lease.state != LeaseState::Closed {
        let error = Error::invalid(format!("lease {uuid} is {}, and only a closed one is restored", lease.state));
        return Err(error.with_lease(uuid).hint("give the id of a closed lease").advise(Advice::ListApps));
    }
    if lease.reason.as_deref() == Some(CALLED_OFF) {
        return Err(not_retained(&lease));
    }
    let provider_url = session.provider_url(&lease).await?;
    let releases = session.provider_at(&provider_url)?.releases(uuid).await.unwrap_or_default();
    let recorded = identify_leases(session, std::slice::from_ref(&lease), &[]).await?.remove(&uuid);
    let name = recorded.as_ref().and_then(LeaseIdentity::name).cloned().or(name_in_releases(&releases).flatten());
    let manifest =
        last_good_release(&releases).and_then(|(_, bytes)| String::from_utf8(bytes).ok()).unwrap_or_default();
    let policy = session.fred_policy(&provider_url).await;
    Ok(RetainedLease { lease, name, manifest, provider_url, policy })
}

/// Whether it is the lease of a restore from the backup that was interrupted.
async fn awaits_its_snapshot(session: &Session<'_>, lease: &Lease) -> bool {
    let open = read_records(session, Selection::Open).await.unwrap_or_default().operations;
    let mut own = open.iter().filter(|found| found.lease == Some(lease.uuid)).filter_map(Operation::deployment);
    if own.any(|found| found.brings_data && !found.replaces_any()) {
        return true;
    }
    let Ok(url) = session.provider_url(lease).await else { return false };
    lease.state == LeaseState::Active
        && read_provider_releases(session, &url, lease.uuid).await.is_ok_and(|now| now.awaited_data().is_some())
}

/// A provider says whether it keeps a lease's data only once it has stopped the containers.
pub(super) async fn await_teardown(
    session: &Session<'_>,
    old: &Lease,
    url: &str,
    patience: Duration,
) -> Result<(), Error> {
    let start = session.clock.elapsed();
    let mut has_said_why = false;
    while matches!(read_retention(session, old, url).await, Retention::Undecided)
        && session.clock.elapsed() < start + patience.min(LONGEST_TEARDOWN)
    {
        if !std::mem::replace(&mut has_said_why, true) {
            let reason = format!("the provider to stop lease {}, and show whether it keeps the data", old.uuid);
            session.call.emit(Progress::Waiting { reason });
        }
        session.clock.sleep(POLL).await;
    }
    Ok(())
}

/// The plan with its transaction, or the height at which the wallet's sequence was found in use.
async fn look_at_restore(
    session: &Session<'_>,
    old: &RetainedLease,
    fund: &[Coin],
) -> Result<Result<PricedRestore, u64>, Error> {
    let seen = Box::pin(take_snapshot(session, None)).await?;
    let identities = identify_leases(session, &seen.leases, &seen.providers).await?;
    let until = match read_retention(session, &old.lease, &old.provider_url).await {
        Retention::Kept { until } => until,
        Retention::Nothing => return Err(not_retained(&old.lease)),
        Retention::Undecided => return Err(unknown_retention(&old.lease, "has not yet stopped it")),
        Retention::Unknown => return Err(unknown_retention(&old.lease, "does not say")),
    };
    let mut plan = PlannedRestore::new(old, until, fund, &seen, &identities, &session.network.denoms)?;
    plan.warn(journal_warning(session));
    let quote = quote_transaction(session, &seen.wallet, &plan.deployment.messages()).await?;
    Ok(quote.map(|quote| PricedRestore { plan, quote }).ok_or(seen.wallet.height))
}

fn unknown_retention(lease: &Lease, why: &str) -> Error {
    let message = format!("whether the data of lease {} is retained is not known: its provider {why}", lease.uuid);
    Error::new(ErrorKind::QueryFailed, message)
        .with_lease(lease.uuid)
        .hint("try again in a few minutes, or start the app on a snapshot if it has a backup")
        .advise(Advice::RunAgainLater)
        .advise(Advice::RestoreSnapshot)
}

fn not_retained(lease: &Lease) -> Error {
    Error::new(ErrorKind::NotRetained, format!("the provider has no retained data for lease {}", lease.uuid))
        .note("Retention is off unless a provider turns it on, lasts a limited time, and ends with a restore.")
        .with_lease(lease.uuid)
        .hint("deploy the app again; with no backup, it starts empty")
        .advise(Advice::Deploy)
}
