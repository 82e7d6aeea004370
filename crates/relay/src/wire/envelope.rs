//! The frames between a machine and its relay, which carry every device's channel on one socket.

use bytes::Bytes;

use super::{MAX_SEALED_BYTES, Malformed, amount, join, split};

/// One device's socket, as the relay numbers them for a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChannelId(pub u32);

/// One frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Envelope {
    /// To the machine: it is registered.
    Ready,
    /// To the machine: a device has connected.
    Open(ChannelId),
    /// Either way: one frame of that device's socket.
    Data(ChannelId, Bytes),
    /// Either way: the channel is over.
    Close(ChannelId),
    /// To the machine: the relay has passed this much on, and has room for it again.
    Credit(ChannelId, u32),
}

impl Envelope {
    /// Its bytes.
    pub fn encode(&self) -> Bytes {
        let frame = match self {
            Self::Ready => join(0, 0, &[]),
            Self::Open(channel) => join(1, channel.0, &[]),
            Self::Data(channel, data) => join(2, channel.0, data),
            Self::Close(channel) => join(3, channel.0, &[]),
            Self::Credit(channel, bytes) => join(4, channel.0, &bytes.to_be_bytes()),
        };
        frame.into()
    }

    /// Reads one.
    pub fn decode(frame: &Bytes) -> Result<Self, Malformed> {
        let (kind, number, payload) = split(frame)?;
        let channel = ChannelId(number);
        match kind {
            0 => Ok(Self::Ready),
            1 => Ok(Self::Open(channel)),
            2 if payload.len() <= MAX_SEALED_BYTES => Ok(Self::Data(channel, payload)),
            3 => Ok(Self::Close(channel)),
            4 => Ok(Self::Credit(channel, amount(&payload)?)),
            _ => Err(Malformed),
        }
    }
}
