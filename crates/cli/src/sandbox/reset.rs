//! `purser sandbox reset`.

use std::path::Path;

use purser_native::SqliteJournal;
use purser_sandbox::Sandbox;
use serde_json::json;

use super::{Containers, FAILED, folder, unusable};
use crate::{failure::Failure, home::Home, output};

pub(super) async fn run(home: &Home, json: bool) -> Result<(), Failure> {
    let failed = |error| Failure::failed(FAILED, format!("cannot clear the sandbox's journal records: {error}"));
    // Opened first, so that a journal that cannot be used leaves the chain as it was.
    let path = home.journal_file();
    let journal = path.exists().then(|| SqliteJournal::open(&path)).transpose().map_err(purser_core::Error::from)?;
    let containers = Containers::choose()?;
    let out_of_reach = Sandbox::engines(folder(home))
        .into_iter()
        .filter(|socket| containers.engine().is_none_or(|engine| engine.socket() != Path::new(socket)));
    let chain_id = Sandbox::reset(folder(home)).map_err(unusable)?;
    let forgotten = match (&journal, &chain_id) {
        (Some(journal), Some(chain_id)) => journal.forget_chain(chain_id).await.map_err(failed)?,
        _ => 0,
    };
    // The store goes first. If this is cut short, the next command with the engine removes the rest.
    let removed = match containers.engine() {
        Some(engine) => engine.clear(folder(home)).await.map_err(|error| unusable(error).hint("reset it again"))?,
        None => 0,
    };
    for socket in out_of_reach {
        let socket = output::path(Path::new(&socket));
        output::warn(format!("containers or volumes remain at {socket}; reset again with that engine to remove them"));
    }
    if json {
        println!("{}", json!({"chainId": chain_id, "journalRecords": forgotten}));
    } else {
        if removed > 0 {
            eprintln!("Removed its containers, volumes and networks: {removed} in all.");
        }
        eprintln!("The sandbox is empty. The next command starts a new chain, with a new wallet.");
    }
    Ok(())
}
