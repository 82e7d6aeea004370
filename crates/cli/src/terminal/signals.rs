//! Ctrl-C and SIGTERM. The first asks the flow to stop; the second leaves at once, which the journal makes safe.

use std::{future::pending, pin::pin};

use purser_core::Abort;
use purser_operations::Ending;
use tokio::{select, sync::watch};

use super::Reporter;
use crate::failure::Failure;

#[derive(Default)]
pub(super) struct Stop {
    abort: Abort,
    stopped: watch::Sender<bool>,
}

impl Stop {
    pub(super) fn abort(&self) -> Abort {
        self.abort.clone()
    }

    /// The flow's outcome, unless two signals come before it.
    pub(super) async fn watch<T>(&self, flow: impl Future<Output = T>, reporter: &Reporter) -> Option<T> {
        let (mut signals, mut flow) = (Signals::listen(), pin!(flow));
        select! {
            outcome = &mut flow => return Some(outcome),
            () = signals.next() => {}
        }
        self.abort.abort();
        self.stopped.send_replace(true);
        reporter.stopping();
        select! {
            outcome = flow => Some(outcome),
            () = signals.next() => None,
        }
    }

    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopped = self.stopped.subscribe();
        select! {
            biased;
            _ = stopped.wait_for(|&stopped| stopped) => None,
            outcome = work => Some(outcome),
        }
    }
}

pub(super) fn left_early(has_sent: bool, resume: &str) -> Failure {
    let message = match has_sent {
        true => "stopped without waiting; a transaction was sent, and may have been paid for",
        false => "stopped without waiting; the journal has anything that was sent",
    };
    Failure::failed("OPERATION_CANCELLED", message)
        .ending(Ending::Unfinished)
        .hint(format!("run {resume} to finish it"))
}

/// Where no handler can be installed, a signal ends the process as usual.
#[cfg(unix)]
struct Signals(Option<[tokio::signal::unix::Signal; 2]>);

#[cfg(unix)]
impl Signals {
    fn listen() -> Self {
        use tokio::signal::unix::{SignalKind, signal};
        Self(signal(SignalKind::interrupt()).ok().zip(signal(SignalKind::terminate()).ok()).map(Into::into))
    }

    async fn next(&mut self) {
        let Some([interrupt, terminate]) = &mut self.0 else { return pending().await };
        select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn listen() -> Self {
        Self
    }

    async fn next(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            pending().await
        }
    }
}
