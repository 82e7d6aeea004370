//! Links, and turning the holder of one into a device. Links are kept only in memory, where agents cannot read them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::{LINK_LIFETIME, State, devices::Device, plain_name};
use crate::{DeviceId, LinkId, PairLink, Problem, PublicKey, Scope, Secret, keys::base64url, lock};

#[derive(Default)]
pub(super) struct Links(Mutex<HashMap<LinkId, OpenLink>>);

struct OpenLink {
    secret: Secret,
    scope: Scope,
    /// One clock stops while the machine sleeps, and the other can be set back.
    made_at: (Instant, SystemTime),
    lifetime: Duration,
}

impl Links {
    pub(super) fn secret(&self, id: LinkId) -> Option<Secret> {
        self.unexpired().get(&id).map(|link| link.secret.clone())
    }

    fn unexpired(&self) -> std::sync::MutexGuard<'_, HashMap<LinkId, OpenLink>> {
        let mut links = lock(&self.0);
        links.retain(|_, OpenLink { made_at, lifetime, .. }| {
            made_at.0.elapsed().max(made_at.1.elapsed().unwrap_or_default()) < *lifetime
        });
        links
    }
}

pub(super) async fn make_link(state: &State, scope: Scope) -> Result<PairLink, Problem> {
    if scope == Scope::Approve {
        if state.options.approval_key.is_none() {
            return Err(Problem::new("CANNOT_APPROVE", "this adapter does not have its service's approval key"));
        }
        // Any password is asked for now, while the person is at the machine.
        signature(state, &state.identity.public_key).await?;
    }
    let secret = Secret::random();
    let link = OpenLink {
        secret: secret.clone(),
        scope,
        made_at: (Instant::now(), SystemTime::now()),
        lifetime: state.options.link_lifetime.min(LINK_LIFETIME),
    };
    state.links.unexpired().insert(LinkId::of(&secret), link);
    Ok(PairLink {
        console: state.options.console.clone(),
        relay: state.options.relay.clone(),
        machine: state.identity.id,
        machine_key: state.identity.public_key,
        secret,
    })
}

/// Uses up the link. The device has just proved that it holds both the link and `key`.
pub(super) async fn enrol(state: &State, link: LinkId, key: PublicKey, name: &str) -> Result<Arc<Device>, Problem> {
    let scope = state.links.unexpired().get(&link).ok_or_else(spent_link)?.scope;
    let signature = if scope == Scope::Approve { Some(signature(state, &key).await?) } else { None };
    // Signing can fail or be slow. Only now is the link used up, unless another attempt of this device got there first.
    let Some(OpenLink { secret, .. }) = state.links.unexpired().remove(&link) else {
        return state.devices.find(&key).ok_or_else(spent_link);
    };
    let device = Device {
        id: DeviceId::of(&key),
        name: plain_name(name, "device"),
        scope,
        key,
        shared_key: secret,
        paired_at: Timestamp::now(),
        signature,
        open_exchanges: Arc::default(),
    };
    let device = state.devices.add(device).map_err(|error| Problem::new("STORAGE_FAILED", error.to_string()))?;
    state.host.tell(&format!("Paired \"{}\", which may {scope}. Its id is {}.", device.name, device.id));
    Ok(device)
}

/// Checks that a stored device really was paired to approve.
pub(super) async fn check_signature(state: &State, device: &Device) -> Result<(), Problem> {
    let expected = signature(state, &device.key).await?;
    if device.signature.as_ref().is_some_and(|stored| stored.as_bytes().ct_eq(expected.as_bytes()).into()) {
        return Ok(());
    }
    Err(Problem::new("FORBIDDEN", "the machine's present wallet has not signed for this device; pair it again"))
}

pub(super) fn spent_link() -> Problem {
    Problem::new("LINK_SPENT", "this link has been used or has expired; make a new one on the machine")
}

async fn signature(state: &State, device_key: &PublicKey) -> Result<String, Problem> {
    let [machine, device] = [state.identity.public_key, *device_key].map(String::from);
    let signed = state.host.sign(&format!("purser-remote/1: on the machine {machine}, {device} may approve")).await;
    let explain = |cause| format!("a device that approves must be signed for by the machine's wallet: {cause}");
    signed.map(base64url).map_err(|cause| Problem::new("CANNOT_APPROVE", explain(cause)))
}
