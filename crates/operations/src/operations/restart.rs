//! `restart`.

use purser_core::ReleaseResult;
use schemars::JsonSchema;
use serde::Deserialize;

use super::deployed::running;
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, Wait},
    text::Screen,
};

/// Recreates an app's containers, keeping their volumes.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Restart {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for Restart {
    const DECLARATION: &Declaration = &Declaration {
        name: "restart",
        command: "restart",
        other_commands: &["reboot"],
        title: "Restart an app",
        summary: "Recreate an app's containers, keeping their volumes",
        description: "Recreates a deployed app's containers, unchanged, and waits until it runs again. It is briefly \
            down, and loses what it kept outside its volumes. There is no fee. The user is asked first.",
        effect: Effect::Changes { spends: false, destroys: false, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Restart an app, and wait up to two minutes for it", "restart hello --wait 2m")],
    };

    type Output = ReleaseResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.wait.options(context)?;
        let lease = self.app.find(context).await?;
        Ok(context.purser.restart(lease, &context.hooks(), &options).await?)
    }

    fn text(&self, ReleaseResult { result, release, .. }: &Self::Output, context: &Context<'_>) -> Screen {
        running(format!("{} is running release {release}", context.app(result.lease_uuid)), result, None, context)
    }

    fn headline(&self) -> String {
        self.app.headline("Restart")
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.result.urls.clone()
    }
}
