//! Deploying: plan, approve, pay for the lease, start the app.

mod call_off;
mod earlier;
mod handover;
mod launch;
mod launched;
mod pay;
mod plan_inputs;
mod planning;
mod premises;
mod recovery;
mod restore;
mod restored;
mod retained_advice;
mod wait;

use std::time::Duration;

use purser_protocol::MetaHash;

use earlier::{EarlierWork, finish_earlier_work};
use launch::launch_lease;
pub(crate) use launched::Launched;
use pay::pay_for_plan;
pub(crate) use pay::reopen_deploy;
use planning::{PlanAudience, ask_about_plan, prepare_plan, with_every_image};
pub(crate) use restore::restore_lease;

use super::maintenance::roll_out;
use crate::{
    journal::{
        Deployment, Operation, OperationPurpose, ReleaseCommand, Rollout, RolloutKind, conclude_failed_operation,
        write_operation,
    },
    model::{
        Action, Advice, Call, Client, DeployHooks, DeployResult, Error, ErrorKind, Options, Plan, Progress, Remark,
        Session, run_observer,
        spec::{AppName, AppSpec},
    },
    money::{MAX_CHANGES, keeps_changing_error, settle_lease_changes},
    plan::{PlannedUpdate, PreparedPlan, WantedApp, remember_source},
};

pub(crate) async fn plan_deploy(
    client: &Client,
    name: Option<AppName>,
    spec: AppSpec,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<Plan, Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let plan = async {
        let deploy = DeployContext::new(Session::open(client, &call).await?, hooks, options);
        Ok(prepare_plan(&deploy, &mut WantedApp::new(spec, name, options), PlanAudience::Reader).await?.plan)
    };
    Box::pin(plan).await.map_err(|error| call.conclude(error))
}

pub(crate) async fn run_deploy(
    client: &Client,
    wanted: WantedApp,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<(DeployResult, Action), Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let run = async {
        deploy_and_report(&DeployContext::new(Session::open(client, &call).await?, hooks, options), wanted).await
    };
    let (result, action) = Box::pin(run).await.map_err(|error| call.conclude(error))?;
    call.emit(Progress::SuccessRendered { result: result.clone() });
    run_observer(|| hooks.on_complete(&result));
    Ok((result, action))
}

#[derive(Clone)]
pub(crate) struct DeployContext<'a> {
    session: Session<'a>,
    hooks: &'a dyn DeployHooks,
    ready_timeout: Duration,
}

impl<'a> DeployContext<'a> {
    pub(crate) fn new(session: Session<'a>, hooks: &'a dyn DeployHooks, options: &Options) -> Self {
        Self { session, hooks, ready_timeout: options.ready_timeout }
    }
}

