//! Instants and spans as whole nanoseconds.

use std::time::Duration;

use purser_protocol::proto;

/// Nanoseconds since the Unix epoch, or between two instants.
pub(crate) type Nanos = i64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1000 * MILLISECOND;
pub(crate) const MINUTE: Nanos = 60 * SECOND;
pub(crate) const HOUR: Nanos = 60 * MINUTE;
pub(crate) const DAY: Nanos = 24 * HOUR;

/// The limits here and in [`span`] keep any sum of an instant and a few spans within 64 bits.
pub(crate) fn instant(time: jiff::Timestamp) -> Nanos {
    time.as_nanosecond().clamp(0, i128::from(80_000 * DAY)) as Nanos
}

pub(crate) fn span(duration: Duration) -> Nanos {
    duration.as_nanos().min(365 * DAY as u128) as Nanos
}

pub(crate) fn timestamp(time: Nanos) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.into()).expect("64 bits of nanoseconds are in range")
}

pub(crate) fn rfc3339(time: Nanos) -> String {
    timestamp(time).to_string()
}

pub(crate) fn to_proto(time: Nanos) -> Option<proto::Timestamp> {
    Some(proto::Timestamp { seconds: time / SECOND, nanos: (time % SECOND) as i32 })
}

pub(crate) fn from_proto(time: &Option<proto::Timestamp>) -> Nanos {
    time.as_ref().map_or(0, |time| time.seconds * SECOND + Nanos::from(time.nanos))
}
