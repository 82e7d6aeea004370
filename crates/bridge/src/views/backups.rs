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
use crate::changes::Changes;

const LASTS: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(super) struct Backups(Mutex<HashMap<LeaseUuid, Backup>>);

struct Backup {
    status: Value,
    due_at: Instant,
    /// How many jobs had ended when it was read.
    changes: u64,
}

impl Backups {
    /// What `status` said of them, which is null for an app that has none. Absent if it has not been asked.
    pub(super) fn of(&self, lease: LeaseUuid) -> Option<Value> {
        self.known().get(&lease).map(|backup| backup.status.clone())
    }

    /// One of these that a job has worked on, or else the one that has waited longest, if that is long enough.
    pub(super) fn due(&self, leases: &[LeaseUuid], changes: &Changes) -> Option<LeaseUuid> {
        let known = self.known();
        let is_touched = |&lease: &LeaseUuid| changes.has_touched(lease, known.get(&lease).map_or(0, |it| it.changes));
        if let Some(lease) = leases.iter().copied().find(is_touched) {
            return Some(lease);
        }
        let (due_at, lease) = leases.iter().map(|&lease| (known.get(&lease).map(|it| it.due_at), lease)).min()?;
        due_at.is_none_or(|at| at <= Instant::now()).then_some(lease)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<LeaseUuid, Backup>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads one app's, and keeps that.
pub(super) async fn ask(readings: Arc<Readings>, lease: LeaseUuid) -> Result<(), String> {
    let changes = readings.changes();
    let backup = match parts::read(readings.clone(), &parts::BACKUP, lease).await {
        Ok(status) => backup_in(status),
        Err(problem) => unknown(&problem),
    };
    let lasts = if backup["state"] == "unknown" { parts::BACKUP.lasts } else { LASTS };
    readings.backups.known().insert(lease, Backup { status: backup, due_at: Instant::now() + lasts, changes });
    Ok(())
}

/// A status has no `backup` both when the app has none and when that could not be learnt.
fn backup_in(mut status: Value) -> Value {
    if status["backup"].is_object() {
        return status["backup"].take();
    }
    let mut warnings = status["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match warnings.find(|warning| warning.starts_with("Whether it is backed up is unknown")) {
        Some(warning) => unknown(warning),
        None if status["running"] == true => Value::Null,
        None => unknown("Whether it is backed up can be learnt only while it runs."),
    }
}

fn unknown(reason: &str) -> Value {
    json!({"state": "unknown", "reason": reason})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_running_app_is_said_to_have_no_backups() {
        let state = |status| backup_in(status)["state"].take();
        assert_eq!(backup_in(json!({"running": true, "warnings": []})), Value::Null);
        assert_eq!(state(json!({"running": false, "warnings": []})), "unknown");
        assert_eq!(state(json!({"running": true, "warnings": ["Whether it is backed up is unknown: no."]})), "unknown");
        assert_eq!(state(json!({"running": false, "backup": {"state": "late"}})), "late");
    }
}
