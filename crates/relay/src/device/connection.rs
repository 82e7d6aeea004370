//! One sealed channel to a machine, and the requests that are open on it.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{SinkExt, Stream, StreamExt};
use tokio::{sync::mpsc, time::timeout};
use tokio_tungstenite::tungstenite::{self, Message as Frame};

use super::pairing::{Failure, Opened};
use crate::{
    Problem, lock,
    wire::{
        Agent, CREDIT_STEP_BYTES, ExchangeId, Message, PIECE_BYTES, RequestHead, ResponseHead,
        socket::{MACHINE_OFFLINE, TOO_MANY_DEVICES},
    },
};

/// Three heartbeats have been missed.
const SILENCE: Duration = Duration::from_secs(7);

pub(super) struct Connection {
    outbound: mpsc::UnboundedSender<Message>,
    /// `None` once the channel is over.
    exchanges: Mutex<Option<HashMap<ExchangeId, mpsc::UnboundedSender<Message>>>>,
    last_id: AtomicU32,
}

/// A request that has been sent. Dropping it tells the machine to stop.
pub(super) struct Exchange {
    id: ExchangeId,
    connection: Arc<Connection>,
    messages: mpsc::UnboundedReceiver<Message>,
    consumed: u32,
    is_over: bool,
}

/// The answer stopped before its end.
pub(super) struct Cut;

/// Ends every exchange, however the channel's own task ends.
struct Closing<'a>(&'a Connection);

impl Connection {
    pub(super) fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Message>) {
        let (outbound, queued) = mpsc::unbounded_channel();
        (Arc::new(Self { outbound, exchanges: Mutex::new(Some(HashMap::new())), last_id: AtomicU32::new(0) }), queued)
    }

    /// Carries messages until the channel ends.
    pub(super) async fn run(
        &self,
        Opened { socket, mut sealer, mut opener, .. }: Opened,
        mut queued: mpsc::UnboundedReceiver<Message>,
        mut on_roster: impl FnMut(Vec<Agent>),
    ) -> Result<Infallible, Failure> {
        let _closing = Closing(self);
        let (mut sink, mut stream) = socket.split();
        let read = async {
            loop {
                let message = opener.open(&next_frame(&mut stream).await?)?;
                match message {
                    Message::Heartbeat => drop(self.outbound.send(Message::Heartbeat)),
                    Message::Roster(agents) => on_roster(agents),
                    Message::Refused(problem) => return Err(Failure::Refused(problem)),
                    Message::Response(id, _) | Message::Body(id, _) | Message::End(id) | Message::Cancel(id) => {
                        if let Some(exchange) = lock(&self.exchanges).as_ref().and_then(|open| open.get(&id)) {
                            _ = exchange.send(message);
                        }
                    }
                    _ => {}
                }
            }
        };
        // After a failure to write, reading goes on: it finds what the machine last said, and why the socket closed.
        let write = async {
            while let Some(Ok(frame)) = queued.recv().await.map(|message| sealer.seal(&message)) {
                if sink.feed(Frame::Binary(frame)).await.is_err() || (queued.is_empty() && sink.flush().await.is_err())
                {
                    break;
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::select! {
            ending = read => ending,
            () = write => Err(lost().into()),
        }
    }

    pub(super) fn send(self: &Arc<Self>, head: &RequestHead, mut body: Bytes) -> Exchange {
        let id = ExchangeId(self.last_id.fetch_add(1, Ordering::Relaxed).wrapping_add(1));
        let (sender, messages) = mpsc::unbounded_channel();
        if let Some(open) = lock(&self.exchanges).as_mut() {
            open.insert(id, sender);
        }
        _ = self.outbound.send(Message::Request(id, head.clone()));
        while !body.is_empty() {
            _ = self.outbound.send(Message::Body(id, body.split_to(body.len().min(PIECE_BYTES))));
        }
        _ = self.outbound.send(Message::End(id));
        Exchange { id, connection: self.clone(), messages, consumed: 0, is_over: false }
    }

    pub(super) fn is_open(&self) -> bool {
        lock(&self.exchanges).is_some()
    }
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        lock(&self.0.exchanges).take();
    }
}

impl Exchange {
    pub(super) fn is_on_open_channel(&self) -> bool {
        self.connection.is_open()
    }

    pub(super) async fn head(&mut self) -> Result<ResponseHead, Cut> {
        match self.messages.recv().await {
            Some(Message::Response(_, head)) => Ok(head),
            _ => Err(Cut),
        }
    }

    /// `None` is the body's end.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Cut> {
        match self.messages.recv().await {
            Some(Message::Body(_, piece)) => {
                self.consumed += piece.len() as u32;
                if self.consumed >= CREDIT_STEP_BYTES {
                    _ = self.connection.outbound.send(Message::Credit(self.id, std::mem::take(&mut self.consumed)));
                }
                Ok(Some(piece))
            }
            Some(Message::End(_)) => {
                self.is_over = true;
                Ok(None)
            }
            _ => Err(Cut),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(open) = lock(&self.connection.exchanges).as_mut() {
            open.remove(&self.id);
        }
        if !self.is_over {
            _ = self.connection.outbound.send(Message::Cancel(self.id));
        }
    }
}

/// Only a binary frame is a sign of life, since the relay can make up any other.
pub(super) async fn next_frame(
    socket: &mut (impl Stream<Item = Result<Frame, tungstenite::Error>> + Unpin),
) -> Result<Bytes, Problem> {
    let read = async {
        loop {
            let close_code = match socket.next().await {
                Some(Ok(Frame::Binary(frame))) => return Ok(frame),
                Some(Ok(Frame::Close(close))) => close.map(|close| u16::from(close.code)),
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => None,
            };
            return Err(match close_code {
                Some(MACHINE_OFFLINE) => Problem::new("MACHINE_OFFLINE", "the machine is not connected to the relay"),
                Some(TOO_MANY_DEVICES) => {
                    Problem::new("TOO_MANY_DEVICES", "the relay has too many devices for this machine")
                }
                _ => lost(),
            });
        }
    };
    let silent = |_| Err(Problem::new("MACHINE_SILENT", "the machine has stopped answering"));
    timeout(SILENCE, read).await.unwrap_or_else(silent)
}

pub(super) fn lost() -> Problem {
    Problem::new("CONNECTION_LOST", "the connection to the relay was lost")
}
