//! `rollback`.

use purser_core::ReleaseResult;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Up, deployed::running};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, Wait},
    text::Screen,
};

/// Puts an app back on the manifest that it ran before.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Rollback {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for Rollback {
    const DECLARATION: &Declaration = &Declaration {
        name: "rollback",
        command: "rollback",
        other_commands: &["revert", "undo"],
        title: "Return an app to its previous version",
        summary: "Go back to the release that ran before",
        description: "Puts a deployed app back on the version that it ran before its last update, and waits until it \
            runs. Stored data is not rolled back. There is no fee. The user is asked first.",
        effect: Effect::Changes { spends: false, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Undo the last update", "rollback hello")],
    };

    type Output = ReleaseResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.wait.options(context)?;
        let lease = self.app.find(context).await?;
        Ok(context.purser.rollback(lease, &context.hooks(), &options).await?)
    }

    fn text(&self, ReleaseResult { result, release, .. }: &Self::Output, context: &Context<'_>) -> Screen {
        let sentence = format!(
            "{} is running release {release}. The next {} deploys its file again, so correct that too",
            context.app(result.lease_uuid),
            context.command::<Up>()
        );
        running(sentence, result, None, context)
    }

    fn headline(&self) -> String {
        self.app.headline("Roll back")
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.result.urls.clone()
    }
}
