//! Durations as people type them, in flags and in `config.toml`.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Reads the likes of `90s`, `1h 30m` and `3 days`. Only zero needs no unit, and nothing is negative.
pub(crate) fn parse(text: &str) -> Option<Duration> {
    match text.trim() {
        "0" => Some(Duration::ZERO),
        text => text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok(),
    }
}
