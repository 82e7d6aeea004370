//! The store as one SQLite table. Each request is one transaction, so processes can share the file.

use std::{
    cell::OnceCell,
    fs::{self, DirBuilder, File, OpenOptions},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OptionalExtension};

use super::{Entry, Span, Store};
use crate::SandboxError;

/// Version 2 adds kinds of record, and fields with defaults. So version 1 is read as it is, and only relabelled, to
/// keep out a release that would take the additions for damage.
const VERSION: u32 = 2;
const FILE: &str = "state.sqlite";

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
    failure: OnceCell<SandboxError>,
}

impl Sqlite {
    pub(crate) fn open(dir: &Path) -> Result<Self, SandboxError> {
        let path = dir.join(FILE);
        // SQLite does not wait for another process while it switches a new file to WAL.
        let _lock = lock(dir).map_err(|error| unusable(dir, &error))?;
        // Closing any descriptor of a database drops this process's locks on it, so only a new one is opened.
        match private().create_new(true).open(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(unusable(&path, &error)),
            _ => {}
        }
        let failed = |error| classify(&path, error);
        let connection = Connection::open(&path).map_err(failed)?;
        connection.busy_timeout(Duration::from_secs(30)).map_err(failed)?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
        if found > VERSION {
            return Err(SandboxError::Newer { path, found, supported: VERSION });
        }
        connection.execute_batch("PRAGMA synchronous = NORMAL").map_err(failed)?;
        if found == 0 {
            let schema = format!(
                "PRAGMA journal_mode = WAL;
                 BEGIN IMMEDIATE;
                 CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
                 PRAGMA user_version = {VERSION};
                 COMMIT"
            );
            connection.execute_batch(&schema).map_err(failed)?;
        } else if found < VERSION {
            connection.pragma_update(None, "user_version", VERSION).map_err(failed)?;
        }
        Ok(Self { connection, path, failure: OnceCell::new() })
    }

    /// Deletes a database that can no longer be opened.
    pub(crate) fn remove(dir: &Path) -> Result<(), SandboxError> {
        let _lock = lock(dir).map_err(|error| unusable(dir, &error))?;
        ["-wal", "-shm", ""].into_iter().map(|suffix| dir.join(format!("{FILE}{suffix}"))).try_for_each(|path| {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unusable(&path, &error)),
                _ => Ok(()),
            }
        })
    }

    pub(crate) fn clear(&mut self) {
        self.attempt(|connection| connection.execute("DELETE FROM entries", []).map(Some));
    }

    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<Option<T>>) -> Option<T> {
        if self.failure.get().is_some() {
            return None;
        }
        work(&self.connection).unwrap_or_else(|error| {
            self.failure.get_or_init(|| classify(&self.path, error));
            None
        })
    }

    fn execute(&self, sql: &str) -> Result<(), SandboxError> {
        self.connection.execute_batch(sql).map_err(|error| classify(&self.path, error))
    }

    fn roll_back(&self) -> Result<(), SandboxError> {
        if self.connection.is_autocommit() { Ok(()) } else { self.execute("ROLLBACK") }
    }
}

impl Store for Sqlite {
    fn begin(&mut self) -> Result<(), SandboxError> {
        self.roll_back()?;
        self.execute("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<(), SandboxError> {
        let outcome = self.failure.take().map_or_else(|| self.execute("COMMIT"), Err);
        outcome.and(self.roll_back())
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.attempt(|connection| {
            let mut statement = connection.prepare_cached("SELECT value FROM entries WHERE key = ?")?;
            statement.query_row([key.as_bytes()], |row| row.get(0)).optional()
        })
    }

    fn first(&self, span: &Span) -> Option<Entry> {
        let sql = if span.reverse {
            "SELECT CAST(key AS TEXT), value FROM entries WHERE key >= ? AND key < ? ORDER BY entries.key DESC LIMIT 1"
        } else {
            "SELECT CAST(key AS TEXT), value FROM entries WHERE key >= ? AND key < ? ORDER BY entries.key LIMIT 1"
        };
        self.attempt(|connection| {
            let bounds = [span.start.as_bytes(), span.end.as_bytes()];
            connection.prepare_cached(sql)?.query_row(bounds, |row| Ok((row.get(0)?, row.get(1)?))).optional()
        })
    }

    fn set(&mut self, key: &str, value: Option<Vec<u8>>) {
        self.attempt(|connection| {
            match &value {
                Some(value) => connection
                    .prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?)")?
                    .execute([key.as_bytes(), value.as_slice()]),
                None => connection.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key.as_bytes()]),
            }
            .map(Some)
        });
    }

    fn damaged(&self, key: &str) {
        let cause = format!("the record {key:?} cannot be read");
        self.failure.get_or_init(|| SandboxError::Damaged { path: self.path.clone(), cause });
    }
}

fn lock(dir: &Path) -> io::Result<File> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)?;
    let file = private().create(true).truncate(false).open(dir.join("open.lock"))?;
    file.lock()?;
    Ok(file)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

fn unusable(path: &Path, cause: &dyn std::error::Error) -> SandboxError {
    SandboxError::Storage { path: path.to_owned(), cause: cause.to_string() }
}

fn classify(path: &Path, error: rusqlite::Error) -> SandboxError {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            SandboxError::Damaged { path: path.to_owned(), cause: error.to_string() }
        }
        _ => unusable(path, &error),
    }
}
