//! One device's sealed channel, from its handshake to its end.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use ring::signature::KeyPair;
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Running,
    devices::Device,
    exchange::{self, Answer},
    management, pairing, roster,
    routes::Route,
};
use crate::{
    LinkId, Problem, Reply, Scope,
    keys::base64url,
    wire::{
        ChannelId, Envelope, ExchangeId, HEARTBEAT, MAX_BODY_BYTES, Message, RequestHead, ResponseHead, WINDOW_BYTES,
        Welcome, cost,
        noise::{Opener, Responder, Sealer},
    },
};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);
const MAX_EXCHANGES: usize = 128;
/// A device that only watches sends no prompt.
const MAX_WATCHER_BODY_BYTES: usize = 64 << 10;

/// A channel's share of the socket to the relay.
pub(super) struct Pipe {
    id: ChannelId,
    inbound: mpsc::Receiver<Envelope>,
    outbound: mpsc::Sender<Envelope>,
    /// Answers wait while there is none. Anything else is short, and is sent regardless.
    credit: i64,
}

struct Channel<'a> {
    running: &'a Running,
    device: Arc<Device>,
    pipe: &'a mut Pipe,
    sealer: Sealer,
    opener: Opener,
    arriving: HashMap<ExchangeId, (RequestHead, Vec<u8>, Arc<()>)>,
    answering: HashMap<ExchangeId, Answering>,
}

struct Answering {
    credit: Arc<Semaphore>,
    _task: AbortOnDropHandle<()>,
    _counted: Arc<()>,
}

pub(super) async fn serve(running: Running, mut pipe: Pipe) {
    if let Ok(Some(channel)) = timeout(HANDSHAKE_PATIENCE, Channel::admit(&running, &mut pipe)).await {
        channel.run().await;
    }
    drop(pipe.inbound);
    _ = pipe.outbound.send(Envelope::Close(pipe.id)).await;
}

impl Pipe {
    pub(super) fn new(id: ChannelId, inbound: mpsc::Receiver<Envelope>, outbound: mpsc::Sender<Envelope>) -> Self {
        Self { id, inbound, outbound, credit: WINDOW_BYTES.into() }
    }

    async fn send(&mut self, frame: Bytes) -> Option<()> {
        self.credit -= i64::from(cost(frame.len()));
        self.outbound.send(Envelope::Data(self.id, frame)).await.ok()
    }

    /// Gives the frame, if the envelope has one.
    fn unwrap(&mut self, envelope: Envelope) -> Option<Bytes> {
        match envelope {
            Envelope::Data(_, frame) => return Some(frame),
            Envelope::Credit(_, bytes) => self.credit = self.credit.saturating_add(bytes.into()),
            _ => {}
        }
        None
    }

    async fn next_frame(&mut self) -> Option<Bytes> {
        loop {
            let envelope = self.inbound.recv().await?;
            if let Some(frame) = self.unwrap(envelope) {
                return Some(frame);
            }
        }
    }
}

impl<'a> Channel<'a> {
    async fn admit(running: &'a Running, pipe: &'a mut Pipe) -> Option<Self> {
        let state = &*running.state;
        let responder =
            Responder::read(&state.identity.private_key, state.identity.id, &pipe.next_frame().await?).ok()?;
        let (key, link) = (responder.device_key, responder.link);
        let known = state.devices.find(&key);
        let shared_key = known.as_ref().map(|device| device.shared_key.clone()).or_else(|| state.links.secret(link));
        let Some(shared_key) = shared_key else {
            let problem = if link == LinkId::NONE { revoked() } else { pairing::spent_link() };
            pipe.send(responder.refuse(&problem).ok()?).await;
            return None;
        };
        let (answer, mut sealer, mut opener) = responder.accept(&shared_key).ok()?;
        pipe.send(answer).await?;
        // Only now is it known that the device is there, and holds both keys.
        let Message::Hello(hello) = opener.open(&pipe.next_frame().await?).ok()? else { return None };
        // An earlier attempt of the same device may have paired it meanwhile.
        let device = match known.or_else(|| state.devices.find(&key)) {
            Some(device) => Ok(device),
            None => pairing::enrol(state, link, key, &hello.name).await,
        };
        match device {
            Ok(device) => Some(Self {
                running,
                device,
                pipe,
                sealer,
                opener,
                arriving: HashMap::new(),
                answering: HashMap::new(),
            }),
            Err(problem) => {
                pipe.send(sealer.seal(&Message::Refused(problem)).ok()?).await;
                None
            }
        }
    }

