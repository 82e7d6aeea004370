//! The state of a turn that follows from its events, and so can be rebuilt from the log after a crash.

use std::mem;

use indexmap::IndexMap;

use super::{excerpt::Tail, handover::TurnTranscript, jobs::cut_short};
use crate::{
    event::{Event, InputRequest},
    ids::{JobId, RequestId},
};

const RESULT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Progress {
    pub(super) unwritten: Vec<Event>,
    pub(super) requests: IndexMap<RequestId, InputRequest>,
    /// The titles of the jobs that have not finished.
    pub(super) jobs: IndexMap<JobId, String>,
    /// A job went on after the reply, so the agent has not heard how the turn ended.
    pub(super) outlasted_agent: bool,
    /// The names of the tool uses that have no result yet, by id.
    tools: IndexMap<String, String>,
    result: Tail<RESULT_BYTES>,
    transcript: TurnTranscript,
}

impl Progress {
    /// Queues an event for the log, unless it closes something that is not open or opens something that is.
    pub(super) fn add(&mut self, mut event: Event) {
        if self.observe(&mut event) {
            self.unwritten.push(event);
        }
    }

    /// Takes note of an event that is already in the log.
    pub(super) fn recall(&mut self, mut event: Event) {
        self.observe(&mut event);
    }

    pub(super) fn expire_agent_requests(&mut self) {
        let expired = self.requests.extract_if(.., |_, request| request.job.is_none());
        self.unwritten.extend(expired.map(|(request_id, _)| Event::InputRequestExpired { request_id }));
    }

    /// Closes what is still open, and gives up the turn's transcript and result.
    pub(super) fn close(&mut self) -> (TurnTranscript, String) {
        let expired = self.requests.drain(..).map(|(request_id, _)| Event::InputRequestExpired { request_id });
        self.unwritten.extend(expired);
        for job_id in self.jobs.clone().into_keys() {
            self.add(Event::job_finished(job_id, cut_short()));
        }
        for (tool_use_id, tool_name) in self.tools.clone() {
            let tool_response = "The turn ended before the tool reported a result.".to_owned();
            self.add(Event::PostToolUse { tool_use_id, tool_name, tool_response, is_error: true });
        }
        (mem::take(&mut self.transcript), mem::take(&mut self.result).into_text())
    }

    fn observe(&mut self, event: &mut Event) -> bool {
        match event {
            Event::TextDelta { text } => self.result.push(text),
            Event::PreToolUse { tool_use_id, tool_name, .. } => {
                if self.tools.insert(tool_use_id.clone(), tool_name.clone()).is_some() {
                    return false;
                }
                self.result = Tail::default();
            }
            Event::PostToolUse { tool_use_id, tool_name, .. } => match self.tools.shift_remove(tool_use_id) {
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
