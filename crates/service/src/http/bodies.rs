//! What requests carry and what they get back. Unknown fields are ignored, and aliases are other clients' names.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agent::Capability,
    event::{Answers, Decision, PermissionMode},
    ids::{Kind, RequestId, SessionId, TurnId},
    refusal::Refusal,
    session::{Listed, QueuedPrompt},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Capabilities {
    pub(super) agents: Vec<Capability>,
    /// The most that one prompt's attachments may hold together.
    pub(super) max_attachment_bytes: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Execute {
    pub(super) prompt: String,
    /// A kind that `/capabilities` lists. It may differ from the previous turn's. Also read as `agent_kind` or `kind`.
    #[serde(alias = "agent_kind", alias = "agentKind", alias = "kind")]
    pub(super) agent: Kind,
    /// The session to continue, or the id for a new one. Without it, a new one is made and named. Also read as `thread_id`.
    #[serde(alias = "sessionId", alias = "thread_id", alias = "threadId")]
    pub(super) session_id: Option<SessionId>,
    /// Another name for `session_id`. The `init` event has both, so a client may send both back.
    #[serde(alias = "agentSessionId")]
    pub(super) agent_session_id: Option<SessionId>,
    /// The agent's working folder, kept for later turns. The default, and the base of a relative one, is the service's.
    pub(super) cwd: Option<PathBuf>,
    /// For this turn only.
    pub(super) model: Option<String>,
    /// For this turn only. The default is `ask`.
    #[serde(alias = "permissionMode")]
    pub(super) permission_mode: Option<PermissionMode>,
    /// If the session is in a turn, store the prompt and run it later instead of answering 409.
    /// It runs however the turn before it ended, and the session's stream stays open until the queue is empty.
    pub(super) queue: Option<bool>,
    /// If there is no such session, answer 404 instead of making it.
    #[serde(alias = "mustExist")]
    pub(super) must_exist: Option<bool>,
    /// With the same key, the same request is answered again and not run again. It can also be sent as a header.
    /// Without a `session_id`, the key decides the new session's id. A request that is refused does not use up its key.
    #[serde(alias = "idempotencyKey")]
    pub(super) idempotency_key: Option<String>,
    /// Images and files for the agent. `/capabilities` says which kinds each agent takes.
    pub(super) attachments: Option<Vec<AttachmentBody>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Attachment")]
pub(super) struct AttachmentBody {
    /// What to call it, such as its file's name.
    pub(super) name: String,
    /// Such as `image/png`.
    #[serde(alias = "mediaType")]
    pub(super) media_type: String,
    /// Its content, in base64.
    pub(super) data: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Accepted {
    pub(super) session_id: SessionId,
    pub(super) turn_id: TurnId,
    /// The prompt waits in the session's queue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) queued: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Queue {
    /// The next to run comes first.
    pub(super) queue: Vec<QueuedPrompt>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Respond {
    #[serde(alias = "requestId")]
    pub(super) request_id: RequestId,
    pub(super) decision: Option<Decision>,
    /// Answers by the text of their question.
    pub(super) answers: Option<Answers>,
    /// The key that the service printed when it started. A request with `needs_approval_key` needs it to be granted. A wrong one is refused.
    #[serde(alias = "approvalKey")]
    pub(super) approval_key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Delivered {
    pub(super) delivered: bool,
    pub(super) request_id: RequestId,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct StreamQuery {
    /// Stay open for later turns.
    #[serde(default)]
    pub(super) follow: bool,
    /// Stands in for `Last-Event-ID`, which wins if both are sent.
    pub(super) after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Page {
    #[schemars(range(max = 1000))]
    pub(super) limit: u32,
    pub(super) offset: u32,
    /// Put the sessions that wait for an answer before the others.
    pub(super) waiting_first: bool,
}

impl Default for Page {
    fn default() -> Self {
        Self { limit: 100, offset: 0, waiting_first: false }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SessionList {
    /// The most recently used first.
    pub(super) sessions: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Refused {
    pub(super) error: Refusal,
}
