//! The SQLite file that holds sessions and their events.
//!
//! One thread owns the connection. Whatever is waiting to be written when it comes round goes into one transaction,
//! so a lone event is stored at once and a flood costs few commits.

mod attachments;
mod checkpoints;
mod file;
mod log;
mod prompts;
mod worker;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::mpsc,
};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use self::worker::Job;
pub(crate) use self::{
    log::{Batch, Cursor, Envelope, Position},
    prompts::{Idempotency, PromptState, TurnMark},
};
use crate::{
    StartError,
    ids::{EventId, SessionId},
};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StoreError(String);

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<tokio::task::JoinError> for StoreError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored record is damaged: {error}"))
    }
}

/// A change to one session, stored whole or not at all.
pub(crate) struct Commit {
    pub(crate) session: SessionId,
    pub(crate) events: Option<Batch>,
    pub(crate) record: Option<RecordRow>,
    pub(crate) turn: Option<TurnMark>,
}

pub(crate) struct RecordRow {
    pub(crate) running: bool,
    pub(crate) updated: Timestamp,
    pub(crate) json: String,
}

#[must_use]
pub(crate) struct Receipt(oneshot::Receiver<Result<(), StoreError>>);

impl Receipt {
    /// Cancel-safe.
    pub(crate) async fn stored(&mut self) -> Result<(), StoreError> {
        (&mut self.0).await.map_err(|_| closed())?
    }
}

pub(crate) struct Store {
    jobs: mpsc::Sender<Job>,
    /// Locked while the service lives, and empty unless agents may have been left running.
    lock: File,
    identity: String,
    attachments: PathBuf,
    crashed: bool,
}

impl Store {
    pub(crate) fn open(folder: &Path) -> Result<Self, StartError> {
        let failed = |cause| StartError::storage(folder, cause);
        let lock = file::lock(folder)?;
        let metadata = lock.metadata().map_err(failed)?;
        let (db, attachments) = (file::open(folder)?, folder.join(attachments::FOLDER));
        attachments::sweep(&db, &attachments).map_err(|cause| StartError::storage(folder, cause))?;
        let jobs = worker::spawn(db, folder).map_err(failed)?;
        lock.set_len(1).map_err(failed)?;
        let identity = crate::platform::file_identity(&metadata);
        Ok(Self { jobs, lock, identity, attachments, crashed: metadata.len() > 0 })
    }

    /// The same across restarts, and shared with no other store on the machine, not even a copy of this one.
    pub(crate) fn identity(&self) -> &str {
        &self.identity
    }

    /// Whether the previous service on this store ended without [`Self::close`].
    pub(crate) fn crashed(&self) -> bool {
        self.crashed
    }

    pub(crate) async fn close(&self) {
        // Each failure here only makes the next start check more than it needs to.
        let _ = self.submit(Job::Close).await;
        let _ = self.lock.set_len(0);
        let _ = self.lock.unlock();
    }

    /// The write begins at once, so the caller can prepare the next one meanwhile.
    pub(crate) fn commit(&self, commit: Commit) -> Receipt {
        let (done, result) = oneshot::channel();
        // A job that cannot be sent is dropped, which the receipt reports.
        let _ = self.jobs.send(Job::Commit(Box::new(commit), done));
        Receipt(result)
    }

