//! What every protocol is translated into. A driver never touches its process, so it can be played a recording.
//!
//! Vendors add fields and messages in most releases. Drivers pick what they need out of untyped JSON and ignore the rest.

use std::{borrow::Cow, collections::VecDeque, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{Piece, Prose};
use crate::{
    attachment::{Attachment, AttachmentKind},
    event::{Answers, Ask, Choice, Decision, Event, Failure, FailureCode, InputRequest, Outcome, Question, Usage},
    excerpt::Excerpt,
    ids::{NativeId, RequestId},
    job::ToolEndpoint,
    json::Json,
};

/// Kept from each end of an error or a title, of which the service holds several copies.
const BRIEF_BYTES: usize = 8 << 10;
/// The same goes for questions and forms, which cannot be cut, so larger ones are refused.
pub(super) const MAX_QUESTIONS_BYTES: usize = 256 << 10;

pub(super) trait Driver: Send {
    /// Added to the agent's command line.
    fn arguments(&self) -> Vec<String>;
    fn greet(&mut self, output: &mut Output);
    fn open(&mut self, output: &mut Output);
    fn prompt(&mut self, text: &str, attachments: &[Attachment], output: &mut Output);
    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output);
    fn interrupt(&mut self, output: &mut Output);
    /// Takes a line if it is a piece of the reply or of the reasoning. Most lines are, so each is read in one pass.
    fn receive_piece(&mut self, line: &[u8], output: &mut Output) -> bool;
    /// Takes any other message.
    fn receive(&mut self, message: &Json, output: &mut Output);

    /// Added to the agent's environment.
    fn variables(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Whether receiving this line could mean reading or comparing files, which other sessions must not wait for.
    fn may_compare_files(&self, _line: &[u8]) -> bool {
        false
    }

    /// The tool uses whose commands or subagents still run in the background.
    fn background_tools(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Default)]
pub(super) struct Setup {
    pub(super) cwd: String,
    pub(super) model: Option<String>,
    /// The id of an ACP agent's mode in which it asks before it acts, if the user has named it.
    pub(super) asking_mode: Option<String>,
    pub(super) resume: Option<NativeId>,
    pub(super) tools: Option<ToolEndpoint>,
    /// The agent is only asked about itself, and will get no prompt.
    pub(super) is_probe: bool,
}

#[derive(Debug)]
pub(crate) enum Signal {
    /// The process speaks its protocol.
    Hello {
        version: Option<String>,
        logged_in: Option<bool>,
        attachments: Vec<AttachmentKind>,
    },
    /// The models that it offers. Only a probe is told, before the signal that it waits for.
    Models(Vec<Model>),
    /// It can take a prompt.
    Ready,
    /// The current prompt is part of this conversation.
    Native(NativeId),
    Event(Event),
    Request(InputRequest, Reach),
    /// The end of a turn, its subagents included, or a failure at any time.
    End(Outcome),
}

/// A model that an agent offers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Model {
    /// What `/execute` takes as `model`.
    id: String,
    name: String,
    /// May be empty.
    description: String,
    /// Whether the agent uses it when no model is named.
    default: bool,
}

impl Model {
    pub(super) fn new(id: &Json, name: &Json, description: &Json, default: bool) -> Option<Self> {
        let id = some_word(id)?;
        Some(Self { name: some_word(name).unwrap_or_else(|| id.clone()), id, description: word(description), default })
    }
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

/// A name or an id in a typed message. It is borrowed from the line unless it has escapes.
#[derive(Default, Deserialize)]
pub(super) struct Word<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

#[derive(Default)]
pub(super) struct Output {
    pub(super) signals: VecDeque<Signal>,
    /// Lines for the agent's standard input.
    pub(super) lines: Vec<Vec<u8>>,
    /// The agent must not be given another prompt.
    pub(super) is_unusable: bool,
    reply: Prose,
    reasoning: Prose,
}

impl Output {
    pub(super) fn send(&mut self, message: impl Serialize) {
        let mut line = serde_json::to_vec(&message).expect("messages have string keys");
        line.push(b'\n');
        self.lines.push(line);
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        self.signals.push_back(signal);
    }

    pub(super) fn event(&mut self, event: Event) {
        self.signal(Signal::Event(event));
    }

    /// `message` names the message that the piece belongs to, or is empty if the agent does not say.
    pub(super) fn text(&mut self, message: &str, piece: impl Into<Piece>) {
        self.reply.add(message, piece.into(), |text| self.signals.push_back(Signal::Event(Event::TextDelta { text })));
    }

