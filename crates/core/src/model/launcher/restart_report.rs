//! Learning from an app's logs that its launcher has restarted a program. Its provider knows nothing of that.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    manifest::{FredPolicy, read_as_fred},
    text::clean,
};
use serde::Serialize;

use super::job_report::{is_launchers_mark, split_at_mark};
use crate::model::{count_of, seconds_between};

/// So many lives of under a minute make a crash loop.
const LOOP_LENGTH: u64 = 3;
/// The launcher pauses for as many seconds as there have been such lives in a row, up to this.
const LONGEST_PAUSE_SECONDS: u64 = 30;
/// For a life that is a little longer than the last, and a clock that is a little off.
const SPARE_SECONDS: u64 = 10;

/// How often one container's program has died and been started again, since the app's last release or restart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Restarts {
    /// The container, such as `db/0`.
    pub container: String,
    /// How many there have been.
    pub count: u64,
    /// The exit status before the last one.
    pub last_status: u8,
    /// When that was, by the provider's clock.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub last_at: Timestamp,
    /// Whether it keeps dying soon after each start.
    pub is_looping: bool,
    /// Whether its last life was short, and it has yet to outlast that.
    #[serde(skip)]
    pub(crate) is_unsteady: bool,
}

impl Restarts {
    /// Whether these logs are worth holding against the manifest.
    pub(crate) fn may_be_in(logs: &IndexMap<String, String>, now: Timestamp) -> bool {
        logs.values().flat_map(|log| log.lines()).any(|line| Self::read("", line, now).is_some())
    }

    /// `logs` are as a provider gives them, by container, and `manifest` is what it runs.
    pub(crate) fn find(logs: &IndexMap<String, String>, manifest: &[u8], now: Timestamp) -> Vec<Self> {
        let services = read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services).unwrap_or_default();
        let latest = |(container, log): (&String, &String)| {
            let mut claims = log.lines().rev().filter_map(|line| Self::read(container, line, now));
            claims.find(|(_, mark)| is_launchers_mark(mark, container, &services)).map(|(restarts, _)| restarts)
        };
        logs.iter().filter_map(latest).collect()
    }

    /// A line such as `purser: restart 4 (1 in a row), after 8 s and status 137 at TIME [MARK]`, with its mark.
    fn read<'a>(container: &str, line: &'a str, now: Timestamp) -> Option<(Self, &'a str)> {
        let (count, rest) = line.rsplit_once("purser: restart ")?.1.split_once(" (")?;
        let (in_a_row, rest) = rest.split_once(" in a row), after ")?;
        let (life, rest) = rest.split_once(" s and status ")?;
        let (status, rest) = rest.split_once(" at ")?;
        let (time, mark) = split_at_mark(rest)?;
        let last_at = time.parse().ok()?;
        let in_a_row: u64 = in_a_row.parse().ok()?;
        let life: u64 = life.parse().ok()?;
        let is_unsteady =
            life < 60 && seconds_between(last_at, now) <= in_a_row.min(LONGEST_PAUSE_SECONDS) + life + SPARE_SECONDS;
        let is_looping = is_unsteady && in_a_row >= LOOP_LENGTH;
        let container = clean(container);
        Some((
            Self {
                container,
                count: count.parse().ok()?,
                last_status: status.parse().ok()?,
                last_at,
                is_looping,
                is_unsteady,
            },
            mark,
        ))
    }

    /// As in "`db/0` has crashed and been restarted 2 times, last at … with status 137".
    pub(crate) fn describe(&self) -> String {
        let times = count_of(usize::try_from(self.count).unwrap_or(usize::MAX), "time");
        let killed = if self.last_status == 137 { ", as when it runs out of memory" } else { "" };
        format!(
            "`{}` has died and been restarted {times}, last at {} with status {}{killed}",
            self.container, self.last_at, self.last_status
        )
    }
}
