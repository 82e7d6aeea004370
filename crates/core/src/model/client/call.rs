//! One call of a flow: its options, its deadline and where its progress goes.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::{Either, select};
use purser_protocol::{Clock, Coin, Shared};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{block_schedule::BlockSchedule, provider_deadline::SilentProviders};
use crate::model::{
    error::{Error, ErrorKind},
    moving::SnapshotChoice,
    progress::Progress,
};

/// Stops a call from outside. Clones share one signal.
#[derive(Clone, Debug, Default)]
pub struct Abort(CancellationToken);

impl Abort {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the signal. Before a broadcast nothing is sent; after it, the operation is left to be resumed.
    pub fn abort(&self) {
        self.0.cancel();
    }

    /// Whether the signal was given.
    pub fn is_aborted(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Ends when the signal is given.
    #[doc(hidden)]
    pub async fn aborted(&self) {
        self.0.cancelled().await;
    }
}

/// Why a call stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Interruption {
    /// Its [`Abort`] was signalled.
    Aborted,
    /// Its timeout passed.
    Timeout,
}

/// What a caller may set for one call.
#[derive(Clone, Debug)]
pub struct Options {
    abort: Abort,
    timeout: Option<Duration>,
    pub(crate) ready_timeout: Duration,
    pub(crate) fund: Vec<Coin>,
    pub(crate) pulls: bool,
    pub(crate) start_from: Option<SnapshotChoice>,
    pub(crate) may_read_repository: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            abort: Abort::new(),
            timeout: None,
            ready_timeout: Duration::from_secs(600),
            fund: Vec::new(),
            pulls: false,
            start_from: None,
            may_read_repository: false,
        }
    }
}

impl Options {
    /// Lets this signal stop the call.
    pub fn abort(self, abort: Abort) -> Self {
        Self { abort, ..self }
    }

    /// Limits the whole call, prompts included, to between 1 and 2,147,483,647 ms.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Limits a deploy's wait for its app to start. The default is ten minutes.
    pub fn ready_timeout(self, ready_timeout: Duration) -> Self {
        Self { ready_timeout, ..self }
    }

    /// Puts this much credit in a deploy's plan, to be bought in the same transaction as the lease.
    pub fn fund(mut self, amount: Coin) -> Self {
        self.fund.push(amount);
        self
    }

    /// Has [`Purser::up`](crate::Purser::up) update an app whose images' tags have moved, although its spec is the same.
    pub fn pull(self) -> Self {
        Self { pulls: true, ..self }
    }

    /// Has [`Purser::up`](crate::Purser::up) or [`Purser::move_app`](crate::Purser::move_app) start the app in a new
    /// lease, on the snapshot whose id starts so. A running app's present data is backed up first.
    pub fn snapshot(self, id: &str) -> Self {
        Self { start_from: Some(SnapshotChoice::Named(id.trim().to_ascii_lowercase())), ..self }
    }

    /// Has [`Purser::up`](crate::Purser::up) start a closed app on its last snapshots. It fails if the app runs.
    pub fn last_snapshot(self) -> Self {
        Self { start_from: Some(SnapshotChoice::Last), ..self }
    }

    pub(crate) fn reading_repository(self) -> Self {
        Self { may_read_repository: true, ..self }
    }
}

pub(crate) trait ProgressSink: Fn(&Progress) + Shared {}
impl<F: Fn(&Progress) + Shared> ProgressSink for F {}

#[derive(Clone)]
pub(crate) struct Call<'a> {
    clock: &'a dyn Clock,
    abort: Abort,
    deadline: Option<Duration>,
    sink: &'a dyn ProgressSink,
    /// Whether it has taken up an interrupted operation that cost something.
    has_paid_earlier_work: Arc<AtomicBool>,
    /// Whether a transaction that it has sent may have cost something.
    has_paid: Arc<AtomicBool>,
    pub(crate) silent_providers: SilentProviders,
    pub(crate) blocks: BlockSchedule,
}

