//! A device's socket.

use std::{sync::atomic::Ordering, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Message as Frame, protocol::CloseFrame};

use super::{
    SILENCE, Settings, Shared, Socket,
    machine::{Machine, Seat},
    rate::Rate,
};
use crate::{
    MachineId, lock,
    wire::{
        CREDIT_STEP_BYTES, ChannelId, Envelope, MAX_SEALED_BYTES, cost,
        socket::{MACHINE_OFFLINE, TOO_MANY_DEVICES},
    },
};

const NORMAL_CLOSE: u16 = 1000;
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) async fn serve(socket: Socket, id: MachineId, shared: &Shared) {
    let (mut sink, mut stream) = socket.split();
    let machine = lock(&shared.machines).get(&id).cloned();
    let code = match machine {
        Some(machine) => join(&mut sink, &mut stream, &machine, &shared.settings).await,
        None => MACHINE_OFFLINE,
    };
    // Dropping a socket with unread bytes resets it, and the device could lose what it was last sent.
    let close = async {
        _ = sink.send(Frame::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))).await;
        while let Some(Ok(_)) = stream.next().await {}
    };
    _ = timeout(FAREWELL, close).await;
}

/// Gives the code to close with.
async fn join(
    sink: &mut SplitSink<Socket, Frame>,
    stream: &mut SplitStream<Socket>,
    machine: &Machine,
    settings: &Settings,
) -> u16 {
    let Some(seat) = machine.seat_device(settings) else { return TOO_MANY_DEVICES };
    let channel = seat.channel;
    if machine.inbound.send(Envelope::Open(channel)).await.is_ok() {
        tokio::select! {
            _ = read(stream, channel, machine, settings) => {}
            _ = write(sink, seat, machine) => {}
        }
    }
    machine.unseat(channel);
    _ = machine.inbound.send(Envelope::Close(channel)).await;
    if machine.gone.is_cancelled() { MACHINE_OFFLINE } else { NORMAL_CLOSE }
}

async fn read(
    stream: &mut SplitStream<Socket>,
    channel: ChannelId,
    machine: &Machine,
    settings: &Settings,
) -> Option<()> {
    let mut rate = Rate::of_mebibytes(settings.rate);
    loop {
        let frame = timeout(SILENCE, stream.next()).await.ok()??.ok()?;
        rate.take(cost(frame.len())).await;
        match frame {
            Frame::Binary(data) if data.len() > MAX_SEALED_BYTES => return None,
            Frame::Binary(data) => machine.inbound.send(Envelope::Data(channel, data)).await.ok()?,
            _ => {}
        }
    }
}

async fn write(sink: &mut SplitSink<Socket, Frame>, mut seat: Seat, machine: &Machine) -> Option<()> {
    let mut passed_on = 0;
    loop {
        let data = seat.frames.recv().await?;
        passed_on += cost(data.len());
        timeout(SILENCE, sink.feed(Frame::Binary(data))).await.ok()?.ok()?;
        if seat.frames.is_empty() {
            timeout(SILENCE, sink.flush()).await.ok()?.ok()?;
        }
        if passed_on >= CREDIT_STEP_BYTES {
            seat.queued_bytes.fetch_sub(passed_on, Ordering::Relaxed);
            machine.inbound.send(Envelope::Credit(seat.channel, passed_on)).await.ok()?;
            passed_on = 0;
        }
    }
}
