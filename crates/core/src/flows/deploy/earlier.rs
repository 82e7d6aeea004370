//! Taking up what an interrupted call of the same app left open.

use purser_protocol::{LeaseUuid, chain::LeaseState};

use super::{
    DeployContext,
    launch::launch_lease,
    launched::Launched,
    pay::{ClaimFee, reopen_deploy},
    resume_deploy,
};
use crate::{
    flows::maintenance::resume_rollout,
    journal::{
        Deployment, InterruptedOperations, Locking, Operation, OperationPurpose, conclude_operation, write_operation,
    },
    model::{Action, Arrival, DeployResult, Error, ErrorCircumstance, ErrorKind, Outcome, Session, Step},
    plan::{PreparedPlan, WantedApp, is_same_manifest, provider_status_of},
};

#[derive(Default)]
pub(super) struct EarlierWork {
    /// Interrupted deploys whose leases the next plan takes over. They stay open until that plan answers for them.
    pub(super) inherited: Vec<Operation>,
    /// Work that has now been finished, and that is what is wanted.
    pub(super) finished: Option<(Launched, Action)>,
    /// A lease that was started on the older manifest that it was paid for, before the wanted one is planned.
    pub(super) started_meanwhile: Option<LeaseUuid>,
}

impl EarlierWork {
    /// Whether the host chose a recovery that left the app other than it was asked for.
    pub(super) fn has_recovery_that_ends_the_call(&self) -> bool {
        self.finished.as_ref().is_some_and(|(launched, _)| launched.running_app().is_none())
    }

    /// Adds to an error what earlier work has paid for, or started.
    pub(super) fn add_evidence_to(&self, error: Error) -> Error {
        if let Some(inherited) = self.inherited.first()
            && error.unfinished().is_none()
        {
            return error
                .after_payment("An interrupted deploy of this app has paid for its lease.")
                .left_open(&inherited.id);
        }
        match self.started_meanwhile {
            Some(lease) if error.lease().is_none() => {
                error.note(format!("Lease {lease} runs what it was paid for.")).with_lease(lease)
            }
            _ => error,
        }
    }

