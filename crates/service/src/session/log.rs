//! Writing a session: events are stored first, and only then announced to its readers.

use std::{collections::VecDeque, future, mem, sync::Arc};

use bytes::Bytes;
use jiff::Timestamp;
use tokio::{sync::watch, task::spawn_blocking};

use super::{Overview, QueuedPrompt, Sessions, Snapshot, handover::Summary, progress::Progress, record::Record};
use crate::{
    event::{Event, Interruption, Outcome},
    ids::{EventId, SessionId},
    store::{Batch, Commit, Idempotency, Position, Receipt, RecordRow, StoreError, TurnMark},
};

/// A larger batch is rendered on another thread, and is stored before the next is made.
const LARGE_BATCH_BYTES: usize = 512 << 10;
/// A reader gets a larger batch from the store, a part at a time.
const MAX_LATEST_BYTES: usize = 128 << 10;

/// The end of what is stored.
#[derive(Clone, Default)]
pub(super) struct Head {
    pub(super) end: Position,
    pub(super) last_id: EventId,
    /// How many turns have begun.
    pub(super) turns: u32,
    pub(super) running: bool,
    pub(super) has_queue: bool,
    /// Goes up whenever a prompt joins the queue or is withdrawn.
    pub(super) queue_changes: u64,
    pub(super) deleted: bool,
    /// The frames between a position and `end`, so that a reader who keeps up need not ask the store.
    pub(super) latest: Option<(Position, Bytes)>,
}

pub(super) struct Log {
    pub(super) sessions: Arc<Sessions>,
    pub(super) record: Record,
    pub(super) progress: Progress,
    /// The next to run is the first.
    pub(super) queue: VecDeque<QueuedPrompt>,
    pub(super) head: watch::Sender<Head>,
    /// At most one write is under way, so a failed one leaves no gap and a fast agent waits for the store.
    writing: Option<(Receipt, Head)>,
}

impl Log {
    /// For a session that is stored by its first [`Self::begin_turn`].
    pub(super) fn new(sessions: Arc<Sessions>, record: Record) -> Self {
        let (progress, queue, head) = Default::default();
        Self { sessions, record, progress, queue, head, writing: None }
    }

    /// Whatever is still open has lost its task, so this ends it.
    pub(super) async fn load(sessions: &Arc<Sessions>, id: &SessionId) -> Result<Option<Self>, StoreError> {
        let Some((record, end, last_id)) = sessions.store.load(id).await? else { return Ok(None) };
        let mut log = Self::new(sessions.clone(), record);
        log.queue = sessions.store.queued(id).await?.into();
        log.head.send_replace(Head { end, last_id, turns: log.record.overview.turns, ..Head::default() });
        log.announce_queue();
        log.progress.is_between_turns = !log.record.is_running();
        if log.record.is_running() {
            sessions.store.replay(id, log.record.turn_after, end, |event| log.progress.recall(event)).await?;
            log.end_turn(Outcome::Interrupted(Interruption::Crash)).await?;
        } else if let Some(after) = log.record.between_turns_after {
            sessions.store.replay(id, after, end, |event| log.progress.recall(event)).await?;
            log.close_between_turns().await?;
        }
        Ok(Some(log))
    }

    /// Begins to store the events that have been added to `progress`.
    pub(super) async fn append(&mut self) -> Result<(), StoreError> {
        if self.progress.unwritten.is_empty() {
            return Ok(());
        }
        let mut record = None;
        if self.progress.is_between_turns && self.record.between_turns_after.is_none() {
            self.record.between_turns_after = Some(self.next_head().last_id);
            record = Some(self.record_row()?);
        }
        let mut events = mem::take(&mut self.progress.unwritten);
        // Each very long event ends a batch, so that no two are in memory both as events and as frames.
        while let Some(place) = events.iter().position(|event| event.size() > LARGE_BATCH_BYTES)
            && place + 1 < events.len()
        {
            let rest = events.split_off(place + 1);
            self.write(mem::replace(&mut events, rest), record.take(), None).await?;
        }
        self.write(events, record, None).await
    }

