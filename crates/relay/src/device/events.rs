//! A session's stream that outlasts any cut: it passes on only whole events, and asks again from the last of them.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use memchr::memrchr_iter;
use tokio::time::{Instant, sleep};

use super::{
    Machine,
    connection::{Cut, Exchange},
    machine::{Attempt, attempt},
};
use crate::{Reply, wire::RequestHead};

/// A comment, so that a reader with a time limit keeps waiting, and a person who watches sees why.
const CUT_OFF: Bytes = Bytes::from_static(b": cut off from the machine\n\n");
const COMMENT_EVERY: Duration = Duration::from_secs(5);
const SERVICE_RETRY: Duration = Duration::from_secs(1);
const MAX_EVENT_BYTES: usize = 256 << 20;

/// Server-sent events, each of them once and in order.
pub struct Events {
    pub(super) machine: Machine,
    request: RequestHead,
    exchange: Option<Exchange>,
    unfinished: BytesMut,
}

impl Events {
    pub(super) fn new(machine: Machine, request: RequestHead, exchange: Exchange) -> Self {
        Self { machine, request, exchange: Some(exchange), unfinished: BytesMut::new() }
    }

    /// One or more whole events or comments. `None` means that the service closed the stream, and an error that the
    /// machine will not go on with it.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Reply> {
        loop {
            let Some(exchange) = &mut self.exchange else {
                self.exchange = self.resume().await?;
                match self.exchange {
                    Some(_) => continue,
                    None => return Ok(Some(CUT_OFF)),
                }
            };
            match exchange.next().await {
                Ok(Some(piece)) => {
                    if let Some(events) = self.take(&piece)? {
                        return Ok(Some(events));
                    }
                }
                Ok(None) => return Ok(None),
                Err(Cut) => {
                    // If it is the service that cut the stream, it may do so again at once.
                    if exchange.is_on_open_channel() {
                        sleep(SERVICE_RETRY).await;
                    }
                    self.unfinished.clear();
                    self.exchange = None;
                }
            }
        }
    }

    fn take(&mut self, piece: &[u8]) -> Result<Option<Bytes>, Reply> {
        let start = self.unfinished.len();
        self.unfinished.extend_from_slice(piece);
        if start > MAX_EVENT_BYTES {
            return Err(Reply::refusal(502, "BODY_TOO_LARGE", "the machine sent an event that is too long"));
        }
        let ends_event = |end: &usize| {
            let before = &self.unfinished[..*end];
            before.ends_with(b"\n\n") || before.ends_with(b"\n\r\n")
        };
        let Some(end) = memrchr_iter(b'\n', piece).map(|place| start + place + 1).find(ends_event) else {
            return Ok(None);
        };
        let events = self.unfinished.split_to(end).freeze();
        if let Some(id) = events.rsplit(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"id:")) {
            self.request.last_event_id = Some(String::from_utf8_lossy(id.trim_ascii()).into_owned());
        }
        Ok(Some(events))
    }

    /// `None` if it is worth trying again.
    async fn resume(&self) -> Result<Option<Exchange>, Reply> {
        let outcome = match self.machine.connection(Instant::now() + COMMENT_EVERY).await {
            Ok(connection) => attempt(&connection, &self.request, Bytes::new()).await,
            Err(refusal) => Ok(Attempt::Whole(refusal)),
        };
        match outcome {
            Ok(Attempt::Stream(exchange)) => Ok(Some(exchange)),
            Ok(Attempt::Whole(refusal)) if refusal.status < 500 => Err(refusal),
            Ok(Attempt::Whole(refusal)) => {
                if refusal.value()["error"]["code"] != "MACHINE_OFFLINE" {
                    sleep(SERVICE_RETRY).await;
                }
                Ok(None)
            }
            Err(Cut) => Ok(None),
        }
    }
}
