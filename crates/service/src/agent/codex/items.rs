//! Those of codex's items that are uses of a tool.

use std::collections::{BTreeSet, HashMap};

use crate::{
    agent::{
        driver::{Output, content_text, mcp_name, some_text, word},
        edit::{EditedFile, file_text},
    },
    event::{Event, FileChange},
    json::{Json, object},
};

pub(super) struct Items {
    cwd: String,
    /// An approval names its item without repeating the diff.
    changes: HashMap<String, Json>,
    /// The commands and MCP calls that have not completed. Codex stops waiting for a slow one, and lets it run.
    running: BTreeSet<String>,
    /// Those that were still running when their turn completed.
    in_background: BTreeSet<String>,
}

impl Items {
    pub(super) fn new(cwd: String) -> Self {
        Self { cwd, changes: HashMap::new(), running: BTreeSet::new(), in_background: BTreeSet::new() }
    }

    pub(super) fn changes(&self, id: &str) -> Json {
        self.changes.get(id).cloned().unwrap_or_default()
    }

    pub(super) fn started(&mut self, item: &Json, is_subagent: bool, output: &mut Output) {
        let id = item["id"].word();
        let (name, input) = match item["type"].word() {
            "commandExecution" => {
                self.running.insert(id.to_owned());
                ("shell".to_owned(), Json::of(object! {command: &item["command"], cwd: &item["cwd"]}))
            }
            "mcpToolCall" => {
                self.running.insert(id.to_owned());
                (mcp_name(&item["server"], &item["tool"]), item["arguments"].clone())
            }
            "fileChange" => {
                self.changes.insert(id.to_owned(), item["changes"].clone());
                ("apply_patch".to_owned(), Json::of(object! {changes: &item["changes"]}))
            }
            "collabAgentToolCall" => (word(&item["tool"]), Json::of(object! {prompt: &item["prompt"]})),
            "subAgentActivity" if item["kind"] == "started" => {
                ("spawnAgent".to_owned(), Json::of(object! {name: &item["agentPath"]}))
            }
            "webSearch" => ("web_search".to_owned(), Json::of(object! {query: &item["query"]})),
            _ => return,
        };
        output.tool_use(id, name, input, is_subagent);
    }

    pub(super) fn completed(&mut self, item: &Json, output: &mut Output) {
        let id = item["id"].word();
        let status = item.get("status").map_or("completed", Json::word);
        let is_error = status != "completed";
        let response = match item["type"].word() {
            "commandExecution" => some_text(&item["aggregatedOutput"]),
            "mcpToolCall" => {
                some_text(&item["error"]["message"]).or_else(|| Some(content_text(&item["result"]["content"])))
            }
            "fileChange" => {
                self.changes.remove(id);
                if !is_error {
                    item["changes"].items().iter().for_each(|change| output.event(self.file_edit(id, change)));
                }
                None
            }
            "collabAgentToolCall" | "webSearch" => None,
            "subAgentActivity" if item["kind"] == "started" => None,
            _ => return,
        };
        let message = response.unwrap_or_else(|| status.to_owned());
        self.running.remove(id);
        match self.in_background.take(id) {
            Some(tool_use_id) => output.event(Event::BackgroundFinished { tool_use_id, message, is_error }),
            None => output.tool_result(id, message, is_error),
        }
    }

    pub(super) fn leave_running(&mut self, output: &mut Output) {
        for id in &self.running {
            output.tool_result(id, "It is still running in the background.".to_owned(), false);
        }
        self.in_background.append(&mut self.running);
    }

    pub(super) fn background_tools(&self) -> impl Iterator<Item = String> {
        self.in_background.iter().cloned()
    }

    /// `diff` is the whole text of a file that is added or deleted. Otherwise it is hunks, and then a note of any move.
    fn file_edit(&self, tool_use_id: &str, change: &Json) -> Event {
        let (path, diff) = (change["path"].word(), file_text(&change["diff"]));
        let file = |change| EditedFile { tool_use_id, cwd: &self.cwd, path, moved_from: None, change };
        match (change["kind"]["type"].word(), change["kind"]["move_path"].word()) {
            ("add", _) => file(FileChange::Created).compared(Some(""), diff.as_deref()),
            ("delete", _) => file(FileChange::Deleted).compared(diff.as_deref(), Some("")),
            (_, "") => file(FileChange::Modified).with_hunks(diff),
            (_, destination) => {
                let note = format!("\n\nMoved to: {destination}");
                let hunks = diff.map(|diff| diff.strip_suffix(&note).unwrap_or(&diff).to_owned());
                EditedFile { path: destination, moved_from: Some(path), ..file(FileChange::Modified) }.with_hunks(hunks)
            }
        }
    }
}
