//! Claude's tasks: commands and subagents that can go on after their tool has returned.

use std::collections::BTreeMap;

use crate::{
    agent::driver::{Output, word},
    event::Event,
    json::Json,
};

#[derive(Default)]
pub(super) struct Tasks {
    running: BTreeMap<String, Task>,
}

struct Task {
    tool_use_id: String,
    is_subagent: bool,
    is_in_background: bool,
}

impl Tasks {
    /// Takes a `system` message.
    pub(super) fn receive(&mut self, message: &Json, output: &mut Output) {
        let id = message["task_id"].word();
        match message["subtype"].word() {
            "task_started" => {
                let task = Task {
                    tool_use_id: word(&message["tool_use_id"]),
                    is_subagent: ["local_agent", "local_workflow"].contains(&message["task_type"].word()),
                    is_in_background: message["is_backgrounded"] != false,
                };
                self.running.insert(id.to_owned(), task);
            }
            // A command that takes too long is moved to the background.
            "task_updated" if message["patch"]["is_backgrounded"] == true => {
                self.running.get_mut(id).into_iter().for_each(|task| task.is_in_background = true);
            }
            "task_notification" => {
                if let Some(Task { tool_use_id, is_in_background: true, .. }) = self.running.remove(id) {
                    let (is_error, message) = (message["status"] != "completed", message["summary"].text());
                    output.event(Event::BackgroundFinished { tool_use_id, message, is_error });
                }
            }
            _ => {}
        }
    }

    pub(super) fn has_subagents(&self) -> bool {
        self.running.values().any(|task| task.is_subagent)
    }

    pub(super) fn background_tools(&self) -> Vec<String> {
        self.running.values().filter(|task| task.is_in_background).map(|task| task.tool_use_id.clone()).collect()
    }
}
