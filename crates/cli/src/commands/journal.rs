//! `purser journal`, and getting past a damaged journal.

use purser_core::{Error, Purser};
use purser_native::{SetAside, SqliteJournal};
use serde_json::json;

use super::Context;
use crate::{failure::Failure, output, terminal::Terminal, wiring::Records};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Move a damaged journal to a folder beside it, and start an empty one. A sound journal is left alone
    SetAside,
}

pub(super) fn run(Command::SetAside: Command, context: &Context) -> Result<(), Failure> {
    let set_aside = SqliteJournal::set_aside_if_damaged(context.home.journal_file()).map_err(Error::from)?;
    match &set_aside {
        Some(set_aside) => announce(set_aside),
        None => output::say("The journal is sound, and was left as it is."),
    }
    let folder = set_aside.map(|set_aside| set_aside.folder.to_string_lossy().into_owned());
    context.print(&json!({"setAsideIn": folder}), String::new)
}

/// Connects for a command that ends an app. That app is billed until it ends, so a damaged journal must not stop it.
pub(super) async fn connect_despite_damage(context: &Context) -> Result<(Purser, Terminal), Failure> {
    let path = context.home.journal_file();
    if let Some(set_aside) = SqliteJournal::set_aside_if_file_is_damaged(&path).map_err(Error::from)? {
        announce(&set_aside);
    }
    let (purser, terminal) = context.connect(Records::Kept)?;
    if purser.history().await.is_err_and(|error| error.is_journal_damaged())
        && let Some(set_aside) = SqliteJournal::set_aside_if_damaged(&path).map_err(Error::from)?
    {
        announce(&set_aside);
    }
    // A lost transaction may yet create or close this very app's lease, so the app is looked for only afterwards.
    terminal.finish(purser.wait_out_lost_journal(&terminal, &terminal.options())).await?;
    Ok((purser, terminal))
}

fn announce(SetAside { folder, damage, .. }: &SetAside) {
    output::warn(format!(
        "{damage}\n  \
         It is now in {}, and an empty journal takes its place.\n  \
         Work that it had open cannot be resumed: `purser ls` shows every lease that is still open.\n  \
         Any daily limits count as used up for 24 hours.",
        output::path(folder)
    ));
}
