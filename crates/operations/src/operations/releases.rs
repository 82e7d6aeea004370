//! `releases`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::AppArgument, text::Screen};

/// Lists what was deployed to an app, and when.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Releases {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

impl Operation for Releases {
    const DECLARATION: &Declaration = &Declaration {
        name: "releases",
        command: "releases",
        other_commands: &["versions", "revisions"],
        title: "List an app's versions",
        summary: "List what was deployed to an app, and when",
        description: "Lists the versions of a deployed app, oldest first, each with its images and whether it worked. \
            Environment variables are never included.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See what `rollback` would go back to", "releases hello")],
    };

    type Output = Vec<u64>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lease = self.app.find(context).await?;
        let all = context.purser.inspect().await?.hosted(lease).await?.releases().await?;
        Ok(all.iter().map(|release| release.version).collect())
    }

    fn text(&self, releases: &Self::Output, _: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        releases.iter().for_each(|release| screen.data(release.to_string()));
        screen
    }
}
