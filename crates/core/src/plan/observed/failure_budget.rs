//! How near a provider is to closing an active lease for its failures.
//!
//! A provider acts on a failure only when it next sweeps over its leases. It then starts the app again or, past the
//! limit, closes the lease. An app that runs again by then is left alone, which is why a restart saves it.

use jiff::{SignedDuration, Timestamp};
use purser_protocol::{
    manifest::FredPolicy,
    provider::{FailureRecord, ProvisionStatus},
};

use super::provider_view::{AppCondition, ProviderView};
use crate::model::{DEPLOY, MOVE, RESTART, Remedy, count_of};

/// How often a provider sweeps over its leases, unless its operator has changed that.
pub(crate) const SWEEP_SECONDS: u64 = 300;
const FAILURES_ALLOWED: u64 = 3;
const IN_A_ROW: &str = "in a row over 30 minutes";

/// What the provider will do about a lease's failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureOutlook {
    Safe,
    /// The app is not down, and its next failure closes the lease.
    LastFailure,
    /// The app is down, and the next sweep starts it again.
    Retry,
    /// The app is down, and the next sweep closes the lease.
    Closure,
}

pub(crate) struct FailureBudget {
    pub(crate) outlook: FailureOutlook,
    /// Only under v0.13. A newer provider's count may have lapsed, and it does not say.
    pub(crate) failures_left: Option<u64>,
    /// A provider does not say when it sweeps, so this is the latest time at which it acts.
    pub(crate) sweep_by: Timestamp,
    /// Fred v0.13 cannot start a restored lease again until it has been sent a manifest.
    lacks_manifest: bool,
    /// A provider that has missed a container's exit may take one sweep to notice it, and acts at the one after.
    is_unnoticed: bool,
}

impl FailureBudget {
    /// `None` if the provider has no containers for the lease.
    pub(crate) fn of(view: &ProviderView, now: Timestamp) -> Option<Self> {
        let condition = view.condition();
        let is_unnoticed = matches!(condition, AppCondition::Stopped { .. });
        let is_down = match condition {
            AppCondition::Absent
            | AppCondition::Failed(ProvisionStatus::Deprovisioning | ProvisionStatus::Retained) => {
                return None;
            }
            AppCondition::Stopped { .. } | AppCondition::Unpulled | AppCondition::Failed(_) => true,
            _ => false,
        };
        let counts_for_ever = view.policy == FredPolicy::V0_13;
        let so_far = view.record.fail_count.saturating_add(is_unnoticed.into());
        let failures_left = counts_for_ever.then(|| FAILURES_ALLOWED.saturating_sub(so_far));
        let lacks_manifest = counts_for_ever && !view.has_manifest();
        let is_exhausted = view.record.terminal_budget.as_ref().is_some_and(|budget| budget.verdict == "exhausted");
        let outlook = match is_down {
            true if failures_left == Some(0) || lacks_manifest || is_exhausted => FailureOutlook::Closure,
            true => FailureOutlook::Retry,
            false if failures_left.is_some_and(|left| left <= 1) || lacks_manifest => FailureOutlook::LastFailure,
            false => FailureOutlook::Safe,
        };
        let sweeps = if is_unnoticed { 2 } else { 1 };
        let sweep_by = now.saturating_add(SignedDuration::from_secs(sweeps * SWEEP_SECONDS as i64)).unwrap_or(now);
        Some(Self { outlook, failures_left, sweep_by, lacks_manifest, is_unnoticed })
    }

    /// What will happen, in whole sentences, and what to do about it.
    pub(crate) fn describe(&self) -> Option<(String, Remedy)> {
        let sweep = if self.is_unnoticed { "the first sweep after it notices" } else { "its next sweep" };
        let sweep = format!("{sweep}, which can come at any moment and is due by {:.0}", self.sweep_by);
        Some(match self.outlook {
            FailureOutlook::Safe => return None,
            FailureOutlook::Closure => (
                format!("The provider closes the lease and destroys its data at {sweep}."),
                Remedy::new("`restart` the app now, which saves the lease", &[RESTART]),
            ),
            FailureOutlook::Retry => {
                let last = " If that start fails, it closes the lease and destroys its data.";
                let last = if self.failures_left == Some(1) { last } else { "" };
                (
                    format!("The provider starts the app again at {sweep}.{last}"),
                    Remedy::new("`restart` starts the app now", &[RESTART]),
                )
            }
            FailureOutlook::LastFailure if self.lacks_manifest => (
                "The lease was restored and has had no update since, so its next failure closes it.".to_owned(),
                Remedy::new(
                    "deploy any change to the app, which gives the provider a manifest to start it from",
                    &[DEPLOY],
                ),
            ),
            FailureOutlook::LastFailure => {
                let left = match self.failures_left {
                    Some(1) => "1 failure",
                    _ => "no failures",
                };
                (
                    format!("The lease has {left} left: its next failure closes it and destroys its data."),
                    Remedy::new(
                        "`move` the app to a new lease, since the count never resets; its data goes along if it has a \
                         backup. After a crash, only a `restart` before the provider's next sweep saves it",
                        &[MOVE],
                    ),
                )
            }
        })
    }
}

/// The count in words, and whether it is a current one that needs attention.
pub(crate) fn describe_failure_count(view: &ProviderView, budget: &FailureBudget) -> (String, bool) {
    let (left, rule) = failures_left(&view.record, view.policy);
    let left = budget.failures_left.unwrap_or(left);
    let in_a_row = view.record.terminal_budget.as_ref().map_or(0, |budget| budget.consecutive_failures);
    let failures = |number| count_of(usize::try_from(number).unwrap_or(usize::MAX), "failure");
    if in_a_row > 0 && view.condition() == AppCondition::Running {
        let message = format!(
            "The provider last counted {} in a row. That count lapses once the app has run for ten minutes, and \
             {FAILURES_ALLOWED} {IN_A_ROW} close the lease.",
            failures(in_a_row)
        );
        return (message, false);
    }
    let message = format!(
        "{} left before the provider closes the lease and destroys its data ({FAILURES_ALLOWED} {rule}).",
        failures(left)
    );
    (message, left < FAILURES_ALLOWED)
}

/// How many more failures a provider allows a lease by its stored count, and how it counts them.
pub(super) fn failures_left(record: &FailureRecord, policy: FredPolicy) -> (u64, &'static str) {
    let (so_far, rule) = match &record.terminal_budget {
        Some(budget) => (budget.consecutive_failures, IN_A_ROW),
        None if policy == FredPolicy::V0_13 => (record.fail_count, "in all; the count never resets"),
        None => (0, IN_A_ROW),
    };
    (FAILURES_ALLOWED.saturating_sub(so_far), rule)
}
