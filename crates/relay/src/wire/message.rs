//! What a machine and a device say to each other inside the sealed channel.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Malformed, amount, join, split};
use crate::{DeviceId, MachineId, Problem, Scope};

/// One request and its answer. The device numbers them, and uses no number twice on a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExchangeId(pub u32);

/// One sealed message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The device's first.
    Hello(Hello),
    /// The machine's first.
    Welcome(Welcome),
    /// The machine's last: it will not serve this device.
    Refused(Problem),
    /// The machine sends them, and the device answers each with one.
    Heartbeat,
    /// The machine's agents have changed.
    Roster(Vec<Agent>),
    /// Begins a request. Any `Body` and one `End` follow.
    Request(ExchangeId, RequestHead),
    /// Begins its answer. Any `Body` and one `End` follow.
    Response(ExchangeId, ResponseHead),
    /// The next piece of a body.
    Body(ExchangeId, Bytes),
    /// The body is whole.
    End(ExchangeId),
    /// The device has consumed this much of an answer.
    Credit(ExchangeId, u32),
    /// The device wants no more of an answer, or the service's answer was cut short.
    Cancel(ExchangeId),
    /// A type that a later release added. It is ignored.
    Unknown,
}

/// A device introduces itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// What to list it as. It counts only when it pairs.
    pub name: String,
}

/// A machine introduces itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The machine's name.
    pub name: String,
    /// The device's id there.
    pub device: DeviceId,
    /// What the device may do.
    pub scope: Scope,
    /// Whether `permission_mode` may be `allow_all`.
    pub allow_all: bool,
    /// The public key that signs its pushes, in base64url.
    pub push_key: String,
    /// Its roster.
    pub agents: Vec<Agent>,
}

/// A kind of agent on one machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// It never changes.
    pub id: String,
    /// The machine.
    pub node: MachineId,
    /// What `/execute` takes as `agent`.
    pub kind: String,
    /// Whether the service lists it now.
    pub online: bool,
}

/// What a request asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestHead {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub path: String,
    /// The header of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_event_id: Option<String>,
    /// Needed unless the method is `GET`. The same request with the same key acts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub once: Option<String>,
}

/// How an answer begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResponseHead {
    /// The HTTP status.
    pub status: u16,
    /// The body is server-sent events, and not JSON.
    pub is_stream: bool,
}

impl Message {
    /// Its bytes, before sealing.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Hello(hello) => with_json(0, 0, hello),
            Self::Welcome(welcome) => with_json(1, 0, welcome),
            Self::Refused(problem) => with_json(2, 0, problem),
            Self::Heartbeat => join(3, 0, &[]),
            Self::Roster(agents) => with_json(4, 0, agents),
            Self::Request(id, head) => with_json(5, id.0, head),
            Self::Response(id, head) => with_json(6, id.0, head),
            Self::Body(id, piece) => join(7, id.0, piece),
            Self::End(id) => join(8, id.0, &[]),
            Self::Credit(id, bytes) => join(9, id.0, &bytes.to_be_bytes()),
            Self::Cancel(id) => join(10, id.0, &[]),
            Self::Unknown => join(u8::MAX, 0, &[]),
        }
    }

    /// Reads one.
    pub fn decode(plain: &Bytes) -> Result<Self, Malformed> {
        let (kind, number, payload) = split(plain)?;
        let id = ExchangeId(number);
        Ok(match kind {
            0 => Self::Hello(from_json(&payload)?),
            1 => Self::Welcome(from_json(&payload)?),
            2 => Self::Refused(from_json(&payload)?),
            3 => Self::Heartbeat,
            4 => Self::Roster(from_json(&payload)?),
            5 => Self::Request(id, from_json(&payload)?),
            6 => Self::Response(id, from_json(&payload)?),
            7 => Self::Body(id, payload),
            8 => Self::End(id),
            9 => Self::Credit(id, amount(&payload)?),
            10 => Self::Cancel(id),
            _ => Self::Unknown,
        })
    }
}

fn with_json(kind: u8, number: u32, payload: &impl Serialize) -> Vec<u8> {
    join(kind, number, serde_json::json!(payload).to_string().as_bytes())
}

pub(super) fn from_json<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Malformed> {
    serde_json::from_slice(payload).map_err(|_| Malformed)
}
