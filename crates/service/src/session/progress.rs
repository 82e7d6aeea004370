//! The state of a turn, or of the time after it, that follows from its events and so can be rebuilt after a crash.

use std::{collections::BTreeMap, mem};

use indexmap::IndexMap;

use super::{handover::TurnTranscript, jobs::cut_short};
use crate::{
    agent::Agent,
    event::{Event, InputRequest},
    excerpt::Tail,
    ids::{JobId, RequestId},
};

const RESULT_BYTES: usize = 32 << 10;
/// How many tool uses are closed in one go. An agent can leave any number open.
const CLOSED_AT_A_TIME: usize = 512;

#[derive(Default)]
pub(super) struct Progress {
    pub(super) unwritten: Vec<Event>,
    pub(super) requests: IndexMap<RequestId, InputRequest>,
    /// The titles of the jobs that have not finished.
    pub(super) jobs: IndexMap<JobId, String>,
    /// A job went on after the reply, so the agent has not heard how the turn ended.
    pub(super) outlasted_agent: bool,
    /// No turn is running, so each event is logged inside a `between_turns`.
    pub(super) is_between_turns: bool,
    /// The names of the tool uses that have no result yet, by id.
    tools: BTreeMap<String, String>,
    result: Tail<RESULT_BYTES>,
    transcript: TurnTranscript,
}

impl Progress {
    /// Queues an event for the log, unless it closes something that is not open or opens something that is.
    pub(super) fn add(&mut self, mut event: Event) {
        if self.observe(&mut event) {
            self.unwritten.push(if self.is_between_turns {
                Event::BetweenTurns { event: event.into() }
            } else {
                event
            });
        }
    }

    /// Takes note of an event that is already in the log.
    pub(super) fn recall(&mut self, event: Event) {
        self.observe(&mut if let Event::BetweenTurns { event } = event { *event } else { event });
    }

    /// Stops an agent, and adds the end of its background work.
    pub(super) async fn stop(&mut self, agent: Option<Agent>) {
        if let Some(agent) = agent {
            agent.stop().await.into_iter().for_each(|event| self.add(event));
        }
    }

    /// Returns their ids.
    pub(super) fn expire_agent_requests(&mut self) -> Vec<RequestId> {
        let requests = self.requests.values().filter(|request| request.job.is_none());
        let expired: Vec<_> = requests.map(|request| request.request_id.clone()).collect();
        expired.iter().cloned().for_each(|request_id| self.add(Event::InputRequestExpired { request_id }));
        expired
    }

    /// Closes some of what is still open, and says whether there is more.
    pub(super) fn close_some(&mut self) -> bool {
        for request_id in self.requests.keys().cloned().collect::<Vec<_>>() {
            self.add(Event::InputRequestExpired { request_id });
        }
        for job_id in self.jobs.clone().into_keys() {
            self.add(Event::job_finished(job_id, cut_short()));
        }
        let reason = match self.is_between_turns {
            true => "The tool had reported no result when the next turn began or the agent ended.",
            false => "The turn ended before the tool reported a result.",
        };
        for tool_use_id in self.tools.keys().take(CLOSED_AT_A_TIME).cloned().collect::<Vec<_>>() {
            let (tool_name, tool_response) = (String::new(), reason.to_owned());
            self.add(Event::PostToolUse { tool_use_id, tool_name, tool_response, is_error: true });
        }
        !self.tools.is_empty()
    }

    /// Gives up the transcript and the result.
    pub(super) fn take_outcome(&mut self) -> (TurnTranscript, String) {
        (mem::take(&mut self.transcript), mem::take(&mut self.result).into_text())
    }

    fn observe(&mut self, event: &mut Event) -> bool {
        match event {
            Event::TextDelta { text } => self.result.push(text),
            Event::PreToolUse { tool_use_id, tool_name, subagent, .. } => {
                if self.tools.insert(tool_use_id.clone(), tool_name.clone()).is_some() {
                    return false;
                }
                if !*subagent {
                    self.result = Tail::default();
                }
            }
            Event::PostToolUse { tool_use_id, tool_name, .. } => match self.tools.remove(tool_use_id) {
                Some(name) => *tool_name = name,
                None => return false,
            },
            Event::InputRequest(request) => drop(self.requests.insert(request.request_id.clone(), request.clone())),
            Event::InputRequestResponded { request_id, .. } | Event::InputRequestExpired { request_id } => {
                let Some(_) = self.requests.shift_remove(request_id) else { return false };
            }
            Event::JobStarted { job_id, title } => drop(self.jobs.insert(job_id.clone(), title.clone())),
            Event::JobFinished { job_id, .. } => drop(self.jobs.shift_remove(job_id)),
            _ => {}
        }
        self.transcript.add(event);
        true
    }
}
