//! A deploy's steps: finish earlier work, plan, ask, carry the plan out.

use std::time::Duration;

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, MetaHash};

use super::{
    DeployContext,
    carry_out::{carry_out_plan, new_deploy_operation, start_planned_app},
    derive::derive_images,
    earlier::{EarlierWork, finish_earlier_work},
    launched::Launched,
    pay::PaidLease,
    planning::{PlanAudience, observe_and_plan, prepare_plan},
    publish::publish_builds,
    values::create_repository,
};
use crate::{
    model::{Action, DeployResult, Error, ErrorKind, Lock, Progress, Remark, Verdict},
    money::{
        Answer, Approved, CarriedOut, MAX_CHANGES, Proposed, WorkToApprove, ask_and_carry_out,
        ask_for_approval_of_plan, keeps_changing_error, settle_lease_changes, until_sequence_is_free,
    },
    plan::{PreparedPlan, WantedApp},
};

/// How long a plan's date for the end of the credit is still taken for the deploy's own.
const FORECAST_LASTS: Duration = Duration::from_secs(120);

/// One call's work on an app, over all of its plans.
pub(super) struct DeployWork<'a> {
    deploy: &'a DeployContext<'a>,
    /// A host's edit changes it.
    wanted: WantedApp,
    /// The name of the lock of the spec that the caller gave. An app without a name is locked by its spec.
    first_lock: String,
    lock: String,
    held: Option<Lock>,
    pub(super) earlier: EarlierWork,
    /// When the credit runs out by the last plan, and when that plan was made.
    forecast: Option<(Timestamp, Duration)>,
}

pub(super) enum PlanOutcome {
    Finished(Box<Launched>, Action),
    /// The plan only started a lease on the earlier manifest that it was paid for, so an update must follow.
    UpdateMustFollow,
}

impl<'a> DeployWork<'a> {
    pub(super) fn new(deploy: &'a DeployContext<'a>, wanted: WantedApp) -> Self {
        let lock = lock_name(&wanted);
        Self {
            deploy,
            wanted,
            first_lock: lock.clone(),
            lock,
            held: None,
            earlier: EarlierWork::default(),
            forecast: None,
        }
    }

    pub(super) async fn run(&mut self) -> Result<(Launched, Action), Error> {
        let session = &self.deploy.session;
        for _ in 0..MAX_CHANGES {
            if let PlanOutcome::Finished(launched, action) = ask_and_carry_out(session, self).await? {
                return Ok((*launched, action));
            }
            session.call.note_earlier_payment();
            self.wanted.paid_manifest = None;
        }
        Err(keeps_changing_error())
    }

    pub(super) fn credit_runs_out_at(&self) -> Option<Timestamp> {
        let (runs_out_at, made_at) = self.forecast?;
        (self.deploy.session.clock.elapsed() < made_at + FORECAST_LASTS).then_some(runs_out_at)
    }

    /// Takes the app's lock unless it is held, and finishes what was interrupted. That may be all there is to do.
    async fn lock_app_and_finish_earlier_work(&mut self) -> Result<Option<(Launched, Action)>, Error> {
        let session = &self.deploy.session;
        let lock = lock_name(&self.wanted);
        if self.held.is_some() && self.lock == lock {
            return Ok(None);
        }
        self.held = None;
        self.lock = lock;
        self.earlier = EarlierWork::default();
        self.held = Some(session.lock(&self.lock, "another deploy of this app").await?);
        finish_earlier_work(self.deploy, &self.lock, &mut self.wanted, &mut self.earlier).await?;
        // A named app may have been changed from another machine since, so it is planned again even if it now runs.
        let is_final = self.wanted.name.is_none() || self.earlier.has_recovery_that_ends_the_call();
        if is_final && self.earlier.finished.is_some() {
            return Ok(self.earlier.finished.take());
        }
        Box::pin(settle_lease_changes(session)).await?;
        Ok(None)
    }

