//! One app: its row of the list, and the results of the operations that read more.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, PoisonError},
    time::Duration,
};

use futures_util::future::join_all;
use purser_core::{AppPhase, Purser, Survey, SurveyedApp};
use purser_protocol::LeaseUuid;
use serde_json::{Value, json};

use super::{
    Readings, backups, conditions, list,
    parts::{self, BACKUP, DIAGNOSIS, LOGS, Part, RELEASES, SECRETS, SNAPSHOTS},
    reading::Reading,
};

/// The page asks again soon for a part that is missing, so it is not kept waiting for the slowest.
const PATIENCE: Duration = Duration::from_millis(300);
/// The readings of at most this many apps are kept, since each has logs.
const MAX_APPS: usize = 16;

pub(super) struct AppReadings {
    condition: Reading<()>,
    backup: Reading<()>,
    logs: Reading<Value>,
    diagnosis: Reading<Value>,
    releases: Reading<Value>,
    secrets: Reading<Value>,
    snapshots: Reading<Value>,
}

pub(super) async fn document(
    readings: &Arc<Readings>,
    purser: &Arc<Purser>,
    survey: &Survey,
    lease: LeaseUuid,
) -> Value {
    let Some(listed) = find(survey, lease) else { return json!({"app": null}) };
    let own = readings_of(readings, lease);
    let changes = readings.changes();
    let due = readings.conditions.due(std::slice::from_ref(listed), &readings.runner.changes);
    if !due.is_empty() {
        own.condition.get(changes, PATIENCE, conditions::ask(readings.clone(), purser.clone(), due)).await;
    }
    let (app, _) = readings.conditions.add_to(listed);
    let mut document =
        json!({"time": survey.time, "app": list::row(readings, listed, survey, &purser.network().denoms)});
    let mut wanted = match app.phase {
        AppPhase::Unasked => return document,
        AppPhase::Pending | AppPhase::Ended | AppPhase::Lost => vec![(&DIAGNOSIS, &own.diagnosis)],
        _ => vec![(&RELEASES, &own.releases), (&DIAGNOSIS, &own.diagnosis), (&SECRETS, &own.secrets)],
    };
    if document["app"]["backup"]["repository"].is_string() {
        wanted.push((&SNAPSHOTS, &own.snapshots));
    }
    // A diagnosis must not go on saying that an app runs beside a state that says it is down.
    let mut hasher = DefaultHasher::new();
    (changes, &app.status.status, app.status.failures_left, &app.status.app.custom_domains).hash(&mut hasher);
    let stamp = hasher.finish();
    let mut reads = Vec::new();
    for (part, reading) in wanted {
        reads.push(get(readings, part, reading, lease, stamp));
    }
    for (operation, result) in join_all(reads).await {
        document[operation] = result;
    }
    if listed.phase == AppPhase::Unasked {
        own.backup.get(stamp, Duration::ZERO, backups::ask(readings.clone(), lease)).await;
    }
    document
}

pub(super) async fn logs(readings: &Arc<Readings>, survey: &Survey, lease: LeaseUuid) -> Value {
    if find(survey, lease).is_none() {
        return json!({"logs": null});
    }
    let own = readings_of(readings, lease);
    json!({"logs": get(readings, &LOGS, &own.logs, lease, readings.changes()).await.1})
}

fn find(survey: &Survey, lease: LeaseUuid) -> Option<&SurveyedApp> {
    survey.apps.iter().find(|app| app.status.app.lease_uuid == lease)
}

fn readings_of(readings: &Readings, lease: LeaseUuid) -> Arc<AppReadings> {
    let mut apps = readings.apps.lock().unwrap_or_else(PoisonError::into_inner);
    if apps.len() >= MAX_APPS && !apps.contains_key(&lease) {
        apps.clear();
    }
    let new = || AppReadings {
        condition: Reading::new(Duration::ZERO),
        backup: Reading::new(BACKUP.lasts),
        logs: Reading::new(LOGS.lasts),
        diagnosis: Reading::new(DIAGNOSIS.lasts),
        releases: Reading::new(RELEASES.lasts),
        secrets: Reading::new(SECRETS.lasts),
        snapshots: Reading::new(SNAPSHOTS.lasts),
    };
    apps.entry(lease).or_insert_with(|| Arc::new(new())).clone()
}

/// The operation's name, with its keys and the `problem` of the latest read. It has neither until the first has ended.
async fn get(
    readings: &Arc<Readings>,
    part: &'static Part,
    reading: &Reading<Value>,
    lease: LeaseUuid,
    stamp: u64,
) -> (&'static str, Value) {
    let known = reading.get(stamp, PATIENCE, parts::read(readings.clone(), part, lease)).await;
    let mut result = known.value.map_or_else(|| json!({}), Arc::unwrap_or_clone);
    result["problem"] = json!(known.problem);
    (part.operation, result)
}
