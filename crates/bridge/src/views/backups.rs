//! How each app's backups stand. Learning that runs restic, so it is asked seldom, and of one app at a time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use purser_protocol::LeaseUuid;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Readings, parts};

const LASTS: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(super) struct Backups(Mutex<HashMap<LeaseUuid, (Instant, Value)>>);

impl Backups {
    /// What `status` said of them, which is null for an app that has none. Absent if it has not been asked.
    pub(super) fn of(&self, lease: LeaseUuid) -> Option<Value> {
        self.known().get(&lease).map(|(_, backup)| backup.clone())
    }

    /// The one of these that has waited longest, if any has waited long enough.
    pub(super) fn due(&self, leases: &[LeaseUuid]) -> Option<LeaseUuid> {
        let known = self.known();
        let (read_at, lease) = leases.iter().map(|&lease| (known.get(&lease).map(|(at, _)| *at), lease)).min()?;
        read_at.is_none_or(|at| at.elapsed() > LASTS).then_some(lease)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<LeaseUuid, (Instant, Value)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads one app's, and keeps that.
pub(super) async fn ask(readings: Arc<Readings>, lease: LeaseUuid) -> Result<(), String> {
    let unknown = |reason: &Value| json!({"state": "unknown", "reason": reason});
    let backup = match parts::read(readings.clone(), &parts::BACKUP, lease).await {
        // A provider that is silent has not said that the app has no backups.
        Ok(status) if status["backup"].is_null() && status["unknownBecause"].is_string() => {
            unknown(&status["unknownBecause"])
        }
        Ok(mut status) => status["backup"].take(),
        Err(problem) => unknown(&problem.into()),
    };
    readings.backups.known().insert(lease, (Instant::now(), backup));
    Ok(())
}
