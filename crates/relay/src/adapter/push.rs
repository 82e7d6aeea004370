//! Web Push (RFC 8030) with no content, signed as RFC 8292 says.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use futures_util::future::join_all;
use jiff::Timestamp;
use ring::{rand::SystemRandom, signature::KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{State, once::failed};
use crate::{DeviceId, Reply, StoreError, address::is_secure, files, keys::base64url, lock};

const MAX_REQUEST_BYTES: usize = 4096;
/// How long a push service keeps a push for a phone that is off, and how long its signature holds.
const LIFETIME_SECONDS: i64 = 12 * 3600;

pub(super) struct Subscriptions {
    folder: PathBuf,
    by_device: Mutex<HashMap<DeviceId, Subscription>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Subscription {
    endpoint: Url,
    /// Where the console is. Some push services want an address for the sender.
    page: Url,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    device: DeviceId,
    subscription: Subscription,
}

impl Subscriptions {
    pub(super) fn open(folder: &Path, pass_over: impl FnMut(StoreError)) -> Result<Self, StoreError> {
        let stored: Vec<Stored> = files::read_all(&folder.join("push"), pass_over)?;
        let by_device = stored.into_iter().map(|stored| (stored.device, stored.subscription)).collect();
        Ok(Self { folder: folder.to_owned(), by_device: Mutex::new(by_device) })
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.by_device).is_empty()
    }

    pub(super) fn add(&self, device: &DeviceId, body: &[u8]) -> Result<Reply, Reply> {
        let subscription = match serde_json::from_slice::<Subscription>(body) {
            Ok(subscription) if body.len() <= MAX_REQUEST_BYTES && is_secure(&subscription.endpoint) => subscription,
            _ => return Err(Reply::invalid("send the subscription's https `endpoint`, and the address of the `page`")),
        };
        let stored = Stored { device: device.clone(), subscription };
        files::write(&path_of(&self.folder, device), &stored).map_err(|error| failed(&error))?;
        lock(&self.by_device).insert(stored.device, stored.subscription);
        Ok(Reply::EMPTY)
    }

    pub(super) fn remove(&self, device: &DeviceId) -> Result<Reply, Reply> {
        lock(&self.by_device).remove(device);
        files::remove(&path_of(&self.folder, device)).map(|_| Reply::EMPTY).map_err(|error| failed(&error))
    }
}

pub(super) fn path_of(folder: &Path, device: &DeviceId) -> PathBuf {
    folder.join("push").join(format!("{device}.json"))
}

pub(super) async fn send_to_all(state: &State) {
    let subscriptions = lock(&state.subscriptions.by_device).clone();
    join_all(subscriptions.iter().map(|(device, subscription)| send(state, device, subscription))).await;
}

async fn send(state: &State, device: &DeviceId, subscription: &Subscription) {
    if !state.devices.is_paired(device) {
        _ = state.subscriptions.remove(device);
        return;
    }
    let Some(authorization) = authorization(state, subscription) else { return };
    let headers = vec![
        ("authorization", authorization),
        ("ttl", LIFETIME_SECONDS.to_string()),
        ("urgency", "high".to_owned()),
        // A later push takes the place of one that is still waiting.
        ("topic", "sessions".to_owned()),
    ];
    let fault = match state.host.push(subscription.endpoint.clone(), headers).await {
        Ok(200..300) => return,
        // The browser has given the subscription up.
        Ok(404 | 410) => return drop(state.subscriptions.remove(device)),
        Ok(status) => format!("its push service answered {status}"),
        Err(fault) => fault,
    };
    state.host.tell(&format!("The device {device} was not told: {fault}."));
}

fn authorization(state: &State, Subscription { endpoint, page }: &Subscription) -> Option<String> {
    let key = &state.identity.push_key;
    let claims = json!({
        "aud": endpoint.origin().ascii_serialization(),
        "exp": Timestamp::now().as_second() + LIFETIME_SECONDS,
        "sub": page.origin().ascii_serialization(),
    });
    let signed = format!("{}.{}", base64url(r#"{"typ":"JWT","alg":"ES256"}"#), base64url(claims.to_string()));
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
    Some(format!("vapid t={signed}.{}, k={}", base64url(signature), base64url(key.public_key())))
}
