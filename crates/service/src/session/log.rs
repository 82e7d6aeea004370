//! Writing a session: events are stored first, and only then announced to its readers.

use std::{future, mem, sync::Arc};

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Sessions, Snapshot, handover::Summary, progress::Progress, record::Record};
use crate::{
    event::{Event, Interruption, Outcome},
    ids::{EventId, SessionId},
    store::{Batch, Commit, Position, Receipt, RecordRow, StoreError},
};

/// The end of what is stored.
#[derive(Clone, Default)]
pub(super) struct Head {
    pub(super) end: Position,
    pub(super) last_id: EventId,
    pub(super) running: bool,
    pub(super) deleted: bool,
    /// The frames between a position and `end`, so that a reader who keeps up need not ask the store.
    pub(super) latest: Option<(Position, Bytes)>,
}

pub(super) struct Log {
    sessions: Arc<Sessions>,
    pub(super) record: Record,
    pub(super) progress: Progress,
    pub(super) head: watch::Sender<Head>,
    /// At most one write is under way, so a failed one leaves no gap and a fast agent waits for the store.
    writing: Option<(Receipt, Head)>,
}

impl Log {
    /// For a session that is stored by its first [`Self::save`].
    pub(super) fn new(sessions: Arc<Sessions>, record: Record) -> Self {
        Self { sessions, record, progress: Progress::default(), head: watch::Sender::default(), writing: None }
    }

    /// A turn that is still running has lost its task, so this ends it.
    pub(super) async fn load(sessions: &Arc<Sessions>, id: &SessionId) -> Result<Option<Self>, StoreError> {
        let Some((record, end, last_id)) = sessions.store.load(id).await? else { return Ok(None) };
        let mut log = Self::new(sessions.clone(), record);
        log.head.send_replace(Head { end, last_id, ..Head::default() });
        if log.record.is_running() {
            sessions.store.replay(id, log.record.turn_after, end, |event| log.progress.recall(event)).await?;
            log.end_turn(Outcome::Interrupted(Interruption::Crash)).await?;
        }
        Ok(Some(log))
    }

    pub(super) fn last_id(&self) -> EventId {
        self.head.borrow().last_id
    }

    /// Begins to store the events that have been added to `progress`.
    pub(super) async fn append(&mut self) -> Result<(), StoreError> {
        if self.progress.unwritten.is_empty() { Ok(()) } else { self.write(None, None).await }
    }

    /// Returns once all events are stored and announced.
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        self.append().await?;
        self.settle().await
    }

    /// As [`Self::flush`], with the record in the same transaction.
    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        self.save_with(None).await
    }

    /// Resolves when a write is stored and announced, and never if there is none. Cancel-safe.
    pub(super) async fn written(&mut self) -> Result<(), StoreError> {
        if self.writing.is_none() { future::pending().await } else { self.settle().await }
    }

    pub(super) async fn snapshot(&mut self) -> Result<Snapshot, StoreError> {
        self.flush().await?;
        Ok(self.record.snapshot(self.last_id(), &self.progress))
    }

    pub(super) async fn end_turn(&mut self, outcome: Outcome) -> Result<(), StoreError> {
        let (record, status) = (&mut self.record, outcome.status());
        let is_heard = !mem::take(&mut self.progress.outlasted_agent) && outcome == Outcome::Completed;
        let (transcript, result) = self.progress.close();
        let summary = Summary::new(record.overview.agent.clone(), transcript, status);
        (record.overview.status, record.overview.updated_at) = (status, Timestamp::now());
        if let (true, Some(memory)) = (is_heard, record.memories.get_mut(&record.overview.agent)) {
            memory.seen = record.overview.turns;
        }
        let reason = if let Outcome::Interrupted(reason) = outcome { Some(reason) } else { None };
        let last = if let Outcome::Failed(failure) = outcome {
            record.error = Some(failure.clone());
            Event::Error { code: failure.code, error: failure.message.clone(), message: failure.message }
        } else {
            record.result = Some(result.clone());
            Event::Complete { status, result, reason }
        };
        self.progress.unwritten.extend([Event::ThreadEnd { status }, last]);
        self.save_with(Some(serde_json::to_string(&summary)?)).await
    }

    async fn save_with(&mut self, summary: Option<String>) -> Result<(), StoreError> {
        let (running, updated) = (self.record.is_running(), self.record.overview.updated_at);
        self.write(Some(RecordRow { running, updated, json: serde_json::to_string(&self.record)? }), summary).await?;
        self.settle().await
    }

    async fn write(&mut self, record: Option<RecordRow>, summary: Option<String>) -> Result<(), StoreError> {
        let overview = &self.record.overview;
        let mut head = self.writing.as_ref().map_or_else(|| self.head.borrow().clone(), |(_, head)| head.clone());
        let unwritten = mem::take(&mut self.progress.unwritten);
        let events = Batch::render(unwritten, head.last_id, &overview.session_id, &overview.turn_id);
        head.running = self.record.is_running();
        if let Some(batch) = &events {
            head.latest = batch.is_one_piece().then(|| (head.end, batch.frames.clone()));
            (head.end, head.last_id) = (batch.end(), batch.last_id);
        }
        let summary = summary.map(|summary| (overview.turns, summary));
        let commit = Commit { session: overview.session_id.clone(), events, record, summary };
        self.settle().await?;
        self.writing = Some((self.sessions.store.commit(commit), head));
        Ok(())
    }

    async fn settle(&mut self) -> Result<(), StoreError> {
        let Some((receipt, _)) = &mut self.writing else { return Ok(()) };
        let stored = receipt.stored().await;
        if let (Some((_, head)), Ok(())) = (self.writing.take(), &stored) {
            self.head.send_replace(head);
        }
        stored
    }
}
