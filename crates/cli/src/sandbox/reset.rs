//! `purser sandbox reset`.

use purser_native::SqliteJournal;
use purser_sandbox::Sandbox;
use serde_json::json;

use super::{FAILED, folder, unusable};
use crate::{failure::Failure, home::Home};

pub(super) async fn run(home: &Home, json: bool) -> Result<(), Failure> {
    let failed = |error| Failure::failed(FAILED, format!("cannot clear the sandbox's journal records: {error}"));
    // Opened first, so that a journal that cannot be used leaves the chain as it was.
    let path = home.data.join("journal.sqlite3");
    let journal = path.exists().then(|| SqliteJournal::open(&path)).transpose().map_err(failed)?;
    let chain_id = Sandbox::reset(folder(home)).map_err(unusable)?;
    let forgotten = match (&journal, &chain_id) {
        (Some(journal), Some(chain_id)) => journal.forget_chain(chain_id).await.map_err(failed)?,
        _ => 0,
    };
    if json {
        println!("{}", json!({"chainId": chain_id, "journalRecords": forgotten}));
    } else {
        eprintln!("The sandbox is empty. The next command starts a new chain, with a new wallet.");
    }
    Ok(())
}
