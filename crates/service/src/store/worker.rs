//! The threads behind the store.

use std::{
    io,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Commit, StoreError, file::DATABASE};

/// About 500 pages of write-ahead log, whether the commits are small or large.
const CHECKPOINT_BYTES: usize = 4 << 20;
const COMMIT_OVERHEAD_BYTES: usize = 16 << 10;

type Done = oneshot::Sender<Result<(), StoreError>>;

pub(super) enum Job {
    Commit(Commit, Done),
    Call(Box<dyn FnOnce(&Connection) + Send>),
    Close(oneshot::Sender<()>),
}

pub(super) fn spawn(db: Connection, folder: &Path) -> io::Result<mpsc::Sender<Job>> {
    let (jobs, queue) = mpsc::channel();
    let (checkpoint, due) = mpsc::sync_channel(1);
    let path = folder.join(DATABASE);
    let checkpointer = thread::Builder::new().name("checkpoint".into()).spawn(move || checkpoint_when(due, path))?;
    thread::Builder::new().name("store".into()).spawn(move || {
        let closer = serve(db, &queue, checkpoint);
        let _ = checkpointer.join();
        closer.map(|done| done.send(()))
    })?;
    Ok(jobs)
}

fn serve(db: Connection, queue: &mpsc::Receiver<Job>, checkpoint: mpsc::SyncSender<()>) -> Option<oneshot::Sender<()>> {
    let (mut closer, mut unchecked_bytes) = (None, 0);
    while closer.is_none() {
        let (mut commits, mut calls) = (Vec::new(), Vec::new());
        for job in [queue.recv().ok()?].into_iter().chain(queue.try_iter()) {
            match job {
                Job::Commit(commit, done) => commits.push((commit, done)),
                Job::Call(call) => calls.push(call),
                Job::Close(done) => closer = Some(done),
            }
        }
        if !commits.is_empty() {
            let result = write(&db, &commits).map_err(StoreError::from);
            for (commit, done) in commits {
                unchecked_bytes += COMMIT_OVERHEAD_BYTES + commit.events.map_or(0, |batch| batch.frames.len());
                let _ = done.send(result.clone());
            }
        }
        calls.into_iter().for_each(|call| call(&db));
        if unchecked_bytes > CHECKPOINT_BYTES && checkpoint.try_send(()).is_ok() {
            unchecked_bytes = 0;
        }
    }
    closer
}

fn write(db: &Connection, commits: &[(Commit, Done)]) -> rusqlite::Result<()> {
    let transaction = db.unchecked_transaction()?;
    commits.iter().try_for_each(|(commit, _)| commit.write(&transaction))?;
    transaction.commit()
}

/// A checkpoint waits for the disk, and events must not wait with it.
fn checkpoint_when(due: mpsc::Receiver<()>, path: PathBuf) {
    for () in due {
        // If this fails, the writer's own checkpoint does the work.
        let _ = Connection::open(&path).and_then(|db| db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"));
    }
}
