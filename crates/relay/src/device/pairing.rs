//! What a device keeps about a machine, and the handshake that uses it.

use std::time::Duration;

use futures_util::SinkExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message as Frame;

use super::connection::{self, lost};
use crate::{
    Dialler, LinkId, MachineId, PairLink, Problem, PublicKey, RelayUrl, Secret,
    backoff::Backoff,
    dial::Socket,
    wire::{
        Hello, Message, Welcome,
        noise::{Initiator, Opener, Sealer},
    },
};

/// A machine that has only just printed its link may not be on the relay yet.
const PAIRING_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub(super) struct Pairing {
    #[serde(flatten)]
    pub(super) keys: Keys,
    pub(super) paired_at: Timestamp,
    /// As it last was, so that a machine that is offline still has a name and a roster.
    pub(super) welcome: Welcome,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Keys {
    pub(super) relay: RelayUrl,
    pub(super) machine: MachineId,
    pub(super) machine_key: PublicKey,
    private_key: Secret,
    shared_key: Secret,
}

pub(super) struct Opened {
    pub(super) socket: Socket,
    pub(super) sealer: Sealer,
    pub(super) opener: Opener,
    pub(super) welcome: Welcome,
}

pub(super) enum Failure {
    /// The machine itself has said no.
    Refused(Problem),
    /// Anything else, which the relay may have made up.
    CutOff(Problem),
}

impl Pairing {
    pub(super) async fn make(link: &PairLink, name: &str, dialler: &Dialler) -> Result<Self, Problem> {
        let PairLink { relay, machine, machine_key, secret: shared_key, .. } = link.clone();
        let keys = Keys { relay, machine, machine_key, private_key: Secret::random(), shared_key };
        let deadline = Instant::now() + PAIRING_PATIENCE;
        let mut backoff = Backoff::default();
        loop {
            // If the welcome is lost, the machine knows this key at the next attempt.
            match keys.open(dialler, LinkId::of(&keys.shared_key), name).await {
                Ok(Opened { welcome, .. }) => return Ok(Self { keys, paired_at: Timestamp::now(), welcome }),
                Err(Failure::CutOff(_)) if Instant::now() < deadline => backoff.wait().await,
                Err(Failure::CutOff(problem) | Failure::Refused(problem)) => return Err(problem),
            }
        }
    }
}

impl Keys {
    pub(super) async fn open(&self, dialler: &Dialler, link: LinkId, name: &str) -> Result<Opened, Failure> {
        let mut socket = dialler.socket(&self.relay.place_of(self.machine, Some("device")), None).await?;
        let (initiator, first) = Initiator::start(&self.private_key, self.machine, &self.machine_key, link)?;
        socket.send(Frame::Binary(first)).await.map_err(|_| lost())?;
        let answer = connection::next_frame(&mut socket).await?;
        let (mut sealer, mut opener) = initiator.finish(&answer, &self.shared_key)?.map_err(Failure::Refused)?;
        let hello = sealer.seal(&Message::Hello(Hello { name: name.to_owned() }))?;
        socket.send(Frame::Binary(hello)).await.map_err(|_| lost())?;
        match opener.open(&connection::next_frame(&mut socket).await?)? {
            Message::Welcome(welcome) => Ok(Opened { socket, sealer, opener, welcome }),
            Message::Refused(problem) => Err(Failure::Refused(problem)),
            _ => Err(crate::wire::Malformed.into()),
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::CutOff(problem)
    }
}

impl From<crate::wire::Malformed> for Failure {
    fn from(error: crate::wire::Malformed) -> Self {
        Self::CutOff(Problem::new("CHANNEL_BROKEN", error.to_string()))
    }
}
