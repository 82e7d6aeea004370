//! Reading the end of an app's logs, and making it fit to show.

use indexmap::IndexMap;
use purser_protocol::{
    LeaseUuid, TransportFault,
    provider::{ProviderClient, ProviderError},
    secrets::Scrubber,
    text::clean,
};

/// How many lines of each container are shown.
pub(crate) const SHOWN_LOG_LINES: u32 = 20;
const MAX_CONTAINERS: usize = 20;
const MAX_LINE: usize = 400;

/// The logs that are not empty, cut to size, without control codes or secrets.
pub(crate) fn tidy_logs(logs: IndexMap<String, String>, scrubber: &Scrubber) -> IndexMap<String, String> {
    let tidy_line = |line: &str| {
        let line = scrubber.scrub(line);
        match line.char_indices().nth(MAX_LINE) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    };
    let tail = |text: &str| {
        let mut lines: Vec<_> = text.trim_end().lines().rev().take(SHOWN_LOG_LINES as usize).map(tidy_line).collect();
        lines.reverse();
        lines.join("\n")
    };
    let logs = logs.iter().filter(|(_, text)| !text.trim().is_empty()).take(MAX_CONTAINERS);
    logs.map(|(container, text)| (clean(container), tail(text))).collect()
}

/// The end of each container's log, as a provider gave it.
pub(crate) struct LogTail {
    pub(crate) logs: IndexMap<String, String>,
    /// How many lines of each the request that worked asked for.
    pub(crate) lines: u32,
}

/// A provider cuts off a reply that takes too long to read, so fewer lines are asked for until one arrives whole.
pub(crate) async fn read_logs(
    provider: &ProviderClient,
    lease: LeaseUuid,
    mut lines: u32,
) -> Result<LogTail, ProviderError> {
    loop {
        match provider.logs(lease, lines).await {
            Err(error) if lines > 1 && is_too_long(&error) => lines = lines.div_ceil(4),
            answer => return Ok(LogTail { logs: answer?.unwrap_or_default(), lines }),
        }
    }
}

fn is_too_long(error: &ProviderError) -> bool {
    match error {
        ProviderError::Transport(error) => error.fault == TransportFault::TooLarge,
        _ => matches!(error, ProviderError::CutShort),
    }
}
