//! The list of sessions. The contract has none, so for a service without one it is made from those that devices began.

use std::{collections::VecDeque, sync::Mutex};

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Running, policy::Fields};
use crate::{Reply, lock};

const MAX_SESSIONS: usize = 50;

/// The most recent first, each as it is listed but for its state.
#[derive(Default)]
pub(super) struct BegunSessions(Mutex<VecDeque<Value>>);

/// What a list shows of a prompt.
pub(super) struct Order {
    title: String,
    agent: String,
}

impl Order {
    pub(super) fn of(fields: &Fields<'_>) -> Self {
        let prompt = fields.text("prompt").unwrap_or_default();
        let title = prompt.trim().lines().next().unwrap_or_default().chars().take(80).collect();
        Self { title, agent: fields.text("agent").unwrap_or_default() }
    }
}

impl BegunSessions {
    pub(super) fn note(&self, Order { title, agent }: Order, accepted: &Value) {
        let mut sessions = lock(&self.0);
        let place = sessions.iter().position(|session| session["session_id"] == accepted["session_id"]);
        let earlier = place.and_then(|place| sessions.remove(place));
        sessions.push_front(json!({
            "session_id": accepted["session_id"],
            "turn_id": accepted["turn_id"],
            "title": earlier.map_or(title.into(), |mut session| session["title"].take()),
            "agent": agent,
            "updated_at": Timestamp::now(),
        }));
        sessions.truncate(MAX_SESSIONS);
    }
}

/// `path` is `/sessions` with any query.
pub(super) async fn list(running: &Running, path: &str) -> Result<Value, Reply> {
    match running.service.read(path).await {
        Err(Reply { status: 404 | 405, .. }) => {}
        listing => return listing,
    }
    let begun = lock(&running.state.sessions.0).clone();
    let mut sessions = Vec::new();
    for mut session in begun {
        let snapshot = match snapshot(running, &session).await {
            Err(Reply { status: 404, .. }) => continue,
            snapshot => snapshot?,
        };
        let is_waiting = snapshot["pending_requests"].as_array().is_some_and(|open| !open.is_empty());
        session["status"] = snapshot["status"].clone();
        session["has_pending_requests"] = is_waiting.into();
        sessions.push(session);
    }
    Ok(json!({"sessions": sessions}))
}

pub(super) async fn snapshot(running: &Running, listed: &Value) -> Result<Value, Reply> {
    let id = utf8_percent_encode(listed["session_id"].as_str().unwrap_or_default(), NON_ALPHANUMERIC);
    running.service.read(&format!("/sessions/{id}")).await
}
