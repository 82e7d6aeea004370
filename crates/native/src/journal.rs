//! The journal, in SQLite.

use std::{
    error::Error,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use purser_core::{Entry, Journal, Lock, Scope, Selection, StorageError};
use rusqlite::{Connection, OpenFlags, params};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::files::{self, shown};

/// "purs", which tells a journal from another program's database.
const APPLICATION_ID: i32 = 0x7075_7273;

const VERSION: i32 = 1;

const SCHEMA: &str = "
    CREATE TABLE entries (
        position INTEGER PRIMARY KEY,
        chain_id TEXT NOT NULL,
        signer TEXT NOT NULL,
        id TEXT NOT NULL,
        open INTEGER NOT NULL,
        document TEXT NOT NULL,
        UNIQUE (chain_id, signer, id)
    ) STRICT;
    CREATE INDEX open_entries ON entries (chain_id, signer) WHERE open;
";

/// A [`Journal`] in one SQLite file, which any number of processes on one machine can share.
///
/// Its locks are the operating system's, on empty files in the folder `<file>.locks`. Every file is 0600.
#[derive(Clone, Debug)]
pub struct SqliteJournal {
    path: PathBuf,
    locks: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

impl SqliteJournal {
    /// Opens the journal at `path`, and creates it and its folder if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StorageError> {
        let path = path.as_ref();
        Self::try_open(path).map_err(|cause| failure("open", path, &*cause))
    }

    fn try_open(path: &Path) -> Result<Self, Box<dyn Error>> {
        files::create_folder(files::folder_of(path))?;
        // Closing any handle on a file drops SQLite's locks on it, so an existing one must not be opened here.
        match files::options().create_new(true).open(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        // Every spelling of the path must lead to the same locks.
        let path = fs::canonicalize(path)?;
        if !path.is_file() {
            return Err("it is not a file".into());
        }
        let locks = path.with_added_extension("locks");
        files::create_folder(&locks)?;

        // SQLite does not wait for its turn to change the journal mode, so openers take turns.
        let turn = LockFile::open(&locks.join("open"))?;
        turn.0.lock()?;
        let connection = connect(&path)?;
        // SQLite gives side files the journal's mode, which a copy or a restore may have loosened.
        for suffix in ["", "-wal", "-shm"] {
            let mut file = path.clone().into_os_string();
            file.push(suffix);
            match files::restrict(file.as_ref()) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(Self { path, locks, connection: Arc::new(Mutex::new(connection)) })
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
        let connection = self.connection.clone().lock_owned().await;
        let done = files::blocking(move || work(&connection).map_err(io::Error::other));
        done.await.map_err(|cause| failure(verb, &self.path, &cause))
    }
}

fn connect(path: &Path) -> Result<Connection, Box<dyn Error>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    let identity = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                    FROM pragma_application_id, pragma_user_version";
    let is_new = match connection.query_row(identity, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => true,
        (APPLICATION_ID, VERSION, _) => false,
        (APPLICATION_ID, version, _) if version > VERSION => {
            return Err(format!("it has format {version}, and this purser knows {VERSION}; upgrade purser").into());
        }
        _ => return Err("it is another program's database; choose another place for the journal".into()),
    };
    // An open entry holds a manifest's secrets, which must not linger in free pages once it is replaced.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;",
    )?;
    if is_new {
        connection.execute_batch(&format!(
            "BEGIN IMMEDIATE; {SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
        ))?;
    }
    Ok(connection)
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        let key = serde_json::json!([scope.chain_id, scope.signer, name]).to_string();
        let failed = |cause: io::Error| failure("lock", &self.path, &cause);
        let file = LockFile::open(&self.locks.join(hex::encode(Sha256::digest(key)))).map_err(failed)?;
        match file.0.try_lock() {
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
        let filter = match selection {
            Selection::Open => "AND open",
            Selection::All => "",
        };
        let sql = format!(
            "SELECT id, open, document FROM entries WHERE chain_id = ? AND signer = ? {filter} ORDER BY position"
        );
        self.run("read", move |connection| {
            let mut statement = connection.prepare(&sql)?;
            let rows = statement.query_map(key, |row| <(String, bool, String)>::try_from(row))?;
            rows.map(|row| row.map(|(id, open, document)| Entry::new(id, open, document))).collect()
        })
        .await
    }
}

/// These files are never removed: two processes could then lock different files of one name.
struct LockFile(File);

impl LockFile {
    fn open(path: &Path) -> io::Result<Self> {
        files::options().create(true).open(path).map(Self)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the handle.
        _ = self.0.unlock();
    }
}

fn failure(verb: &str, path: &Path, cause: &dyn Error) -> StorageError {
    StorageError::new(format!("cannot {verb} the journal {}: {cause}", shown(path)))
}
