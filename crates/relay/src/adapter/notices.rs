//! Noticing that a session needs a person, or that its turn has ended.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tokio::{sync::mpsc, time::sleep};

use super::{Running, push, sessions};

const POLL: Duration = Duration::from_secs(1);
const WAITING_NOTICES: usize = 256;

/// What the machine's own command is told. A push says none of this.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Notice {
    /// Why it is told.
    pub reason: Reason,
    /// The machine's name.
    pub machine: String,
    /// The session.
    pub session_id: String,
    /// The start of its first prompt.
    pub title: String,
    /// The kind that has its latest turn.
    pub agent: String,
    /// That turn's status.
    pub status: String,
}

/// Why a person is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A request waits for an answer.
    NeedsYou,
    /// The turn is over, and no other follows it.
    TurnEnded,
}

#[derive(Clone, Default)]
struct Seen {
    ended_turn: Option<Value>,
    requests: Vec<Value>,
}

pub(super) async fn watch(running: &Running) -> Infallible {
    let state = &*running.state;
    let (for_command, mut notices) = mpsc::channel(WAITING_NOTICES);
    // One push says all that several would, so one that waits is enough.
    let (for_push, mut pushes) = mpsc::channel(1);
    let poll = async {
        let mut seen = HashMap::new();
        let mut since = Timestamp::now();
        loop {
            if !state.options.wants_notices && state.subscriptions.is_empty() {
                seen.clear();
                since = Timestamp::now();
            } else {
                for notice in look(running, &mut seen, since).await {
                    _ = for_push.try_send(());
                    if state.options.wants_notices && for_command.try_send(notice).is_err() {
                        state.host.tell("A notice was dropped, because the command for notices is far behind.");
                    }
                }
            }
            sleep(POLL).await;
        }
    };
    let notify = async {
        while let Some(notice) = notices.recv().await {
            state.host.notify(&notice).await;
        }
    };
    let push = async {
        while pushes.recv().await.is_some() {
            push::send_to_all(state).await;
        }
    };
    let (never, (), ()) = tokio::join!(poll, notify, push);
    never
}

async fn look(running: &Running, seen: &mut HashMap<String, Seen>, since: Timestamp) -> Vec<Notice> {
    let Ok(listing) = sessions::list(running, "/sessions?limit=100").await else { return Vec::new() };
    let earlier = std::mem::take(seen);
    let mut notices = Vec::new();
    for session in listing["sessions"].as_array().into_iter().flatten() {
        let text = |field: &str| session[field].as_str().unwrap_or_default().to_owned();
        let ended_turn = (session["status"] != "running").then(|| session["turn_id"].clone());
        let before = earlier.get(&text("session_id")).cloned().unwrap_or_else(|| {
            let is_old = text("updated_at").parse().is_ok_and(|updated_at: Timestamp| updated_at < since);
            Seen { ended_turn: ended_turn.clone().filter(|_| is_old), requests: Vec::new() }
        });
        let requests = match session["has_pending_requests"] == true {
            true => open_requests(running, session).await.unwrap_or_else(|| before.requests.clone()),
            false => Vec::new(),
        };
        let reason = if requests.iter().any(|request| !before.requests.contains(request)) {
            Some(Reason::NeedsYou)
        } else {
            (ended_turn.is_some() && ended_turn != before.ended_turn).then_some(Reason::TurnEnded)
        };
        notices.extend(reason.map(|reason| Notice {
            reason,
            machine: running.state.options.name.clone(),
            session_id: text("session_id"),
            title: text("title"),
            agent: text("agent"),
            status: text("status"),
        }));
        seen.insert(text("session_id"), Seen { ended_turn, requests });
    }
    notices
}

async fn open_requests(running: &Running, session: &Value) -> Option<Vec<Value>> {
    let snapshot = sessions::snapshot(running, session).await.ok()?;
    Some(snapshot["pending_requests"].as_array()?.iter().map(|request| request["request_id"].clone()).collect())
}
