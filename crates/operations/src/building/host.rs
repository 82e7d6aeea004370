//! A deploy's hooks, with what builds add to them.

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Derivation, DerivedImage, Error, PartialFailure, Plan, Progress, Prompt, Recovery,
    RecoveryOption, SecretName, SecretValue, Verdict,
};
use purser_protocol::{SkuUuid, chain::Sku};

use super::{Builder, lock};

/// A host that pushes builds once their plan is approved, and gives images to a spec that an answer puts in.
pub(crate) struct BuildingHost<'a> {
    pub(crate) host: &'a dyn DeployHooks,
    pub(crate) builder: &'a Builder<'a>,
}

#[async_trait]
impl DeployHooks for BuildingHost<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        match self.host.on_plan(plan).await? {
            Verdict::ReplaceSpec(spec) => Ok(Verdict::ReplaceSpec(Box::new(self.builder.resolve(*spec).await?))),
            verdict => Ok(verdict),
        }
    }

    async fn push_build(&self, image: &str) -> Result<(), Error> {
        self.builder.push(image).await
    }

    async fn derive_image(&self, derivation: &Derivation) -> Result<DerivedImage, Error> {
        self.builder.derive(derivation).await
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

    /// A secret is asked for before a build is searched, and the deploy then gets the same answer.
    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        if let Some(value) = lock(&self.builder.answers).get(name) {
            return Ok(Some(value.clone()));
        }
        let answer = self.host.ask_for_secret(name).await?;
        lock(&self.builder.answers).extend(answer.clone().map(|value| (name.clone(), value)));
        Ok(answer)
    }

    fn on_progress(&self, event: &Progress) {
        self.host.on_progress(event);
    }

    fn on_complete(&self, result: &DeployResult) {
        self.host.on_complete(result);
    }
}
