//! Copying the write-ahead log into the database, without making a quiet session wait for a loud one's bytes.
//!
//! A checkpoint waits for the disk, so a thread of its own does nearly all of it. But the log is rewound only if all
//! of it has been copied when a write begins, so the writer must do the last of the copying itself, and every session
//! waits for that. To keep that last part small, large commits are held back while the thread catches up.

use std::{
    fs::File,
    io,
    path::PathBuf,
    sync::mpsc::{self, TryRecvError},
    thread::{self, JoinHandle},
};

use rusqlite::Connection;

const CHECKPOINT: &str = "PRAGMA wal_checkpoint(PASSIVE)";
/// The pages of the tables and indexes that even the smallest transaction writes.
const TRANSACTION_BYTES: usize = 32 << 10;
/// The thread is set to work when this much has been written.
const PASS_BYTES: usize = 4 << 20;
/// The log is rewound when it is this long.
const REWIND_BYTES: usize = 96 << 20;
/// How much the writer may copy itself.
const LAST_PART_BYTES: usize = 512 << 10;
/// Small commits can outrun a slow disk, and large ones must not be held for ever.
const MAX_HOLDING_PASSES: u32 = 4;

pub(super) struct Checkpoints {
    start_pass: mpsc::Sender<()>,
    pass_ended: mpsc::Receiver<()>,
    thread: JoinHandle<File>,
    is_passing: bool,
    /// Since the thread's latest pass began.
    uncopied_bytes: usize,
    log_bytes: usize,
    holding_passes: u32,
}

impl Checkpoints {
    pub(super) fn start(database: PathBuf) -> io::Result<Self> {
        let ((start_pass, passes), (end_pass, pass_ended)) = (mpsc::channel(), mpsc::channel());
        let file = File::options().write(true).open(&database)?;
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(move || {
            for () in passes {
                // If this fails, the writer's own checkpoint does the work.
                let _ = Connection::open(&database).and_then(|db| db.execute_batch(CHECKPOINT));
                // SQLite syncs the database only if nothing was committed during the pass, which would leave the
                // writer to wait for the pages of every pass before its own.
                let _ = file.sync_data();
                let _ = end_pass.send(());
            }
            file
        })?;
        Ok(Self {
            start_pass,
            pass_ended,
            thread,
            is_passing: false,
            uncopied_bytes: 0,
            log_bytes: 0,
            holding_passes: 0,
        })
    }

    pub(super) fn holds_large_commits(&self) -> bool {
        self.log_bytes > REWIND_BYTES
    }

    pub(super) fn count_transaction(&mut self, bytes: usize) {
        self.uncopied_bytes += TRANSACTION_BYTES + bytes;
        self.log_bytes += TRANSACTION_BYTES + bytes;
    }

    /// Does whatever is due.
    pub(super) fn advance(&mut self, writer: &Connection) {
        if self.is_passing && self.pass_ended.try_recv() == Err(TryRecvError::Empty) {
            return;
        }
        self.is_passing = false;
        let is_holding = self.holds_large_commits();
        if is_holding && (self.uncopied_bytes <= LAST_PART_BYTES || self.holding_passes >= MAX_HOLDING_PASSES) {
            // If this fails, the log only grows until the next time.
            let _ = writer.execute_batch(CHECKPOINT);
            (self.uncopied_bytes, self.log_bytes, self.holding_passes) = (0, 0, 0);
        } else if is_holding || self.uncopied_bytes > PASS_BYTES {
            self.holding_passes += u32::from(is_holding);
            self.uncopied_bytes = 0;
            self.is_passing = self.start_pass.send(()).is_ok();
        }
    }

    /// Closing any handle of a file drops all of the process's locks on it, so the writer is closed before ours is.
    pub(super) fn stop(self, writer: Connection) {
        drop(self.start_pass);
        let file = self.thread.join();
        drop(writer);
        drop(file);
    }
}
