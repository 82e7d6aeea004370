//! All of a wallet's apps, for a host that keeps them on a screen and asks the providers about a few at a time.

use jiff::Timestamp;
use purser_protocol::{LeaseUuid, chain::LeaseState};
use serde::Serialize;

use super::{
    overview::{ObservedApp, read_overview_asking_about},
    status::AppStatus,
};
use crate::{
    journal::read_records,
    model::{CreditLine, Error, Selection, Session, is_pursers_reason},
    plan::AppCondition,
};

/// A wallet's leases, with its credit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// Oldest first.
    pub apps: Vec<SurveyedApp>,
    /// The wallet's.
    pub credit: Vec<CreditLine>,
    /// The operations that are open and that no process is at work on, in words.
    pub interrupted: Vec<String>,
    /// The chain's.
    pub time: Timestamp,
}

/// One lease of a [`Survey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurveyedApp {
    /// Without its provider's part, if it was not asked.
    pub status: AppStatus,
    /// How it stands, in a word.
    pub phase: AppPhase,
    /// When its lease ended.
    pub ended_at: Option<Timestamp>,
}

/// How an app stands, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AppPhase {
    /// Its provider has yet to take the lease.
    Pending,
    /// Its lease is active, and its provider was not asked.
    Unasked,
    /// Its provider was asked, and did not tell.
    Unknown,
    /// Its provider is starting, restarting or updating it.
    Changing,
    /// All of it runs.
    Running,
    /// It is billed, and some or all of it does not run.
    Down,
    /// Its owner ended the lease, or the lease never began.
    Ended,
    /// Its provider or the chain closed the lease.
    Lost,
}

pub(crate) async fn read_survey(
    session: &Session<'_>,
    with_ended: bool,
    chosen: &[LeaseUuid],
) -> Result<Survey, Error> {
    let overview = read_overview_asking_about(session, with_ended, |lease| chosen.contains(&lease.uuid)).await?;
    let mut interrupted = Vec::new();
    for operation in read_records(session, Selection::Open).await?.operations {
        if session.journal.try_lock(&session.scope, &operation.lock).await?.is_some() {
            interrupted.push(operation.describe(&session.network.denoms));
        }
    }
    let surveyed =
        |app: ObservedApp| SurveyedApp { phase: phase_of(&app), ended_at: app.lease.ended_at, status: app.status };
    let apps = overview.apps.into_iter().map(surveyed).collect();
    Ok(Survey { apps, credit: overview.credit, interrupted, time: overview.time })
}

fn phase_of(ObservedApp { lease, viewed, .. }: &ObservedApp) -> AppPhase {
    match (lease.state, viewed.as_ref().map(AppCondition::of)) {
        (LeaseState::Pending, _) => AppPhase::Pending,
        (LeaseState::Active, None) => AppPhase::Unasked,
        (LeaseState::Active, Some(AppCondition::Running)) => AppPhase::Running,
        (LeaseState::Active, Some(AppCondition::Changing(_))) => AppPhase::Changing,
        (LeaseState::Active, Some(AppCondition::Unknown(_))) => AppPhase::Unknown,
        (LeaseState::Active, Some(_)) => AppPhase::Down,
        // Providers and the chain give a reason when they close a lease; purser does only in a move.
        (LeaseState::Closed, _) if lease.reason.as_deref().is_some_and(|it| !is_pursers_reason(it)) => AppPhase::Lost,
        (state, _) if state.is_terminal() => AppPhase::Ended,
        _ => AppPhase::Unknown,
    }
}
