//! Deploying: plan, approve, pay for the lease, start the app.

mod call_off;
mod choices;
mod earlier;
mod handover;
mod launch;
mod launched;
mod outcome;
mod pay;
mod planning;
mod premises;
mod recovery;
mod restore;
mod restored;
mod result;
mod retained_advice;
mod survey;
mod wait;

use std::time::Duration;

pub use choices::{PartialFailure, Recovery, RecoveryOption};
use earlier::Earlier;
pub(crate) use launched::Launched;
pub(crate) use outcome::{Landed, Logs};
use planning::Audience;
use purser_protocol::MetaHash;
pub use result::{Action, DeployResult, UpResult};

use crate::{
    Advice, DeployHooks, Error, ErrorKind, Options, Plan, Progress, Purser, Remark,
    call::{Call, observe},
    money::{MAX_CHANGES, keeps_changing},
    plan::{Outline, Update, Wanted},
    records::{Command, Deployment, Operation, Purpose, Rollout, RolloutKind},
    session::Session,
    spec::{AppName, AppSpec},
};

impl Purser {
    /// Creates a lease for a spec and starts its app. Calling it again after an interruption finishes the same lease.
    pub async fn deploy_app(
        &self,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        Ok(self.deploy(Wanted::new(spec, None, options), hooks, options).await?.0)
    }

