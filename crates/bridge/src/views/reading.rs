//! One thing that is read from the network for all who ask.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

/// After a failure, so that a node or a provider that is in trouble is left alone.
const REST: Duration = Duration::from_secs(10);

/// At most one read is under way, and it goes on even if whoever began it leaves.
pub(super) struct Reading<T> {
    lasts: Duration,
    state: watch::Sender<State<T>>,
}

/// The last value that was read, and why the latest read gave none. Both are absent until the first has ended.
pub(super) struct Known<T> {
    pub(super) value: Option<Arc<T>>,
    pub(super) problem: Option<String>,
}

struct State<T> {
    value: Option<Arc<T>>,
    problem: Option<String>,
    /// When the last read ended, and the stamp that it began under.
    last_read: Option<(Instant, u64)>,
    is_reading: bool,
}

impl<T: Send + Sync + 'static> Reading<T> {
    pub(super) fn new(lasts: Duration) -> Self {
        let state = State { value: None, problem: None, last_read: None, is_reading: false };
        Self { lasts, state: watch::Sender::new(state) }
    }

    /// What is known now. `read` is begun if that is old, or was read under another `stamp`.
    ///
    /// Age alone makes nobody wait. Another stamp means that things have changed, so the read gets `patience` to end.
    pub(super) async fn get(
        &self,
        stamp: u64,
        patience: Duration,
        read: impl Future<Output = Result<T, String>> + Send + 'static,
    ) -> Known<T> {
        let is_current = move |state: &State<T>| state.last_read.is_some_and(|(_, own)| own == stamp);
        let begins = self.state.send_if_modified(|state| {
            let lasts = if state.problem.is_some() { REST } else { self.lasts };
            let is_recent = state.last_read.is_some_and(|(at, _)| at.elapsed() < lasts);
            let begins = !(state.is_reading || (is_recent && is_current(state)));
            state.is_reading |= begins;
            begins
        });
        if begins {
            tokio::spawn(record(self.state.clone(), stamp, read));
        }
        let mut watched = self.state.subscribe();
        _ = timeout(patience, watched.wait_for(|state| is_current(state) || !state.is_reading)).await;
        let state = self.state.borrow();
        Known { value: state.value.clone(), problem: state.problem.clone() }
    }
}

async fn record<T: Send + Sync + 'static>(
    state: watch::Sender<State<T>>,
    stamp: u64,
    read: impl Future<Output = Result<T, String>> + Send + 'static,
) {
    // In a task of its own, so that a panic does not leave the reading busy for ever.
    let outcome = tokio::spawn(read).await.unwrap_or_else(|_| Err("it could not be read".to_owned()));
    state.send_modify(|state| {
        match outcome {
            Ok(value) => {
                state.value = Some(Arc::new(value));
                state.problem = None;
            }
            Err(problem) => state.problem = Some(problem),
        }
        state.last_read = Some((Instant::now(), stamp));
        state.is_reading = false;
    });
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn get(reading: &Reading<u32>, stamp: u64, outcome: Result<u32, &'static str>) -> (Option<u32>, bool) {
        let read = async move {
            sleep(SECOND).await;
            outcome.map_err(str::to_owned)
        };
        let known = reading.get(stamp, 2 * SECOND, read).await;
        (known.value.map(|value| *value), known.problem.is_some())
    }

    #[tokio::test(start_paused = true)]
    async fn all_who_ask_share_one_read_and_only_a_change_is_waited_for() {
        let reading = Reading::new(5 * SECOND);
        assert_eq!(join_all((1..4).map(|value| get(&reading, 0, Ok(value)))).await, [(Some(1), false); 3]);
        sleep(6 * SECOND).await;
        assert_eq!(get(&reading, 0, Ok(4)).await, (Some(1), false));
        sleep(2 * SECOND).await;
        assert_eq!(get(&reading, 0, Ok(5)).await, (Some(4), false));
        assert_eq!(get(&reading, 1, Ok(6)).await, (Some(6), false));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_keeps_the_last_value_and_is_not_repeated_at_once() {
        let reading = Reading::new(Duration::ZERO);
        get(&reading, 0, Ok(1)).await;
        assert_eq!(get(&reading, 1, Err("down")).await, (Some(1), true));
        get(&reading, 1, Ok(2)).await;
        sleep(REST).await;
        assert_eq!(get(&reading, 1, Ok(3)).await, (Some(1), true));
        sleep(2 * SECOND).await;
        assert_eq!(get(&reading, 1, Ok(4)).await, (Some(3), false));
    }
}
