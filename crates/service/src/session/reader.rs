//! A client's cursor on a session's log. It reads only when asked, so a slow client costs nothing and loses nothing.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use serde_json::json;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Sessions, log::Head};
use crate::{
    ids::{EventId, SessionId, TurnId},
    refusal::{Code, Refusal},
    store::{Cursor, Position, PromptState},
};

const HEARTBEAT: Bytes = Bytes::from_static(b": heartbeat\n\n");

/// The part of a session's log that a client wants.
pub(crate) enum Extent {
    /// What follows an event, until no turn is running or queued, or with `follow` for as long as there is a session.
    After { id: EventId, follow: bool },
    /// One turn, which may still be queued.
    Turn(TurnId),
}

pub(crate) struct Reader {
    sessions: Arc<Sessions>,
    id: SessionId,
    head: watch::Receiver<Head>,
    /// `None` until the wanted turn has begun.
    cursor: Option<Cursor>,
    follow: bool,
    turn: Option<WantedTurn>,
    /// Cancelled when a heartbeat is wanted at once.
    nudge: Option<CancellationToken>,
}

struct WantedTurn {
    id: TurnId,
    state: PromptState,
    /// What the head said of turns and of the queue when `state` was read.
    read_at: Option<(u32, bool, u64)>,
}

impl Reader {
    pub(super) async fn open(
        sessions: Arc<Sessions>,
        id: SessionId,
        head: watch::Receiver<Head>,
        extent: Extent,
    ) -> Result<Self, Refusal> {
        let Head { end, last_id, .. } = *head.borrow();
        let (cursor, follow, turn) = match extent {
            Extent::Turn(id) => (None, false, Some(WantedTurn { id, state: PromptState::Queued, read_at: None })),
            Extent::After { id: after, .. } if after > last_id => {
                let message =
                    format!("this session's last event is {}, not {}; resume from 0 to get all", last_id.0, after.0);
                return Err(Refusal::new(Code::InvalidEventId, message).details(json!({"last_event_id": last_id})));
            }
            Extent::After { id: after, follow } if after == last_id => (Some(Cursor::at(end)), follow, None),
            Extent::After { id: after, follow } => (Some(sessions.store.seek(&id, after).await?), follow, None),
        };
        Ok(Self { sessions, id, head, cursor, follow, turn, nudge: None })
    }

    pub(crate) fn with_heartbeat_at(self, nudge: CancellationToken) -> Self {
        Self { nudge: Some(nudge), ..self }
    }

    /// The next bytes of the stream, or `None` at its end. An error means that it was cut short.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        loop {
            let head = self.head.borrow_and_update().clone();
            if head.deleted {
                return Ok(None);
            }
            let (until, is_final) = self.limit(&head).await?;
            match (&mut self.cursor, head.latest) {
                (Some(cursor), Some((start, frames))) if start == cursor.position && head.end <= until => {
                    *cursor = Cursor::at(head.end);
                    return Ok(Some(frames));
                }
                (Some(cursor), _) if cursor.position < until => {
                    return Ok(Some(self.sessions.store.read(&self.id, cursor, until).await?));
                }
                _ if is_final => return Ok(None),
                _ => {}
            }
            tokio::select! {
                biased;
                changed = self.head.changed() => match changed {
                    Ok(()) => {}
                    // A stream that was to bring more must not look as if it had brought all.
                    Err(_) if head.running || (head.has_queue && !self.follow) => {
                        return Err(Refusal::storage("the turn could not be written"));
                    }
                    Err(_) => return Ok(None),
                },
                Some(()) = OptionFuture::from(self.nudge.as_ref().map(CancellationToken::cancelled)) => {
                    self.nudge = None;
                    return Ok(Some(HEARTBEAT));
                }
                () = sleep(self.sessions.limits.heartbeat_seconds.duration()) => return Ok(Some(HEARTBEAT)),
            }
        }
    }

    /// How far the cursor may go now, and whether the stream ends there.
    async fn limit(&mut self, head: &Head) -> Result<(Position, bool), Refusal> {
        let Some(turn) = &mut self.turn else {
            return Ok((head.end, !self.follow && !head.running && !head.has_queue));
        };
        let now = Some((head.turns, head.running, head.queue_changes));
        if turn.read_at != now {
            turn.state = self.sessions.store.prompt_state(&turn.id).await?.unwrap_or(PromptState::Withdrawn);
            turn.read_at = now;
        }
        Ok(match turn.state {
            PromptState::Withdrawn => (Position::default(), true),
            // The store may be ahead of the head.
            PromptState::Begun { number, after, end } if number <= head.turns => {
                if self.cursor.is_none() {
                    self.cursor = Some(self.sessions.store.seek(&self.id, after).await?);
                }
                end.filter(|end| *end <= head.end).map_or((head.end, false), |end| (end, true))
            }
            PromptState::Queued | PromptState::Begun { .. } => (Position::default(), false),
        })
    }
}
