//! A machine's socket. Reading it never waits for a device, so a slow one holds up no other.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{sync::mpsc, time::timeout};
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_util::sync::CancellationToken;

use super::{SILENCE, Settings, Shared, Socket, rate::Rate};
use crate::{
    MachineId,
    keys::random,
    lock,
    wire::{ChannelId, Envelope, WINDOW_BYTES, cost, registration},
};

/// A machine that keeps to its credit never comes near this.
const MAX_QUEUED_BYTES: u32 = 2 * WINDOW_BYTES;
/// Frames on their way to a machine. Devices wait for a place in turn.
const INBOUND_FRAMES: usize = 4;

pub(super) struct Machine {
    pub(super) inbound: mpsc::Sender<Envelope>,
    /// Cancelled when it has gone, or has connected again.
    pub(super) gone: CancellationToken,
    devices: Mutex<Devices>,
}

struct Devices {
    queues: HashMap<ChannelId, Queue>,
    last_channel: u32,
    /// Each new channel costs the machine a handshake.
    arrivals: Rate,
}

struct Queue {
    frames: mpsc::UnboundedSender<Bytes>,
    bytes: Arc<AtomicU32>,
}

/// A device's end of its queue.
pub(super) struct Seat {
    pub(super) channel: ChannelId,
    pub(super) frames: mpsc::UnboundedReceiver<Bytes>,
    pub(super) queued_bytes: Arc<AtomicU32>,
}

impl Machine {
    pub(super) fn seat_device(&self, settings: &Settings) -> Option<Seat> {
        let mut devices = lock(&self.devices);
        if devices.queues.len() >= settings.max_devices.get() as usize || !devices.arrivals.try_take_one() {
            return None;
        }
        devices.last_channel = devices.last_channel.wrapping_add(1);
        let channel = ChannelId(devices.last_channel);
        let (sender, frames) = mpsc::unbounded_channel();
        let queued_bytes = Arc::<AtomicU32>::default();
        devices.queues.insert(channel, Queue { frames: sender, bytes: queued_bytes.clone() });
        Some(Seat { channel, frames, queued_bytes })
    }

    /// The device still gets what is queued for it.
    pub(super) fn unseat(&self, channel: ChannelId) {
        lock(&self.devices).queues.remove(&channel);
    }

    fn pass_on(&self, channel: ChannelId, data: &[u8]) {
        let mut devices = lock(&self.devices);
        let Some(queue) = devices.queues.get(&channel) else { return };
        let has_room = queue.bytes.fetch_add(cost(data.len()), Ordering::Relaxed) <= MAX_QUEUED_BYTES;
        // A slice would keep the whole of the socket's buffer alive.
        if !has_room || queue.frames.send(Bytes::copy_from_slice(data)).is_err() {
            devices.queues.remove(&channel);
        }
    }
}

pub(super) async fn serve(mut socket: Socket, id: MachineId, shared: &Shared) {
    if timeout(registration::PATIENCE, check_claim(&mut socket, id)).await != Ok(Some(true)) {
        return;
    }
    let (inbound, envelopes) = mpsc::channel(INBOUND_FRAMES);
    _ = inbound.try_send(Envelope::Ready);
    let arrivals = Rate::new(shared.settings.max_devices.get().into());
    let devices = Mutex::new(Devices { queues: HashMap::new(), last_channel: 0, arrivals });
    let machine = Arc::new(Machine { inbound, gone: CancellationToken::new(), devices });
    // A machine that has changed networks is back before its old socket is known to be dead.
    if let Some(earlier) = lock(&shared.machines).insert(id, machine.clone()) {
        earlier.gone.cancel();
    }
    let (sink, stream) = socket.split();
    tokio::select! {
        _ = read(stream, &machine, &shared.settings) => {}
        _ = write(sink, envelopes) => {}
        () = machine.gone.cancelled() => {}
    }
    machine.gone.cancel();
    lock(&machine.devices).queues.clear();
    let mut machines = lock(&shared.machines);
    if machines.get(&id).is_some_and(|current| Arc::ptr_eq(current, &machine)) {
        machines.remove(&id);
    }
}

async fn check_claim(socket: &mut Socket, id: MachineId) -> Option<bool> {
    let challenge = random::<32>();
    socket.send(Frame::binary(challenge.to_vec())).await.ok()?;
    Some(registration::is_proof(&registration::next_binary(socket).await?, &challenge, id))
}

async fn read(mut stream: SplitStream<Socket>, machine: &Machine, settings: &Settings) -> Option<()> {
    let mut rate = Rate::of_mebibytes(settings.rate);
    loop {
        let frame = timeout(SILENCE, stream.next()).await.ok()??.ok()?;
        rate.take(cost(frame.len())).await;
        let Frame::Binary(frame) = frame else { continue };
        match Envelope::decode(&frame).ok()? {
            Envelope::Data(channel, data) => machine.pass_on(channel, &data),
            Envelope::Close(channel) => machine.unseat(channel),
            Envelope::Ready | Envelope::Open(_) | Envelope::Credit(..) => return None,
        }
    }
}

async fn write(mut sink: SplitSink<Socket, Frame>, mut envelopes: mpsc::Receiver<Envelope>) -> Option<()> {
    loop {
        let frame = Frame::Binary(envelopes.recv().await?.encode());
        timeout(SILENCE, sink.feed(frame)).await.ok()?.ok()?;
        if envelopes.is_empty() {
            timeout(SILENCE, sink.flush()).await.ok()?.ok()?;
        }
    }
}
