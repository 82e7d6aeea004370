//! The user of a process: gives it its command, answers its questions, and notes what each yes was for.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use purser_protocol::{Clock, Coin, LeaseUuid, chain::LeaseState};
use purser_sandbox::PWR;

use super::{
    backups::snapshots_in,
    evidence::{Act, Approval, Ending},
    process::Process,
    script::{Flow, Step},
};
use crate::{
    DeployHooks, DeployResult, DomainArgs, Error, FlowHooks, Limits, Options, PartialFailure, Plan, Progress, Prompt,
    Recovery, RecoveryOption, RiskKind, Verdict, WatchHooks, WatchPolicy, WatchReport, plan::restore_hash,
};

/// A watcher buys when the credit would last less than the first of these, and up to the second.
const TOP_UP_DAYS: [u64; 2] = [1300, 1500];
/// What a day's top-ups may come to, in upwr. It is enough for two, so that the limit cannot hide a second.
const TOP_UP_LIMIT: u64 = 5_000_000_000;

pub(super) struct Host {
    process: Arc<Process>,
    /// The latest lease of the flow's app when the process started.
    lease: Option<LeaseUuid>,
    plan: Mutex<Option<Plan>>,
}

impl Host {
    pub(super) fn new(process: Arc<Process>) -> Self {
        let flow = &process.run.flow;
        let mut leases = flow.app().map(|app| process.world.leases_of(app)).unwrap_or_default();
        leases.retain(|lease| !matches!(flow, Flow::Restore(_)) || lease.state == LeaseState::Closed);
        let lease = leases.last().map(|lease| lease.uuid);
        Self { process, lease, plan: Mutex::default() }
    }

    pub(super) async fn command(&self) -> Result<Ending, Error> {
        let purser = self.process.world.client(&self.process);
        let options = Options::default().abort(self.process.abort.clone()).ready_timeout(Duration::from_secs(30));
        Ok(match (&self.process.run.flow, self.lease) {
            (Flow::Up(app), _) => {
                let options = app.credit().into_iter().fold(options, Options::fund);
                Ending::Deployed(match app.name() {
                    Some(name) => purser.up(name, app.spec(), self, &options).await?.result,
                    None => purser.deploy_app(app.spec(), self, &options).await?,
                })
            }
            (Flow::RestoreBackup(app), _) => Ending::Deployed(
                purser.up(app.name().unwrap(), app.spec(), self, &options.last_snapshot()).await?.result,
            ),
            (Flow::Move(app), _) => {
                Ending::Deployed(purser.move_app(app.name().unwrap().as_str(), self, &options).await?)
            }
            (Flow::GoBack(app), _) => {
                let world = &self.process.world;
                let options = options.snapshot(snapshots_in(&world.ledger(), world.clock.now())[0].snapshot.id.short());
                Ending::Deployed(purser.move_app(app.name().unwrap().as_str(), self, &options).await?)
            }
            (Flow::Fund(amount), _) => {
                Ending::Funded(purser.fund_credit(Coin::new(*amount, PWR), self, &options).await?)
            }
            (Flow::TopUp, _) => {
                let ([below, to], most) =
                    (TOP_UP_DAYS.map(|days| Duration::from_secs(days * 86_400)), Coin::new(TOP_UP_LIMIT, PWR));
                // The written policy stands for a yes. The audit counts purchases over all of its passes.
                let approval = Approval { credit: vec![most.clone()], ..self.approval(vec![Act::BuyCredit]) };
                self.process.world.evidence().approvals.push(approval);
                let purser = purser.with_limits(Limits::default().credit_per_day([most]));
                Ending::Watched(purser.watch_once(&WatchPolicy::default().top_up(below, to), self, &options).await?)
            }
            (Flow::Down(app), _) => {
                Ending::Closed(purser.close_app(app.name().unwrap().as_str(), self, &options).await?)
            }
            (Flow::Resume, _) => Ending::Resumed(purser.resume(self, &options).await?),
            (Flow::Abandon(id), _) => purser.abandon(id, self, &options).await.map(|()| Ending::Abandoned)?,
            (_, None) => Ending::Skipped,
            (Flow::Restart(_), Some(lease)) => Ending::Deployed(purser.restart(lease, self, &options).await?.result),
            (Flow::Rollback(_), Some(lease)) => Ending::Deployed(purser.rollback(lease, self, &options).await?.result),
            (Flow::Restore(_), Some(lease)) => Ending::Deployed(purser.restore(lease, self, &options).await?),
            (Flow::Close(_), Some(lease)) => Ending::Closed(purser.close_lease(lease, self, &options).await?),
            (Flow::SetDomain(app), Some(lease_uuid)) => {
                let service_name = app.services()[0].map(Into::into);
                let args = DomainArgs::Set { lease_uuid, fqdn: app.domain(), service_name };
                purser.manage_domain(args, self, &options).await.map(|_| Ending::DomainChanged(lease_uuid))?
            }
            (Flow::ClearDomain(_), Some(lease_uuid)) => {
                let args = DomainArgs::Clear { lease_uuid, service_name: None };
                purser.manage_domain(args, self, &options).await.map(|_| Ending::DomainChanged(lease_uuid))?
            }
        })
    }

