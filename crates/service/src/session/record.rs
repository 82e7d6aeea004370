//! What is kept about a session besides its events, and how clients see it.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{QueuedPrompt, progress::Progress};
use crate::{
    event::{Failure, InputRequest, Status},
    ids::{EventId, JobId, Kind, NativeId, SessionId, TurnId},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) overview: Overview,
    pub(super) result: Option<String>,
    pub(super) error: Option<Failure>,
    /// The last event before the latest turn.
    pub(super) turn_after: EventId,
    /// The last event of the latest turn, while events that followed it may have left something open.
    pub(super) between_turns_after: Option<EventId>,
    pub(super) memories: BTreeMap<Kind, AgentMemory>,
}

/// What one kind of agent remembers of the session.
#[derive(Serialize, Deserialize)]
pub(super) struct AgentMemory {
    pub(super) native_id: NativeId,
    /// The last turn that it completed. An agent may forget one that was cut short, so that is told to it again.
    pub(super) seen: u32,
}

/// A session in brief. `status`, `agent` and `turn_id` are those of its latest turn.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Overview {
    pub(super) session_id: SessionId,
    pub(super) status: Status,
    pub(super) agent: Kind,
    pub(super) turn_id: TurnId,
    pub(super) turns: u32,
    /// The start of the first prompt.
    pub(super) title: String,
    pub(super) cwd: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub(super) created_at: Timestamp,
    /// When a turn last began or ended.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub(super) updated_at: Timestamp,
}

/// A session in a list.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listed {
    #[serde(flatten)]
    pub(super) overview: Overview,
    /// A request waits for an answer, in a turn or between turns.
    pub(super) has_pending_requests: bool,
}

/// A session as of the event `last_event_id`.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Snapshot {
    #[serde(flatten)]
    overview: Overview,
    last_event_id: EventId,
    /// The requests that `/respond` can answer.
    pending_requests: Vec<InputRequest>,
    /// The jobs that have started and not finished.
    jobs: Vec<OpenJob>,
    /// The turns that wait in the queue, the next one first.
    queued_turns: Vec<TurnId>,
    /// The `result` of the latest turn's `complete` event.
    result: Option<String>,
    /// Why the latest turn failed.
    error: Option<Failure>,
}

#[derive(Serialize, JsonSchema)]
struct OpenJob {
    job_id: JobId,
    title: String,
}

impl Record {
    pub(super) fn new(overview: Overview) -> Self {
        let (turn_after, memories) = Default::default();
        Self { overview, result: None, error: None, turn_after, between_turns_after: None, memories }
    }

    pub(super) fn is_running(&self) -> bool {
        self.overview.status == Status::Running
    }

    pub(super) fn snapshot(
        &self,
        last_event_id: EventId,
        progress: &Progress,
        queue: &VecDeque<QueuedPrompt>,
    ) -> Snapshot {
        let (overview, result, error) = (self.overview.clone(), self.result.clone(), self.error.clone());
        let pending_requests = progress.requests.values().cloned().collect();
        let jobs = progress.jobs.clone().into_iter().map(|(job_id, title)| OpenJob { job_id, title }).collect();
        let queued_turns = queue.iter().map(|queued| queued.turn_id.clone()).collect();
        Snapshot { overview, last_event_id, pending_requests, jobs, queued_turns, result, error }
    }
}
