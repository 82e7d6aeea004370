//! Where a journal's files are, and the locks that stand beside them.

use std::{
    fs::{self, File},
    io,
    ops::Deref,
    path::{Path, PathBuf},
};

use purser_core::Scope;
use sha2::{Digest, Sha256};

use crate::files;

const OPENING_LOCK: &str = "open";
const MOVING_LOCK: &str = "move";

#[derive(Debug)]
pub(super) struct Place {
    /// The database, which need not exist.
    pub(super) file: PathBuf,
    locks: PathBuf,
}

impl Place {
    /// Creates the folders.
    pub(super) fn prepare(path: &Path) -> io::Result<Self> {
        let folder = files::folder_of(path);
        files::create_folder(folder)?;
        // Every spelling of the path must lead to the same locks.
        let file = match (fs::canonicalize(path), path.file_name()) {
            (Err(error), Some(name)) if error.kind() == io::ErrorKind::NotFound => fs::canonicalize(folder)?.join(name),
            (file, _) => file?,
        };
        if fs::metadata(&file).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a file"));
        }
        let locks = file.with_added_extension("locks");
        files::create_folder(&locks)?;
        Ok(Self { file, locks })
    }

    /// The database, and then each file that SQLite may keep beside it.
    pub(super) fn files(&self) -> [PathBuf; 4] {
        ["", "-wal", "-shm", "-journal"].map(|suffix| self.with_suffix(suffix))
    }

    pub(super) fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.file.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// Whether an operation has ever taken one of this journal's locks.
    pub(super) fn has_been_used(&self) -> io::Result<bool> {
        for entry in fs::read_dir(&self.locks)? {
            let name = entry?.file_name();
            if name != OPENING_LOCK && name != MOVING_LOCK {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The file of an operation's lock, not yet locked.
    pub(super) fn lock_file_for(&self, scope: &Scope, name: &str) -> io::Result<LockFile> {
        let key = serde_json::json!([scope.chain_id, scope.signer, name]).to_string();
        self.lock_file(&hex::encode(Sha256::digest(key)))
    }

    /// SQLite does not wait for its turn to change the journal mode, so openers take turns.
    pub(super) fn take_turn_to_open(&self) -> io::Result<LockFile> {
        let file = self.lock_file(OPENING_LOCK)?;
        file.lock()?;
        Ok(file)
    }

    /// While this is held, the journal is not set aside. Any number of processes can hold it.
    pub(super) fn keep_in_place(&self) -> io::Result<LockFile> {
        let file = self.lock_file(MOVING_LOCK)?;
        file.lock_shared()?;
        Ok(file)
    }

    /// While this is held, nobody else reads or writes the journal.
    pub(super) fn take_turn_to_move(&self) -> io::Result<LockFile> {
        let file = self.lock_file(MOVING_LOCK)?;
        file.lock()?;
        Ok(file)
    }

    fn lock_file(&self, name: &str) -> io::Result<LockFile> {
        files::options().read(true).create(true).open(self.locks.join(name)).map(LockFile)
    }
}

/// These files are never removed: two processes could then lock different files of one name.
pub(super) struct LockFile(File);

impl Deref for LockFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the handle.
        _ = self.0.unlock();
    }
}
