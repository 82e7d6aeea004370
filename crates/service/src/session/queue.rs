//! Taking a prompt: telling a retry from a new one, and keeping those that wait for their turn.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Sessions, log::Log};
use crate::{
    attachment::{Attachment, AttachmentLabel},
    event::PermissionMode,
    ids::{Kind, SessionId, TurnId},
    refusal::{Code, Refusal},
    store::{Idempotency, PromptState, StoreError},
};

/// A turn, as a client asked for it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TurnRequest {
    pub(crate) prompt: String,
    #[serde(rename = "agent")]
    pub(crate) kind: Kind,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) model: Option<String>,
    pub(crate) permission_mode: PermissionMode,
}

/// All that a call of `/execute` brings.
pub(crate) struct Submission {
    pub(crate) request: TurnRequest,
    pub(crate) attachments: Vec<Attachment>,
    /// It may wait for its turn.
    pub(crate) may_queue: bool,
    /// It continues a session, so it must not make one in place of a session that was deleted.
    pub(crate) must_exist: bool,
    pub(crate) idempotency: Option<Idempotency>,
}

/// A prompt that was taken.
pub(crate) struct Taken {
    pub(crate) turn_id: TurnId,
    pub(crate) is_queued: bool,
}

/// A prompt that waits for its turn. This is also how it is stored.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct QueuedPrompt {
    /// The id that its turn will have.
    pub(super) turn_id: TurnId,
    #[serde(flatten)]
    pub(super) request: TurnRequest,
    pub(super) attachments: Vec<AttachmentLabel>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    queued_at: Timestamp,
}

impl Submission {
    /// The answer that this prompt got when it was first sent, if its key is known.
    pub(super) async fn earlier_answer(&self, sessions: &Sessions, id: &SessionId) -> Result<Option<Taken>, Refusal> {
        let Some(Idempotency { key, fingerprint }) = self.idempotency else { return Ok(None) };
        let Some((turn_id, state, earlier)) = sessions.store.prompt_with_key(id, key).await? else { return Ok(None) };
        let refuse = |code, message| Err(Refusal::new(code, message).details(json!({"turn_id": turn_id})));
        match state {
            _ if earlier != fingerprint => refuse(
                Code::IdempotencyKeyReused,
                "this idempotency key was used for a different request; give each prompt a key of its own",
            ),
            PromptState::Withdrawn => refuse(
                Code::PromptWithdrawn,
                "the prompt with this idempotency key was withdrawn from the queue; use a new key to send it again",
            ),
            state => Ok(Some(Taken { turn_id, is_queued: matches!(state, PromptState::Queued) })),
        }
    }
}

impl QueuedPrompt {
    pub(super) async fn read_attachments(&self, sessions: &Sessions) -> Result<Vec<Attachment>, StoreError> {
        let mut attachments = Vec::new();
        for (place, AttachmentLabel { name, media_type, .. }) in self.attachments.iter().cloned().enumerate() {
            attachments.push(Attachment::new(name, media_type, sessions.store.attachment(&self.turn_id, place).await?));
        }
        Ok(attachments)
    }

    pub(super) async fn forget_attachments(&self, sessions: &Sessions) {
        if !self.attachments.is_empty() {
            sessions.store.forget_attachments(&self.turn_id).await;
        }
    }
}

/// Answers a prompt that cannot run now. If it cannot be stored, it is refused and the session goes on.
pub(super) async fn take_for_later(log: &mut Log, submission: Submission) -> Result<Taken, Refusal> {
    let (sessions, id) = (log.sessions.clone(), log.record.overview.session_id.clone());
    if let Some(earlier) = submission.earlier_answer(&sessions, &id).await? {
        return Ok(earlier);
    }
    sessions.runner(&submission)?;
    let Submission { mut request, attachments, may_queue, idempotency, .. } = submission;
    if !may_queue {
        return Err(busy(log, "wait for its end, interrupt it, or send `\"queue\": true`"));
    }
    let limit = sessions.limits.max_queued_prompts;
    if log.queue.len() >= limit {
        let message = format!("this session's queue is full, at {limit}; wait for a turn to end, or withdraw a prompt");
        return Err(Refusal::new(Code::TooManyQueuedPrompts, message).details(json!({"limit": limit})));
    }
    request.cwd = request.cwd.map(|wanted| sessions.folder(&wanted)).transpose()?;
    let (labels, contents) = attachments.into_iter().map(|it| (it.label, it.content)).unzip();
    let queued = QueuedPrompt { turn_id: TurnId::random(), request, attachments: labels, queued_at: Timestamp::now() };
    let stored = async {
        if !queued.attachments.is_empty() {
            sessions.store.keep_attachments(&queued.turn_id, contents).await?;
        }
        sessions.store.enqueue(&id, &queued.turn_id, idempotency, serde_json::to_string(&queued)?).await
    };
    if let Err(error) = stored.await {
        queued.forget_attachments(&sessions).await;
        return Err(error.into());
    }
    let turn_id = queued.turn_id.clone();
    log.queue.push_back(queued);
    log.announce_queue();
    Ok(Taken { turn_id, is_queued: true })
}

pub(super) async fn withdraw(log: &mut Log, turn_id: &TurnId) -> Result<(), Refusal> {
    let place = log.queue.iter().position(|queued| queued.turn_id == *turn_id).ok_or_else(|| {
        let message = format!("`{turn_id}` is not in this session's queue; if its turn has begun, interrupt it");
        Refusal::new(Code::PromptNotQueued, message)
    })?;
    log.sessions.store.withdraw(turn_id).await?;
    if let Some(withdrawn) = log.queue.remove(place) {
        withdrawn.forget_attachments(&log.sessions).await;
    }
    log.announce_queue();
    Ok(())
}

pub(super) fn busy(log: &Log, advice: &str) -> Refusal {
    let (state, turn_id) = match log.queue.front() {
        Some(next) if !log.record.is_running() => ("has a turn that waits to begin", &next.turn_id),
        _ => ("is in a turn", &log.record.overview.turn_id),
    };
    Refusal::new(Code::SessionAlreadyRunning, format!("this session {state}; {advice}"))
        .details(json!({"turn_id": turn_id}))
}