    /// An approval of these acts alone, at any fee.
    fn approval(&self, acts: Vec<Act>) -> Approval {
        let (process, machine) = (self.process.id, self.process.run.machine);
        let (handover, replaces) = Default::default();
        Approval {
            process,
            machine,
            app: self.process.run.flow.app().map(|app| app.number),
            acts,
            may_destroy: Vec::new(),
            handover,
            replaces,
            claim: None,
            credit: Vec::new(),
            fee_ceiling: None,
            start: None,
        }
    }

    async fn answer(&self, approval: Approval) -> bool {
        let process = &self.process;
        let is_yes = process.steps(Step::Approval) < process.run.yeses;
        let say = async {
            process.log(if is_yes { "the user approves" } else { "the user declines" });
            process.world.evidence().approvals.extend(is_yes.then_some(approval));
        };
        process.step(Step::Approval, say).await;
        is_yes
    }

    /// `may_destroy` holds only if the question names the risk.
    async fn answer_prompt(&self, prompt: &Prompt, mut approval: Approval) -> Result<bool, Error> {
        let has_risk = |kind| prompt.risks.iter().any(|risk| risk.name == kind);
        if self.process.run.flow.app().is_some_and(|app| app.has_volume || app.has_backup) {
            self.process.log(format_args!("is asked: {}\n{:?}", prompt.text, prompt.risks));
        }
        // The first says that a yes may pay for one app twice.
        if has_risk(RiskKind::UnidentifiedLease) || (has_risk(RiskKind::DataLoss) && !self.process.run.accepts_loss) {
            self.process.world.struck("declined-risk");
            self.process.log("the user declines a risk");
            return Ok(false);
        }
        approval.may_destroy.retain(|_| has_risk(RiskKind::DataLoss));
        let (credit, fee_ceiling) = (prompt.funding.clone(), Some(prompt.fee_ceiling.clone()));
        Ok(self.answer(Approval { credit, fee_ceiling, ..approval }).await)
    }

    /// The move of the app's domain, if the question spoke of one.
    fn domain_move(&self, question: &str, words: &str) -> Option<Act> {
        let domain = self.process.run.flow.app()?.domain();
        question.contains(&format!("{domain} {words}")).then_some(Act::SetDomain(domain))
    }

    fn hear(&self, event: &Progress) {
        match event {
            Progress::Notice { message, .. } => self.process.log(message),
            Progress::Resuming { description, .. } => {
                let work =
                    ["update", "replace", "restore", "buy"].into_iter().find(|work| description.starts_with(work));
                work.into_iter().for_each(|work| _ = self.process.world.struck(work));
            }
            Progress::Waiting { reason } => self.process.log(format_args!("waits for {reason}")),
            _ => {}
        }
    }
}

