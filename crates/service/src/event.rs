//! The one vocabulary in which every agent's work is reported.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    attachment::AttachmentLabel,
    ids::{JobId, Kind, RequestId, SessionId},
    job::{Approval, JobStatus, Report},
    json::Json,
};

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Event {
    /// The first event of every turn.
    Init {
        /// The same as `session_id`.
        agent_session_id: SessionId,
        agent: Kind,
    },
    /// The second event of every turn: how it will run.
    ThreadStart { agent: Kind, cwd: String, model: Option<String>, permission_mode: PermissionMode },
    /// The third event of every turn: the prompt as the client sent it.
    UserPromptSubmit {
        prompt: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<AttachmentLabel>,
    },
    /// The agent was given earlier turns that it had not seen.
    Handover {
        turns: u32,
        /// Older turns that did not fit.
        omitted_turns: u32,
        bytes: usize,
    },
    /// The next piece of the reply. A blank line parts two messages that have no tool use between them.
    TextDelta { text: String },
    /// The next piece of the agent's reasoning.
    Thinking { thinking: String },
    /// The agent wants to use a tool. A permission request may follow.
    PreToolUse {
        tool_use_id: String,
        tool_name: String,
        tool_input: Json,
        /// It is one of the agent's subagents that wants to.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        subagent: bool,
    },
    /// A tool changed a file. It comes before that tool's `post_tool_use`.
    FileEdit(Box<FileEdit>),
    /// How a tool use ended. Every `pre_tool_use` gets one before its turn ends.
    PostToolUse { tool_use_id: String, tool_name: String, tool_response: String, is_error: bool },
    /// A command or a subagent that went on after its `post_tool_use` has ended. An earlier turn may have begun it.
    /// gemini does not report this.
    BackgroundFinished { tool_use_id: String, message: String, is_error: bool },
    /// The agent wants a reply through `/respond`.
    InputRequest(InputRequest),
    /// A request was answered.
    InputRequestResponded {
        request_id: RequestId,
        decision: Decision,
        #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
        answers: Answers,
    },
    /// A request can no longer be answered.
    InputRequestExpired { request_id: RequestId },
    /// The service began some work of its own. Every job gets a `job_finished` before its turn ends.
    JobStarted { job_id: JobId, title: String },
    /// A job reached a step.
    JobProgress { job_id: JobId, message: String, data: Value },
    /// How a job ended.
    JobFinished { job_id: JobId, status: JobStatus, message: String, links: Vec<String>, data: Value },
    /// The agent's model server failed, and the agent will try again.
    Retry { message: String, attempt: Option<u64>, http_status: Option<u64> },
    /// The tokens that the turn used.
    Usage(Usage),
    /// Something the service wants the user to know. The turn goes on.
    Notice { code: NoticeCode, message: String },
    /// The last event but one of every turn.
    ThreadEnd { status: Status },
    /// The last event of a turn that finished or was interrupted.
    Complete {
        /// `completed` or `interrupted`.
        status: Status,
        /// The text since the last tool use, or its last 32 KiB.
        result: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<Interruption>,
    },
    /// The last event of a turn that failed.
    Error {
        code: FailureCode,
        message: String,
        /// The same as `message`.
        error: String,
    },
    /// What a warm agent did after its turn had ended. `turn_id` is that turn's.
    /// The session is not running meanwhile. No permission mode applies, and the agent cannot propose a deploy.
    BetweenTurns {
        /// Any event that can come in the middle of a turn, without `session_id`, `turn_id` and `timestamp`.
        #[schemars(with = "serde_json::Map<String, Value>")]
        event: Box<Event>,
    },
}

impl Event {
    pub(crate) fn job_finished(job_id: JobId, Report { status, message, links, data, .. }: Report) -> Self {
        Self::JobFinished { job_id, status, message, links, data }
    }

    /// Roughly how many bytes it takes in the log. It counts the fields that can be as long as an agent's line.
    pub(crate) fn size(&self) -> usize {
        const USUAL_BYTES: usize = 200;
        USUAL_BYTES
            + match self {
                Self::TextDelta { text }
                | Self::Thinking { thinking: text }
                | Self::UserPromptSubmit { prompt: text, .. }
                | Self::PostToolUse { tool_response: text, .. }
                | Self::BackgroundFinished { message: text, .. } => text.len(),
                Self::PreToolUse { tool_input, .. }
                | Self::InputRequest(InputRequest { ask: Ask::Permission { tool_input, .. }, .. }) => tool_input.size(),
                Self::FileEdit(edit) => edit.diff.as_ref().map_or(0, String::len),
                Self::BetweenTurns { event } => event.size(),
                _ => 0,
            }
    }
}

