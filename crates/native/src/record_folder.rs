//! A folder of small records that several processes share.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
};

use crate::files;

const RECORD: &str = "json";
const LOCK: &str = "lock";

/// Each record is a 0600 file, which is written whole or not at all. A name must be fit for a file's.
#[derive(Clone, Debug)]
pub struct RecordFolder(PathBuf);

/// The sole right to change one record. It ends when it is dropped, or when its process dies.
#[derive(Debug)]
pub struct RecordLock(File);

impl RecordFolder {
    /// The folder is made when it is first written to.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Where a record is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name).with_extension(RECORD)
    }

    /// The name of each record, in no order.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in unless_absent(fs::read_dir(&self.0))?.into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == RECORD) {
                names.extend(path.file_stem().and_then(|stem| stem.to_str()).map(str::to_owned));
            }
        }
        Ok(names)
    }

    /// A record of at most `limit` bytes, if there is one.
    pub fn read(&self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        unless_absent(files::read_bytes(&self.path(name), limit))
    }

    /// Writes a record durably, in place of any of that name.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        files::create_folder(&self.0)?;
        files::replace(&self.path(name), bytes)
    }

    /// Takes the lock of a record, unless somebody has it.
    pub fn try_lock(&self, name: &str) -> io::Result<Option<RecordLock>> {
        let file = files::options().read(true).create(true).open(self.path(name).with_extension(LOCK))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(RecordLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Removes a record with its lock. Its name must never be used again, since two files could then be its lock.
    pub fn remove(&self, name: &str, lock: RecordLock) -> io::Result<()> {
        unless_absent(fs::remove_file(self.path(name)))?;
        drop(lock);
        unless_absent(fs::remove_file(self.path(name).with_extension(LOCK))).map(drop)
    }
}

impl Drop for RecordLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the handle.
        _ = self.0.unlock();
    }
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
