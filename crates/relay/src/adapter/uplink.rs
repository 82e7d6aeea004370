//! The machine's one socket to its relay.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::StatusCode;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep, timeout},
};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::{Running, State, channel};
use crate::{
    Problem,
    backoff::Backoff,
    dial::{Socket, unreachable},
    wire::{ChannelId, Envelope},
};

const PING_EVERY: Duration = Duration::from_secs(4);
const SILENCE: Duration = Duration::from_secs(12);
/// Two copies of one machine would otherwise take its place from each other many times a second.
const STEADY: Duration = Duration::from_secs(2);
/// A relay has limits of its own, but is not trusted to keep them.
const MAX_CHANNELS: usize = 256;
const QUEUED_FRAMES: usize = 16;

pub(super) async fn keep(running: &Running) -> Infallible {
    let State { options, identity, host, .. } = &*running.state;
    let mut backoff = Backoff::default();
    let mut last_told = None;
    loop {
        let token = options.relay_token.as_ref();
        let problem =
            match identity.registration_key.register(identity.id, &options.dialler, &options.relay, token).await {
                Err(problem) => problem,
                Ok(socket) => {
                    host.tell(&format!("Connected to the relay at {}.", options.relay));
                    last_told = None;
                    let began = Instant::now();
                    let problem = serve(running, socket).await;
                    if began.elapsed() > STEADY {
                        backoff = Backoff::default();
                    }
                    problem
                }
            };
        if last_told.as_ref() != Some(&problem) {
            host.tell(&format!("Devices are cut off: {problem}. Trying again."));
            last_told = Some(problem);
        }
        backoff.wait().await;
    }
}

async fn serve(running: &Running, socket: Socket) -> Problem {
    let (sink, stream) = socket.split();
    let (outbound, envelopes) = mpsc::channel(QUEUED_FRAMES);
    tokio::select! {
        _ = read(running, stream, outbound) => unreachable("the connection was lost"),
        _ = write(sink, envelopes) => unreachable("the connection was lost"),
        () = misplaced(&running.state) => unreachable("its address now leads to another relay"),
    }
}

/// When a relay rejoins a load balancer, devices are sent to it while their machine is still on its stand-in.
async fn misplaced(State { options, identity, .. }: &State) {
    let place = options.relay.place_of(identity.id, None);
    loop {
        sleep(options.place_check_every).await;
        if options.dialler.status(&place).await == Ok(StatusCode::GONE) {
            return;
        }
    }
}

async fn read(running: &Running, mut stream: SplitStream<Socket>, outbound: mpsc::Sender<Envelope>) -> Option<()> {
    let mut channels: HashMap<ChannelId, mpsc::Sender<Envelope>> = HashMap::new();
    let mut tasks = JoinSet::new();
    loop {
        let Frame::Binary(frame) = timeout(SILENCE, stream.next()).await.ok()??.ok()? else { continue };
        match Envelope::decode(&frame).ok()? {
            Envelope::Open(id) => {
                while tasks.try_join_next().is_some() {}
                channels.retain(|_, channel| !channel.is_closed());
                if tasks.len() >= MAX_CHANNELS {
                    timeout(SILENCE, outbound.send(Envelope::Close(id))).await.ok()?.ok()?;
                    continue;
                }
                let (sender, inbound) = mpsc::channel(QUEUED_FRAMES);
                channels.insert(id, sender);
                tasks.spawn(channel::serve(running.clone(), channel::Pipe::new(id, inbound, outbound.clone())));
            }
            Envelope::Close(id) => drop(channels.remove(&id)),
            envelope @ (Envelope::Data(id, _) | Envelope::Credit(id, _)) => {
                if let Some(channel) = channels.get(&id) {
                    _ = timeout(SILENCE, channel.send(envelope)).await.ok()?;
                }
            }
            Envelope::Ready => {}
        }
    }
}

async fn write(mut sink: SplitSink<Socket, Frame>, mut envelopes: mpsc::Receiver<Envelope>) -> Option<()> {
    let mut pings = interval(PING_EVERY);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let frame = tokio::select! {
            envelope = envelopes.recv() => Frame::Binary(envelope?.encode()),
            _ = pings.tick() => Frame::Ping(Default::default()),
        };
        sink.feed(frame).await.ok()?;
        if envelopes.is_empty() {
            sink.flush().await.ok()?;
        }
    }
}
