//! A call in progress.
//!
//! It is a task of its own, because under the 2026-07-28 revision it outlives a request: each question ends one,
//! and the answer comes in the next. Meanwhile the call waits here, and the client holds only a random handle.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Server,
    host::{Answer, Event, Host},
};
use crate::Call;

/// Dropping it stops the call, which leaves anything that is paid for in the journal.
pub(super) struct Run {
    pub(super) wanted: Arc<Wanted>,
    pub(super) events: mpsc::UnboundedReceiver<Event>,
    pub(super) cancellation: CancellationToken,
    /// How many progress events it has had.
    pub(super) steps: u32,
    pub(super) has_asked: bool,
    _guard: DropGuard,
}

#[derive(PartialEq)]
pub(super) struct Wanted {
    pub(super) tool: String,
    pub(super) arguments: Map<String, Value>,
}

impl Run {
    pub(super) fn start(server: &Server, wanted: Wanted) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let (wanted, cancellation) = (Arc::new(wanted), CancellationToken::new());
        let (toolbox, folder) = (server.toolbox.clone(), server.folder.clone());
        let (asked, token) = (wanted.clone(), cancellation.clone());
        tokio::spawn(async move {
            let host = Host::new(toolbox.clone(), sender);
            host.finish(
                toolbox.call(Call::new(&asked.tool, &asked.arguments, &folder, &host).cancelled_by(token)).await,
            );
        });
        Self { wanted, events, _guard: cancellation.clone().drop_guard(), cancellation, steps: 0, has_asked: false }
    }
}

/// The calls that wait for an answer, by their handles.
#[derive(Clone, Default)]
pub(super) struct Parked(Arc<Mutex<HashMap<String, Waiting>>>);

type Waiting = (Run, oneshot::Sender<Answer>);

impl Parked {
    /// Gives a handle that works once, within `patience`.
    pub(super) fn park(&self, run: Run, question: oneshot::Sender<Answer>, patience: Duration) -> String {
        let handle = uuid::Uuid::new_v4().to_string();
        self.calls().insert(handle.clone(), (run, question));
        let (parked, lapsing) = (self.clone(), handle.clone());
        tokio::spawn(async move {
            tokio::time::sleep(patience).await;
            parked.calls().remove(&lapsing);
        });
        handle
    }

    /// An answer counts only for the very call that asked.
    pub(super) fn take(&self, handle: &str, wanted: &Wanted) -> Option<Waiting> {
        self.calls().remove(handle).filter(|(run, _)| *run.wanted == *wanted)
    }

    /// Stops waiting calls, so that they release their locks. An answer that still comes starts its call afresh.
    pub(super) fn give_up(&self, is_in_the_way: impl Fn(&Wanted) -> bool) {
        self.calls().retain(|_, (run, _)| !is_in_the_way(&run.wanted));
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<String, Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
