//! The sealed channel. The device is the initiator.

use std::sync::Arc;

use bytes::Bytes;
use snow::{
    Builder, HandshakeState, StatelessTransportState,
    params::DHChoice,
    resolvers::{CryptoResolver, DefaultResolver, FallbackResolver, RingResolver},
};

use super::{MAX_SEALED_BYTES, Malformed, Message, VERSION, message::from_json};
use crate::{LinkId, MachineId, Problem, PublicKey, Secret, keys::first};

const PATTERN: &str = "Noise_IKpsk2_25519_AESGCM_SHA256";
const PSK_PLACE: usize = 2;
const TAG_BYTES: usize = 16;
/// A link's id, an ephemeral key, a sealed static key and a sealed empty payload.
const FIRST_FRAME_BYTES: usize = 8 + 32 + (32 + TAG_BYTES) + TAG_BYTES;
/// A machine has no shared key for a device that it does not know. Its static key alone vouches for the refusal.
const REFUSAL_PSK: [u8; 32] = [0; 32];

/// A device that has sent its first frame.
pub struct Initiator(HandshakeState);

/// A machine that has read a first frame. That frame can be a replay, so nothing is known until a message opens.
pub struct Responder {
    state: HandshakeState,
    /// The key that the device claims.
    pub device_key: PublicKey,
    /// The link that it claims to have.
    pub link: LinkId,
}

/// Seals messages, in the order in which they must be sent.
pub struct Sealer(Direction);

/// Opens messages. After one failure the channel must be dropped.
pub struct Opener(Direction);

struct Direction {
    keys: Arc<StatelessTransportState>,
    count: u64,
}

impl Initiator {
    /// Gives the first frame.
    pub fn start(
        device_key: &Secret,
        machine: MachineId,
        machine_key: &PublicKey,
        link: LinkId,
    ) -> Result<(Self, Bytes), Malformed> {
        let prologue = prologue(machine, link);
        let mut state = builder(device_key, &prologue)?.remote_public_key(&machine_key.0)?.build_initiator()?;
        let mut frame = [&link.0[..], &[0; FIRST_FRAME_BYTES - 8]].concat();
        state.write_message(&[], &mut frame[8..])?;
        Ok((Self(state), frame.into()))
    }

    /// Reads the machine's answer, which opens the channel or says why not.
    pub fn finish(mut self, frame: &[u8], shared_key: &Secret) -> Result<Result<(Sealer, Opener), Problem>, Malformed> {
        let mut payload = vec![0; frame.len()];
        self.0.set_psk(PSK_PLACE, &shared_key.0)?;
        if self.0.read_message(frame, &mut payload).is_ok() {
            return halves(self.0).map(Ok);
        }
        self.0.set_psk(PSK_PLACE, &REFUSAL_PSK)?;
        let length = self.0.read_message(frame, &mut payload)?;
        from_json(&payload[..length]).map(Err)
    }
}

impl Responder {
    /// Reads a device's first frame.
    pub fn read(machine_key: &Secret, machine: MachineId, frame: &[u8]) -> Result<Self, Malformed> {
        if frame.len() != FIRST_FRAME_BYTES {
            return Err(Malformed);
        }
        let link = LinkId(first(frame));
        let prologue = prologue(machine, link);
        let mut state = builder(machine_key, &prologue)?.build_responder()?;
        state.read_message(&frame[8..], &mut [0; TAG_BYTES])?;
        let device_key = PublicKey(first(state.get_remote_static().ok_or(Malformed)?));
        Ok(Self { state, device_key, link })
    }

    /// Gives the frame that answers, and the channel.
    pub fn accept(mut self, shared_key: &Secret) -> Result<(Bytes, Sealer, Opener), Malformed> {
        let frame = self.answer(&shared_key.0, &[])?;
        let (sealer, opener) = halves(self.state)?;
        Ok((frame, sealer, opener))
    }

    /// Gives the frame that refuses.
    pub fn refuse(mut self, problem: &Problem) -> Result<Bytes, Malformed> {
        self.answer(&REFUSAL_PSK, serde_json::json!(problem).to_string().as_bytes())
    }

    fn answer(&mut self, shared_key: &[u8; 32], payload: &[u8]) -> Result<Bytes, Malformed> {
        self.state.set_psk(PSK_PLACE, shared_key)?;
        let mut frame = vec![0; 32 + payload.len() + TAG_BYTES];
        self.state.write_message(payload, &mut frame)?;
        Ok(frame.into())
    }
}

impl Sealer {
    /// Fails only for a message that is too long.
    pub fn seal(&mut self, message: &Message) -> Result<Bytes, Malformed> {
        let plain = message.encode();
        let mut frame = vec![0; plain.len() + TAG_BYTES];
        self.0.keys.write_message(self.0.count, &plain, &mut frame)?;
        self.0.count += 1;
        Ok(frame.into())
    }
}

impl Opener {
    /// Fails unless this is the very next frame that the other end sealed.
    pub fn open(&mut self, frame: &[u8]) -> Result<Message, Malformed> {
        if !(TAG_BYTES..=MAX_SEALED_BYTES).contains(&frame.len()) {
            return Err(Malformed);
        }
        let mut plain = vec![0; frame.len()];
        let length = self.0.keys.read_message(self.0.count, frame, &mut plain)?;
        self.0.count += 1;
        plain.truncate(length);
        Message::decode(&plain.into())
    }
}

impl From<snow::Error> for Malformed {
    fn from(_: snow::Error) -> Self {
        Self
    }
}

/// The public half of a private key.
pub fn public_key(private_key: &Secret) -> PublicKey {
    let mut curve = DefaultResolver.resolve_dh(&DHChoice::Curve25519).expect("the curve is compiled in");
    curve.set(&private_key.0);
    PublicKey(first(curve.pubkey()))
}

fn builder<'a>(private_key: &'a Secret, prologue: &'a [u8]) -> Result<Builder<'a>, snow::Error> {
    let resolver = FallbackResolver::new(Box::new(RingResolver), Box::new(DefaultResolver));
    Builder::with_resolver(PATTERN.parse()?, Box::new(resolver)).local_private_key(&private_key.0)?.prologue(prologue)
}

fn prologue(machine: MachineId, link: LinkId) -> Vec<u8> {
    [format!("purser-remote/{VERSION}").as_bytes(), &machine.0, &link.0].concat()
}

fn halves(state: HandshakeState) -> Result<(Sealer, Opener), Malformed> {
    let keys = Arc::new(state.into_stateless_transport_mode()?);
    Ok((Sealer(Direction { keys: keys.clone(), count: 0 }), Opener(Direction { keys, count: 0 })))
}
