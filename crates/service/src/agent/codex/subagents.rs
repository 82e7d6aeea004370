//! The threads of codex's subagents, and which of them are at work.

use std::collections::{BTreeMap, HashMap};

use crate::{
    agent::driver::{Output, some_text, word},
    event::Event,
    json::Json,
};

#[derive(Default)]
pub(super) struct Subagents {
    /// For every thread that was heard of, the tool use that started it. Empty until that is known.
    spawned_by: HashMap<String, String>,
    /// The threads at work, each with its turn once that has started.
    working: BTreeMap<String, Option<String>>,
}

impl Subagents {
    /// Takes a completed item. A new thread is at work from here, since its turn may start after the main one has ended.
    pub(super) fn mentioned(&mut self, item: &Json) {
        if item["type"] == "subAgentActivity" && item["kind"] == "started" {
            self.spawned(item["agentThreadId"].word(), item);
        }
        for (thread, state) in item["agentsStates"].fields() {
            match state["status"].word() {
                "pendingInit" | "running" if item["tool"] == "spawnAgent" => self.spawned(thread, item),
                "errored" | "shutdown" | "notFound" => drop(self.working.remove(thread)),
                _ => {}
            }
        }
        if item["tool"] == "closeAgent" && item["status"] == "completed" {
            item["receiverThreadIds"].items().iter().for_each(|thread| drop(self.working.remove(thread.word())));
        }
    }

    pub(super) fn started(&mut self, thread: &str, turn: String) {
        self.spawned_by.entry(thread.to_owned()).or_default();
        self.working.insert(thread.to_owned(), Some(turn));
    }

    /// `turn` is null if the thread was closed.
    pub(super) fn ended(&mut self, thread: &str, turn: &Json, output: &mut Output) {
        let tool_use_id = self.spawned_by.entry(thread.to_owned()).or_default().clone();
        if self.working.remove(thread).is_none() || tool_use_id.is_empty() {
            return;
        }
        let report = turn["items"].items().iter().rfind(|item| item["type"] == "agentMessage");
        let message = some_text(&turn["error"]["message"]).or_else(|| some_text(&report?["text"]));
        let message = message.unwrap_or_else(|| "The subagent ended with no report.".to_owned());
        output.event(Event::BackgroundFinished { tool_use_id, message, is_error: turn["status"] != "completed" });
    }

    pub(super) fn is_working(&self, thread: &str) -> bool {
        self.working.contains_key(thread)
    }

    pub(super) fn are_idle(&self) -> bool {
        self.working.is_empty()
    }

    /// Each running turn, after its thread.
    pub(super) fn turns(&self) -> impl Iterator<Item = (&str, &str)> {
        self.working.iter().filter_map(|(thread, turn)| Some((thread.as_str(), turn.as_deref()?)))
    }

    pub(super) fn background_tools(&self) -> impl Iterator<Item = String> {
        self.working.keys().filter_map(|thread| self.spawned_by.get(thread).filter(|id| !id.is_empty()).cloned())
    }

    /// A quick subagent may have come and gone before its start is reported.
    fn spawned(&mut self, thread: &str, item: &Json) {
        if !thread.is_empty() && self.spawned_by.insert(thread.to_owned(), word(&item["id"])).is_none() {
            self.working.insert(thread.to_owned(), None);
        }
    }
}
