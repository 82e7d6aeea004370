//! An agent between turns.
//!
//! It is not always silent: claude runs its model again when a background command ends, for one. What it does is
//! logged, and what it asks goes to the client, since a permission mode lasts one turn.

use std::convert::Infallible;

use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use super::{Sessions, log::Log, permission};
use crate::{
    agent::{Agent, Signal},
    event::{Event, NoticeCode, Outcome, PermissionMode},
    store::StoreError,
};

pub(super) struct WarmAgent {
    pub(super) agent: Agent,
    until: Instant,
    place: oneshot::Receiver<Infallible>,
}

impl WarmAgent {
    pub(super) fn new(agent: Agent, sessions: &Sessions) -> Self {
        Self { agent, until: idle_deadline(sessions), place: sessions.idle_place() }
    }

    /// `None` when it should be retired. Cancel-safe.
    pub(super) async fn next(&mut self) -> Option<Signal> {
        tokio::select! {
            biased;
            _ = &mut self.place => None,
            () = sleep_until(self.until) => None,
            signal = self.agent.next() => Some(signal),
        }
    }

    /// Logs `first`, and whatever else has been read. Returns false if the agent is gone.
    pub(super) async fn hear(&mut self, first: Signal, log: &mut Log) -> Result<bool, StoreError> {
        let (mut next, mut is_gone) = (Some(first), false);
        while let Some(signal) = next {
            match signal {
                Signal::Event(event) => log.progress.add(event),
                Signal::Request(request, reach) => {
                    permission::put(request, &reach, PermissionMode::Ask, &mut self.agent, log).await?;
                }
                Signal::End(Outcome::Failed(failure)) => {
                    log.progress.add(Event::Notice { code: NoticeCode::AgentFailed, message: failure.message });
                    is_gone = self.agent.is_gone();
                }
                Signal::End(_) | Signal::Hello { .. } | Signal::Models(_) | Signal::Ready | Signal::Native(_) => {}
            }
            next = self.agent.try_next();
        }
        if !log.progress.unwritten.is_empty() {
            self.until = idle_deadline(&log.sessions);
        }
        log.flush().await.map(|()| !is_gone)
    }
}

fn idle_deadline(sessions: &Sessions) -> Instant {
    Instant::now() + sessions.limits.idle_seconds.duration()
}
