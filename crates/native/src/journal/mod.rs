//! The journal, in SQLite.

mod database;
mod place;
mod search;
mod set_aside;

use std::{fs::TryLockError, io, path::Path, sync::Arc};

use async_trait::async_trait;
use database::{Database, Fault};
use jiff::Timestamp;
use place::Place;
use purser_core::{Entry, Journal, JournalSearch, Lock, Scope, Selection, StorageError};
use rusqlite::{Connection, Row, params};
pub use set_aside::SetAside;
use tokio::sync::Mutex;

use crate::files;

/// A [`Journal`] in one SQLite file, which any number of processes on one machine can share.
///
/// Its locks are the operating system's, on empty files in the folder `<file>.locks`. Every file is 0600.
#[derive(Clone, Debug)]
pub struct SqliteJournal {
    place: Arc<Place>,
    database: Arc<Mutex<OpenDatabase>>,
}

/// A connection that is closed only while no process is setting the journal aside.
///
/// SQLite deletes `<file>-wal` by name as it closes. It first checks that the file has not been moved, but if the move
/// came between the two steps, it would delete the log of the new journal.
#[derive(Debug)]
struct OpenDatabase {
    place: Arc<Place>,
    database: Option<Database>,
}

impl SqliteJournal {
    /// Opens the journal at `path`, and creates it and its folder if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StorageError> {
        let path = path.as_ref();
        let open = || {
            let place = Arc::new(Place::prepare(path)?);
            let mut database = OpenDatabase { place: place.clone(), database: None };
            database.run(|_| Ok(()))?;
            Ok(Self { place, database: Arc::new(Mutex::new(database)) })
        };
        open().map_err(|fault: Fault| fault.explain("open", path))
    }

    /// Deletes every entry of a chain, as when a sandbox is reset, and answers how many there were.
    #[doc(hidden)]
    pub async fn forget_chain(&self, chain_id: &str) -> Result<usize, StorageError> {
        let chain_id = chain_id.to_owned();
        let sql = "DELETE FROM entries WHERE chain_id = ?1 OR instr(chain_id, ?1 || '#') = 1";
        self.run("write", move |connection| connection.execute(sql, [chain_id])).await
    }

    async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StorageError> {
        // Taken before the hand-over, so that a write whose caller gave up cannot land after a later one.
        let mut database = self.database.clone().lock_owned().await;
        let done = files::blocking(move || Ok(database.run(work))).await;
        done.unwrap_or_else(|error| Err(error.into())).map_err(|fault| fault.explain(verb, &self.place.file))
    }
}

impl OpenDatabase {
    /// Another process may have set the journal aside since the last step. A record that went on into the old file
    /// would be seen by nobody, so each step uses the file that is in the journal's place now.
    fn run<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        let _in_place = self.place.keep_in_place()?;
        let database = match self.database.take() {
            Some(database) if database.is_at(&self.place.file) => database,
            _ => Database::open(&self.place)?,
        };
        self.database.insert(database).run(work)
    }
}

impl Drop for OpenDatabase {
    fn drop(&mut self) {
        let _in_place = self.place.keep_in_place();
        self.database = None;
    }
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        let failed = |cause: io::Error| Fault::from(cause).explain("lock", &self.place.file);
        let file = self.place.lock_file_for(scope, name).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        let (scope, entry) = (scope.clone(), entry.clone());
        let sql = "INSERT INTO entries (chain_id, signer, id, open, document) VALUES (?, ?, ?, ?, ?)
                   ON CONFLICT (chain_id, signer, id) DO UPDATE SET open = excluded.open, document = excluded.document";
        self.run("write", move |connection| {
            let values = params![scope.chain_id, scope.signer.to_string(), entry.id, entry.open, entry.document];
            connection.execute(sql, values).map(drop)
        })
        .await
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        let key = [scope.chain_id.clone(), scope.signer.to_string()];
        let selected = match selection {
            Selection::Open => "INDEXED BY open_entries WHERE open AND",
            Selection::All => "WHERE",
        };
        let sql =
            format!("SELECT id, open, document FROM entries {selected} chain_id = ? AND signer = ? ORDER BY position");
        self.run("read", move |connection| connection.prepare(&sql)?.query_map(key, entry_of)?.collect()).await
    }

    async fn search(&self, scope: &Scope, search: JournalSearch) -> Result<Vec<Entry>, StorageError> {
        let searched = scope.clone();
        match self.run("read", move |connection| search::search_entries(connection, &searched, &search)).await? {
            Some(entries) => Ok(entries),
            None => self.read(scope, Selection::All).await,
        }
    }

    async fn last_loss(&self) -> Result<Option<Timestamp>, StorageError> {
        let place = self.place.clone();
        let found = files::blocking(move || set_aside::last_loss(&place)).await;
        found.map_err(|cause| Fault::from(cause).explain("read", &self.place.file))
    }
}

fn entry_of(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let (id, open, document) = <(String, bool, String)>::try_from(row)?;
    Ok(Entry::new(id, open, document))
}
