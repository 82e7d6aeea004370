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
use crate::changes::Changes;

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

/// Why a provider is to be asked about an app, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// A job has worked on it, or its lease has changed, so what is shown is probably wrong.
    Changed,
    Unknown,
    /// It was starting, and has been due since then.
    Starting(Instant),
    /// It has been due since then.
    Old(Instant),
}

impl Condition {
    fn reason_to_ask(&self, listed: &SurveyedApp, changes: &Changes) -> Option<Reason> {
        let lease = &listed.status.app;
        // Nothing else of a lease changes while it is active.
        let has_other_domains = lease.custom_domains != self.app.status.app.custom_domains;
        if has_other_domains || changes.has_touched(lease.lease_uuid, self.changes) {
            Some(Reason::Changed)
        } else if self.due_at > Instant::now() && self.changes == changes.count() {
            None
        } else if self.app.phase == AppPhase::Changing {
            Some(Reason::Starting(self.due_at))
        } else {
            Some(Reason::Old(self.due_at))
        }
    }
}

/// Apps that are starting fall due again and again, so only one of them goes ahead of those that have waited longer.
fn next_round<App>(mut due: Vec<(Reason, App)>) -> Vec<App> {
    due.sort_by_key(|(reason, _)| *reason);
    for (reason, _) in due.iter_mut().filter(|(reason, _)| matches!(reason, Reason::Starting(_))).skip(1) {
        if let Reason::Starting(since) = *reason {
            *reason = Reason::Old(since);
        }
    }
    due.sort_by_key(|(reason, _)| *reason);
    due.into_iter().take(APPS_IN_A_ROUND).map(|(_, app)| app).collect()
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

    /// The few of these apps to ask about next.
    pub(super) fn due(&self, apps: &[SurveyedApp], changes: &Changes) -> Vec<LeaseUuid> {
        let known = self.known();
        let mut due = Vec::new();
        for listed in apps.iter().rev().filter(|app| app.phase == AppPhase::Unasked) {
            let lease = listed.status.app.lease_uuid;
            let reason = known.get(&lease).map_or(Some(Reason::Unknown), |it| it.reason_to_ask(listed, changes));
            due.extend(reason.map(|reason| (reason, lease)));
        }
        next_round(due)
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

#[cfg(test)]
mod tests {
    use super::{Reason::*, *};

    #[test]
    fn what_has_changed_is_read_first_and_apps_that_keep_starting_leave_room_for_the_rest() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut due = vec![(Old(at(2)), "old"), (Starting(at(9)), "later"), (Old(at(1)), "oldest")];
        due.push((Starting(at(8)), "starting"));
        assert_eq!(next_round(due.clone()), ["starting", "oldest"]);
        due.extend([(Unknown, "new"), (Unknown, "unread"), (Changed, "changed")]);
        assert_eq!(next_round(due), ["changed", "new"]);
    }
}
