//! A client's cursor on a session's log. It reads only when asked, so a slow client costs nothing and loses nothing.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use super::{Sessions, log::Head};
use crate::{
    ids::{EventId, SessionId},
    refusal::{Code, Refusal},
    store::Cursor,
};

const HEARTBEAT: Bytes = Bytes::from_static(b": heartbeat\n\n");

pub(crate) struct Reader {
    sessions: Arc<Sessions>,
    id: SessionId,
    head: watch::Receiver<Head>,
    cursor: Cursor,
    follow: bool,
}

impl Reader {
    pub(super) async fn open(
        sessions: Arc<Sessions>,
        id: SessionId,
        head: watch::Receiver<Head>,
        after: EventId,
        follow: bool,
    ) -> Result<Self, Refusal> {
        let Head { end, last_id, .. } = *head.borrow();
        if after > last_id {
            let message =
                format!("this session's last event is {}, not {}; resume from 0 to get all", last_id.0, after.0);
            return Err(Refusal::new(Code::InvalidEventId, message).details(json!({"last_event_id": last_id})));
        }
        let cursor = if after == last_id { Cursor::at(end) } else { sessions.store.seek(&id, after).await? };
        Ok(Self { sessions, id, head, cursor, follow })
    }

    /// The next bytes of the stream, or `None` at its end. An error means that it was cut short.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        loop {
            let head = self.head.borrow_and_update().clone();
            match head.latest {
                _ if head.deleted => return Ok(None),
                Some((start, frames)) if start == self.cursor.position => {
                    self.cursor = Cursor::at(head.end);
                    return Ok(Some(frames));
                }
                _ if self.cursor.position < head.end => {
                    return Ok(Some(self.sessions.store.read(&self.id, &mut self.cursor, head.end).await?));
                }
                _ if !head.running && !self.follow => return Ok(None),
                _ => {}
            }
            match timeout(self.sessions.limits.heartbeat_seconds.duration(), self.head.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) if head.running => return Err(Refusal::storage("the turn could not be written")),
                Ok(Err(_)) => return Ok(None),
                Err(_) => return Ok(Some(HEARTBEAT)),
            }
        }
    }
}
