//! What the providers last said of each app, and which apps to ask about next.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use purser_core::{AppPhase, Purser, SurveyedApp};
use purser_protocol::LeaseUuid;
use tokio::time::Instant;

use super::Readings;

/// Its status and its connection; for an app with a launcher or a failure, its logs and its releases too.
const REQUESTS_FOR_AN_APP: u32 = 4;
const APPS_IN_A_ROUND: usize = 2;

#[derive(Default)]
pub(super) struct Conditions(Mutex<HashMap<LeaseUuid, Condition>>);

struct Condition {
    app: SurveyedApp,
    /// The chain's time, to show.
    checked_at: Timestamp,
    due_at: Instant,
    /// How many jobs had ended when the provider was asked.
    changes: u64,
}

impl Conditions {
    /// An app as the chain lists it now, with what its provider last said and when.
    pub(super) fn add_to(&self, listed: &SurveyedApp) -> (SurveyedApp, Option<Timestamp>) {
        let known = self.known();
        let condition = known.get(&listed.status.app.lease_uuid).filter(|_| listed.phase == AppPhase::Unasked);
        let Some(condition) = condition else { return (listed.clone(), None) };
        let mut app = condition.app.clone();
        // The provider may have told its name since the listing was read.
        let name = app.status.app.name.take();
        app.status.app = listed.status.app.clone();
        app.status.app.name = app.status.app.name.or(name);
        app.status.cost_so_far.clone_from(&listed.status.cost_so_far);
        (app, Some(condition.checked_at))
    }

    /// The few of these apps that have waited longest. One that was never asked about comes first.
    pub(super) fn due(&self, apps: &[SurveyedApp], changes: u64) -> Vec<LeaseUuid> {
        let known = self.known();
        let active = apps.iter().rev().filter(|app| app.phase == AppPhase::Unasked);
        let mut due: Vec<_> = active.map(|app| app.status.app.lease_uuid).collect();
        due.retain(|lease| known.get(lease).is_none_or(|it| it.changes != changes || it.due_at <= Instant::now()));
        due.sort_by_key(|lease| known.get(lease).map(|condition| condition.due_at));
        due.truncate(APPS_IN_A_ROUND);
        due
    }

    pub(super) fn knows_all(&self, leases: &[LeaseUuid]) -> bool {
        let known = self.known();
        leases.iter().all(|lease| known.contains_key(lease))
    }

    fn known(&self) -> MutexGuard<'_, HashMap<LeaseUuid, Condition>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Asks the providers about these apps, and keeps what they say.
pub(super) async fn ask(readings: Arc<Readings>, purser: Arc<Purser>, leases: Vec<LeaseUuid>) -> Result<(), String> {
    readings.pace.allow(REQUESTS_FOR_AN_APP * leases.len() as u32).await;
    let changes = readings.changes();
    let survey = purser.survey(false, &leases).await.map_err(|error| readings.describe(error))?;
    let mut known = readings.conditions.known();
    known.retain(|&lease, _| survey.apps.iter().any(|app| app.status.app.lease_uuid == lease));
    for app in survey.apps {
        let lease = app.status.app.lease_uuid;
        if leases.contains(&lease) {
            let due_at = Instant::now() + lasts(app.phase);
            known.insert(lease, Condition { app, checked_at: survey.time, due_at, changes });
        }
    }
    Ok(())
}

/// A provider that is silent holds a round up, so its apps get fewer turns.
fn lasts(phase: AppPhase) -> Duration {
    Duration::from_secs(match phase {
        AppPhase::Changing => 3,
        AppPhase::Unknown => 30,
        _ => 15,
    })
}
