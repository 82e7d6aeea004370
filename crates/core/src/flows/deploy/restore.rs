//! Starting a new lease on the volumes that a provider has kept from a closed one.

use std::time::Duration;

use futures_util::try_join;
use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{DeployContext, launch::launch_lease, pay::purchase_lease, resume_deploy};
use crate::{
    flows::maintenance::container_lock_name,
    journal::{Operation, OperationPurpose, read_records},
    model::{
        Advice, DeployHooks, DeployResult, Error, ErrorKind, FlowHooks, Options, Plan, Progress, Prompt, Selection,
        Session, TransactionPurpose, Verdict,
    },
    money::{
        MAX_CHANGES, NextTransaction, Quote, fee_is_within, fee_with_margin, keeps_changing_error, quote_transaction,
        until_sequence_is_free,
    },
    plan::{
        LeaseIdentity, PlannedRestore, RetainedLease, Retention, identify_leases, journal_warning, last_good_release,
        name_in_releases, read_retention, take_snapshot,
    },
};

/// A provider tears a lease down at its next five-minute sweep at the latest, and gives containers 30 s to stop.
const LONGEST_TEARDOWN: Duration = Duration::from_secs(360);
const POLL: Duration = Duration::from_secs(2);

/// A restore offers no recovery: after an error its new lease may own the data, so it is never ended.
struct Unasked;

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl DeployHooks for Unasked {
    async fn on_plan(&self, _: &Plan) -> Result<Verdict, Error> {
        Ok(Verdict::Cancel)
    }

    async fn on_confirm(&self, _: &Prompt) -> Result<bool, Error> {
        Ok(false)
    }
}

pub(crate) async fn restore_lease(
    session: &Session<'_>,
    uuid: LeaseUuid,
    hooks: &dyn FlowHooks<DeployResult>,
    options: &Options,
) -> Result<DeployResult, Error> {
    let deploy = &DeployContext::new(session.clone(), &Unasked, options);
    let call = &session.call;
    let fund = &options.fund;
    // An app's name stands for its open lease, which is the new one while a restore is unfinished.
    let open = read_records(session, Selection::Open).await?.operations;
    let unfinished =
        open.iter().filter(|found| found.lease == Some(uuid)).find_map(|found| found.deployment()?.restores);
    let uuid = unfinished.unwrap_or(uuid);
    let _restoring = session.lock(&format!("restore:{uuid}"), "another restore of this lease").await?;
    for found in read_records(session, Selection::Open).await?.operations {
        if found.deployment().is_some_and(|deployment| deployment.restores == Some(uuid)) {
            let _held = session.lock(&found.lock, "another change to this app").await?;
            let open = read_records(session, Selection::Open).await?.operations;
            if let Some(mut operation) = open.into_iter().find(|operation| operation.id == found.id)
                && let Some(result) = Box::pin(resume_deploy(deploy, &mut operation)).await?
            {
                return result.into_result();
            }
        }
    }
    let retained = call.race(Box::pin(read_retained_lease(session, uuid))).await?;
    call.race(Box::pin(await_teardown(session, &retained, deploy.ready_timeout))).await?;
    let lock = container_lock_name(retained.name.as_ref(), uuid);
    let _held = session.lock(&lock, "another change to this app").await?;
    for _ in 0..MAX_CHANGES {
        let (approved, quote) = until_sequence_is_free(session, || look_at_restore(session, &retained, fund)).await?;
        if !call.race(hooks.on_confirm(&approved.prompt(&quote.draft.fee, &session.network))).await? {
            return Err(Error::declined());
        }
        call.emit(Progress::UserConfirmed);
        let (deployment, ceiling) = (&approved.deployment, fee_with_margin(&quote.draft.fee));
        let mut operation =
            Operation::new(&*session.clock, &lock, OperationPurpose::Deploy(deployment.clone().into()), None);
        let prepare = || async {
            Ok(match look_at_restore(session, &retained, &deployment.funding).await? {
                Ok((now, quote)) if approved.covers(&now) && fee_is_within(&ceiling, &quote.draft.fee) => {
                    NextTransaction::Send(TransactionPurpose::CreateLease, quote)
                }
                Ok(_) => NextTransaction::Stop(()),
                Err(height) => NextTransaction::Stale(height),
            })
        };
        match purchase_lease(deploy, &mut operation, deployment, prepare).await? {
            Some(paid) => return launch_lease(deploy, &mut operation, approved.deployment, paid).await?.into_result(),
            None => session.notice("things changed before the transaction was signed, so here is the new proposal"),
        }
    }
    Err(keeps_changing_error())
}

async fn read_retained_lease(session: &Session<'_>, uuid: LeaseUuid) -> Result<RetainedLease, Error> {
    let (_, lease) = try_join!(session.node_status(), session.own_lease(uuid))?;
    if lease.state != LeaseState::Closed {
        let error = Error::invalid(format!("lease {uuid} is {}, and only a closed one is restored", lease.state));
        return Err(error.with_lease(uuid).hint("give the id of a closed lease").advise(Advice::ListApps));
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

/// A provider says whether it keeps a lease's data only once it has stopped the containers.
async fn await_teardown(session: &Session<'_>, old: &RetainedLease, patience: Duration) -> Result<(), Error> {
    let (start, mut has_said_why) = (session.clock.elapsed(), false);
    while matches!(read_retention(session, &old.lease, &old.provider_url).await, Retention::Undecided)
        && session.clock.elapsed() < start + patience.min(LONGEST_TEARDOWN)
    {
        if !std::mem::replace(&mut has_said_why, true) {
            let reason = format!("the provider to stop lease {}, and show whether it keeps the data", old.lease.uuid);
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
) -> Result<Result<(PlannedRestore, Quote), u64>, Error> {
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
    Ok(quote.map(|quote| (plan, quote)).ok_or(seen.wallet.height))
}

fn unknown_retention(lease: &Lease, why: &str) -> Error {
    let message = format!("whether the data of lease {} is retained is not known: its provider {why}", lease.uuid);
    Error::new(ErrorKind::QueryFailed, message)
        .with_lease(lease.uuid)
        .hint("try again in a few minutes")
        .advise(Advice::RunAgainLater)
}

fn not_retained(lease: &Lease) -> Error {
    Error::new(ErrorKind::NotRetained, format!("the provider has no retained data for lease {}", lease.uuid))
        .note("Retention is off unless a provider turns it on, lasts a limited time, and ends with a restore.")
        .with_lease(lease.uuid)
        .hint("deploy the app again; it starts empty")
        .advise(Advice::Deploy)
}
