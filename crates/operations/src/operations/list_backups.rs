//! `backup ls`.

use purser_core::{AppBackups, BackupSnapshot, SnapshotKind};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::RepositoryArgument,
    text::{Screen, Table, minute},
};

/// Lists the snapshots of an app's data.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct ListBackups {
    #[command(flatten)]
    #[serde(flatten)]
    repository: RepositoryArgument,
}

impl Operation for ListBackups {
    const DECLARATION: &Declaration = &Declaration {
        name: "list_backups",
        command: "backup ls",
        other_commands: &[],
        title: "List an app's snapshots",
        summary: "List the snapshots of an app's data",
        description: "Lists the whole and consistent snapshots in an app's repository, oldest first. Each is of one \
            service's volumes.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See what this folder's app could go back to", "backup ls")],
    };

    type Output = AppBackups;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let repository = self.repository.find(context).await?;
        Ok(context.unless_aborted(context.purser.backups(&repository)).await??)
    }

    fn text(&self, backups: &Self::Output, _: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        match backups.snapshots.is_empty() {
            true => screen.say(format!("There is no snapshot yet in {}.", backups.repository)),
            false => screen.table(snapshot_table(&backups.snapshots)),
        }
        screen
    }
}

pub(super) fn snapshot_table(snapshots: &[BackupSnapshot]) -> Table {
    let row = |snapshot: &BackupSnapshot| {
        let occasion = match (snapshot.kind, &snapshot.tag) {
            (SnapshotKind::Cold, _) => "while stopped",
            (_, Some(_)) => "on request",
            (_, None) => "on time",
        };
        let size = snapshot.bytes.map_or_else(|| "-".to_owned(), |bytes| format!("{} MB", bytes.div_ceil(1_000_000)));
        vec![
            snapshot.id.short().to_owned(),
            minute(snapshot.taken_at),
            snapshot.service.clone(),
            size,
            occasion.to_owned(),
        ]
    };
    Table::new(&["ID", "TIME (UTC)", "SERVICE", "SIZE", "TAKEN"], snapshots.iter().map(row))
}
