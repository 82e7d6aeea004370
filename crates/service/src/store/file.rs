//! Opening the data folder: its lock, and the database's format.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use rusqlite::Connection;

use crate::{
    StartError,
    platform::{make_private_folder, open_private_file},
};

pub(super) const DATABASE: &str = "sessions.sqlite";

/// Each takes the database to the next format, the first from an empty file to format 1. A released one never changes.
const MIGRATIONS: [&str; 2] = [
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, running INTEGER NOT NULL, updated INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE INDEX sessions_by_age ON sessions (updated);
    CREATE TABLE turns (session TEXT NOT NULL, number INTEGER NOT NULL, summary TEXT NOT NULL,
        PRIMARY KEY (session, number));
    CREATE TABLE pieces (session TEXT NOT NULL, first_id INTEGER NOT NULL, part INTEGER NOT NULL,
        last_id INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (session, first_id, part));",
    // A prompt has `queued` while it waits, `number` and `after` once its turn has begun, and an end once that is over.
    "CREATE TABLE prompts (place INTEGER PRIMARY KEY, turn_id TEXT NOT NULL UNIQUE, session TEXT NOT NULL,
        key BLOB, fingerprint BLOB, number INTEGER, after INTEGER, end_id INTEGER, end_part INTEGER, queued TEXT,
        UNIQUE (session, key));
    CREATE INDEX queued_prompts ON prompts (session, place) WHERE queued IS NOT NULL;",
];
const FORMAT: i64 = MIGRATIONS.len() as i64;

pub(super) fn lock(folder: &Path) -> Result<File, StartError> {
    let failed = |cause| StartError::storage(folder, cause);
    make_private_folder(folder).map_err(failed)?;
    let lock = open_private_file(&folder.join("lock")).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StartError::AlreadyRunning { folder: folder.to_owned() }),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
    }
}

pub(super) fn open(folder: &Path) -> Result<Connection, StartError> {
    let failed = |cause| StartError::storage(folder, cause);
    let db = Connection::open(folder.join(DATABASE)).map_err(failed)?;
    let found: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    let missing = usize::try_from(found).ok().and_then(|found| MIGRATIONS.get(found..));
    let missing = missing.ok_or_else(|| StartError::NewerFormat { folder: folder.to_owned(), found })?.concat();
    if found == 0 {
        // An empty file has nothing to lose, so making it need not wait for the disk.
        db.execute_batch("PRAGMA page_size = 8192; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;")
            .map_err(failed)?;
    }
    if found < FORMAT {
        db.execute_batch(&format!("BEGIN; {missing} PRAGMA user_version = {FORMAT}; COMMIT;")).map_err(failed)?;
    }
    // A commit reaches the operating system but does not wait for the disk, so it survives the death of this process.
    // The worker decides when to checkpoint. SQLite's own checkpoint is there for the writes that it does not count.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16384; PRAGMA journal_size_limit = 134217728;",
    )
    .map_err(failed)?;
    Ok(db)
}
