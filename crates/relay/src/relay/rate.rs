//! A limit on how much may happen in a second, with a burst of one second's worth.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const SECOND: Duration = Duration::from_secs(1);

pub(super) struct Rate {
    per_second: u64,
    /// When all that was taken so far would have been earned.
    earned_at: Instant,
}

impl Rate {
    pub(super) fn new(per_second: u64) -> Self {
        Self { per_second, earned_at: Instant::now() }
    }

    pub(super) fn of_mebibytes(per_second: std::num::NonZeroU32) -> Self {
        Self::new(u64::from(per_second.get()) << 20)
    }

    /// Waits for as long as the taker is ahead.
    pub(super) async fn take(&mut self, amount: u32) {
        let now = Instant::now();
        self.earned_at = self.earned_after(now, amount);
        if self.earned_at > now + SECOND {
            sleep_until(self.earned_at - SECOND).await;
        }
    }

    pub(super) fn try_take_one(&mut self) -> bool {
        let now = Instant::now();
        let earned_at = self.earned_after(now, 1);
        let is_allowed = earned_at <= now + SECOND;
        if is_allowed {
            self.earned_at = earned_at;
        }
        is_allowed
    }

    fn earned_after(&self, now: Instant, amount: u32) -> Instant {
        self.earned_at.max(now) + Duration::from_nanos(u64::from(amount) * 1_000_000_000 / self.per_second)
    }
}
