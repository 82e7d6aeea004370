//! The thread that owns the connection.

use std::{
    io,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Batch, Commit, StoreError, checkpoints::Checkpoints, file::DATABASE};

/// How many parts of one commit go into a transaction. A huge event takes many, with other sessions' events between.
const PARTS_AT_A_TIME: usize = 4;
/// Far more than a model writes between two commits.
const LARGE_COMMIT_BYTES: usize = 8 << 10;
/// How often the checkpoint is looked at while commits are held for it.
const POLL: Duration = Duration::from_millis(1);

type Done = oneshot::Sender<Result<(), StoreError>>;

pub(super) enum Job {
    Commit(Box<Commit>, Done),
    Call(Box<dyn FnOnce(&Connection) + Send>),
    Close(oneshot::Sender<()>),
}

struct Unfinished {
    commit: Box<Commit>,
    done: Done,
    /// The parts of its events before this one are still to be written.
    parts: usize,
}

pub(super) fn spawn(db: Connection, folder: &Path) -> io::Result<mpsc::Sender<Job>> {
    let (jobs, queue) = mpsc::channel();
    let mut checkpoints = Checkpoints::start(folder.join(DATABASE))?;
    thread::Builder::new().name("store".into()).spawn(move || {
        let closer = serve(&db, &queue, &mut checkpoints);
        checkpoints.stop(db);
        closer.map(|done| done.send(()))
    })?;
    Ok(jobs)
}

fn serve(db: &Connection, queue: &mpsc::Receiver<Job>, checkpoints: &mut Checkpoints) -> Option<oneshot::Sender<()>> {
    let (mut closer, mut unfinished) = (None, Vec::<Unfinished>::new());
    while closer.is_none() || !unfinished.is_empty() {
        let is_holding = checkpoints.holds_large_commits();
        let first = match (is_holding, unfinished.is_empty()) {
            (false, true) => Some(queue.recv().ok()?),
            (false, false) => None,
            (true, _) => match queue.recv_timeout(POLL) {
                Err(RecvTimeoutError::Disconnected) => return None,
                received => received.ok(),
            },
        };
        let mut calls = Vec::new();
        for job in first.into_iter().chain(queue.try_iter()) {
            match job {
                Job::Commit(commit, done) => {
                    let parts = commit.events.as_ref().map_or(0, Batch::parts);
                    unfinished.push(Unfinished { commit, done, parts });
                }
                Job::Call(call) => calls.push(call),
                Job::Close(done) => closer = Some(done),
            }
        }
        let mut due: Vec<_> = unfinished.extract_if(.., |it| !is_holding || !it.is_large()).collect();
        if !due.is_empty() {
            let result =
                write(db, &mut due).map(|bytes| checkpoints.count_transaction(bytes)).map_err(StoreError::from);
            unfinished.extend(due.extract_if(.., |it| it.parts > 0 && result.is_ok()));
            for Unfinished { commit, done, .. } in due {
                // Its session may go on to make the next as soon as it hears.
                drop(commit);
                let _ = done.send(result.clone());
            }
        }
        calls.into_iter().for_each(|call| call(db));
        checkpoints.advance(db);
    }
    closer
}

/// Returns how many bytes of events that was.
fn write(db: &Connection, due: &mut [Unfinished]) -> rusqlite::Result<usize> {
    let (transaction, mut bytes) = (db.unchecked_transaction()?, 0);
    for Unfinished { commit, parts, .. } in due {
        let next = parts.saturating_sub(PARTS_AT_A_TIME)..*parts;
        *parts = next.start;
        if let Some(batch) = &commit.events {
            bytes += batch.write(&transaction, &commit.session, next)?;
        }
        if *parts == 0 {
            commit.write_rest(&transaction)?;
        }
    }
    transaction.commit().map(|()| bytes)
}

impl Unfinished {
    fn is_large(&self) -> bool {
        self.commit.events.as_ref().is_some_and(|batch| batch.frames.len() > LARGE_COMMIT_BYTES)
    }
}
