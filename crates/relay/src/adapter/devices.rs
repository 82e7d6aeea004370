//! The devices that are paired with a machine, each in a file of its own.
//!
//! A running adapter serves a device only if it knew it at its start or has paired it since, and only while the file is
//! there. So any of the user's programs can revoke a device, and none can add one behind the adapter's back.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{DeviceId, PublicKey, Scope, Secret, StoreError, files, lock};

/// A connected device is heard from every few seconds.
const RECENT: SignedDuration = SignedDuration::from_secs(8);

/// A device, as a person sees it.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// What revokes it.
    pub id: DeviceId,
    /// What it called itself.
    pub name: String,
    /// What it may do.
    pub scope: Scope,
    /// When it was paired.
    pub paired_at: Timestamp,
    /// When it was last heard from.
    pub last_seen: Timestamp,
    /// Whether that was in the last few seconds.
    pub connected: bool,
}

/// A device whose file cannot be read. An adapter that starts now refuses it.
#[non_exhaustive]
pub struct Unreadable {
    /// What revokes it, unless the file is named after no device.
    pub id: Option<DeviceId>,
    /// Which file, and why.
    pub error: StoreError,
}

/// The devices in an adapter's folder, the oldest first, and those that are left out. The adapter need not be running.
pub fn list(folder: &Path) -> Result<(Vec<Listed>, Vec<Unreadable>), StoreError> {
    let describe = |Device { id, name, scope, paired_at, .. }| {
        let touched = fs::metadata(path_of(folder, &id)).and_then(|file| file.modified());
        let last_seen = touched.ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or(paired_at);
        let connected = Timestamp::now().duration_since(last_seen) < RECENT;
        Listed { id, name, scope, paired_at, last_seen, connected }
    };
    let mut unreadable = Vec::new();
    let stored = files::read_all(&folder.join("devices"), |error| {
        unreadable.push(Unreadable { id: error.file_stem().and_then(|stem| stem.parse().ok()), error });
    })?;
    let mut devices: Vec<_> = stored.into_iter().map(describe).collect();
    devices.sort_by_key(|device| device.paired_at);
    Ok((devices, unreadable))
}

/// Whether there was such a device. A running adapter sends it nothing more, and takes nothing more from it.
pub fn revoke(folder: &Path, id: &DeviceId) -> Result<bool, StoreError> {
    let was_paired = files::remove(&path_of(folder, id))?;
    files::remove(&super::push::path_of(folder, id))?;
    Ok(was_paired)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Device {
    pub(super) id: DeviceId,
    pub(super) name: String,
    pub(super) scope: Scope,
    pub(super) key: PublicKey,
    pub(super) shared_key: Secret,
    pub(super) paired_at: Timestamp,
    /// The host's, for the scope `approve`.
    pub(super) signature: Option<String>,
    /// Each open exchange holds a clone, whichever channel it is on.
    #[serde(skip)]
    pub(super) open_exchanges: Arc<()>,
}

pub(super) struct Devices {
    folder: PathBuf,
    known: Mutex<HashMap<DeviceId, Arc<Device>>>,
}

impl Devices {
    pub(super) fn open(folder: &Path, pass_over: impl FnMut(StoreError)) -> Result<Self, StoreError> {
        let stored: Vec<Device> = files::read_all(&folder.join("devices"), pass_over)?;
        let known = stored.into_iter().map(|device| (device.id.clone(), Arc::new(device))).collect();
        Ok(Self { folder: folder.to_owned(), known: Mutex::new(known) })
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.known).is_empty()
    }

    pub(super) fn find(&self, key: &PublicKey) -> Option<Arc<Device>> {
        let id = DeviceId::of(key);
        let device = lock(&self.known).get(&id).cloned()?;
        (device.key == *key && self.is_paired(&id)).then_some(device)
    }

    /// A device whose file was once missed stays revoked, even if the file is put back.
    pub(super) fn is_paired(&self, id: &DeviceId) -> bool {
        let mut known = lock(&self.known);
        // A disk that fails for a moment revokes nobody.
        if path_of(&self.folder, id).try_exists().is_ok_and(|exists| !exists) {
            known.remove(id);
        }
        known.contains_key(id)
    }

    pub(super) fn add(&self, device: Device) -> Result<Arc<Device>, StoreError> {
        files::write(&path_of(&self.folder, &device.id), &device)?;
        let device = Arc::new(device);
        lock(&self.known).insert(device.id.clone(), device.clone());
        Ok(device)
    }

    /// Only the file's time changes. Writing it again could bring back a device that was just revoked.
    pub(super) fn note_seen(&self, id: &DeviceId) {
        let file = File::options().write(true).open(path_of(&self.folder, id));
        _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }
}

fn path_of(folder: &Path, id: &DeviceId) -> PathBuf {
    folder.join("devices").join(format!("{id}.json"))
}
