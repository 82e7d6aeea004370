//! The one back-off schedule.

use std::time::Duration;

use crate::Clock;

/// How many times a read is repeated after its first failure.
pub const RETRIES: u32 = 3;

/// The longest `Retry-After` that is honoured.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The pause before retry number `attempt`, from 0: one second, doubling to ten, give or take a quarter.
///
/// A server's own `Retry-After` stretches it.
pub fn backoff(clock: &dyn Clock, attempt: u32, retry_after: Option<Duration>) -> Duration {
    let base = (1000u64 << attempt.min(4)).min(10_000);
    let jittered = Duration::from_millis(base * 3 / 4 + clock.random() % (base / 2));
    jittered.max(retry_after.unwrap_or_default().min(LONGEST_WAIT))
}

/// A reply's `Retry-After`, given in seconds or as a date.
pub(crate) fn retry_after(reply: &crate::Response, clock: &dyn Clock) -> Option<Duration> {
    let value = reply.header("retry-after")?.trim();
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let wait = http_date(value)?.duration_since(clock.now());
        Some(wait.try_into().unwrap_or_default())
    })
}

pub(crate) fn http_date(value: &str) -> Option<jiff::Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()
}
