//! A call in progress.
//!
//! It is a task of its own, because under the 2026-07-28 revision it outlives a request: each question ends one,
//! and the answer comes in the next. Meanwhile the call waits here, and the client holds only a random handle.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use purser_core::Abort;
use purser_operations::{Failure, text::Detail};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};

use super::{
    Server,
    host::{Event, FormAnswer, FormHost},
};
use crate::{Caller, Tool, ToolCall, ToolDialect};

/// Dropping it stops the call, which leaves anything that is paid for in the journal.
pub(super) struct Run {
    pub(super) wanted: Arc<Wanted>,
    pub(super) events: mpsc::UnboundedReceiver<Event>,
    pub(super) abort: Abort,
    /// How many progress events it has had.
    pub(super) steps: u32,
    pub(super) has_asked: bool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Wanted {
    pub(super) tool: String,
    pub(super) arguments: Map<String, Value>,
}

impl Run {
    pub(super) fn start(server: &Arc<Server>, tool: &'static Tool, wanted: Wanted) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let run = Self { wanted: Arc::new(wanted), events, abort: Abort::new(), steps: 0, has_asked: false };
        let server = server.clone();
        let wanted = run.wanted.clone();
        let abort = run.abort.clone();
        tokio::spawn(async move {
            let host = FormHost::new(server.connection.clone(), tool, sender);
            let dialect = ToolDialect(tool);
            let caller = Caller {
                host: &host,
                dialect: &dialect,
                detail: Detail::BriefWithSources,
                folder: &server.folder,
                abort,
            };
            host.finish(&wanted, call(&server, tool, &wanted.arguments, caller).await);
        });
        run
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

async fn call(
    server: &Server,
    tool: &Tool,
    arguments: &Map<String, Value>,
    caller: Caller<'_>,
) -> Result<Value, Failure> {
    let answer = match tool.read(arguments)? {
        ToolCall::Pending(call) => server.connection.answer(&*call, caller).await?,
        ToolCall::Answered(answer) => answer,
    };
    match answer.trouble {
        Some(trouble) => Err(trouble),
        None => Ok(tool.result(answer.document)),
    }
}

/// The calls that wait for an answer, by their handles.
#[derive(Clone, Default)]
pub(super) struct Parked(Arc<Mutex<HashMap<String, Waiting>>>);

type Waiting = (Run, oneshot::Sender<FormAnswer>);

impl Parked {
    /// Gives a handle that works once, within `patience`.
    pub(super) fn park(&self, run: Run, question: oneshot::Sender<FormAnswer>, patience: Duration) -> String {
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
