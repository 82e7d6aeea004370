//! The host whose every answer comes from the holder of the approval key.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use purser_core::{DeployHooks, Error, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, Verdict};
use purser_protocol::{SkuUuid, chain::Sku};
use purser_service::job::{Approval, Job};
use serde_json::json;

use crate::{card, node::Link, steps};

pub(crate) struct Host<'a> {
    job: &'a Job,
    link: &'a Link,
    title: String,
    /// Added to every plan.
    warning: Option<String>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The plan that was just approved, whose card showed the recap too.
    approved: Option<Plan>,
    last_step: String,
}

impl<'a> Host<'a> {
    pub(crate) fn new(job: &'a Job, link: &'a Link, title: String, warning: Option<String>) -> Self {
        Self { job, link, title, warning, memory: Mutex::default() }
    }

    pub(crate) async fn confirm_unfinished(&self, prompt: &Prompt) -> Result<bool, Error> {
        let mut card = card::confirm("Go on while earlier work is unfinished", prompt, self.link.purser()?.network());
        card.summary = format!(
            "“{}” may finish some of this first, and asks again for anything new.\n{}",
            self.title, card.summary
        );
        Ok(self.approves(card).await)
    }

    async fn approves(&self, card: Approval) -> bool {
        self.job.ask(card).await.as_deref() == Some(card::APPROVE)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl DeployHooks for Host<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        plan.require_valid_manifest()?;
        let mut card = card::plan(plan, self.link.purser()?.network());
        card.warnings.extend(self.warning.clone());
        Ok(match self.job.ask(card).await.as_deref() {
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
        Ok(was_shown || self.approves(card::confirm(&self.title, prompt, self.link.purser()?.network())).await)
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let choice = self.job.ask(card::offers(candidates, self.link.purser()?.network())).await;
        choice
            .map(|label| label.parse().ok())
            .ok_or_else(|| Error::new(purser_core::ErrorKind::Declined, "declined; nothing was sent"))
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let choice = self.job.ask(card::recovery(failure, options, self.link.purser()?.network())).await;
        choice.map(|label| label.parse()).transpose()
    }

    fn on_progress(&self, event: &Progress) {
        let Some(step) = steps::describe(event) else { return };
        if std::mem::replace(&mut self.memory().last_step, step.clone()) != step {
            self.job.progress(step, json!(event));
        }
    }
}