    /// Hands the inherited leases to an approved plan.
    ///
    /// A plan for another lease may yet come to nothing, and a replacement that it inherits would then leave the app
    /// with two. So that replacement stays open, and is called off if it is ever resumed.
    pub(super) async fn give_way_to(&mut self, approved: &PreparedPlan, session: &Session<'_>) -> Result<(), Error> {
        let stays_open = |operation: &Operation| {
            approved.plan.existing_lease != operation.lease
                && operation.deployment().is_some_and(Deployment::replaces_any)
        };
        self.conclude_inherited(session, |operation| !stays_open(operation)).await;
        for operation in &mut self.inherited {
            if let OperationPurpose::Deploy(deployment) = &mut operation.purpose
                && !deployment.is_adopted
            {
                deployment.is_called_off = true;
                write_operation(session, operation).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn conclude_inherited(&mut self, session: &Session<'_>, is_over: impl Fn(&Operation) -> bool) {
        let over: Vec<_> = self.inherited.extract_if(.., |operation| is_over(operation)).collect();
        for mut operation in over {
            let note = "taken over by a later deploy, with a plan of its own".to_owned();
            conclude_operation(session, &mut operation, Outcome::Cancelled, Some(note)).await;
        }
    }
}

/// Takes up each interrupted operation of the app whose `lock` is held.
pub(super) async fn finish_earlier_work(
    deploy: &DeployContext<'_>,
    lock: &str,
    wanted: &mut WantedApp,
    earlier: &mut EarlierWork,
) -> Result<(), Error> {
    let session = &deploy.session;
    let was_edited =
        |found: &Operation| found.deployment().is_some_and(|found| found.asked_as.as_deref() == Some(lock));
    let is_of_this_app = |found: &Operation| found.lock == lock || was_edited(found);
    let mut interrupted = InterruptedOperations::find(session, Locking::WaitForAllBut(lock), is_of_this_app).await?;
    while let Some(taken) = interrupted.next().await? {
        let operation = taken.operation;
        if was_edited(&operation) {
            Box::pin(finish_edited_deploy(deploy, operation, earlier)).await?;
        } else if operation.rollout().is_some() {
            Box::pin(finish_earlier_rollout(deploy, operation, wanted, earlier)).await?;
        } else {
            Box::pin(finish_earlier_deploy(deploy, operation, wanted, earlier)).await?;
        }
        if earlier.has_recovery_that_ends_the_call() {
            break;
        }
        session.call.count_payments_as_earlier_work();
    }
    Ok(())
}

/// An interrupted call for this very spec, which its host edited before approving. A second edit may differ,
/// as a generated password does, and would then pay for a second lease.
async fn finish_edited_deploy(
    deploy: &DeployContext<'_>,
    mut operation: Operation,
    earlier: &mut EarlierWork,
) -> Result<(), Error> {
    let session = &deploy.session;

    match resume_deploy(deploy, &mut operation).await {
        Ok(None) => {}
        Ok(Some(launched)) if launched.running_app().is_none() => earlier.finished = Some((launched, Action::Created)),
        Ok(Some(result)) => {
            session.notice("the interrupted deploy of this spec was finished, with the edits that it was given then");
            earlier.finished = Some((result, Action::Created));
        }
        Err(error) if matches!(error.kind(), ErrorKind::LeaseEnded(_)) => session.notice(error.to_string()),
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn finish_earlier_rollout(
    deploy: &DeployContext<'_>,
    mut operation: Operation,
    wanted: &WantedApp,
    earlier: &mut EarlierWork,
) -> Result<(), Error> {
    let is_wanted = operation.rollout().is_some_and(|rollout| {
        let manifest = wanted.with_values_of(&rollout.manifest).plain_manifest();
        rollout.command.sends_manifest
            && !rollout.is_step_of_move
            && (wanted.pulls || !rollout.is_pull)
            && is_same_manifest(rollout.manifest.as_bytes(), manifest.as_bytes())
    });
    match resume_rollout(&deploy.session, &mut operation, deploy.ready_timeout, is_wanted).await {
        Ok(Some(released)) if is_wanted => {
            earlier.finished = Some((Launched::Running(released.result), Action::Updated))
        }
        Ok(_) => earlier.finished = None,
        Err(error) if operation.outcome.is_none() => return Err(error),
        // Sending it again would only bring the lease one failure nearer to its end.
        Err(error) if is_wanted && *error.kind() == ErrorKind::ReleaseFailed => return Err(error),
        Err(error) => deploy.session.notice(error.to_string()),
    }
    Ok(())
}

async fn awaits_upload(deploy: &DeployContext<'_>, uuid: LeaseUuid) -> Result<bool, Error> {
    let session = &deploy.session;
    let lease = session.call.race(session.own_lease(uuid)).await?;
    Ok(lease.state == LeaseState::Pending
        && !provider_status_of(session, &lease).await.is_some_and(|status| status.payload_received))
}

async fn finish_earlier_deploy(
    deploy: &DeployContext<'_>,
    mut operation: Operation,
    wanted: &mut WantedApp,
    earlier: &mut EarlierWork,
) -> Result<(), Error> {
    let session = &deploy.session;
    let Some(was) = operation.deployment().cloned() else { return Ok(()) };
    let Some(paid) = reopen_deploy(session, &mut operation).await? else { return Ok(()) };
    if !was.funding.is_empty() && !std::mem::take(&mut wanted.fund).is_empty() {
        session.notice("the interrupted deploy bought its credit, so no more is asked for");
    }
    let manifest = wanted.with_values_of(&was.manifest).plain_manifest();
    let has_manifest = was.restores.is_none() && is_same_manifest(was.manifest.as_bytes(), manifest.as_bytes());
    if has_manifest {
        // Should it come to a new plan, that plan is for this lease.
        wanted.known_twins = Some(was.earlier_twins.iter().copied().filter(|&twin| twin != paid.lease).collect());
        wanted.paid_manifest = Some(was.manifest.clone());
    }
    let has_domain = was.claim.as_ref().map(|claim| &claim.domain) == wanted.spec.custom_domain();
    // Any lease fits a spec that states no size, and then the one that runs is to be kept.
    let may_keep_old_lease = was.replaces_any() && !wanted.spec.has_stated_size();
    let choice = wanted.start_from.as_ref();
    let has_data = choice.is_none() || Arrival::of(was.manifest.as_bytes()).is_some_and(|found| found.answers(choice));
    let is_wanted = has_manifest && has_data && wanted.is_sized_as(&was.items) && !may_keep_old_lease;
    // A replacement that is no longer wanted must not close the lease that now may be.
    let is_unwanted_replacement = was.replaces_any() && (!is_wanted || paid.is_called_off);
    // A pending lease takes only the manifest that it was paid for. If the spec has changed since, that is asked about.
    let is_outdated =
        !has_manifest && was.restores.is_none() && !was.replaces_any() && awaits_upload(deploy, paid.lease).await?;
    if is_outdated {
        wanted.paid_manifest = Some(was.manifest.clone());
    }
    if is_outdated || is_unwanted_replacement || (has_manifest && (!has_domain || paid.claim_fee == ClaimFee::Lost)) {
        earlier.inherited.push(operation);
        return Ok(());
    }
    let action = match &was.claim {
        _ if was.replaces_any() => Action::Replaced,
        _ if !was.is_adopted => Action::Created,
        Some(claim) if !claim.was_held => Action::Updated,
        _ => Action::Unchanged,
    };
    match launch_lease(deploy, &mut operation, was, paid).await {
        Ok(launched) => {
            wanted.start_from.take_if(|_| has_data);
            let is_as_wanted =
                |app: &DeployResult| is_wanted && app.custom_domain.as_ref() == wanted.spec.custom_domain();
            if launched.running_app().is_none_or(is_as_wanted) {
                earlier.finished = Some((launched, action));
            }
        }
        // A new lease for a manifest that the provider has just rejected would only cost another fee.
        Err(error) if is_wanted && is_providers_rejection(&error) => return Err(error),
        Err(error) => {
            match error.kind() {
                // The second is a replacement that was called off.
                ErrorKind::LeaseEnded(_) | ErrorKind::AppExists => {}
                // A move has failed, and left the app as it was.
                ErrorKind::ReleaseFailed if operation.outcome.is_some() => {}
                // The new manifest may be the cure.
                ErrorKind::Partial(Step::Poll) if !is_wanted && operation.outcome.is_some() => {}
                // A new plan brings a new approval of its fees.
                ErrorKind::Partial(Step::Handover) if is_wanted => earlier.inherited.push(operation),
                _ => return Err(error),
            }
            session.notice(error.to_string());
        }
    }
    Ok(())
}

fn is_providers_rejection(error: &Error) -> bool {
    *error.kind() == ErrorKind::LeaseEnded(LeaseState::Rejected)
        && !error.arose_in(ErrorCircumstance::CancelledByTenant)
}