    async fn run(mut self) -> Option<()> {
        let state = &*self.running.state;
        roster::refresh(self.running).await;
        let mut roster = state.roster.subscribe();
        let welcome = Welcome {
            name: state.options.name.clone(),
            device: self.device.id.clone(),
            scope: self.device.scope,
            allow_all: state.options.allow_all,
            push_key: base64url(state.identity.push_key.public_key()),
            agents: roster.borrow_and_update().clone(),
        };
        self.send(&Message::Welcome(welcome)).await?;
        state.devices.note_seen(&self.device.id);

        let (answers, mut answered) = mpsc::channel(4);
        let mut heartbeats = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut heard_at = Instant::now();
        loop {
            tokio::select! {
                envelope = self.pipe.inbound.recv() => {
                    let Some(frame) = self.pipe.unwrap(envelope?) else { continue };
                    let message = self.opener.open(&frame).ok()?;
                    heard_at = Instant::now();
                    self.check_paired().await?;
                    self.take(message, &answers).await?;
                }
                Some(message) = answered.recv(), if self.pipe.credit > 0 => {
                    if let Message::End(id) | Message::Cancel(id) = &message {
                        self.answering.remove(id);
                    }
                    self.send(&message).await?;
                }
                Ok(()) = roster.changed() => {
                    let agents = roster.borrow_and_update().clone();
                    self.send(&Message::Roster(agents)).await?;
                }
                _ = heartbeats.tick() => {
                    if heard_at.elapsed() > SILENCE {
                        return None;
                    }
                    self.send(&Message::Heartbeat).await?;
                }
            }
        }
    }

    async fn send(&mut self, message: &Message) -> Option<()> {
        self.check_paired().await?;
        self.pipe.send(self.sealer.seal(message).ok()?).await
    }

    async fn check_paired(&mut self) -> Option<()> {
        if self.running.state.devices.is_paired(&self.device.id) {
            return Some(());
        }
        self.pipe.send(self.sealer.seal(&Message::Refused(revoked())).ok()?).await;
        None
    }

    /// `None` ends the channel.
    async fn take(&mut self, message: Message, answers: &mpsc::Sender<Message>) -> Option<()> {
        match message {
            Message::Heartbeat => self.running.state.devices.note_seen(&self.device.id),
            Message::Request(id, head) => match Arc::strong_count(&self.device.open_exchanges) - 1 {
                ..MAX_EXCHANGES => {
                    drop(self.arriving.insert(id, (head, Vec::new(), self.device.open_exchanges.clone())))
                }
                // Even a refusal takes memory until it is sent.
                open if open > 4 * MAX_EXCHANGES => return None,
                _ => {
                    let message = format!("a device can have {MAX_EXCHANGES} requests open; close one");
                    self.answer(id, Err(Reply::refusal(503, "TOO_MANY_STREAMS", message)), answers);
                }
            },
            Message::Body(id, piece) => {
                let held: usize = self.arriving.values().map(|(_, body, _)| body.len()).sum();
                let Some((_, body, _)) = self.arriving.get_mut(&id) else { return Some(()) };
                body.extend_from_slice(&piece);
                let limit = if self.device.scope == Scope::Watch { MAX_WATCHER_BODY_BYTES } else { MAX_BODY_BYTES };
                if body.len() > limit || held > 2 * MAX_BODY_BYTES {
                    self.arriving.remove(&id);
                    let message = format!("a request from this device can be {} KiB", limit >> 10);
                    self.answer(id, Err(Reply::refusal(413, "BODY_TOO_LARGE", message)), answers);
                }
            }
            Message::End(id) => {
                if let Some((head, body, _)) = self.arriving.remove(&id) {
                    if matches!(Route::find(&head), Ok(Route::Revoke(device)) if device == self.device.id) {
                        return self.revoke_own_device(id).await;
                    }
                    self.answer(id, Ok((head, body.into())), answers);
                }
            }
            Message::Credit(id, bytes) => {
                if let Some(Answering { credit, .. }) = self.answering.get(&id) {
                    let used = (WINDOW_BYTES as usize).saturating_sub(credit.available_permits());
                    credit.add_permits(used.min(bytes as usize));
                }
            }
            Message::Cancel(id) => {
                self.arriving.remove(&id);
                self.answering.remove(&id);
            }
            Message::Unknown => {}
            _ => return None,
        }
        Some(())
    }

    /// A revoked device is sent nothing but its refusal, so this one answer cannot wait its turn with the others.
    async fn revoke_own_device(&mut self, id: ExchangeId) -> Option<()> {
        let (Ok(Reply { status, body }) | Err(Reply { status, body })) =
            management::revoke(&self.running.state, &self.device.id);
        let head = Message::Response(id, ResponseHead { status, is_stream: false });
        let body = (!body.is_empty()).then_some(Message::Body(id, body));
        for message in [Some(head), body, Some(Message::End(id))].into_iter().flatten() {
            self.pipe.send(self.sealer.seal(&message).ok()?).await?;
        }
        self.check_paired().await
    }

    fn answer(
        &mut self,
        id: ExchangeId,
        request: Result<(RequestHead, Bytes), Reply>,
        answers: &mpsc::Sender<Message>,
    ) {
        let credit = Arc::new(Semaphore::new(WINDOW_BYTES as usize));
        let answer = Answer { id, messages: answers.clone(), credit: credit.clone() };
        let task = tokio::spawn(exchange::serve(self.running.clone(), self.device.clone(), request, answer));
        self.answering.insert(
            id,
            Answering { credit, _task: AbortOnDropHandle::new(task), _counted: self.device.open_exchanges.clone() },
        );
    }
}

fn revoked() -> Problem {
    Problem::new("DEVICE_REVOKED", "the machine has revoked this device; pair it again with a new link")
}