/// A change to one file, in the same shape whichever agent made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct FileEdit {
    pub(crate) tool_use_id: String,
    /// Absolute.
    pub(crate) path: String,
    /// Where the file was before, if it was moved too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) moved_from: Option<String>,
    pub(crate) change: FileChange,
    /// A unified diff, for `patch -p1` in the working folder. Null for a file over 2 MiB or 100,000 lines, and if its
    /// earlier text is not known.
    pub(crate) diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FileChange {
    Created,
    Modified,
    Deleted,
}

/// A permission request or a set of questions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct InputRequest {
    pub(crate) request_id: RequestId,
    #[serde(flatten)]
    pub(crate) ask: Ask,
    #[serde(flatten)]
    pub(crate) job: Option<Box<JobRequest>>,
}

/// What marks a request as a job's. No agent can set these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct JobRequest {
    pub(crate) job_id: JobId,
    /// Always true: any answer but a refusal needs `approval_key`.
    pub(crate) needs_approval_key: bool,
    pub(crate) approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Ask {
    /// Takes a `decision`.
    Permission { tool_name: String, tool_input: Json, tool_use_id: Option<String> },
    /// Takes `answers`, or the decision `deny`.
    Question {
        questions: Vec<Question>,
        /// What the questions are about.
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Question {
    /// The key of its answer in `answers`.
    pub(crate) question: String,
    pub(crate) header: String,
    /// Suggestions: any other text is also an answer.
    pub(crate) options: Vec<Choice>,
    pub(crate) multi_select: bool,
    pub(crate) required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Choice {
    pub(crate) label: String,
    pub(crate) description: String,
}

/// Answers by the text of their question.
pub(crate) type Answers = IndexMap<String, Answer>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an answer must be a string or a list of strings")]
pub(crate) enum Answer {
    One(String),
    Several(Vec<String>),
}

impl Answer {
    pub(crate) fn labels(&self) -> &[String] {
        match self {
            Self::One(label) => std::slice::from_ref(label),
            Self::Several(labels) => labels,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Allow,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Usage {
    /// Cached tokens included.
    pub(crate) input_tokens: u64,
    pub(crate) cached_input_tokens: u64,
    pub(crate) output_tokens: u64,
}

impl Usage {
    pub(crate) fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(more.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

/// Which permission requests the service grants without asking the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PermissionMode {
    /// None.
    #[default]
    #[serde(alias = "default")]
    Ask,
    /// Edits to files in the working folder, except hidden ones.
    #[serde(alias = "acceptEdits")]
    AcceptEdits,
    /// Every tool use. Questions still go to the client.
    #[serde(alias = "bypassPermissions")]
    AllowAll,
}

/// The state of a turn, and of the session whose latest turn it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Running,
    Completed,
    Interrupted,
    Error,
}

/// Why a turn was interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Interruption {
    /// A client called `/interrupt`.
    Requested,
    /// The agent cancelled its own turn.
    Agent,
    /// The service was told to stop.
    Shutdown,
    /// The service died, or could not write its log.
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum NoticeCode {
    /// The agent could not resume its own session, and starts afresh from the service's transcript.
    ResumeFailed,
    /// The agent wrote a message that is not valid JSON.
    UnreadableMessage,
    /// A tool was allowed, but the agent would take only a lasting permission, so it got none.
    CannotAllowOnce,
    /// The agent had too many requests open, so a further one was denied.
    TooManyRequests,
    /// The agent failed, or its process ended, between turns.
    AgentFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum FailureCode {
    AuthenticationFailed,
    RateLimited,
    /// The agent reported some other failure.
    AgentFailed,
    /// The agent's process could not start, or ended.
    AgentExited,
    StartupTimeout,
    LineTooLong,
    WorkingFolderGone,
    UnsupportedAttachment,
}

/// Why a turn failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Failure {
    pub(crate) code: FailureCode,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Completed,
    Interrupted(Interruption),
    Failed(Failure),
}

impl Outcome {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Completed => Status::Completed,
            Self::Interrupted(_) => Status::Interrupted,
            Self::Failed(_) => Status::Error,
        }
    }
}
