//! Opening the data folder: its lock, and the database's format.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use rusqlite::Connection;

use crate::StartError;

pub(super) const DATABASE: &str = "sessions.sqlite";
const FORMAT: i64 = 1;

const SCHEMA: &str = "
    CREATE TABLE sessions (id TEXT PRIMARY KEY, running INTEGER NOT NULL, updated INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE INDEX sessions_by_age ON sessions (updated);
    CREATE TABLE turns (session TEXT NOT NULL, number INTEGER NOT NULL, summary TEXT NOT NULL,
        PRIMARY KEY (session, number));
    CREATE TABLE pieces (session TEXT NOT NULL, first_id INTEGER NOT NULL, part INTEGER NOT NULL,
        last_id INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (session, first_id, part));";

pub(super) fn lock(folder: &Path) -> Result<File, StartError> {
    let failed = |cause| StartError::storage(folder, cause);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    let lock = File::options().create(true).truncate(false).write(true).mode(0o600).open(folder.join("lock"));
    let lock = lock.map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StartError::AlreadyRunning { folder: folder.to_owned() }),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
    }
}

pub(super) fn open(folder: &Path) -> Result<Connection, StartError> {
    let failed = |cause| StartError::storage(folder, cause);
    let db = Connection::open(folder.join(DATABASE)).map_err(failed)?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)? {
        // An empty file has nothing to lose, so making it need not wait for the disk.
        0 => db
            .execute_batch(&format!(
                "PRAGMA page_size = 8192; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
                 BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
            ))
            .map_err(failed)?,
        FORMAT => {}
        found => return Err(StartError::NewerFormat { folder: folder.to_owned(), found }),
    }
    // A commit reaches the operating system but does not wait for the disk, so it survives the death of this process.
    // The writer checkpoints only to rewind the write-ahead log, by when the background thread has copied most of it.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 83886080;",
    )
    .map_err(failed)?;
    Ok(db)
}
