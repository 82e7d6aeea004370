//! Starting a new lease on the volumes that a provider has kept from a closed one.

use futures_util::try_join;
use purser_protocol::{
    Coin, LeaseUuid,
    chain::{Lease, LeaseState},
    provider::{ProviderError, ProvisionStatus},
    retry,
};

use super::{Deploy, DeployResult, launch::Launch};
use crate::{
    DeployHooks, Error, ErrorKind, FlowHooks, Options, Plan, Progress, Prompt, Purser, Selection, Step,
    TransactionPurpose, Verdict,
    flow::run_flow,
    identity::{Identity, labelled},
    maintenance::{last_good, lock_of},
    money::{MAX_CHANGES, Next, Quote, covers, keeps_changing, with_margin},
    plan::{Restoration, Retained},
    records::{Operation, Purpose},
    session::Session,
};

const RETRIES: u32 = 4;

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
        let _restoring = session.lock(&format!("restore:{uuid}"), "another restore of this lease").await?;
        for found in session.records(Selection::Open).await?.operations {
            if found.deployment().is_some_and(|deployment| deployment.restores == Some(uuid)) {
                let _held = session.lock(&found.lock, "another change to this app").await?;
                let open = session.records(Selection::Open).await?.operations;
                if let Some(mut operation) = open.into_iter().find(|operation| operation.id == found.id)
                    && let Some(result) = Box::pin(self.resume(&mut operation)).await?
                {
                    return Ok(result);
                }
            }
        }
        let retained = call.race(Box::pin(session.retained(uuid))).await?;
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
                Some(paid) => return self.launch(&mut operation, approved.deployment, paid).await,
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
            return Err(error.with_lease(uuid).hint("give the id of a closed lease"));
        }
        let provider_url = self.provider_url(&lease).await?;
        let releases = self.provider_at(&provider_url)?.releases(uuid).await.unwrap_or_default();
        let recorded = self.identify(std::slice::from_ref(&lease), &[]).await?.remove(&uuid);
        let name = recorded.as_ref().and_then(Identity::name).cloned().or(labelled(&releases).flatten());
        let manifest = last_good(&releases).and_then(|(_, bytes)| String::from_utf8(bytes).ok()).unwrap_or_default();
        Ok(Retained { lease, name, manifest, provider_url })
    }

    /// The plan with its transaction, or the height at which the wallet's sequence was found in use.
    async fn look_at_restore(&self, old: &Retained, fund: &[Coin]) -> Result<Result<(Restoration, Quote), u64>, Error> {
        let seen = Box::pin(self.observe(None)).await?;
        let identities = self.identify(&seen.leases, &seen.providers).await?;
        let provision = self.provider_at(&old.provider_url)?.provision(old.lease.uuid).await?;
        let kept = provision.filter(|provision| provision.status == ProvisionStatus::Retained);
        let until = kept.ok_or_else(|| not_retained(&old.lease))?.record.retained_until;
        let mut plan = Restoration::new(old, until, fund, &seen, &identities, &self.network.denoms)?;
        plan.warn(self.journal_warning());
        let quote = self.quote(&seen.wallet, &plan.deployment.messages()).await?;
        Ok(quote.map(|quote| (plan, quote)).ok_or(seen.wallet.height))
    }
}

fn not_retained(lease: &Lease) -> Error {
    Error::new(ErrorKind::NotRetained, format!("the provider has no retained data for lease {}", lease.uuid))
        .note("Retention is off unless a provider turns it on, lasts a limited time, and ends with a restore.")
        .with_lease(lease.uuid)
        .hint("deploy the app again; it starts empty")
}

impl Launch<'_> {
    /// Takes the place of the upload.
    pub(super) async fn adopt_volumes(&self, from: LeaseUuid) -> Result<(), Error> {
        let session = &self.deploy.session;
        let provider = session.provider_at(&self.deployment.provider_url)?;
        for attempt in 0.. {
            let Err(fault) = provider.restore(self.lease, from).await else { break };
            // An earlier request may have worked, and the data is then no longer the old lease's to give.
            let status = provider.without_retries().status(self.lease).await.ok();
            if status.as_ref().is_some_and(|now| now.provision_status.is_some() || now.state != LeaseState::Pending) {
                break;
            }
            if status.is_some() && is_refusal(&fault, attempt) {
                return Err(Error::new(ErrorKind::NotRetained, format!("the restore was refused: {fault}"))
                    .note("The new lease is not billed, and expires by itself.")
                    .caused_by(fault));
            } else if attempt == RETRIES {
                let message = format!("the restore may not have reached the provider: {fault}");
                return Err(Error::from(fault).wrap(ErrorKind::Partial(Step::Upload), message));
            }
            session.clock.sleep(retry::backoff(&*session.clock, attempt, fault.retry_after())).await;
        }
        session.notice(format!("the provider is restoring the data of lease {from}"));
        Ok(())
    }
}

/// A provider whose node lags does not know the new lease yet, and says so with a 404 too.
fn is_refusal(fault: &ProviderError, attempt: u32) -> bool {
    matches!(fault.status(), Some(400 | 410 | 422)) || (fault.is_absent() && attempt == RETRIES)
}