    /// Makes the app of this name run as the spec says: by creating, updating or replacing its lease, or by doing nothing.
    ///
    /// Its manifest gets a label with the name, by which any machine with the wallet finds it again.
    pub async fn up(
        &self,
        name: AppName,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<UpResult, Error> {
        let wanted = Wanted::new(spec, Some(name.clone()), options);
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
            Ok(deploy.plan(&mut Wanted::new(spec, name, options), Audience::Reader).await?.plan)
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
        let mut earlier = Earlier::default();
        let outcome = Box::pin(self.make_true(wanted.clone(), &mut earlier)).await;
        let outcome = outcome.and_then(|(launched, action)| match wanted.name {
            Some(_) => Ok((launched.into_result()?, action)),
            None => Ok((launched.into_upstream_result()?, action)),
        });
        if let Ok((result, _)) = &outcome {
            self.session.remember_source(&wanted, result.lease_uuid).await;
        }
        outcome.map_err(|error| match earlier.inherited.first().filter(|_| error.unfinished().is_none()) {
            Some(earlier) => {
                error.after_payment("An interrupted deploy of this app has paid for its lease.").left_open(&earlier.id)
            }
            None => match earlier.started_meanwhile.filter(|_| error.lease().is_none()) {
                Some(lease) => error.note(format!("Lease {lease} runs what it was paid for.")).with_lease(lease),
                None => error,
            },
        })
    }

    async fn make_true(&self, mut wanted: Wanted, earlier: &mut Earlier) -> Result<(Launched, Action), Error> {
        let session = &self.session;
        let (mut held, mut changes, first_lock) = (None, 0, lock_name(&wanted));
        while changes < MAX_CHANGES {
            let lock = lock_name(&wanted);
            if held.as_ref().is_none_or(|(name, _)| *name != lock) {
                drop(held.take());
                *earlier = Earlier::default();
                held = Some((lock.clone(), session.lock(&lock, "another deploy of this app").await?));
                self.finish_earlier(&lock, &mut wanted, earlier).await?;
                // A named app may have been changed from elsewhere since, so it is looked at again.
                if let Some(done) =
                    earlier.finished.take_if(|(launched, _)| wanted.name.is_none() || launched.running_app().is_none())
                {
                    return Ok(done);
                }
                Box::pin(session.settle_changes()).await?;
            }
            let outline = self.plan(&mut wanted, Audience::User).await?;
            if outline.changes_nothing() {
                for Remark { message, advice, .. } in outline.notices.clone() {
                    session.call.emit(Progress::Notice { message, advice });
                }
                if let Some((launched, action)) = &earlier.finished
                    && let Some(result) = launched.running_app()
                    && Some(result.lease_uuid) == outline.plan.existing_lease
                    && earlier.inherited.is_empty()
                {
                    let result = DeployResult { custom_domain: outline.plan.custom_domain, ..result.clone() };
                    return Ok((Launched::Running(result), *action));
                }
            } else if let Some(edited) = self.approve(&wanted, &outline).await? {
                wanted = edited;
                continue;
            }
            wanted.known_twins = Some(outline.deployment.earlier_twins.clone());
            if let Some(mut approved) = Box::pin(self.with_every_image(&mut wanted, outline)).await? {
                approved.deployment.asked_as = (first_lock != lock).then(|| first_lock.clone());
                let (action, is_interim) = (approved.plan.action, approved.is_interim);
                match Box::pin(self.carry_out(&lock, approved, earlier)).await {
                    Ok(None) => {}
                    Ok(Some(launched)) => {
                        let Some(lease) = launched.running_app().map(|app| app.lease_uuid) else {
                            return Ok((launched, action));
                        };
                        earlier.conclude_inherited(session, |_| true).await;
                        if !is_interim {
                            return Ok((launched, action));
                        }
                        earlier.started_meanwhile = Some(lease);
                    }
                    // The new manifest may be the cure.
                    Err(error) if is_interim && matches!(error.kind(), ErrorKind::LeaseEnded(_)) => {
                        session.notice(error.to_string());
                    }
                    Err(error) => return Err(error),
                }
                if is_interim {
                    session.call.note_earlier_payment();
                    (wanted.paid_manifest, changes) = (None, changes + 1);
                    continue;
                }
            }
            session.notice("things changed before the plan was carried out, so here is the new one");
            changes += 1;
        }
        Err(keeps_changing())
    }

    /// `None` if the approved plan no longer holds.
    async fn carry_out(&self, lock: &str, outline: Outline, earlier: &mut Earlier) -> Result<Option<Launched>, Error> {
        let (session, lease) = (&self.session, outline.plan.existing_lease);
        // An active lease takes no upload, and this record may outlive an update that failed.
        let manifest = if outline.update.is_some() { String::new() } else { outline.deployment.manifest.clone() };
        let purpose = Purpose::Deploy(Deployment { manifest, ..outline.deployment.clone() }.into());
        let mut operation = Operation::new(&*session.clock, lock, purpose, lease);
        // The app's other leases are to end even if what follows fails or is interrupted.
        if lease.is_some()
            && outline.deployment.replaces_any()
            && let Err(error) = session.write_operation(&mut operation).await
        {
            return Err(session.give_up(&mut operation, error.into()).await);
        }
        earlier.give_way_to(&outline, session).await?;
        if let Some(update) = &outline.update {
            let Some(updated) = Box::pin(self.update(&outline, update, &operation)).await? else {
                earlier.inherited.extend(operation.is_recorded.then_some(operation));
                return Ok(None);
            };
            if outline.leaves_the_leases() {
                return Ok(Some(Launched::Running(DeployResult {
                    custom_domain: outline.plan.custom_domain,
                    ..updated
                })));
            }
        }
        let Some(paid) = self.pay(&mut operation, &outline).await? else { return Ok(None) };
        let launched = self.launch(&mut operation, outline.deployment, paid).await?;
        if let Some(domain) = outline.plan.custom_domain
            && let Some(result) = launched.running_app()
            && result.custom_domain.is_none()
        {
            let message = format!("the app runs, but {domain} was taken off its lease meanwhile");
            let error = Error::new(ErrorKind::VerificationFailed, message).with_lease(result.lease_uuid).partial();
            return Err(error
                .hint("set the domain again, if you still want it")
                .advise(Advice::SetDomain { lease_uuid: result.lease_uuid, domain: domain.to_string() }));
        }
        Ok(Some(launched))
    }

    /// `rest` is the part of the plan that follows the update.
    async fn update(
        &self,
        outline: &Outline,
        update: &Update,
        rest: &Operation,
    ) -> Result<Option<DeployResult>, Error> {
        let (session, deployment) = (&self.session, &outline.deployment);
        let Deployment { name, provider_url, manifest, changes, .. } = deployment.clone();
        let command = Command {
            needs_spare_failure: update.needs_spare_failure,
            ..Command::update(&*session.clock, update.deployed.latest())
        };
        let rollout = Rollout::new(RolloutKind::Update, name, &provider_url, manifest, command);
        let mut operation = Rollout { is_pull: update.is_pull, changes, ..rollout }.into_operation(
            &*session.clock,
            &rest.lock,
            rest.lease,
        );
        match session.roll_out(&mut operation, self.ready_timeout).await {
            Ok(updated) => Ok(updated.map(|updated| updated.result)),
            Err(error) if rest.is_recorded && error.unfinished().is_none() => {
                Err(error.note("The app's other lease is still open and billed.").left_open(&rest.id))
            }
            Err(error) => Err(error),
        }
    }

    /// Finishes an interrupted deploy; `None` if it has no lease to start.
    pub(crate) async fn resume(&self, operation: &mut Operation) -> Result<Option<Launched>, Error> {
        let (Some(deployment), Some(paid)) = (operation.deployment().cloned(), self.session.reopen(operation).await?)
        else {
            return Ok(None);
        };
        self.launch(operation, deployment, paid).await.map(Some)
    }
}

fn lock_name(wanted: &Wanted) -> String {
    match &wanted.name {
        Some(name) => name.lock(),
        None => format!("spec:{}", MetaHash::of(serde_json::json!(wanted.spec).to_string().as_bytes())),
    }
}
