//! A connection to a journal's file, and what can be wrong with that file.

use std::{fs, io, path::Path, time::Duration};

use purser_core::{StorageError, StorageFault};
use purser_protocol::text::clean_to;
use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

use super::{place::Place, search::creation_of_indexes};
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

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    identity: FileIdentity,
}

impl Database {
    /// Creates the file if there is none.
    pub(super) fn open(place: &Place) -> Result<Self, Fault> {
        let _turn = place.take_turn_to_open()?;
        refuse_emptied(place)?;
        // Closing any handle on a file drops SQLite's locks on it, so an existing one must not be opened here.
        match files::options().create_new(true).open(&place.file) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let identity = identity_of(&place.file)?;
        let database =
            Self { connection: Connection::open_with_flags(&place.file, OpenFlags::SQLITE_OPEN_READ_WRITE)?, identity };
        database.connection.busy_timeout(Duration::from_secs(30))?;
        database.leave_files_as_they_are(true)?;
        database.set_up()?;
        database.leave_files_as_they_are(false)?;
        // SQLite gives side files the journal's mode, which a copy or a restore may have loosened.
        for file in place.files() {
            match files::restrict(&file) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(database)
    }

    fn set_up(&self) -> Result<(), Fault> {
        let number = |sql: &str| self.connection.query_row(sql, [], |row| row.get::<_, i32>(0));
        // These two are in the file's header, so a newer journal is known as one even if its tables cannot be read.
        let is_new = match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
            (APPLICATION_ID, VERSION) => false,
            (APPLICATION_ID, version) if version > VERSION => {
                let cause = format!("it has format {version}, and this purser knows {VERSION}; upgrade purser");
                return Err(Fault { kind: StorageFault::Newer, cause });
            }
            (APPLICATION_ID, version) => return Err(Fault::damaged(format!("there is no format {version}"))),
            (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => true,
            _ => {
                return Err(Fault {
                    kind: StorageFault::Foreign,
                    cause: "it is another program's database".to_owned(),
                });
            }
        };
        // An open entry holds a manifest's secrets, which must not linger in free pages once it is replaced.
        self.connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;",
        )?;
        if is_new {
            let indexes = creation_of_indexes();
            self.connection.execute_batch(&format!(
                "BEGIN IMMEDIATE; {SCHEMA} {indexes}
                 PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
            ))?;
        }
        self.connection.prepare("SELECT position, chain_id, signer, id, open, document FROM entries")?;
        Ok(())
    }

    pub(super) fn is_at(&self, path: &Path) -> bool {
        identity_of(path).is_ok_and(|identity| identity == self.identity)
    }

    pub(super) fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        let outcome = work(&self.connection).map_err(Fault::from);
        if outcome.as_ref().is_err_and(Fault::is_damage) {
            self.leave_files_as_they_are(true)?;
        }
        outcome
    }

    /// As it closes, SQLite copies its log into the database and deletes the log. Where the database is damaged, that
    /// log may be what a person can still recover records from.
    pub(super) fn leave_files_as_they_are(&self, is_on: bool) -> Result<(), Fault> {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_on)?;
        Ok(())
    }
}

/// SQLite would take a journal that has lost all of its bytes for a new one, and delete the log that it finds beside it.
fn refuse_emptied(place: &Place) -> Result<(), Fault> {
    let size = |path: &Path| fs::metadata(path).ok().map(|found| found.len());
    let has_log = size(&place.with_suffix("-wal")).is_some_and(|size| size > 0);
    match size(&place.file) {
        None if has_log => Err(Fault::damaged("it is missing, and its `-wal` file is not")),
        Some(0) if has_log || place.has_been_used()? => Err(Fault::damaged("it has been emptied")),
        _ => Ok(()),
    }
}

/// A device and an inode.
type FileIdentity = (u64, u64);

#[cfg(unix)]
fn identity_of(path: &Path) -> io::Result<FileIdentity> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|found| (found.dev(), found.ino()))
}

/// Windows does not let a file be moved while SQLite has it open.
#[cfg(not(unix))]
fn identity_of(path: &Path) -> io::Result<FileIdentity> {
    fs::metadata(path).map(|_| (0, 0))
}

/// Why a step failed, before it is said which step and which journal.
pub(super) struct Fault {
    pub(super) kind: StorageFault,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn damaged(cause: impl Into<String>) -> Self {
        Self { kind: StorageFault::Damaged, cause: cause.into() }
    }

    pub(super) fn is_damage(&self) -> bool {
        self.kind == StorageFault::Damaged
    }

    pub(super) fn explain(self, verb: &str, path: &Path) -> StorageError {
        // SQLite can quote the damaged bytes.
        let (path, cause) = (shown(path), clean_to(&self.cause, 300));
        let message = match self.kind {
            StorageFault::Damaged => format!("the journal {path} is damaged: {cause}"),
            _ => format!("cannot {verb} the journal {path}: {cause}"),
        };
        StorageError::of(self.kind, message)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self { kind: StorageFault::Unavailable, cause: error.to_string() }
    }
}

impl From<StorageError> for Fault {
    fn from(error: StorageError) -> Self {
        Self { kind: error.fault(), cause: error.to_string() }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let is_damage = match error.sqlite_error_code() {
            // SQLite has no code of its own for a table or a column that is missing. Our statements are fixed, so the
            // general one can only mean that the file is not what we wrote.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => true,
            Some(_) => false,
            // What is left is a column that is missing or holds a value of the wrong type.
            None => true,
        };
        let kind = if is_damage { StorageFault::Damaged } else { StorageFault::Unavailable };
        Self { kind, cause: error.to_string() }
    }
}