    /// Returns once all events are stored and announced.
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        self.append().await?;
        self.settle().await
    }

    /// As [`Self::flush`], and the record is stored too.
    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        self.append().await?;
        self.save_with(Vec::new(), None).await
    }

    /// Resolves when a write is stored and announced, and never if there is none. Cancel-safe.
    pub(super) async fn written(&mut self) -> Result<(), StoreError> {
        if self.writing.is_none() { future::pending().await } else { self.settle().await }
    }

    pub(super) async fn snapshot(&mut self) -> Result<Snapshot, StoreError> {
        self.flush().await?;
        Ok(self.record.snapshot(self.head.borrow().last_id, &self.progress, &self.queue))
    }

    pub(super) fn announce_queue(&mut self) {
        self.head.send_modify(|head| {
            head.has_queue = !self.queue.is_empty();
            head.queue_changes += 1;
        });
    }

    /// Stores a turn's first events. In the same transaction its prompt leaves the queue, so it never runs twice.
    pub(super) async fn begin_turn(
        &mut self,
        overview: Overview,
        events: [Event; 3],
        idempotency: Option<Idempotency>,
    ) -> Result<(), StoreError> {
        let (turn_id, number, after) = (overview.turn_id.clone(), overview.turns, self.next_head().last_id);
        self.queue.retain(|queued| queued.turn_id != turn_id);
        let memories = mem::take(&mut self.record.memories);
        self.record = Record { turn_after: after, memories, ..Record::new(overview) };
        self.progress = Progress::default();
        events.into_iter().for_each(|event| self.progress.add(event));
        let events = mem::take(&mut self.progress.unwritten);
        self.save_with(events, Some(TurnMark::Began { turn_id, number, after, idempotency })).await
    }

    pub(super) async fn end_turn(&mut self, outcome: Outcome) -> Result<(), StoreError> {
        self.close_all().await?;
        let (record, status) = (&mut self.record, outcome.status());
        let is_heard = !mem::take(&mut self.progress.outlasted_agent) && outcome == Outcome::Completed;
        let (transcript, result) = self.progress.take_outcome();
        let summary = serde_json::to_string(&Summary::new(record.overview.agent.clone(), transcript, status))?;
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
        let mark = TurnMark::Ended { turn_id: record.overview.turn_id.clone(), number: record.overview.turns, summary };
        self.progress.is_between_turns = true;
        self.save_with(vec![Event::ThreadEnd { status }, last], Some(mark)).await
    }

    /// Closes what an agent has left open since its turn ended.
    pub(super) async fn close_between_turns(&mut self) -> Result<(), StoreError> {
        self.close_all().await?;
        if self.record.between_turns_after.take().is_some() { self.save().await } else { Ok(()) }
    }

    async fn close_all(&mut self) -> Result<(), StoreError> {
        while self.progress.close_some() {
            self.flush().await?;
        }
        self.append().await
    }

    async fn save_with(&mut self, events: Vec<Event>, turn: Option<TurnMark>) -> Result<(), StoreError> {
        self.write(events, Some(self.record_row()?), turn).await?;
        self.settle().await
    }

    fn record_row(&self) -> Result<RecordRow, StoreError> {
        let (running, updated) = (self.record.is_running(), self.record.overview.updated_at);
        Ok(RecordRow { running, updated, json: serde_json::to_string(&self.record)? })
    }

    /// The head as it will be once the write that is under way is stored.
    fn next_head(&self) -> Head {
        self.writing.as_ref().map_or_else(|| self.head.borrow().clone(), |(_, head)| head.clone())
    }

    async fn write(
        &mut self,
        events: Vec<Event>,
        record: Option<RecordRow>,
        turn: Option<TurnMark>,
    ) -> Result<(), StoreError> {
        let Overview { session_id, turn_id, turns, .. } = &self.record.overview;
        let mut head = Head { turns: *turns, running: self.record.is_running(), ..self.next_head() };
        let (session, after) = (session_id.clone(), head.last_id);
        let is_large = events.iter().map(Event::size).sum::<usize>() > LARGE_BATCH_BYTES;
        let events = if is_large {
            let (session, turn_id) = (session.clone(), turn_id.clone());
            spawn_blocking(move || Batch::render(events, after, &session, &turn_id)).await?
        } else {
            Batch::render(events, after, &session, turn_id)
        };
        if let Some(batch) = &events {
            head.latest = (batch.frames.len() <= MAX_LATEST_BYTES).then(|| (head.end, batch.frames.clone()));
            (head.end, head.last_id) = (batch.end(), batch.last_id);
        }
        self.settle().await?;
        self.writing = Some((self.sessions.store.commit(Commit { session, events, record, turn }), head));
        if is_large { self.settle().await } else { Ok(()) }
    }

    async fn settle(&mut self) -> Result<(), StoreError> {
        let Some((receipt, _)) = &mut self.writing else { return Ok(()) };
        let stored = receipt.stored().await;
        if let (Some((_, written)), Ok(())) = (self.writing.take(), &stored) {
            let has_queue = !self.queue.is_empty();
            self.head.send_modify(|head| *head = Head { has_queue, queue_changes: head.queue_changes, ..written });
            self.sessions.note_asking(&self.record.overview.session_id, !self.progress.requests.is_empty());
        }
        stored
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.sessions.note_asking(&self.record.overview.session_id, false);
    }
}
