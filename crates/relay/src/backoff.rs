//! Waiting between attempts to connect.

use std::time::Duration;

use crate::keys::random;

const FIRST: Duration = Duration::from_millis(100);
/// A machine and then its device must both be back within 10 s of a relay's return.
const LONGEST: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Backoff {
    pause: Duration,
}

impl Backoff {
    /// Waits between half of the pause and all of it, so that a relay's clients do not all return at once.
    pub(crate) async fn wait(&mut self) {
        self.pause = (self.pause * 2).clamp(FIRST, LONGEST);
        let [chance] = random();
        tokio::time::sleep(self.pause / 2 + self.pause * u32::from(chance) / 510).await;
    }
}
