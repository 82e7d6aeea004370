//! Why a request was not carried out.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{ids::SessionId, store::StoreError};

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Refusal {
    pub(crate) code: Code,
    pub(crate) message: String,
    details: Box<Value>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "RefusalCode")]
pub(crate) enum Code {
    InvalidRequest,
    UnknownAgent,
    UnsupportedAttachment,
    InvalidEventId,
    Unauthorized,
    Forbidden,
    SessionNotFound,
    PromptNotQueued,
    RouteNotFound,
    MethodNotAllowed,
    RequestTimeout,
    SessionAlreadyRunning,
    SessionNotRunning,
    RequestNotPending,
    PromptWithdrawn,
    IdempotencyKeyReused,
    BodyTooLarge,
    UnsupportedMediaType,
    StorageFailed,
    TooManyTurns,
    TooManyStreams,
    TooManyQueuedPrompts,
    ShuttingDown,
}

impl Refusal {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Box::new(json!({})) }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, message)
    }

    pub(crate) fn no_session(id: &SessionId) -> Self {
        Self::new(Code::SessionNotFound, format!("there is no session `{id}`; GET /sessions lists them"))
    }

    pub(crate) fn out_of_turn() -> Self {
        Self::new(Code::SessionNotRunning, "tools can be called only while the agent is replying to a prompt")
    }

    pub(crate) fn shutting_down() -> Self {
        Self::new(Code::ShuttingDown, "the service is stopping; try again once it has restarted")
    }

    pub(crate) fn storage(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::StorageFailed, format!("the event log failed: {cause}; check the disk and try again"))
    }

    pub(crate) fn details(self, details: Value) -> Self {
        Self { details: Box::new(details), ..self }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::storage(error)
    }
}
