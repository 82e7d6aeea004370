//! Making a request that is sent again act once, for any service and across a restart of the adapter.
//!
//! A file is made before the service is called, and is given the answer afterwards.

use std::{
    collections::HashMap,
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{sync::OwnedMutexGuard, task::spawn_blocking, time::sleep};

use crate::{DeviceId, Reply, StoreError, files, keys::base64url, lock, wire::RequestHead};

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Outcomes {
    folder: PathBuf,
    under_way: Mutex<HashMap<PathBuf, Weak<tokio::sync::Mutex<()>>>>,
}

/// The right to act on one request. A second copy of the request waits until this is dropped.
pub(super) struct Claim {
    path: PathBuf,
    _held: OwnedMutexGuard<()>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(super) enum Earlier {
    /// The service was called, and its answer never came.
    Sent,
    Answered {
        status: u16,
        body: String,
    },
}

impl Outcomes {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.join("requests"), under_way: Mutex::default() }
    }

    pub(super) async fn claim(&self, device: &DeviceId, head: &RequestHead, body: &[u8]) -> Claim {
        let mut hash = Context::new(&SHA256);
        hash.update(json!([device, head.once, head.method, head.path]).to_string().as_bytes());
        hash.update(body);
        let path = self.folder.join(format!("{}.json", base64url(hash.finish())));
        let turn = {
            let mut under_way = lock(&self.under_way);
            under_way.retain(|_, turn| turn.strong_count() > 0);
            let turn = under_way.get(&path).and_then(Weak::upgrade).unwrap_or_default();
            under_way.insert(path.clone(), Arc::downgrade(&turn));
            turn
        };
        Claim { path, _held: turn.lock_owned().await }
    }

    pub(super) async fn prune_regularly(&self) -> Infallible {
        loop {
            for path in files::list(&self.folder).unwrap_or_default() {
                let written = fs::metadata(&path).and_then(|file| file.modified());
                if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                    _ = files::remove(&path);
                }
            }
            sleep(KEPT_FOR / 24).await;
        }
    }
}

impl Claim {
    pub(super) fn earlier(&self) -> Result<Option<Earlier>, Reply> {
        files::read(&self.path).map_err(|error| failed(&error))
    }

    pub(super) async fn note_sent(&self) -> Result<(), Reply> {
        self.store(Earlier::Sent).await
    }

    /// A refused request did nothing, and may be tried again. One that failed, or whose answer cannot be stored,
    /// stays `Sent`.
    pub(super) async fn note_answer(&self, reply: &Reply) {
        if reply.is_success() {
            let body = String::from_utf8_lossy(&reply.body).into_owned();
            _ = self.store(Earlier::Answered { status: reply.status, body }).await;
        } else if reply.status < 500 || reply.status == 503 {
            _ = files::remove(&self.path);
        }
    }

    async fn store(&self, state: Earlier) -> Result<(), Reply> {
        let path = self.path.clone();
        let written = spawn_blocking(move || files::write(&path, &state)).await;
        written.unwrap_or_else(|error| Err(StoreError::new(&self.path, error))).map_err(|error| failed(&error))
    }
}

pub(super) fn failed(error: &StoreError) -> Reply {
    Reply::refusal(500, "STORAGE_FAILED", format!("the machine {error}"))
}