async fn deploy_and_report(deploy: &DeployContext<'_>, wanted: WantedApp) -> Result<(DeployResult, Action), Error> {
    let mut earlier = EarlierWork::default();
    let outcome = Box::pin(bring_app_in_line(deploy, wanted.clone(), &mut earlier)).await;
    let outcome = outcome.and_then(|(launched, action)| match wanted.name {
        Some(_) => Ok((launched.into_result()?, action)),
        None => Ok((launched.into_upstream_result()?, action)),
    });
    if let Ok((result, _)) = &outcome {
        remember_source(&deploy.session, &wanted, result.lease_uuid).await;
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

async fn bring_app_in_line(
    deploy: &DeployContext<'_>,
    mut wanted: WantedApp,
    earlier: &mut EarlierWork,
) -> Result<(Launched, Action), Error> {
    let session = &deploy.session;
    let (mut held, mut changes, first_lock) = (None, 0, lock_name(&wanted));
    while changes < MAX_CHANGES {
        let lock = lock_name(&wanted);
        if held.as_ref().is_none_or(|(name, _)| *name != lock) {
            drop(held.take());
            *earlier = EarlierWork::default();
            held = Some((lock.clone(), session.lock(&lock, "another deploy of this app").await?));
            finish_earlier_work(deploy, &lock, &mut wanted, earlier).await?;
            // A named app may have been changed from elsewhere since, so it is looked at again.
            if let Some(done) =
                earlier.finished.take_if(|(launched, _)| wanted.name.is_none() || launched.running_app().is_none())
            {
                return Ok(done);
            }
            Box::pin(settle_lease_changes(session)).await?;
        }
        let prepared = prepare_plan(deploy, &mut wanted, PlanAudience::User).await?;
        if prepared.changes_nothing() {
            for Remark { message, advice, .. } in prepared.notices.clone() {
                session.call.emit(Progress::Notice { message, advice });
            }
            if let Some((launched, action)) = &earlier.finished
                && let Some(result) = launched.running_app()
                && Some(result.lease_uuid) == prepared.plan.existing_lease
                && earlier.inherited.is_empty()
            {
                let result = DeployResult { custom_domain: prepared.plan.custom_domain, ..result.clone() };
                return Ok((Launched::Running(result), *action));
            }
        } else if let Some(edited) = ask_about_plan(deploy, &wanted, &prepared).await? {
            wanted = edited;
            continue;
        }
        wanted.known_twins = Some(prepared.deployment.earlier_twins.clone());
        if let Some(mut approved) = Box::pin(with_every_image(deploy, &mut wanted, prepared)).await? {
            approved.deployment.asked_as = (first_lock != lock).then(|| first_lock.clone());
            let (action, is_interim) = (approved.plan.action, approved.is_interim);
            match Box::pin(carry_out_plan(deploy, &lock, approved, earlier)).await {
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
    Err(keeps_changing_error())
}

/// `None` if the approved plan no longer holds.
async fn carry_out_plan(
    deploy: &DeployContext<'_>,
    lock: &str,
    prepared: PreparedPlan,
    earlier: &mut EarlierWork,
) -> Result<Option<Launched>, Error> {
    let (session, lease) = (&deploy.session, prepared.plan.existing_lease);
    // An active lease takes no upload, and this record may outlive an update that failed.
    let manifest = if prepared.update.is_some() { String::new() } else { prepared.deployment.manifest.clone() };
    let purpose = OperationPurpose::Deploy(Deployment { manifest, ..prepared.deployment.clone() }.into());
    let mut operation = Operation::new(&*session.clock, lock, purpose, lease);
    // The app's other leases are to end even if what follows fails or is interrupted.
    if lease.is_some()
        && prepared.deployment.replaces_any()
        && let Err(error) = write_operation(session, &mut operation).await
    {
        return Err(conclude_failed_operation(session, &mut operation, error.into()).await);
    }
    earlier.give_way_to(&prepared, session).await?;
    if let Some(update) = &prepared.update {
        let Some(updated) = Box::pin(update_kept_lease(deploy, &prepared, update, &operation)).await? else {
            earlier.inherited.extend(operation.is_recorded.then_some(operation));
            return Ok(None);
        };
        if prepared.leaves_the_leases() {
            return Ok(Some(Launched::Running(DeployResult { custom_domain: prepared.plan.custom_domain, ..updated })));
        }
    }
    let Some(paid) = pay_for_plan(deploy, &mut operation, &prepared).await? else { return Ok(None) };
    let launched = launch_lease(deploy, &mut operation, prepared.deployment, paid).await?;
    if let Some(domain) = prepared.plan.custom_domain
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
async fn update_kept_lease(
    deploy: &DeployContext<'_>,
    prepared: &PreparedPlan,
    update: &PlannedUpdate,
    rest: &Operation,
) -> Result<Option<DeployResult>, Error> {
    let (session, deployment) = (&deploy.session, &prepared.deployment);
    let Deployment { name, provider_url, manifest, changes, .. } = deployment.clone();
    let command = ReleaseCommand {
        needs_spare_failure: update.needs_spare_failure,
        ..ReleaseCommand::update(&*session.clock, update.deployed.latest())
    };
    let rollout = Rollout::new(RolloutKind::Update, name, &provider_url, manifest, command);
    let mut operation =
        Rollout { is_pull: update.is_pull, changes, ..rollout }.into_operation(&*session.clock, &rest.lock, rest.lease);
    match roll_out(session, &mut operation, deploy.ready_timeout).await {
        Ok(updated) => Ok(updated.map(|updated| updated.result)),
        Err(error) if rest.is_recorded && error.unfinished().is_none() => {
            Err(error.note("The app's other lease is still open and billed.").left_open(&rest.id))
        }
        Err(error) => Err(error),
    }
}

/// Finishes an interrupted deploy; `None` if it has no lease to start.
pub(super) async fn resume_deploy(
    deploy: &DeployContext<'_>,
    operation: &mut Operation,
) -> Result<Option<Launched>, Error> {
    let (Some(deployment), Some(paid)) =
        (operation.deployment().cloned(), reopen_deploy(&deploy.session, operation).await?)
    else {
        return Ok(None);
    };
    launch_lease(deploy, operation, deployment, paid).await.map(Some)
}

fn lock_name(wanted: &WantedApp) -> String {
    match &wanted.name {
        Some(name) => name.lock(),
        None => format!("spec:{}", MetaHash::of(serde_json::json!(wanted.spec).to_string().as_bytes())),
    }
}
