//! Fitting a call's one host to each flow.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Error, FlowHooks, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption,
    Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};

/// A host, for a flow that asks only for confirmation.
pub(crate) struct Confirming<'a>(pub(crate) &'a dyn DeployHooks);

#[async_trait]
impl<R> FlowHooks<R> for Confirming<'_> {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.0.on_confirm(prompt).await
    }

    fn on_progress(&self, event: &Progress) {
        self.0.on_progress(event);
    }
}

/// A host whose plans also carry warnings about how the spec was read, and whose edits are noted.
pub(crate) struct Deploying<'a> {
    host: &'a dyn DeployHooks,
    warnings: Vec<String>,
    is_replaced: AtomicBool,
    is_edited: AtomicBool,
}

impl<'a> Deploying<'a> {
    pub(crate) fn new(host: &'a dyn DeployHooks, warnings: Vec<String>) -> Self {
        Self { host, warnings, is_replaced: AtomicBool::new(false), is_edited: AtomicBool::new(false) }
    }

    /// Whether an answer has changed the spec.
    pub(crate) fn is_edited(&self) -> bool {
        self.is_edited.load(Ordering::Relaxed) || self.is_replaced.load(Ordering::Relaxed)
    }

    fn add_to(&self, mut plan: Plan) -> Plan {
        if !self.is_replaced.load(Ordering::Relaxed) {
            plan.text.extend(self.warnings.iter().map(|warning| format!("\nwarning: {warning}")));
            plan.warnings.extend(self.warnings.iter().cloned());
        }
        plan
    }
}

#[async_trait]
impl DeployHooks for Deploying<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        let verdict = self.host.on_plan(&self.add_to(plan.clone())).await?;
        self.is_replaced.fetch_or(matches!(verdict, Verdict::ReplaceSpec(_)), Ordering::Relaxed);
        self.is_edited.fetch_or(matches!(verdict, Verdict::EditEnv { .. }), Ordering::Relaxed);
        Ok(verdict)
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        self.host.on_confirm(recap).await
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        self.host.on_resolve_sku(candidates).await
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        self.host.on_failure(failure, options).await
    }

    fn on_progress(&self, event: &Progress) {
        self.host.on_progress(event);
    }

    fn on_complete(&self, result: &DeployResult) {
        self.host.on_complete(result);
    }
}

/// The host of a tool that only reads, which is asked nothing.
pub(crate) struct Watching<'a>(pub(crate) &'a dyn DeployHooks);

#[async_trait]
impl DeployHooks for Watching<'_> {
    async fn on_plan(&self, _: &Plan) -> Result<Verdict, Error> {
        Ok(Verdict::Cancel)
    }

    async fn on_confirm(&self, _: &Prompt) -> Result<bool, Error> {
        Ok(false)
    }

    fn on_progress(&self, event: &Progress) {
        self.0.on_progress(event);
    }
}