    /// The result for an app that is as its spec says. Nothing is approved here, so nothing can be sent.
    async fn confirm_unchanged(&mut self, prepared: PreparedPlan, lease: LeaseUuid) -> Result<PlanOutcome, Error> {
        let session = &self.deploy.session;
        for Remark { message, advice, .. } in prepared.notices.clone() {
            session.call.emit(Progress::Notice { message, advice });
        }
        if let Some((launched, action)) = &self.earlier.finished
            && let Some(result) = launched.running_app()
            && result.lease_uuid == lease
            && self.earlier.inherited.is_empty()
        {
            let result = DeployResult { custom_domain: prepared.plan.custom_domain, ..result.clone() };
            return Ok(PlanOutcome::Finished(Box::new(Launched::Running(result)), *action));
        }
        let mut operation = new_deploy_operation(session, &self.lock, &prepared);
        self.earlier.give_way_to(&prepared, session).await?;
        let existing = PaidLease::existing(lease, &prepared.deployment);
        let launched = Box::pin(start_planned_app(self.deploy, &mut operation, &prepared, existing)).await?;
        self.earlier.conclude_inherited(session, |_| true).await;
        Ok(PlanOutcome::Finished(Box::new(launched), prepared.plan.action))
    }

    /// The approved plan, made again once its images are pushed or derived, and its withheld ones may be looked at.
    /// `None` if it needs a new approval.
    async fn with_every_image(
        &mut self,
        approved: Approved<PreparedPlan>,
    ) -> Result<Option<Approved<PreparedPlan>>, Error> {
        let was_approved = std::mem::replace(&mut self.wanted.is_approved, true);
        if !approved.has_new_manifest() {
            return Ok(Some(approved));
        }
        let has_pushed = Box::pin(publish_builds(self.deploy, &mut self.wanted)).await?;
        let has_unseen_images = !was_approved && !self.wanted.spec.origin().withheld_images.is_empty();
        let lacks_an_image =
            |prepared: &PreparedPlan| prepared.writes_a_manifest() && !prepared.wanted.launchers.is_complete();
        let has_unseen_repository = approved.wanted.repository_look.as_ref().is_some_and(|look| look.is_deferred);
        if !has_pushed && !has_unseen_images && !has_unseen_repository && !lacks_an_image(&approved) {
            return Ok(Some(approved));
        }
        let mut informed = self.plan_again().await?;
        if lacks_an_image(&informed) {
            let derivations = informed.wanted.launchers.missing_derivations();
            Box::pin(derive_images(self.deploy, &derivations, &mut self.wanted)).await?;
            informed = self.plan_again().await?;
        }
        // A tag has moved meanwhile.
        if lacks_an_image(&informed) {
            return Ok(None);
        }
        let new_risks = std::mem::replace(&mut informed.plan.risks, approved.plan.risks.clone());
        informed.plan.fees = approved.plan.fees.clone();
        informed.deployment.asked_as.clone_from(&approved.deployment.asked_as);
        Ok(approved.extend_to(informed, |approved, informed| {
            approved.covers_but_for_records(informed) && new_risks.iter().all(|risk| approved.plan.risks.contains(risk))
        }))
    }

    async fn plan_again(&self) -> Result<PreparedPlan, Error> {
        let look = || Box::pin(observe_and_plan(self.deploy, &self.wanted, PlanAudience::Signer, None));
        Ok(until_sequence_is_free(&self.deploy.session, look).await?.0)
    }
}