    pub(super) fn thinking(&mut self, message: &str, piece: Piece) {
        let show = |thinking| self.signals.push_back(Signal::Event(Event::Thinking { thinking }));
        self.reasoning.add(message, piece, show);
    }

    /// Whatever is said next begins afresh, with no blank line before it.
    pub(super) fn finish_text(&mut self) {
        self.reply.finish(|text| self.signals.push_back(Signal::Event(Event::TextDelta { text })));
        self.reasoning.finish(|thinking| self.signals.push_back(Signal::Event(Event::Thinking { thinking })));
    }

    pub(super) fn tool_use(&mut self, id: &str, tool_name: String, tool_input: Json, subagent: bool) {
        if !subagent {
            self.finish_text();
        }
        self.event(Event::PreToolUse { tool_use_id: id.to_owned(), tool_name, tool_input, subagent });
    }

    /// The session fills in the tool's name from its `pre_tool_use`.
    pub(super) fn tool_result(&mut self, id: &str, tool_response: String, is_error: bool) {
        let tool_use_id = id.to_owned();
        self.event(Event::PostToolUse { tool_use_id, tool_name: String::new(), tool_response, is_error });
    }

    pub(super) fn ask(&mut self, ask: Ask, reach: Reach) -> RequestId {
        let request_id = RequestId::random();
        self.signal(Signal::Request(InputRequest { request_id: request_id.clone(), ask, job: None }, reach));
        request_id
    }

    pub(super) fn usage(&mut self, usage: Usage) {
        if usage != Usage::default() {
            self.finish_text();
            self.event(Event::Usage(usage));
        }
    }

    pub(super) fn end(&mut self, outcome: Outcome) {
        self.finish_text();
        self.signal(Signal::End(outcome));
    }

    pub(super) fn fail(&mut self, http_status: Option<u64>, message: impl Into<String>) {
        let (code, advice) = match http_status {
            Some(401) => (FailureCode::AuthenticationFailed, "; log in with the agent's own command, or check its key"),
            Some(429) => (FailureCode::RateLimited, "; wait, or choose another agent"),
            _ => (FailureCode::AgentFailed, ""),
        };
        self.end(Outcome::Failed(Failure::new(code, message.into() + advice)));
    }

    /// A refused key is retried for minutes and never gets better, so that ends the turn.
    pub(super) fn retry(&mut self, message: String, attempt: Option<u64>, http_status: Option<u64>) {
        match http_status {
            Some(401) => self.fail(http_status, message),
            _ => self.event(Event::Retry { message, attempt, http_status }),
        }
    }
}

pub(super) fn word(value: &Json) -> String {
    value.word().to_owned()
}

pub(super) fn some_word(value: &Json) -> Option<String> {
    Some(word(value)).filter(|word| !word.is_empty())
}

pub(super) fn some_text(value: &Json) -> Option<String> {
    Some(value.text()).filter(|text| !text.is_empty())
}

/// A sentence for a person, cut if it is very long.
pub(super) fn brief(value: &Json) -> Option<String> {
    some_text(value).map(|text| Excerpt::<BRIEF_BYTES>::of(&text))
}

pub(super) fn count(value: &Json) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// The name that claude gives an MCP server's tool, used for every agent.
pub(super) fn mcp_name(server: &Json, tool: &Json) -> String {
    format!("mcp__{}__{}", server.word(), tool.word())
}

/// Unlike `join`, it makes no copy of a text that is alone.
pub(super) fn join_lines(texts: impl Iterator<Item = String>) -> Option<String> {
    texts.reduce(|joined, next| joined + "\n" + &next)
}

/// A string, or the text of a list of content blocks.
pub(super) fn content_text(content: &Json) -> String {
    let block = |block: &Json| some_text(&block["text"]).unwrap_or_else(|| format!("[{}]", block["type"].word()));
    join_lines(content.items().iter().map(block)).unwrap_or_else(|| content.text())
}

/// Questions as claude and codex write them, which differ only in what they leave out.
pub(super) fn questions(list: &Json) -> Ask {
    let choice = |option: &Json| Choice {
        label: some_text(option).unwrap_or_else(|| option["label"].text()),
        description: option["description"].text(),
    };
    let question = |item: &Json| Question {
        question: some_text(&item["question"]).unwrap_or_else(|| item["title"].text()),
        header: item["header"].text(),
        options: item["options"].items().iter().map(choice).collect(),
        multi_select: item["multiSelect"] == true,
        required: true,
    };
    Ask::Question { questions: list.items().iter().map(question).collect(), message: None }
}
