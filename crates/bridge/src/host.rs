//! The host whose every answer comes from the holder of the approval key.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use purser_core::{
    DeployHooks, Error, ErrorKind, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, Verdict,
};
use purser_operations::{
    Host,
    text::{Step, View, describe_progress},
};
use purser_protocol::{SkuUuid, chain::Sku};
use purser_service::job::{Approval, Job};
use serde_json::json;

use crate::card;

pub(crate) struct CardHost<'a> {
    job: &'a Job,
    view: View<'a>,
    /// What the call sets out to do.
    title: String,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The plan that was just approved, whose card stands for its recap too.
    approved: Option<Plan>,
    last_step: String,
}

impl<'a> CardHost<'a> {
    pub(crate) fn new(job: &'a Job, view: View<'a>, title: String) -> Self {
        Self { job, view, title, memory: Mutex::default() }
    }

    async fn approves(&self, card: Approval) -> bool {
        self.job.ask(card).await.as_deref() == Some(card::APPROVE)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl DeployHooks for CardHost<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        plan.require_valid_manifest()?;
        Ok(match self.job.ask(card::plan(plan, self.view)).await.as_deref() {
            Some(card::APPROVE) => {
                self.memory().approved = Some(plan.clone());
                Verdict::Confirm
            }
            Some(card::ADD_CREDIT) => Verdict::Fund(plan.funding_offer.clone()),
            _ => Verdict::Cancel,
        })
    }

    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        let was_shown = self.memory().approved.take().is_some_and(|plan| {
            (&plan.recap, &plan.risks, &plan.funding, &plan.fees.ceiling)
                == (&prompt.text, &prompt.risks, &prompt.funding, &prompt.fee_ceiling)
        });
        Ok(was_shown || self.approves(card::confirm(&self.title, prompt, self.view.network)).await)
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let choice = self.job.ask(card::offers(candidates, self.view.network)).await;
        choice
            .map(|label| label.parse().ok())
            .ok_or_else(|| Error::new(ErrorKind::Declined, "declined; nothing was sent"))
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let choice = self.job.ask(card::recovery(failure, options, self.view.network)).await;
        choice.map(|label| label.parse()).transpose()
    }

    fn on_progress(&self, event: &Progress) {
        let step = match describe_progress(event, self.view) {
            Some(Step::Done { done, .. }) => done,
            Some(Step::Waiting(waiting)) => waiting,
            None => return,
        };
        if std::mem::replace(&mut self.memory().last_step, step.clone()) != step {
            self.job.progress(step, json!(event));
        }
    }
}

#[async_trait]
impl Host for CardHost<'_> {
    async fn on_unfinished_work(&self, prompt: &Prompt) -> Result<bool, Error> {
        Ok(self.approves(card::unfinished_work(&self.title, prompt, self.view.network)).await)
    }
}
