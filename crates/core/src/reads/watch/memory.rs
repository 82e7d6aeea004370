//! What a watch carries from one pass to the next, so that it tells each thing once.

use std::collections::BTreeMap;

use jiff::Timestamp;
use purser_protocol::LeaseUuid;
use serde::{Deserialize, Serialize};

use super::event::{WatchEvent, WatchEventKind};
use crate::{
    journal::SideDocument,
    model::{DAY, seconds_between, spec::AppName},
};

/// How long a fault of the network, a start or a replacement may last before anyone is told.
pub(super) const PATIENCE_SECONDS: u64 = 900;
/// How much news waits for a host that cannot deliver it. The oldest goes first.
const MAX_UNTOLD: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct WatchMemory {
    /// The leases that were open at the last look.
    pub(super) leases: BTreeMap<LeaseUuid, WatchedLease>,
    pub(super) untold: Vec<WatchEvent>,
    /// When a top-up last paid its fee for nothing.
    pub(super) failed_purchase: Option<Timestamp>,
    troubles: BTreeMap<String, OngoingProblem>,
}

impl SideDocument for WatchMemory {
    const NAME: &str = "watch";
    const VERSION: u64 = 1;
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct WatchedLease {
    pub(super) name: Option<AppName>,
    /// Absent until its provider has said.
    pub(super) fail_count: Option<u64>,
    /// When the last restart that was told of happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) restarted_at: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct OngoingProblem {
    since: Timestamp,
    told: Option<WatchEvent>,
    /// That of `told`. The memory of an earlier release has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    headline: Option<String>,
}

/// Something that is wrong now.
pub(super) struct WatchProblem {
    /// What it is wrong with; the same from pass to pass.
    pub(super) key: String,
    /// What is wrong, as the clause that starts the event's message. It is repeated when the problem ends.
    pub(super) headline: String,
    pub(super) event: WatchEvent,
}

impl WatchProblem {
    /// The key of the trouble that hides all others.
    pub(super) const NODE: &str = "node";

    pub(super) fn app_key(lease: LeaseUuid) -> String {
        format!("app:{lease}")
    }

    pub(super) fn failures_key(lease: LeaseUuid) -> String {
        format!("failures:{lease}")
    }
}

impl WatchMemory {
    pub(super) fn tell(&mut self, event: WatchEvent) {
        self.untold.push(event);
        self.untold.drain(..self.untold.len().saturating_sub(MAX_UNTOLD));
    }

    /// Drops a trouble without calling it resolved.
    pub(super) fn forget(&mut self, key: &str) {
        self.troubles.remove(key);
    }

    /// Makes news of the troubles that began, lasted another day or ended, and gives those that are alerts.
    ///
    /// `unchecked` has the keys of troubles that this pass could not look for. They have not been seen to end.
    pub(super) fn update(
        &mut self,
        troubles: Vec<WatchProblem>,
        unchecked: &[String],
        now: Timestamp,
    ) -> Vec<WatchEvent> {
        use WatchEventKind::{Resolved, SlowStart, Unreachable};
        let is_blind = troubles.iter().any(|trouble| trouble.key == WatchProblem::NODE);
        let mut earlier = std::mem::take(&mut self.troubles);
        let mut alerts = Vec::new();
        for WatchProblem { key, headline, event } in troubles {
            let mut ongoing = earlier.remove(&key).unwrap_or(OngoingProblem { since: now, told: None, headline: None });
            let may_pass = matches!(event.kind, SlowStart | Unreachable);
            let is_due = !may_pass || seconds_between(ongoing.since, now) >= PATIENCE_SECONDS;
            let is_known = ongoing.told.as_ref().is_some_and(|told| {
                (told.kind == event.kind || may_pass) && (told.at <= now && seconds_between(told.at, now) < DAY)
            });
            if is_due && !is_known {
                ongoing.told = Some(event.clone());
                ongoing.headline = Some(headline);
                self.tell(event.clone());
            }
            alerts.extend((is_due || event.kind != SlowStart).then_some(event));
            self.troubles.insert(key, ongoing);
        }
        if is_blind {
            self.troubles.extend(earlier);
            return alerts;
        }
        self.troubles.extend(unchecked.iter().filter_map(|key| earlier.remove_entry(key)));
        for ongoing in earlier.into_values() {
            let Some(told) = ongoing.told else { continue };
            let message = match ongoing.headline {
                Some(headline) => format!("No longer so: {headline}."),
                None => format!("No longer so: {}", told.message),
            };
            self.tell(WatchEvent { at: now, kind: Resolved, needs_person: false, message, rescue: None, ..told });
        }
        alerts
    }
}
