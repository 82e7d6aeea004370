//! Keeping the views within a provider's rate limit, with room left for a deploy.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

/// A provider allows a tenant five requests a second, and ten at once. The views take four and eight.
const INTERVAL: Duration = Duration::from_millis(250);
const BURST: u32 = 8;

/// One allowance for every view and every provider.
#[derive(Default)]
pub(super) struct Pace {
    /// When the requests so far will have been made up for.
    whole_at: Mutex<Option<Instant>>,
}

impl Pace {
    /// Waits until that many requests may be sent at once. Callers are served in the order in which they came.
    pub(super) async fn allow(&self, requests: u32) {
        let mut whole_at = self.whole_at.lock().await;
        let now = Instant::now();
        let next = whole_at.map_or(now, |at| at.max(now)) + INTERVAL * requests;
        sleep_until(now + (next - now).saturating_sub(INTERVAL * BURST)).await;
        *whole_at = Some(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_four_a_second() {
        let pace = Pace::default();
        let start = Instant::now();
        let mut waited = Vec::new();
        for requests in [6, 2, 4, 8] {
            pace.allow(requests).await;
            waited.push(start.elapsed().as_secs());
        }
        assert_eq!(waited, [0, 0, 1, 3]);
    }
}
