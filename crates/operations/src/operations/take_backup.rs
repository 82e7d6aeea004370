//! `backup now`.

use purser_core::BackupResult;
use schemars::JsonSchema;
use serde::Deserialize;

use super::list_backups::snapshot_table;
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{AppArgument, Wait},
    text::Screen,
};

/// Has an app take a snapshot of its data.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct TakeBackup {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for TakeBackup {
    const DECLARATION: &Declaration = &Declaration {
        name: "take_backup",
        command: "backup now",
        other_commands: &[],
        title: "Back up an app now",
        summary: "Restart an app, and have it take a snapshot of its data",
        description: "Has a running app with `x-purser.backup` take a snapshot of its data, and waits until its \
            repository has it. All services restart first. There is no fee. The user is asked first.",
        effect: Effect::Changes { spends: false, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[("Take a snapshot before a risky change", "backup now shop")],
    };

    type Output = BackupResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.wait.options(context)?;
        let lease = self.app.find(context).await?;
        Ok(context.purser.take_backup(lease, &context.hooks(), &options).await?)
    }

    fn text(&self, taken: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        screen.say(format!("{} is backed up.", context.app(taken.lease_uuid)));
        screen.table(snapshot_table(&taken.snapshots));
        screen
    }

    fn headline(&self) -> String {
        self.app.headline("Back up")
    }
}