impl WorkToApprove for DeployWork<'_> {
    type Proposal = PreparedPlan;
    type Output = PlanOutcome;

    async fn propose(&mut self) -> Result<Proposed<PreparedPlan, PlanOutcome>, Error> {
        self.forecast = None;
        if let Some((launched, action)) = self.lock_app_and_finish_earlier_work().await? {
            return Ok(Proposed::AlreadySo(PlanOutcome::Finished(Box::new(launched), action)));
        }
        let mut prepared = prepare_plan(self.deploy, &mut self.wanted, PlanAudience::User).await?;
        prepared.deployment.asked_as = (self.first_lock != self.lock).then(|| self.first_lock.clone());
        // A replacement may be called off, or leave its old lease open.
        if prepared.plan.replaces.is_empty() {
            self.forecast = prepared.plan.credit_lasts_until.map(|at| (at, self.deploy.session.clock.elapsed()));
        }
        match prepared.plan.existing_lease {
            Some(lease) if prepared.changes_nothing() => {
                self.confirm_unchanged(prepared, lease).await.map(Proposed::AlreadySo)
            }
            _ => Ok(Proposed::Ask(prepared)),
        }
    }

    async fn ask(&mut self, prepared: PreparedPlan) -> Result<Answer<PreparedPlan>, Error> {
        let DeployContext { session, hooks, .. } = self.deploy;
        let wanted = &self.wanted;
        self.wanted = match session.call.race(hooks.on_plan(&prepared.plan)).await? {
            Verdict::Cancel => return Err(Error::declined()),
            Verdict::Fund(fund) => WantedApp { fund, ..wanted.clone() },
            Verdict::EditEnv { service, env } => wanted.edited(wanted.spec.with_env(service.as_deref(), &env)?),
            Verdict::ReplaceSpec(spec) => WantedApp { pick: None, ..wanted.edited(*spec) },
            Verdict::Confirm => {
                prepared.plan.require_valid_manifest()?;
                let recap = prepared.plan.prompt();
                return ask_for_approval_of_plan(session, *hooks, prepared, recap).await.map(Answer::Yes);
            }
        };
        Ok(Answer::Edited)
    }

    async fn carry_out(&mut self, approved: Approved<PreparedPlan>) -> Result<CarriedOut<PlanOutcome>, Error> {
        let session = &self.deploy.session;
        session.call.check()?;
        session.call.emit(Progress::DeployAppBroadcast { lease_uuid: approved.plan.existing_lease });
        self.wanted.known_twins = Some(approved.deployment.earlier_twins.clone());
        let Some(approved) = Box::pin(self.with_every_image(approved)).await? else { return Ok(CarriedOut::Outdated) };
        Box::pin(create_repository(session, &approved.wanted)).await?;

        let launched = match Box::pin(carry_out_plan(self.deploy, &self.lock, &approved, &mut self.earlier)).await {
            Ok(CarriedOut::Done(launched)) => launched,
            Ok(CarriedOut::Outdated) if approved.is_interim => {
                return Ok(CarriedOut::Done(PlanOutcome::UpdateMustFollow));
            }
            Ok(CarriedOut::Outdated) => return Ok(CarriedOut::Outdated),
            // The earlier manifest may be why the lease ended, and the wanted one may work.
            Err(error) if approved.is_interim && matches!(error.kind(), ErrorKind::LeaseEnded(_)) => {
                session.notice(error.to_string());
                return Ok(CarriedOut::Done(PlanOutcome::UpdateMustFollow));
            }
            Err(error) => return Err(error),
        };
        if let Some(app) = launched.running_app() {
            self.earlier.conclude_inherited(session, |_| true).await;
            if approved.is_interim {
                self.earlier.started_meanwhile = Some(app.lease_uuid);
                self.wanted.start_from = None;
                self.earlier.finished = Some((launched, approved.plan.action));
                return Ok(CarriedOut::Done(PlanOutcome::UpdateMustFollow));
            }
        }
        Ok(CarriedOut::Done(PlanOutcome::Finished(Box::new(launched), approved.plan.action)))
    }
}

fn lock_name(wanted: &WantedApp) -> String {
    match &wanted.name {
        Some(name) => name.lock(),
        None => format!("spec:{}", MetaHash::of(serde_json::json!(wanted.spec).to_string().as_bytes())),
    }
}
