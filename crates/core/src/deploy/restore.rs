//! Starting a new lease on the volumes that a provider has kept from a closed one.

use std::time::Duration;

use futures_util::{join, try_join};
use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{Deploy, DeployResult};
use crate::{
    Advice, DeployHooks, Error, ErrorKind, FlowHooks, Options, Plan, Progress, Prompt, Purser, Selection,
    TransactionPurpose, Verdict,
    flow::run_flow,
    identity::{Identity, labelled},
    maintenance::{last_good, lock_of},
    money::{MAX_CHANGES, Next, Quote, covers, keeps_changing, with_margin},
    patience::{AtProvider, Patience},
    plan::{Restoration, Retained},
    records::{Operation, Purpose},
    retention::Retention,
    session::Session,
};

/// A provider tears a lease down at its next five-minute sweep at the latest, and gives containers 30 s to stop.
const LONGEST_TEARDOWN: Duration = Duration::from_secs(360);
const POLL: Duration = Duration::from_secs(2);

impl Purser {
    /// Creates a lease like a closed one, and starts it on the data that its provider has retained.
    ///
    /// Few providers retain data, and only for a time. Domains that are still free are set again.
    pub async fn restore(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<DeployResult>,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        run_flow!(self, hooks, options, |call| {
            Deploy::new(Session::open(self, &call).await?, &Unasked, options).restore(lease, hooks, &options.fund).await
        })
    }
}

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

impl Deploy<'_> {
    async fn restore(
        &self,
        uuid: LeaseUuid,
        hooks: &dyn FlowHooks<DeployResult>,
        fund: &[Coin],
    ) -> Result<DeployResult, Error> {
        let (session, call) = (&self.session, &self.session.call);
        // An app's name stands for its open lease, which is the new one while a restore is unfinished.
        let open = session.records(Selection::Open).await?.operations;
        let unfinished =
            open.iter().filter(|found| found.lease == Some(uuid)).find_map(|found| found.deployment()?.restores);
        let uuid = unfinished.unwrap_or(uuid);
        let _restoring = session.lock(&format!("restore:{uuid}"), "another restore of this lease").await?;
        for found in session.records(Selection::Open).await?.operations {
            if found.deployment().is_some_and(|deployment| deployment.restores == Some(uuid)) {
                let _held = session.lock(&found.lock, "another change to this app").await?;
                let open = session.records(Selection::Open).await?.operations;
                if let Some(mut operation) = open.into_iter().find(|operation| operation.id == found.id)
                    && let Some(result) = Box::pin(self.resume(&mut operation)).await?
                {
                    return result.into_result();
                }
            }
        }
        let retained = call.race(Box::pin(session.retained(uuid))).await?;
        call.race(Box::pin(session.await_teardown(&retained, self.ready_timeout))).await?;
        let lock = lock_of(retained.name.as_ref(), uuid);
        let _held = session.lock(&lock, "another change to this app").await?;
        for _ in 0..MAX_CHANGES {
            let (approved, quote) = session.until_fresh(|| session.look_at_restore(&retained, fund)).await?;
            if !call.race(hooks.on_confirm(&approved.prompt(&quote.draft.fee, &session.network))).await? {
                return Err(Error::declined());
            }
            call.emit(Progress::UserConfirmed);
            let (deployment, ceiling) = (&approved.deployment, with_margin(&quote.draft.fee));
            let mut operation =
                Operation::new(&*session.clock, &lock, Purpose::Deploy(deployment.clone().into()), None);
            let prepare = || async {
                Ok(match session.look_at_restore(&retained, &deployment.funding).await? {
                    Ok((now, quote)) if approved.covers(&now) && covers(&ceiling, &quote.draft.fee) => {
                        Next::Send(TransactionPurpose::CreateLease, quote)
                    }
                    Ok(_) => Next::Stop(()),
                    Err(height) => Next::Stale(height),
                })
            };
            match self.purchase(&mut operation, deployment, prepare).await? {
                Some(paid) => return self.launch(&mut operation, approved.deployment, paid).await?.into_result(),
                None => session.notice("things changed before the transaction was signed, so here is the new proposal"),
            }
        }
        Err(keeps_changing())
    }
}

impl Session<'_> {
    async fn retained(&self, uuid: LeaseUuid) -> Result<Retained, Error> {
        let (_, lease) = try_join!(self.node_status(), self.own_lease(uuid))?;
        if lease.state != LeaseState::Closed {
            let error = Error::invalid(format!("lease {uuid} is {}, and only a closed one is restored", lease.state));
            return Err(error.with_lease(uuid).hint("give the id of a closed lease").advise(Advice::ListApps));
        }
        let provider_url = self.provider_url(&lease).await?;
        let releases = self.provider_at(&provider_url)?.releases(uuid).await.unwrap_or_default();
        let recorded = self.identify(std::slice::from_ref(&lease), &[]).await?.remove(&uuid);
        let name = recorded.as_ref().and_then(Identity::name).cloned().or(labelled(&releases).flatten());
        let manifest = last_good(&releases).and_then(|(_, bytes)| String::from_utf8(bytes).ok()).unwrap_or_default();
        let policy = self.fred_policy(&provider_url).await;
        Ok(Retained { lease, name, manifest, provider_url, policy })
    }

    pub(super) async fn retention(&self, lease: &Lease, url: &str) -> Retention {
        let Ok(client) = self.provider_for(url, lease.uuid).await else { return Retention::Unknown };
        let (at, patience) = (
            AtProvider { lease: lease.clone(), url: url.to_owned(), client },
            Patience::new(&*self.clock, &self.call, url),
        );
        let (viewed, node) = join!(patience.wait(Box::pin(self.view(at))), self.chain.status());
        let now = node.map_or_else(|_| self.clock.now(), |node| node.time);
        Retention::of(lease, &viewed.map_err(|error| error.to_string()), now)
    }

    /// A provider says whether it keeps a lease's data only once it has stopped the containers.
    async fn await_teardown(&self, old: &Retained, patience: Duration) -> Result<(), Error> {
        let (start, mut has_said_why) = (self.clock.elapsed(), false);
        while matches!(self.retention(&old.lease, &old.provider_url).await, Retention::Undecided)
            && self.clock.elapsed() < start + patience.min(LONGEST_TEARDOWN)
        {
            if !std::mem::replace(&mut has_said_why, true) {
                let reason =
                    format!("the provider to stop lease {}, and show whether it keeps the data", old.lease.uuid);
                self.call.emit(Progress::Waiting { reason });
            }
            self.clock.sleep(POLL).await;
        }
        Ok(())
    }

    /// The plan with its transaction, or the height at which the wallet's sequence was found in use.
    async fn look_at_restore(&self, old: &Retained, fund: &[Coin]) -> Result<Result<(Restoration, Quote), u64>, Error> {
        let seen = Box::pin(self.observe(None)).await?;
        let identities = self.identify(&seen.leases, &seen.providers).await?;
        let until = match self.retention(&old.lease, &old.provider_url).await {
            Retention::Kept { until } => until,
            Retention::Nothing => return Err(not_retained(&old.lease)),
            Retention::Undecided => return Err(unknown_retention(&old.lease, "has not yet stopped it")),
            Retention::Unknown => return Err(unknown_retention(&old.lease, "does not say")),
        };
        let mut plan = Restoration::new(old, until, fund, &seen, &identities, &self.network.denoms)?;
        plan.warn(self.journal_warning());
        let quote = self.quote(&seen.wallet, &plan.deployment.messages()).await?;
        Ok(quote.map(|quote| (plan, quote)).ok_or(seen.wallet.height))
    }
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