impl<'a> Call<'a> {
    pub(crate) fn new(clock: &'a dyn Clock, options: &Options, sink: &'a dyn ProgressSink) -> Result<Self, Error> {
        const LONGEST_MS: u128 = i32::MAX as u128;
        if options.timeout.is_some_and(|timeout| !(1..=LONGEST_MS).contains(&timeout.as_millis())) {
            let error = Error::invalid(format!("a timeout is from 1 to {LONGEST_MS} ms"));
            return Err(error.detail("field", "timeout").detail("min", 1).detail("max", i32::MAX));
        }
        let deadline = options.timeout.map(|timeout| clock.elapsed() + timeout);
        Ok(Self {
            clock,
            abort: options.abort.clone(),
            deadline,
            sink,
            has_paid_earlier_work: Arc::default(),
            has_paid: Arc::default(),
            silent_providers: Default::default(),
            blocks: BlockSchedule::default(),
        })
    }

    /// The same call, deaf to its signal and deadline.
    pub(crate) fn uninterruptible(&self) -> Self {
        Self { abort: Abort::new(), deadline: None, ..self.clone() }
    }

    pub(crate) fn emit(&self, event: Progress) {
        run_observer(|| (self.sink)(&event));
    }

    pub(crate) fn check(&self) -> Result<(), Interruption> {
        if self.abort.is_aborted() {
            Err(Interruption::Aborted)
        } else if self.deadline.is_some_and(|deadline| self.clock.elapsed() >= deadline) {
            Err(Interruption::Timeout)
        } else {
            Ok(())
        }
    }

    async fn interrupted(&self) -> Interruption {
        let deadline = async {
            match self.deadline {
                Some(deadline) => self.clock.sleep(deadline.saturating_sub(self.clock.elapsed())).await,
                None => std::future::pending().await,
            }
        };
        match select(pin!(self.abort.0.cancelled()), pin!(deadline)).await {
            Either::Left(_) => Interruption::Aborted,
            Either::Right(_) => Interruption::Timeout,
        }
    }

    /// Runs `work` until the call is interrupted. It is then dropped, so it must not be a payment.
    pub(crate) async fn race<T, E: Into<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
        self.check()?;
        match select(pin!(self.interrupted()), pin!(work)).await {
            Either::Left((interruption, _)) => Err(interruption.into()),
            Either::Right((outcome, _)) => outcome.map_err(Into::into),
        }
    }

    pub(crate) async fn pause(&self, time: Duration) -> Result<(), Error> {
        self.race(async {
            self.clock.sleep(time).await;
            Ok::<_, Error>(())
        })
        .await
    }

    pub(crate) fn note_payment(&self) {
        self.has_paid.store(true, Ordering::Relaxed);
    }

    /// Interrupted work may be finished with a new transaction, which the call's own failure must then mention.
    pub(crate) fn count_payments_as_earlier_work(&self) {
        self.has_paid_earlier_work.fetch_or(self.has_paid.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    pub(crate) fn note_earlier_payment(&self) {
        self.has_paid_earlier_work.store(true, Ordering::Relaxed);
    }

    /// The last word on a failed flow: an interruption that came before any payment says so.
    pub(crate) fn conclude(&self, error: Error) -> Error {
        let paid = error.sent() == Some(true) || error.is_partial() || error.unfinished().is_some();
        if !paid && self.has_paid_earlier_work.load(Ordering::Relaxed) {
            return error.after_earlier_payment();
        }
        if paid || !matches!(error.kind(), ErrorKind::Interrupted(_)) {
            return error;
        }
        self.emit(Progress::Cancelled);
        error.with_sent(false).note("Nothing was sent.")
    }
}

/// Runs a hook that only observes, so that its failure cannot change the outcome.
pub(crate) fn run_observer(hook: impl FnOnce()) {
    // The panic handler has already reported it.
    drop(catch_unwind(AssertUnwindSafe(hook)));
}
