//! JSON-RPC, a message to a line.
//!
//! The library's own transport drops a line that is not JSON, and refuses a malformed request without its id. Either
//! way the client waits for ever, so the lines are read here.

use std::io;

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{mpsc, oneshot},
};

use super::incoming::{self, Incoming, MAX_LINE_BYTES};

/// Each direction has a task of its own, because the library drops a read or a write that it no longer waits for, and
/// half a line must be neither lost nor sent.
pub(super) struct Lines {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: Outbox,
}

#[derive(Clone)]
struct Outbox(mpsc::UnboundedSender<Outgoing>);

/// Text to write, and who waits to hear that it is written.
type Outgoing = (String, oneshot::Sender<io::Result<()>>);

impl Lines {
    pub(super) fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let (inbox, messages) = mpsc::channel(1);
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let outbox = Outbox(outbox);
        tokio::spawn(read(BufReader::new(input), inbox, outbox.clone()));
        tokio::spawn(write(output, outgoing));
        Self { messages, outbox }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let mut message = json!(message);
        // The library puts a progress token of its own making in each request, and nothing here listens for it.
        if let Some(Value::Object(meta)) = message.pointer_mut("/params/_meta") {
            meta.shift_remove("progressToken");
        }
        self.outbox.clone().deliver(format!("{message}\n"))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        // Lines are written in order, so this waits for all that came before.
        self.outbox.clone().deliver(String::new()).await
    }
}

impl Outbox {
    async fn deliver(self, text: String) -> io::Result<()> {
        let (done, written) = oneshot::channel();
        _ = self.0.send((text, done));
        written.await.unwrap_or_else(|_| Err(io::ErrorKind::BrokenPipe.into()))
    }
}

async fn write(mut output: impl AsyncWrite + Unpin, mut outgoing: mpsc::UnboundedReceiver<Outgoing>) {
    while let Some((text, done)) = outgoing.recv().await {
        let written = async {
            output.write_all(text.as_bytes()).await?;
            output.flush().await
        };
        _ = done.send(written.await);
    }
}

async fn read(
    mut input: impl AsyncBufRead + Unpin,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    outbox: Outbox,
) -> io::Result<()> {
    let mut has_asked = false;
    while let Some(line) = next_line(&mut input).await? {
        match incoming::read(&line) {
            Incoming::Message(message) => {
                has_asked |= matches!(*message, ClientJsonRpcMessage::Request(_));
                // The library stops serving if anything comes before the first request. Nothing else is owed an answer.
                if has_asked {
                    inbox.send(*message).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
                }
            }
            Incoming::Refused(error) => outbox.clone().deliver(format!("{error}\n")).await?,
            Incoming::Nothing => {}
        }
    }
    Ok(())
}

/// Of a line that is too long, only enough is kept to show that it is.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        let mut part = Vec::new();
        let has_ended = (&mut *input).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut part).await? == 0;
        let is_whole = has_ended || part.ends_with(b"\n");
        if line.is_empty() {
            line = part;
        }
        if is_whole {
            return Ok(if line.is_empty() { None } else { Some(line) });
        }
    }
}
