//! Who answers an operation's questions.

use async_trait::async_trait;
use purser_core::{DeployHooks, Error, FlowHooks, Policy, Progress, Prompt, SecretName, SecretValue};

/// A person, or the rules that a person wrote. A deploy asks `on_plan` and then `on_confirm`.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Host: DeployHooks {
    /// Answers the one question of any other change. No plan was shown before it.
    async fn on_question(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.on_confirm(prompt).await
    }

    /// Says whether a model's call may go ahead while the journal has this work open, which it may finish first.
    async fn on_unfinished_work(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.on_question(prompt).await
    }

    /// Takes the new value of a secret from a person, where that can be done without anyone else seeing it.
    async fn read_secret(&self, _name: &SecretName) -> Result<Option<SecretValue>, Error> {
        Ok(None)
    }
}

impl Host for Policy {}

/// A host, as the hooks of a flow that is not a deploy.
#[derive(Clone, Copy)]
pub struct Questions<'a>(pub(crate) &'a dyn Host);

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<R> FlowHooks<R> for Questions<'_> {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.0.on_question(prompt).await
    }

    fn on_progress(&self, event: &Progress) {
        self.0.on_progress(event);
    }
}
