//! The host of a claimed plan: a person's own, with the claim told of each question and each yes.

use async_trait::async_trait;
use purser_core::{
    DeployHooks, DeployResult, Error, PartialFailure, Plan, Progress, Prompt, Recovery, RecoveryOption, SecretName,
    SecretValue, Verdict,
};
use purser_operations::Host;
use purser_protocol::{SkuUuid, chain::Sku};

use super::Claim;

pub(super) struct WatchedHost<'a> {
    pub(super) claim: &'a Claim,
    pub(super) host: &'a dyn Host,
}

impl WatchedHost<'_> {
    async fn consent(&self, question: impl Future<Output = Result<bool, Error>>) -> Result<bool, Error> {
        let is_yes = self.claim.ask(question).await?;
        if is_yes {
            self.claim.note_consent()?;
        }
        Ok(is_yes)
    }
}

#[async_trait]
impl DeployHooks for WatchedHost<'_> {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        self.claim.ask(self.host.on_plan(plan)).await
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        self.consent(self.host.on_confirm(recap)).await
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        self.claim.ask(self.host.on_resolve_sku(candidates)).await
    }

    /// A lease is paid for by now, so this question does not expire, and a record that cannot be written stops nothing.
    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        _ = self.claim.note_question();
        let choice = self.host.on_failure(failure, options).await;
        _ = self.claim.note_consent();
        choice
    }

    async fn ask_for_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.host.ask_for_secret(name).await
    }

    fn on_progress(&self, event: &Progress) {
        self.host.on_progress(event);
    }

    fn on_complete(&self, result: &DeployResult) {
        self.host.on_complete(result);
    }
}

#[async_trait]
impl Host for WatchedHost<'_> {
    async fn on_question(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.consent(self.host.on_question(prompt)).await
    }

    async fn on_unfinished_work(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.consent(self.host.on_unfinished_work(prompt)).await
    }

    async fn read_secret(&self, name: &SecretName) -> Result<Option<SecretValue>, Error> {
        self.host.read_secret(name).await
    }
}
