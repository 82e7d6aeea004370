//! The list of apps, with the credit.

use std::{sync::Arc, time::Duration};

use jiff::SignedDuration;
use purser_core::{AppPhase, CreditLine, DenomMap, Purser, Survey, SurveyedApp, describe_runway};
use purser_operations::text::monthly;
use purser_protocol::{Coin, LeaseUuid};
use serde_json::{Value, json};

use super::{Readings, backups, conditions};

/// How long an app that has ended stays in the list.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(super) async fn document(readings: &Arc<Readings>, purser: &Arc<Purser>, survey: &Survey) -> Value {
    ask_about_the_next(readings, purser, survey).await;
    let denoms = &purser.network().denoms;
    let is_listed = |app: &&SurveyedApp| {
        let is_recent = app.ended_at.is_some_and(|at| survey.time.duration_since(at) < REMEMBERED);
        is_open(app) || (is_recent && successor(app, survey).is_none())
    };
    let apps: Vec<_> = survey.apps.iter().filter(is_listed).map(|app| row(readings, app, survey, denoms)).collect();
    let credit: Vec<_> = survey.credit.iter().map(|line| credit(line, denoms)).collect();
    json!({"time": survey.time, "apps": apps, "credit": credit, "interrupted": survey.interrupted})
}

/// Backups wait until it is known of every app whether it runs.
async fn ask_about_the_next(readings: &Arc<Readings>, purser: &Arc<Purser>, survey: &Survey) {
    let due = readings.conditions.due(&survey.apps, &readings.runner.changes);
    if !due.is_empty() {
        readings.round.get(0, Duration::ZERO, conditions::ask(readings.clone(), purser.clone(), due)).await;
    }
    let active = survey.apps.iter().filter(|app| app.phase == AppPhase::Unasked);
    let leases: Vec<_> = active.map(|app| app.status.app.lease_uuid).collect();
    if readings.conditions.knows_all(&leases)
        && let Some(lease) = readings.backups.due(&leases, &readings.runner.changes)
    {
        readings.backup_round.get(0, Duration::ZERO, backups::ask(readings.clone(), lease)).await;
    }
}

/// What `ls --json` has of an app, with its amounts in words.
pub(super) fn row(readings: &Readings, listed: &SurveyedApp, survey: &Survey, denoms: &DenomMap) -> Value {
    let (SurveyedApp { status, phase, ended_at, .. }, checked_at) = readings.conditions.add_to(listed);
    let app = &status.app;
    let has_twin = namesakes(listed, survey).any(is_open);
    let mut row = json!(status);
    row["phase"] = json!(phase);
    row["checkedAt"] = json!(checked_at);
    row["endedAt"] = json!(ended_at);
    row["monthly"] = monthly(&app.per_hour, denoms).into();
    row["costSoFar"] = json!(status.cost_so_far.as_deref().map(|coins| denoms.format_all(coins)));
    row["successor"] = json!(successor(listed, survey));
    row["hasTwin"] = (has_twin && is_open(listed)).into();
    if let Some(backup) = readings.backups.of(app.lease_uuid).filter(|_| is_open(listed)) {
        row["backup"] = backup;
    }
    row
}

pub(super) fn is_open(app: &SurveyedApp) -> bool {
    !app.status.app.lease_state.is_terminal()
}

/// The lease that stands for an ended one's app now: its open one, else a later one.
fn successor(ended: &SurveyedApp, survey: &Survey) -> Option<LeaseUuid> {
    if is_open(ended) {
        return None;
    }
    let rank = |app: &SurveyedApp| (is_open(app), app.status.app.created_at, app.status.app.lease_uuid);
    let best = namesakes(ended, survey).max_by_key(|app| rank(app))?;
    (rank(best) > rank(ended)).then_some(best.status.app.lease_uuid)
}

fn namesakes<'a>(of: &'a SurveyedApp, survey: &'a Survey) -> impl Iterator<Item = &'a SurveyedApp> {
    let own = &of.status.app;
    survey.apps.iter().filter(move |other| {
        let other = &other.status.app;
        own.name.is_some() && other.name == own.name && other.lease_uuid != own.lease_uuid
    })
}

fn credit(line: &CreditLine, denoms: &DenomMap) -> Value {
    json!({
        "symbol": denoms.symbol(&line.denom),
        "left": denoms.format(&line.left()),
        "monthly": denoms.format(&Coin::new(&line.per_day * 30, line.denom.clone())),
        "runwaySeconds": line.runway_seconds,
        "runway": line.runway_seconds.map(describe_runway),
    })
}
