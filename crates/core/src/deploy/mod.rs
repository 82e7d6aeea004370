//! Deploying: plan, approve, pay for the lease, start the app.

mod launch;
mod pay;
mod planning;
mod recovery;
mod survey;
mod wait;

use std::time::Duration;

use pay::ClaimFee;
use planning::Audience;
use purser_protocol::{LeaseUuid, MetaHash, ProviderUuid, chain::LeaseState, manifest::Domain};
pub use recovery::{PartialFailure, Recovery, RecoveryOption};
use serde::{Deserialize, Serialize};

use crate::{
    DeployHooks, Error, ErrorKind, Options, Outcome, Plan, Progress, Purser, Selection,
    call::{Call, observe},
    money::{MAX_CHANGES, keeps_changing},
    plan::Wanted,
    records::{Operation, Purpose},
    session::Session,
    spec::{AppName, AppSpec},
};

/// A running app.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeployResult {
    /// Its lease.
    pub lease_uuid: LeaseUuid,
    /// Who runs it.
    pub provider_uuid: ProviderUuid,
    /// Always active.
    pub lease_state: LeaseState,
    /// Where it can be reached; none if it has no TCP port or the provider would not say.
    pub urls: Vec<String>,
    /// The domain that its lease holds for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_domain: Option<Domain>,
    /// Where its manifest was saved, or empty.
    pub manifest_path: String,
}

/// A named app that now runs as its spec says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UpResult {
    /// The app.
    #[serde(flatten)]
    pub result: DeployResult,
    /// Its name.
    pub name: AppName,
    /// What that took.
    pub action: Action,
}

/// What [`Purser::up`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Action {
    /// It created the lease, in this call or in the interrupted one that this call finished.
    Created,
    /// The lease was there already, and no fee was needed. If it was pending, it was started.
    Unchanged,
    /// The lease was there already, and its domain was set.
    Updated,
}

impl Purser {
    /// Creates a lease for a spec and starts its app. Calling it again after an interruption finishes the same lease.
    pub async fn deploy_app(
        &self,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        Ok(self.deploy(Wanted::new(spec, None, options.fund.clone()), hooks, options).await?.0)
    }

