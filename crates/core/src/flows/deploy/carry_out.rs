//! From an approved plan to a running app: update the kept lease, pay for a new one, start it.

use super::{
    DeployContext,
    earlier::EarlierWork,
    launch::launch_lease,
    launched::Launched,
    pay::{PaidLease, pay_for_plan},
};
use crate::{
    flows::maintenance::{ReleaseResult, roll_out},
    journal::{
        Deployment, Operation, OperationPurpose, ReleaseCommand, Rollout, RolloutKind, conclude_failed_operation,
        write_operation,
    },
    model::{Advice, DeployResult, Error, ErrorKind, Session},
    money::{Approved, CarriedOut},
    plan::{PlannedUpdate, PreparedPlan},
};

pub(super) async fn carry_out_plan(
    deploy: &DeployContext<'_>,
    lock: &str,
    approved: &Approved<PreparedPlan>,
    earlier: &mut EarlierWork,
) -> Result<CarriedOut<Launched>, Error> {
    let session = &deploy.session;
    let mut operation = new_deploy_operation(session, lock, approved);
    // The app's other leases are to end, and its held services to start, even if what follows fails or is interrupted.
    // So that is recorded first.
    if approved.plan.existing_lease.is_some()
        && (approved.deployment.replaces_any() || approved.wanted.awaits_address())
        && let Err(error) = write_operation(session, &mut operation).await
    {
        return Err(conclude_failed_operation(session, &mut operation, error.into()).await);
    }
    earlier.give_way_to(approved, session).await?;

    if let Some(update) = &approved.update {
        let CarriedOut::Done(updated) = Box::pin(update_kept_lease(deploy, approved, update, &operation)).await? else {
            if operation.is_recorded {
                earlier.inherited.push(operation);
            }
            return Ok(CarriedOut::Outdated);
        };
        if approved.leaves_the_leases() {
            let result = DeployResult { custom_domain: approved.plan.custom_domain.clone(), ..updated.result };
            return Ok(CarriedOut::Done(Launched::Running(result)));
        }
    }
    let CarriedOut::Done(paid) = pay_for_plan(deploy, &mut operation, approved).await? else {
        return Ok(CarriedOut::Outdated);
    };
    start_planned_app(deploy, &mut operation, approved, paid).await.map(CarriedOut::Done)
}

pub(super) fn new_deploy_operation(session: &Session<'_>, lock: &str, prepared: &PreparedPlan) -> Operation {
    let mut deployment = prepared.deployment.clone();
    // An active lease takes no upload, and this record may outlive an update that failed, so it keeps no secrets.
    if prepared.update.is_some() {
        deployment.manifest.clear();
    }
    Operation::new(&*session.clock, lock, OperationPurpose::Deploy(deployment.into()), prepared.plan.existing_lease)
}

/// `rest` is the part of the plan that follows the update.
async fn update_kept_lease(
    deploy: &DeployContext<'_>,
    approved: &Approved<PreparedPlan>,
    update: &PlannedUpdate,
    rest: &Operation,
) -> Result<CarriedOut<ReleaseResult>, Error> {
    let session = &deploy.session;
    let Deployment { name, provider_url, manifest, changes, .. } = approved.deployment.clone();
    let command = ReleaseCommand {
        needs_spare_failure: update.needs_spare_failure,
        is_undo: update.deployed.is_undone_by(manifest.as_bytes()),
        ..ReleaseCommand::update(&*session.clock, update.deployed.latest())
    };
    let rollout = Rollout::new(RolloutKind::Update, name, &provider_url, manifest, command);
    let mut operation =
        Rollout { is_pull: update.is_pull, changes, ..rollout }.into_operation(&*session.clock, &rest.lock, rest.lease);
    match roll_out(session, approved, &mut operation, deploy.ready_timeout).await {
        Err(error) if approved.deployment.replaces_any() && error.unfinished().is_none() => {
            Err(error.note("The app's other lease is still open and billed.").left_open(&rest.id))
        }
        outcome => outcome,
    }
}

/// Starts the app on its lease, and fails if it then lacks the plan's domain.
pub(super) async fn start_planned_app(
    deploy: &DeployContext<'_>,
    operation: &mut Operation,
    prepared: &PreparedPlan,
    paid: PaidLease,
) -> Result<Launched, Error> {
    let launched = launch_lease(deploy, operation, prepared.deployment.clone(), paid).await?;
    if let Some(domain) = &prepared.plan.custom_domain
        && let Some(result) = launched.running_app()
        && result.custom_domain.is_none()
    {
        let message = format!("the app runs, but {domain} was taken off its lease meanwhile");
        let error = Error::new(ErrorKind::VerificationFailed, message).with_lease(result.lease_uuid).partial();
        let advice = Advice::SetDomain { lease_uuid: result.lease_uuid, domain: domain.to_string() };
        return Err(error.hint("set the domain again, if you still want it").advise(advice));
    }
    Ok(launched)
}
