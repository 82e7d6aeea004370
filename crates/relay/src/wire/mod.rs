//! What travels. A [`Message`] is sealed by [`noise`], and between a machine and its relay is put in an [`Envelope`].

mod card;
mod envelope;
mod message;
pub mod noise;
pub mod registration;
pub(crate) mod socket;

use std::time::Duration;

pub use self::{
    card::card_digest,
    envelope::{ChannelId, Envelope},
    message::{Agent, ExchangeId, Hello, Message, RequestHead, ResponseHead, Welcome},
};

/// It is in a relay's paths, in links and in the handshake's prologue.
pub const VERSION: u32 = 1;
/// The longest sealed message, as Noise has it.
pub const MAX_SEALED_BYTES: usize = 65_535;
/// A body is sent in pieces of this size at most, so that a slow link still delivers one every few seconds.
pub(crate) const PIECE_BYTES: usize = 16 << 10;
/// The largest body of a request.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// The credit that a machine starts with: from the relay for each device, and from a device for each answer.
pub(crate) const WINDOW_BYTES: u32 = 256 << 10;
/// Credit is given back once this much has been used.
pub(crate) const CREDIT_STEP_BYTES: u32 = 32 << 10;
/// How often a machine sends each device a heartbeat.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(2);

/// Bytes that are not what the protocol allows there, or that fail to authenticate.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame was damaged, repeated or out of order")]
pub struct Malformed;

/// What a frame uses of a relay's credit and rate. A short one costs more than its bytes to hold and to pass on.
pub(crate) fn cost(length: usize) -> u32 {
    length.clamp(256, MAX_SEALED_BYTES) as u32
}

/// Both layers begin a frame with a type and a number.
fn join(kind: u8, number: u32, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &number.to_be_bytes(), payload].concat()
}

fn split(frame: &bytes::Bytes) -> Result<(u8, u32, bytes::Bytes), Malformed> {
    let [kind, number @ ..] = *frame.first_chunk::<5>().ok_or(Malformed)?;
    Ok((kind, u32::from_be_bytes(number), frame.slice(5..)))
}

fn amount(payload: &[u8]) -> Result<u32, Malformed> {
    payload.try_into().map(u32::from_be_bytes).map_err(|_| Malformed)
}
