//! Telling whoever approves a plan something that the plan itself must not hold.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Derivation, DerivedImage, Error, PartialFailure, Plan, Progress, Prompt, Recovery,
    RecoveryOption, SecretName, SecretValue, Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};

/// A host whose plans also warn of how the spec was read, until an answer replaces that spec.
pub struct WarningHost<'a> {
    host: &'a dyn DeployHooks,
    warnings: Vec<String>,
    is_spec_replaced: AtomicBool,
    has_seen_sole_lease: AtomicBool,
}

impl<'a> WarningHost<'a> {
    /// Adds these warnings to each plan that `host` is asked about.
    pub fn new(host: &'a dyn DeployHooks, warnings: Vec<String>) -> Self {
        Self { host, warnings, is_spec_replaced: AtomicBool::new(false), has_seen_sole_lease: AtomicBool::new(false) }
    }

    /// Whether the last plan showed that the app has no lease but the one that it deploys to.
    pub(crate) fn has_seen_sole_lease(&self) -> bool {
        self.has_seen_sole_lease.load(Ordering::Relaxed)
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl DeployHooks for WarningHost<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        self.has_seen_sole_lease.store(plan.replaces.is_empty(), Ordering::Relaxed);
        let mut plan = plan.clone();
        if !self.is_spec_replaced.load(Ordering::Relaxed) {
            self.warnings.iter().for_each(|warning| plan.add_file_warning(warning));
        }
        let verdict = self.host.on_plan(&plan).await?;
        self.is_spec_replaced.fetch_or(matches!(verdict, Verdict::ReplaceSpec(_)), Ordering::Relaxed);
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

    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.host.ask_for_secret(name).await
    }

    async fn derive_image(&self, derivation: &Derivation) -> Result<DerivedImage, Error> {
        self.host.derive_image(derivation).await
    }

    fn on_progress(&self, event: &Progress) {
        self.host.on_progress(event);
    }

    fn on_complete(&self, result: &DeployResult) {
        self.host.on_complete(result);
    }
}
