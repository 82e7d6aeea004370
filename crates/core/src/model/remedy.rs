//! What to do about an app's trouble, in words and as data.

use std::fmt;

use purser_protocol::LeaseUuid;
use serde::{Deserialize, Serialize};

use super::advice::{Advice, add_new_advice};

/// A step that becomes [`Advice`] once the lease is known.
pub(crate) type AdviceForLease = fn(LeaseUuid) -> Advice;

pub(crate) const ASK_LATER: AdviceForLease = |_| Advice::RunAgainLater;
pub(crate) const BUY_CREDIT: AdviceForLease = |_| Advice::BuyCredit;
pub(crate) const CHOOSE_SIZE: AdviceForLease = |_| Advice::ChooseSize;
pub(crate) const CLOSE: AdviceForLease = Advice::close;
pub(crate) const DEPLOY: AdviceForLease = |_| Advice::Deploy;
pub(crate) const MOVE: AdviceForLease = |lease_uuid| Advice::Move { lease_uuid };
pub(crate) const RESTART: AdviceForLease = Advice::restart;
pub(crate) const RESTORE: AdviceForLease = Advice::restore;
pub(crate) const RESUME: AdviceForLease = |_| Advice::Resume;
pub(crate) const SEE_LOGS: AdviceForLease = Advice::see_logs;

/// One or more clauses that say what to do, with the steps that they name.
#[derive(Clone)]
pub(crate) struct Remedy {
    text: String,
    /// The remedies that this one was joined from, or else its own text.
    clauses: Vec<String>,
    steps: Vec<AdviceForLease>,
}

impl Remedy {
    pub(crate) fn new(text: impl Into<String>, steps: &[AdviceForLease]) -> Self {
        let text = text.into();
        Self { clauses: vec![text.clone()], text, steps: steps.to_vec() }
    }

    /// Both remedies, in either order of doing.
    pub(crate) fn and(self, other: Self) -> Self {
        self.join("; ", other)
    }

    /// This remedy first, and the other afterwards.
    pub(crate) fn then(self, other: Self) -> Self {
        self.join("; then ", other)
    }

    fn join(mut self, separator: &str, other: Self) -> Self {
        self.text = format!("{}{separator}{}", self.text, other.text);
        self.clauses.extend(other.clauses);
        self.steps.extend(other.steps);
        self
    }

    pub(crate) fn clauses(&self) -> &[String] {
        &self.clauses
    }

    pub(crate) fn advice(&self, lease: LeaseUuid) -> Vec<Advice> {
        let mut advice = Vec::new();
        add_new_advice(&mut advice, self.steps.iter().map(|step| step(lease)));
        advice
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A command that brings an app back with its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rescue {
    /// The app has crashed, and its lease is still open.
    Restart,
    /// The lease has ended, and its provider has retained the data or may be about to.
    Restore,
}
