//! A clock for tests.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use purser_protocol::Clock;
use tokio::time::Instant;

/// A [`Clock`] that stands still until every task is asleep, then jumps to the first of them to wake.
///
/// It reads Tokio's paused time, and its random numbers follow from a seed, so a run can be repeated
/// exactly. Clones share both.
#[derive(Clone, Debug)]
pub struct VirtualClock {
    started: Instant,
    epoch: Timestamp,
    random: Arc<Mutex<fastrand::Rng>>,
}

impl VirtualClock {
    /// A clock at 2027-01-15T08:00:00Z.
    ///
    /// # Panics
    /// Outside a paused runtime, such as that of `#[tokio::test(start_paused = true)]`.
    pub fn new(seed: u64) -> Self {
        let started = Instant::now();
        assert!(started.elapsed().is_zero(), "a VirtualClock needs a Tokio runtime with start_paused = true");
        let random = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        Self { started, epoch: Timestamp::constant(1_800_000_000, 0), random }
    }

    /// The same clock as a machine sees it whose time of day is ahead by `skew`.
    #[must_use]
    pub fn skewed(&self, skew: SignedDuration) -> Self {
        Self { epoch: self.epoch + skew, ..self.clone() }
    }
}

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        self.epoch + self.elapsed()
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn random(&self) -> u64 {
        self.random.lock().unwrap_or_else(PoisonError::into_inner).u64(..)
    }
}
