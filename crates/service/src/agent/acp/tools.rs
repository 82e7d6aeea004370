//! An ACP agent's tool calls. An update carries only the fields that changed, so each open call is kept.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use memchr::memmem;
use serde::Serialize;

use crate::{
    agent::{
        driver::{Output, Reach, join_lines, mcp_name, some_text, some_word, word},
        edit::{EditedFile, file_text},
    },
    event::{Ask, FileChange},
    json::Json,
};

/// Gemini calls a command `completed` however it ended. Only the text that it would show says that it was stopped.
const GEMINI_STOPPED: [&str; 4] = [
    "Command cancelled by user",
    "Command was cancelled by user",
    "Command was automatically cancelled",
    "Command terminated by signal",
];

#[derive(Default)]
pub(super) struct Tools {
    open: HashMap<String, Tool>,
    /// Those of `open` that have reported a change to a file.
    editing: HashSet<String>,
    /// A late update of one of these is not a new call.
    finished: HashSet<String>,
    /// The agent has been told to stop its turn.
    pub(super) is_cancelling: bool,
}

#[derive(Default)]
struct Tool {
    kind: String,
    status: String,
    mcp_name: Option<String>,
    input: Input,
    raw_output: Option<Json>,
    /// The latest content that had diffs. An agent may put a line of text in its place when the edit is done.
    diffs: Json,
    was_announced: bool,
}

#[derive(Default, Serialize)]
struct Input {
    #[serde(skip_serializing_if = "Json::is_null")]
    title: Json,
    #[serde(skip_serializing_if = "Json::is_null")]
    arguments: Json,
    #[serde(skip_serializing_if = "Json::is_null")]
    content: Json,
    #[serde(skip_serializing_if = "Json::is_null")]
    locations: Json,
}

impl Tools {
    pub(super) fn may_compare_files(&self, line: &[u8]) -> bool {
        !self.editing.is_empty() || memmem::find(line, b"\"diff\"").is_some()
    }

    pub(super) fn update(&mut self, update: &Json, is_subagent: bool, cwd: &str, output: &mut Output) {
        let id = update["toolCallId"].word();
        if update["sessionUpdate"] == "tool_call_update" && self.finished.contains(id) && !self.open.contains_key(id) {
            return;
        }
        let tool = self.merge(update);
        // One that is pending with an empty input waits for its input.
        let awaits_input = tool.status == "pending"
            && tool.input.arguments.is_object()
            && tool.input.arguments.size() < 16
            && tool.input.arguments.fields().next().is_none();
        if !awaits_input && !std::mem::replace(&mut tool.was_announced, true) {
            output.tool_use(id, tool.name(), Json::of(&tool.input), is_subagent);
        }
        if tool.status == "completed" || tool.status == "failed" {
            let tool = self.open.remove(id).unwrap_or_default();
            self.editing.remove(id);
            self.finished.insert(id.to_owned());
            self.finish(id, &tool, cwd, output);
        }
    }

    pub(super) fn permission(&mut self, call: &Json, is_subagent: bool, output: &mut Output) -> (Ask, Reach) {
        let tool = self.merge(call);
        let tool_input = Json::of(&tool.input);
        if !std::mem::replace(&mut tool.was_announced, true) {
            output.tool_use(call["toolCallId"].word(), tool.name(), tool_input.clone(), is_subagent);
        }
        let reach = if tool.kind == "edit" {
            let places = tool.input.locations.items().iter().chain(tool.input.content.items());
            Reach::Edit(places.filter_map(|place| place.get("path")).map(|path| PathBuf::from(path.word())).collect())
        } else {
            Reach::Tool
        };
        (Ask::Permission { tool_name: tool.name(), tool_input, tool_use_id: some_word(&call["toolCallId"]) }, reach)
    }

    /// Any mention of a tool call may be the first.
    fn merge(&mut self, update: &Json) -> &mut Tool {
        let id = word(&update["toolCallId"]);
        let tool = self.open.entry(id.clone()).or_default();
        for (field, value) in update.fields().filter(|(_, value)| !value.is_null()) {
            match field {
                "kind" => tool.kind = word(value),
                "status" => tool.status = word(value),
                "title" => tool.input.title = value.clone(),
                "rawInput" => tool.input.arguments = value.clone(),
                "content" => tool.input.content = value.clone(),
                "locations" => tool.input.locations = value.clone(),
                "rawOutput" => tool.raw_output = Some(value.clone()),
                _ => {}
            }
        }
        if update["content"].items().iter().any(|part| part["type"] == "diff") {
            tool.diffs = update["content"].clone();
            self.editing.insert(id);
        }
        let mcp = &update["_meta"]["gemini-cli"]["mcp"];
        if mcp.is_object() {
            tool.mcp_name = Some(mcp_name(&mcp["server_name"], &mcp["tool_name"]));
        }
        tool
    }

    fn finish(&self, id: &str, tool: &Tool, cwd: &str, output: &mut Output) {
        let response = tool.response();
        let was_stopped = tool.kind == "execute"
            && (self.is_cancelling || GEMINI_STOPPED.iter().any(|words| response.starts_with(words)));
        let is_error = tool.status == "failed" || was_stopped;
        for diff in tool.diffs.items().iter().filter(|part| !is_error && part["type"] == "diff") {
            let (before, after) = (&diff["oldText"], &diff["newText"]);
            let change = match diff["_meta"]["kind"].word() {
                "add" => FileChange::Created,
                // Gemini also says `delete` of a file that it has only emptied, but then the tool's kind is `edit`.
                _ if tool.kind == "delete" || after.is_null() => FileChange::Deleted,
                _ if before.is_null() => FileChange::Created,
                _ => FileChange::Modified,
            };
            let text = |side: &Json| if side.is_null() { Some(String::new()) } else { file_text(side) };
            let file = EditedFile { tool_use_id: id, cwd, path: diff["path"].word(), moved_from: None, change };
            output.event(file.compared(text(before).as_deref(), text(after).as_deref()));
        }
        output.tool_result(id, response, is_error);
    }
}

impl Tool {
    /// ACP gives a tool a kind, such as `execute` or `edit`, and no name. Gemini names an MCP tool when it asks leave.
    fn name(&self) -> String {
        let kind = if self.kind.is_empty() { "other" } else { &self.kind };
        self.mcp_name.clone().unwrap_or_else(|| kind.to_owned())
    }

    fn response(&self) -> String {
        let part = |part: &Json| some_text(&part["content"]["text"]).or_else(|| some_word(&part["path"]));
        let raw = |raw: &Json| some_text(raw).unwrap_or_else(|| raw.as_json_text().to_owned());
        let content = join_lines(self.input.content.items().iter().filter_map(part));
        content.or_else(|| self.raw_output.as_ref().map(raw)).unwrap_or_default()
    }
}
