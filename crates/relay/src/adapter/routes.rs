//! The only routes that a device can reach, and the scope that each needs.

use percent_encoding::percent_decode_str;

use crate::{DeviceId, Reply, Scope, wire::RequestHead};

const MAX_PATH_BYTES: usize = 2048;

pub(super) enum Route {
    /// Any `GET` that goes to the service as it is.
    Read,
    Sessions,
    Execute,
    /// With the path of its session.
    Respond(String),
    Interrupt,
    /// Of a session, or of a queued prompt.
    Delete,
    Roster,
    Devices,
    Revoke(DeviceId),
    Subscribe,
    Unsubscribe,
}

impl Route {
    pub(super) fn find(head: &RequestHead) -> Result<Self, Reply> {
        let path = head.path.split('?').next().unwrap_or_default();
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let is_plain = path.starts_with('/')
            && head.path.len() <= MAX_PATH_BYTES
            && head.path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#')
            && segments.iter().all(|segment| is_one_name(segment));
        let unknown = || Reply::refusal(404, "ROUTE_NOT_FOUND", "this route is not one that a paired device can use");
        if !is_plain {
            return Err(unknown());
        }
        Ok(match (head.method.as_str(), &segments[..]) {
            ("GET", ["capabilities" | "openapi.json"] | ["sessions", _] | ["sessions", _, "stream" | "queue"]) => {
                Self::Read
            }
            ("GET", ["views", _, ..]) => Self::Read,
            ("GET", ["sessions"]) => Self::Sessions,
            ("POST", ["execute"]) => Self::Execute,
            ("POST", ["sessions", id, "respond"]) => Self::Respond(format!("/sessions/{id}")),
            ("POST", ["sessions", _, "interrupt"]) => Self::Interrupt,
            ("DELETE", ["sessions", _] | ["sessions", _, "queue", _]) => Self::Delete,
            ("GET", ["roster"]) => Self::Roster,
            ("GET", ["devices"]) => Self::Devices,
            ("DELETE", ["devices", id]) => Self::Revoke(id.parse().map_err(Reply::invalid)?),
            ("POST", ["push"]) => Self::Subscribe,
            ("DELETE", ["push"]) => Self::Unsubscribe,
            _ => return Err(unknown()),
        })
    }

    /// An approval is a `Respond` that also passes `policy`.
    pub(super) fn scope(&self, caller: &DeviceId) -> Scope {
        match self {
            Self::Read | Self::Sessions | Self::Roster | Self::Devices | Self::Subscribe | Self::Unsubscribe => {
                Scope::Watch
            }
            Self::Execute | Self::Respond(_) | Self::Interrupt | Self::Delete => Scope::Drive,
            Self::Revoke(id) if id == caller => Scope::Watch,
            Self::Revoke(_) => Scope::Approve,
        }
    }
}

/// However a service decodes or tidies a path, this stays one segment of it.
fn is_one_name(segment: &str) -> bool {
    let decoded: Vec<u8> = percent_decode_str(segment).collect();
    !decoded.iter().all(|&byte| byte == b'.')
        && !decoded.iter().any(|byte| b"/\\;%?#".contains(byte) || byte.is_ascii_control())
}
