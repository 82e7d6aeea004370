//! `purser journal`, and getting past a damaged journal.

use purser_core::{Error, Purser};
use purser_native::{SetAside, SqliteJournal};
use serde_json::json;

use crate::{
    failure::Failure,
    invocation::Invocation,
    output,
    terminal::Terminal,
    wiring::{Identity, Records},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Move a damaged journal to a folder beside it, and start an empty one. A sound journal is left alone
    SetAside,
}

pub(super) fn run(Command::SetAside: Command, invocation: &Invocation) -> Result<(), Failure> {
    let set_aside = SqliteJournal::set_aside_if_damaged(invocation.home.journal_file()).map_err(Error::from)?;
    match &set_aside {
        Some(set_aside) => announce(set_aside),
        None => output::say("The journal is sound, and was left as it is."),
    }
    let folder = set_aside.map(|set_aside| set_aside.folder.to_string_lossy().into_owned());
    invocation.print(&json!({"setAsideIn": folder}), String::new)
}

/// Connects for a command that ends an app. That app is billed until it ends, so a damaged journal must not stop it.
pub(crate) async fn connect_despite_damage(identity: Identity, invocation: &Invocation) -> Result<Purser, Failure> {
    let path = invocation.home.journal_file();
    if let Some(set_aside) = SqliteJournal::set_aside_if_file_is_damaged(&path).map_err(Error::from)? {
        announce(&set_aside);
    }
    let purser = invocation.connect_as(identity, Records::Kept)?;
    if purser.history().await.is_err_and(|error| error.is_journal_damaged())
        && let Some(set_aside) = SqliteJournal::set_aside_if_damaged(&path).map_err(Error::from)?
    {
        announce(&set_aside);
    }
    // A lost transaction may yet create or close this very app's lease, so the app is looked for only afterwards.
    wait_out_lost_journal(&Terminal::new(&purser, &invocation.globals)).await?;
    Ok(purser)
}

async fn wait_out_lost_journal(terminal: &Terminal<'_>) -> Result<(), Failure> {
    let context = terminal.context();
    terminal.finish(context.purser.wait_out_lost_journal(&context.hooks(), &context.options)).await
}

fn announce(SetAside { folder, damage, .. }: &SetAside) {
    output::warn(format!(
        "{damage}\n\
         It is now in {}, and an empty journal takes its place.\n\
         Work that it had open cannot be resumed: `purser ls` shows every lease that is still open.\n\
         Any daily limits count as used up for 24 hours.",
        output::path(folder)
    ));
}
