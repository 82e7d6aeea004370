//! Deploying: plan, approve, pay for the lease, start the app.

mod addressed;
mod call_off;
mod carry_out;
mod derive;
mod earlier;
mod handover;
mod launch;
mod launched;
mod moving;
mod pay;
mod plan_inputs;
mod planning;
mod premises;
mod publish;
mod recovery;
mod restore;
mod restored;
mod retained_advice;
mod steps;
mod values;
mod wait;

use std::time::Duration;

use jiff::Timestamp;
use launch::launch_lease;
pub(crate) use launched::Launched;
pub(crate) use moving::{allow_repository, move_app};
pub(crate) use pay::reopen_deploy;
use plan_inputs::gather_plan_inputs;
use planning::{PlanAudience, prepare_plan};
pub(crate) use restore::restore_lease;
use steps::DeployWork;

use crate::{
    journal::Operation,
    model::{
        Action, Call, Client, DeployHooks, DeployResult, Error, Options, Plan, Progress, Repository, SecretName,
        SecretValue, Session, no_backups_error, run_observer,
        spec::{AppName, AppSpec},
    },
    plan::{WantedApp, remember_source},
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

/// The secrets that the app has or is given.
pub(crate) async fn find_secrets_for_deploy(
    client: &Client,
    wanted: WantedApp,
    hooks: &dyn DeployHooks,
    may_ask: bool,
    options: &Options,
) -> Result<Vec<(SecretName, SecretValue)>, Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let find = async {
        let deploy = DeployContext::new(Session::open(client, &call).await?, hooks, options);
        let audience = if may_ask { PlanAudience::User } else { PlanAudience::Reader };
        let values = gather_plan_inputs(&deploy, &wanted, audience).await?.wanted.values.unwrap_or_default();
        let is_setting = |name: &SecretName| values.is_credential(name.as_str()) && name.names_a_storage_setting();
        let names = values.secret_names().filter(|name| !is_setting(name));
        Ok(names.filter_map(|name| Some((name.clone(), values.secret(name.as_str())?))).collect())
    };
    Box::pin(find).await.map_err(|error| call.conclude(error))
}

/// The repository of a spec's app, which need not run.
pub(crate) async fn find_repository_of_spec(
    client: &Client,
    mut wanted: WantedApp,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<Repository, Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let find = async {
        // A model could have this machine call any address.
        if wanted.spec.origin().provenance.is_confined {
            return Err(Error::invalid("the app does not run, so only a person can look at its backups")
                .hint("have a person run `purser backup ls` in its folder"));
        }
        let deploy = DeployContext::new(Session::open(client, &call).await?, hooks, options);
        values::look_at_repository_of_spec(&deploy, &mut wanted).await?.repository().ok_or_else(no_backups_error)
    };
    Box::pin(find).await.map_err(|error| call.conclude(error))
}

pub(crate) struct FinishedDeploy {
    pub(crate) result: DeployResult,
    pub(crate) action: Action,
    /// By its plan, if that is recent enough.
    pub(crate) credit_runs_out_at: Option<Timestamp>,
}

pub(crate) async fn run_deploy(
    client: &Client,
    wanted: WantedApp,
    hooks: &dyn DeployHooks,
    options: &Options,
) -> Result<FinishedDeploy, Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let run = async {
        let deploy = DeployContext::new(Session::open(client, &call).await?, hooks, options);
        deploy_wanted_app(&deploy, wanted).await
    };
    let finished = Box::pin(run).await.map_err(|error| call.conclude(error))?;
    call.emit(Progress::SuccessRendered { result: finished.result.clone() });
    run_observer(|| hooks.on_complete(&finished.result));
    Ok(finished)
}

async fn deploy_wanted_app(deploy: &DeployContext<'_>, wanted: WantedApp) -> Result<FinishedDeploy, Error> {
    let mut work = DeployWork::new(deploy, wanted.clone());
    let finished = Box::pin(work.run()).await.and_then(|(launched, action)| {
        // A deploy without a name is upstream's `deployApp`, whose callers expect every salvage to be an error.
        let result = if wanted.name.is_some() { launched.into_result() } else { launched.into_upstream_result() };
        Ok((result?, action))
    });
    let (result, action) = finished.map_err(|error| work.earlier.add_evidence_to(error))?;
    remember_source(&deploy.session, &wanted, result.lease_uuid).await;
    Ok(FinishedDeploy { result, action, credit_runs_out_at: work.credit_runs_out_at() })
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

/// Finishes an interrupted deploy; `None` if it has no lease to start.
pub(super) async fn resume_deploy(
    deploy: &DeployContext<'_>,
    operation: &mut Operation,
) -> Result<Option<Launched>, Error> {
    let Some(deployment) = operation.deployment().cloned() else { return Ok(None) };
    let Some(paid) = reopen_deploy(&deploy.session, operation).await? else { return Ok(None) };
    launch_lease(deploy, operation, deployment, paid).await.map(Some)
}