    /// Makes the app of this name run. Its manifest gets a label with the name, and it is deployed only once.
    pub async fn up(
        &self,
        name: AppName,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<UpResult, Error> {
        let wanted = Wanted::new(spec, Some(name.clone()), options.fund.clone());
        let (result, action) = self.deploy(wanted, hooks, options).await?;
        Ok(UpResult { result, name, action })
    }

    /// What [`Purser::up`] with this name, or [`Purser::deploy_app`] without one, would propose.
    ///
    /// It sends nothing, and of the hooks calls only `on_progress` and `on_resolve_sku`.
    pub async fn plan(
        &self,
        name: Option<AppName>,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<Plan, Error> {
        let sink = |event: &Progress| hooks.on_progress(event);
        let call = Call::new(&*self.clock, options, &sink)?;
        let plan = async {
            let deploy = Deploy::new(Session::open(self, &call).await?, hooks, options);
            Ok(deploy.plan(&mut Wanted::new(spec, name, options.fund.clone()), Audience::Reader).await?.plan)
        };
        Box::pin(plan).await.map_err(|error| call.conclude(error))
    }

    async fn deploy(
        &self,
        wanted: Wanted,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<(DeployResult, Action), Error> {
        let sink = |event: &Progress| hooks.on_progress(event);
        let call = Call::new(&*self.clock, options, &sink)?;
        let run = async { Deploy::new(Session::open(self, &call).await?, hooks, options).run(wanted).await };
        let (result, action) = Box::pin(run).await.map_err(|error| call.conclude(error))?;
        call.emit(Progress::SuccessRendered { result: result.clone() });
        observe(|| hooks.on_complete(&result));
        Ok((result, action))
    }
}

#[derive(Clone)]
pub(crate) struct Deploy<'a> {
    session: Session<'a>,
    hooks: &'a dyn DeployHooks,
    ready_timeout: Duration,
}

impl<'a> Deploy<'a> {
    pub(crate) fn new(session: Session<'a>, hooks: &'a dyn DeployHooks, options: &Options) -> Self {
        Self { session, hooks, ready_timeout: options.ready_timeout }
    }

    async fn run(&self, wanted: Wanted) -> Result<(DeployResult, Action), Error> {
        let mut inherited = Vec::new();
        let outcome = Box::pin(self.make_true(wanted, &mut inherited)).await;
        outcome.map_err(|error| match inherited.first().filter(|_| error.unfinished().is_none()) {
            Some(earlier) => {
                error.note("An interrupted deploy of this app has paid for its lease.").left_open(&earlier.id)
            }
            None => error,
        })
    }

    /// `inherited` holds interrupted deploys whose lease this one takes over. They stay open until it is approved.
    async fn make_true(
        &self,
        mut wanted: Wanted,
        inherited: &mut Vec<Operation>,
    ) -> Result<(DeployResult, Action), Error> {
        let session = &self.session;
        let (mut held, mut changes) = (None, 0);
        while changes < MAX_CHANGES {
            let lock = lock_name(&wanted);
            if held.as_ref().is_none_or(|(name, _)| *name != lock) {
                drop(held.take());
                inherited.clear();
                held = Some((lock.clone(), session.lock(&lock, "another deploy of this app").await?));
                if let Some(done) = self.finish_earlier(&lock, &mut wanted, inherited).await? {
                    return Ok(done);
                }
                Box::pin(session.settle_changes()).await?;
            }
            let outline = self.plan(&mut wanted, Audience::User).await?;
            if !outline.changes_nothing()
                && let Some(edited) = self.approve(&wanted, &outline).await?
            {
                wanted = edited;
                continue;
            }
            for mut earlier in inherited.drain(..) {
                let note = "continued by a later deploy, which planned the domain anew".to_owned();
                session.conclude(&mut earlier, Outcome::Cancelled, Some(note)).await;
            }
            let purpose = Purpose::Deploy(Box::new(outline.deployment.clone()));
            let mut operation = Operation::new(&*session.clock, &lock, purpose, outline.plan.existing_lease);
            wanted.known_twins = Some(outline.deployment.earlier_twins.clone());
            let Some(paid) = self.pay(&mut operation, &wanted, &outline).await? else {
                session.notice("the plan changed before it was signed, so here is the new one");
                changes += 1;
                continue;
            };
            let action = match outline.plan.existing_lease {
                None => Action::Created,
                Some(_) if outline.plan.fees.set_domain.is_some() => Action::Updated,
                Some(_) => Action::Unchanged,
            };
            let result = self.launch(&mut operation, outline.deployment, paid).await?;
            if let Some(domain) = wanted.spec.custom_domain().filter(|_| result.custom_domain.is_none()) {
                let message = format!("the app runs, but {domain} was taken off its lease meanwhile");
                let error = Error::new(ErrorKind::VerificationFailed, message).with_lease(result.lease_uuid).partial();
                return Err(error.hint("set the domain again, if you still want it"));
            }
            return Ok((result, action));
        }
        Err(keeps_changing())
    }

    /// Finishes what an interrupted call of this app left open, and returns it if that is what is wanted now.
    async fn finish_earlier(
        &self,
        lock: &str,
        wanted: &mut Wanted,
        inherited: &mut Vec<Operation>,
    ) -> Result<Option<(DeployResult, Action)>, Error> {
        let session = &self.session;
        for mut operation in session.records(Selection::Open).await?.operations {
            let Some(earlier) = operation.deployment().filter(|_| operation.lock == lock).cloned() else { continue };
            let Some(paid) = self.reopen(&mut operation).await? else { continue };
            if !earlier.funding.is_empty() && !std::mem::take(&mut wanted.fund).is_empty() {
                session.notice("the interrupted deploy bought its credit, so no more is asked for");
            }
            let is_same_manifest = earlier.meta_hash == wanted.meta_hash();
            if is_same_manifest {
                // Should it come to a new plan, that plan is for this lease.
                wanted.known_twins =
                    Some(earlier.earlier_twins.iter().copied().filter(|&twin| twin != paid.lease).collect());
            }
            let is_same_domain = earlier.claim.as_ref().map(|claim| &claim.domain) == wanted.spec.custom_domain();
            if is_same_manifest && (!is_same_domain || paid.claim_fee == ClaimFee::Lost) {
                inherited.push(operation);
                continue;
            }
            let is_wanted = is_same_manifest && wanted.is_sized_as(&earlier.items);
            let action = match &earlier.claim {
                _ if !earlier.is_adopted => Action::Created,
                Some(claim) if !claim.was_held => Action::Updated,
                _ => Action::Unchanged,
            };
            match self.launch(&mut operation, earlier, paid).await {
                Ok(result) if is_wanted && result.custom_domain.as_ref() == wanted.spec.custom_domain() => {
                    return Ok(Some((result, action)));
                }
                Ok(_) => {}
                // A new lease for a manifest that the provider has just rejected would only cost another fee.
                Err(error) if is_wanted && is_providers_rejection(&error) => return Err(error),
                Err(error) if matches!(error.kind(), ErrorKind::LeaseEnded(_)) => session.notice(error.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Finishes an interrupted deploy; `None` if it has no lease to start.
    pub(crate) async fn resume(&self, operation: &mut Operation) -> Result<Option<DeployResult>, Error> {
        let (Some(deployment), Some(paid)) = (operation.deployment().cloned(), self.reopen(operation).await?) else {
            return Ok(None);
        };
        self.launch(operation, deployment, paid).await.map(Some)
    }
}

/// The chain calls a lease that its tenant cancelled "rejected" too.
fn is_providers_rejection(error: &Error) -> bool {
    *error.kind() == ErrorKind::LeaseEnded(LeaseState::Rejected)
        && error.details().get("rejection_reason").is_none_or(|reason| reason != "cancelled by tenant")
}

fn lock_name(wanted: &Wanted) -> String {
    match &wanted.name {
        Some(name) => format!("app:{name}"),
        None => format!("spec:{}", MetaHash::of(serde_json::json!(wanted.spec).to_string().as_bytes())),
    }
}