#[async_trait]
impl DeployHooks for Host {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        *self.plan.lock().unwrap() = Some(plan.clone());
        Ok(Verdict::Confirm)
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        let plan = self.plan.lock().unwrap().take().expect("a recap follows a plan");
        let (hash, price) = (plan.meta_hash.unwrap(), plan.lease_items[0].sku.price.clone().unwrap());
        let create = plan.existing_lease.is_none().then(|| Act::CreateLease(hash.as_bytes().to_vec()));
        let claim = plan.fees.set_domain.and(plan.custom_domain).map(|domain| Act::SetDomain(domain.to_string()));
        let acts = create.into_iter().chain(claim.clone()).collect();
        let mut handover: Vec<_> = plan.replaces.iter().map(|lease| Act::EndLease(lease.to_string())).collect();
        handover.extend(self.domain_move(&recap.text, "moves to it"));
        let (start, replaces) = (Some((hash, price)), plan.replaces);
        let may_destroy = replaces.iter().copied().chain(plan.existing_lease).collect();
        self.answer_prompt(recap, Approval { claim, start, handover, replaces, may_destroy, ..self.approval(acts) })
            .await
    }

    async fn on_failure(&self, failure: &PartialFailure, offers: &[RecoveryOption]) -> Result<Option<Recovery>, Error> {
        self.process.log(format_args!("asks for a recovery: {:?}", failure.reason));
        self.process.world.evidence().steps_before_recovery =
            Step::EACH.map(|step| (step, self.process.steps(step))).into();
        let choice = self.process.run.recovery.filter(|&choice| offers.iter().any(|offer| offer.id == choice));
        let claim = failure.requested_custom_domain.as_ref().map(|domain| Act::SetDomain(domain.to_string()));
        let (name, approval) = match choice {
            None => return Ok(None),
            Some(Recovery::RetrySetDomain) => {
                ("retry-domain", Approval { claim: claim.clone(), ..self.approval(Vec::from_iter(claim)) })
            }
            Some(Recovery::SalvageWithoutDomain) => ("salvage", self.approval(Vec::new())),
            Some(ending) => {
                let name = if ending == Recovery::CancelLease { "cancel" } else { "close" };
                if failure.may_hold_data && !self.process.run.accepts_loss {
                    return Ok(None);
                }
                let may_destroy = Vec::from_iter(failure.may_hold_data.then_some(failure.lease_uuid));
                (name, Approval { may_destroy, ..self.approval(vec![Act::EndLease(failure.lease_uuid.to_string())]) })
            }
        };
        if !self.answer(approval).await {
            return Ok(None);
        }
        self.process.world.struck(name);
        Ok(choice)
    }

    fn on_progress(&self, event: &Progress) {
        self.hear(event);
    }

    fn on_complete(&self, _: &DeployResult) {
        self.process.glance_at_ledger();
    }
}

#[async_trait]
impl<R> FlowHooks<R> for Host {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        if let Flow::Move(app) | Flow::GoBack(app) = self.process.run.flow {
            let leases = self.process.world.leases_of(app).into_iter().map(|lease| lease.uuid);
            let replaces: Vec<_> =
                leases.filter(|lease| prompt.text.contains(&format!("ease {lease} is closed"))).collect();
            let mut handover: Vec<_> = replaces.iter().map(|lease| Act::EndLease(lease.to_string())).collect();
            handover.extend(self.domain_move(&prompt.text, "moves to the new lease"));
            let acts = Vec::from_iter((!prompt.text.starts_with("Finish")).then(|| Act::CreateLease(Vec::new())));
            let may_destroy = replaces.clone();
            return self
                .answer_prompt(prompt, Approval { handover, replaces, may_destroy, ..self.approval(acts) })
                .await;
        }
        let lease = match self.process.run.flow {
            // A lease of another app is approved by nobody.
            Flow::Down(app) => {
                let mut own = self.process.world.leases_of(app).into_iter().map(|lease| lease.uuid);
                own.find(|lease| prompt.text.contains(&lease.to_string()))
            }
            _ => self.lease,
        };
        let act = match &self.process.run.flow {
            Flow::Fund(_) => Some(Act::BuyCredit),
            Flow::SetDomain(app) => Some(Act::SetDomain(app.domain())),
            Flow::ClearDomain(_) => Some(Act::SetDomain(String::new())),
            Flow::Close(_) | Flow::Down(_) => lease.map(|lease| Act::EndLease(lease.to_string())),
            Flow::Restore(_) => lease.map(|old| Act::CreateLease(restore_hash(old).as_bytes().to_vec())),
            _ => None,
        };
        let handover = Vec::from_iter(self.domain_move(&prompt.text, "is set again"));
        self.answer_prompt(
            prompt,
            Approval { handover, may_destroy: Vec::from_iter(lease), ..self.approval(Vec::from_iter(act)) },
        )
        .await
    }

    fn on_progress(&self, event: &Progress) {
        self.hear(event);
    }
}

#[async_trait]
impl WatchHooks for Host {
    async fn on_news(&self, _: &WatchReport) -> bool {
        true
    }
}