    /// A session's record, and where its log ends.
    pub(crate) async fn load<R: DeserializeOwned + Send + 'static>(
        &self,
        id: &SessionId,
    ) -> Result<Option<(R, Position, EventId)>, StoreError> {
        let id = id.clone();
        self.call(move |db| {
            let mut select = db.prepare_cached("SELECT record FROM sessions WHERE id = ?")?;
            let Some(json) = select.query_row([id.as_str()], |row| row.get::<_, String>(0)).optional()? else {
                // A long first prompt may have been stored in part.
                log::forget_from(db, &id, EventId::default())?;
                return Ok(None);
            };
            let (position, last_id) = log::end(db, &id)?;
            Ok(Some((serde_json::from_str(&json)?, position, last_id)))
        })
        .await
    }

    /// The records of the sessions in `first`, and then the others. Within each, the most recently changed come first.
    pub(crate) async fn list<R: DeserializeOwned + 'static, T: Send + 'static>(
        &self,
        first: Vec<SessionId>,
        limit: u32,
        offset: u32,
        view: fn(R) -> T,
    ) -> Result<Vec<T>, StoreError> {
        self.call(move |db| {
            // Each half is read in the order of an index, so a page costs the same however many sessions there are.
            let sql = "SELECT * FROM (SELECT record, 0 AS half, updated, id FROM sessions
                                      WHERE id IN (SELECT value FROM json_each(?1)))
                       UNION ALL
                       SELECT * FROM (SELECT record, 1, updated, id FROM sessions
                                      WHERE id NOT IN (SELECT value FROM json_each(?1))
                                      ORDER BY updated DESC, id LIMIT ?2 + ?3)
                       ORDER BY half, updated DESC, id LIMIT ?2 OFFSET ?3";
            let mut select = db.prepare_cached(sql)?;
            let parameters = params![serde_json::to_string(&first)?, limit, offset];
            let rows = select.query_map(parameters, |row| row.get::<_, String>(0))?;
            rows.map(|json| Ok(view(serde_json::from_str(&json?)?))).collect()
        })
        .await
    }

    /// Sessions that are in a turn, or have a prompt in their queue.
    pub(crate) async fn unfinished(&self) -> Result<Vec<SessionId>, StoreError> {
        let sql = "SELECT id FROM sessions WHERE running UNION SELECT session FROM prompts WHERE queued IS NOT NULL";
        self.call(|db| session_ids(db, sql, [])).await
    }

    /// Sessions at rest that last changed before `cutoff`, or are not among the `keep` most recent.
    pub(crate) async fn expired(&self, cutoff: Timestamp, keep: u32) -> Result<Vec<SessionId>, StoreError> {
        let sql = "SELECT id FROM sessions WHERE NOT running
                   AND (updated < ? OR id NOT IN (SELECT id FROM sessions ORDER BY updated DESC LIMIT ?))";
        self.call(move |db| session_ids(db, sql, params![cutoff.as_microsecond(), keep])).await
    }

    /// Folds the summaries of the turns after number `seen`, newest first, until `step` says that it has enough.
    pub(crate) async fn summaries<S: DeserializeOwned, T: Send + 'static>(
        &self,
        id: &SessionId,
        seen: u32,
        mut state: T,
        step: impl Fn(&mut T, S) -> bool + Send + 'static,
    ) -> Result<T, StoreError> {
        let id = id.clone();
        self.call(move |db| {
            let sql = "SELECT summary FROM turns WHERE session = ? AND number > ? ORDER BY number DESC";
            for json in db.prepare_cached(sql)?.query_map(params![id.as_str(), seen], |row| row.get::<_, String>(0))? {
                if !step(&mut state, serde_json::from_str(&json?)?) {
                    break;
                }
            }
            Ok(state)
        })
        .await
    }

    pub(crate) async fn delete(&self, id: &SessionId) -> Result<(), StoreError> {
        let id = id.clone();
        self.call(move |db| {
            let transaction = db.unchecked_transaction()?;
            transaction.execute("DELETE FROM sessions WHERE id = ?", [id.as_str()])?;
            transaction.execute("DELETE FROM pieces WHERE session = ?", [id.as_str()])?;
            transaction.execute("DELETE FROM turns WHERE session = ?", [id.as_str()])?;
            transaction.execute("DELETE FROM prompts WHERE session = ?", [id.as_str()])?;
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(|done| Job::Call(Box::new(move |db| drop(done.send(work(db)))))).await?
    }

    async fn submit<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T, StoreError> {
        let (done, result) = oneshot::channel();
        self.jobs.send(job(done)).map_err(|_| closed())?;
        result.await.map_err(|_| closed())
    }
}

fn closed() -> StoreError {
    StoreError("it is closed".to_owned())
}

fn session_ids(db: &Connection, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<SessionId>, StoreError> {
    let mut select = db.prepare(sql)?;
    let rows = select.query_map(parameters, |row| row.get::<_, String>(0))?;
    rows.map(|id| SessionId::try_from(id?).map_err(StoreError)).collect()
}

impl Commit {
    /// All but the events, which the worker writes a few parts at a time.
    fn write_rest(&self, db: &Connection) -> rusqlite::Result<()> {
        if let Some(RecordRow { running, updated, json }) = &self.record {
            db.prepare_cached("INSERT OR REPLACE INTO sessions (id, running, updated, record) VALUES (?, ?, ?, ?)")?
                .execute(params![self.session.as_str(), running, updated.as_microsecond(), json])?;
        }
        if let (Some(turn), Some(events)) = (&self.turn, &self.events) {
            turn.write(db, &self.session, events.end())?;
        }
        Ok(())
    }
}
