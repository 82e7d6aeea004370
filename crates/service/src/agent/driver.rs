//! What every protocol is translated into. A driver does no I/O, so it can be played a recording.
//!
//! Vendors add fields and messages in most releases. Drivers pick what they need out of untyped JSON and ignore the rest.

use std::{collections::VecDeque, path::PathBuf};

use serde_json::Value;

use crate::{
    event::{Answers, Ask, Choice, Decision, Event, Failure, FailureCode, InputRequest, Outcome, Question},
    ids::{NativeId, RequestId},
    job::ToolEndpoint,
};

pub(super) trait Driver: Send {
    /// Added to the agent's command line.
    fn arguments(&self) -> Vec<String>;
    fn greet(&mut self, output: &mut Output);
    fn open(&mut self, output: &mut Output);
    fn prompt(&mut self, text: &str, output: &mut Output);
    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output);
    fn interrupt(&mut self, output: &mut Output);
    fn receive(&mut self, message: &Value, output: &mut Output);

    /// Added to the agent's environment.
    fn variables(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The text of a line that is only the next piece of the reply. Most lines are, and this spares building a `Value`.
    fn plain_text(&self, _line: &[u8]) -> Option<String> {
        None
    }
}

pub(super) struct Setup {
    pub(super) cwd: String,
    pub(super) model: Option<String>,
    pub(super) resume: Option<NativeId>,
    pub(super) tools: Option<ToolEndpoint>,
}

#[derive(Debug)]
pub(crate) enum Signal {
    /// The process speaks its protocol.
    Hello {
        version: Option<String>,
        logged_in: Option<bool>,
    },
    /// It can take a prompt.
    Ready,
    /// The current prompt is part of this conversation.
    Native(NativeId),
    Event(Event),
    Request(InputRequest, Reach),
    /// The end of a turn, or a failure to get ready for one.
    End(Outcome),
}

/// What granting a request would allow, which decides whether a permission mode covers it.
#[derive(Debug)]
pub(crate) enum Reach {
    Edit(Vec<PathBuf>),
    Tool,
    /// One of the service's own tools, which ask for themselves when it matters.
    OwnTool,
    /// It is addressed to a person, and no mode answers for them.
    Person,
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub(crate) decision: Decision,
    pub(crate) answers: Answers,
}

impl Reply {
    pub(crate) fn decided(decision: Decision) -> Self {
        Self { decision, answers: Answers::new() }
    }

    pub(super) fn allows(&self) -> bool {
        self.decision == Decision::Allow
    }
}

#[derive(Default)]
pub(super) struct Output {
    pub(super) signals: VecDeque<Signal>,
    /// For the agent's standard input.
    pub(super) messages: Vec<Value>,
}

impl Output {
    pub(super) fn signal(&mut self, signal: Signal) {
        self.signals.push_back(signal);
    }

    pub(super) fn event(&mut self, event: Event) {
        self.signal(Signal::Event(event));
    }

    pub(super) fn text(&mut self, value: &Value) {
        if let Some(text) = some_text(value) {
            self.event(Event::TextDelta { text });
        }
    }

    pub(super) fn thinking(&mut self, value: &Value) {
        if let Some(thinking) = some_text(value) {
            self.event(Event::Thinking { thinking });
        }
    }

    /// The session fills in the tool's name from its `pre_tool_use`.
    pub(super) fn tool_result(&mut self, id: &Value, tool_response: String, is_error: bool) {
        self.event(Event::PostToolUse { tool_use_id: text(id), tool_name: String::new(), tool_response, is_error });
    }

    pub(super) fn ask(&mut self, ask: Ask, reach: Reach) -> RequestId {
        let request_id = RequestId::random();
        self.signal(Signal::Request(InputRequest { request_id: request_id.clone(), ask, job: None }, reach));
        request_id
    }

    pub(super) fn fail(&mut self, http_status: Option<u64>, message: impl Into<String>) {
        let (code, advice) = match http_status {
            Some(401) => (FailureCode::AuthenticationFailed, "; log in with the agent's own command, or check its key"),
            Some(429) => (FailureCode::RateLimited, "; wait, or choose another agent"),
            _ => (FailureCode::AgentFailed, ""),
        };
        self.signal(Signal::End(Outcome::Failed(Failure::new(code, message.into() + advice))));
    }

    /// A refused key is retried for minutes and never gets better, so that ends the turn.
    pub(super) fn retry(&mut self, message: String, attempt: Option<u64>, http_status: Option<u64>) {
        match http_status {
            Some(401) => self.fail(http_status, message),
            _ => self.event(Event::Retry { message, attempt, http_status }),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    some_text(value).unwrap_or_default()
}

pub(super) fn some_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The name that claude gives an MCP server's tool, used for every agent.
pub(super) fn mcp_name(server: &Value, tool: &Value) -> String {
    format!("mcp__{}__{}", text(server), text(tool))
}

/// A string, or the text of a list of content blocks.
pub(super) fn content_text(content: &Value) -> String {
    let block = |block: &Value| some_text(&block["text"]).unwrap_or_else(|| format!("[{}]", text(&block["type"])));
    some_text(content).unwrap_or_else(|| items(content).iter().map(block).collect::<Vec<_>>().join("\n"))
}

/// Questions as claude and codex write them, which differ only in what they leave out.
pub(super) fn questions(list: &Value) -> Ask {
    let choice = |option: &Value| Choice {
        label: some_text(option).unwrap_or_else(|| text(&option["label"])),
        description: text(&option["description"]),
    };
    let question = |item: &Value| Question {
        question: some_text(&item["question"]).unwrap_or_else(|| text(&item["title"])),
        header: text(&item["header"]),
        options: items(&item["options"]).iter().map(choice).collect(),
        multi_select: item["multiSelect"] == true,
        required: true,
    };
    Ask::Question { questions: items(list).iter().map(question).collect(), message: None }
}
