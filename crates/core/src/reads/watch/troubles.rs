//! What a pass makes of the wallet as a whole: its open work, its node and its credit.

use std::time::Duration;

use super::{
    WatchPass,
    event::{
        WatchEvent,
        WatchEventKind::{self, LowRunway, Unfinished, Unreachable},
    },
    memory::WatchProblem,
};
use crate::{
    flows::Resumed,
    model::{CREDIT_RUNS_OUT, CreditLine, Error, Outcome, describe_runway},
};

impl WatchPass<'_> {
    /// `rest` is empty, or starts with a space.
    pub(super) fn raise(&mut self, key: String, kind: WatchEventKind, headline: String, rest: &str) {
        let event = WatchEvent::alarm(self.at, kind, format!("{headline}.{rest}"));
        self.troubles.push(WatchProblem { key, headline, event });
    }

    pub(super) fn note_resumed(&mut self, Resumed { operation_id, description, outcome, error, .. }: Resumed) {
        let key = format!("operation:{operation_id}");
        let why = error.as_ref().map(|error| format!(" {}", explain(error))).unwrap_or_default();
        let subject = format!("The interrupted attempt to {description} (operation {operation_id})");
        let Some(outcome) = outcome else {
            return self.raise(key, Unfinished, format!("{subject} is unfinished"), &why);
        };
        self.memory.forget(&key);
        let event = match outcome {
            Outcome::Done => WatchEvent::note(self.at, WatchEventKind::Resumed, format!("{subject} is done.")),
            Outcome::Dropped => WatchEvent::note(
                self.at,
                WatchEventKind::Resumed,
                format!("{subject} had no effect, and cost nothing."),
            ),
            _ => WatchEvent::alarm(self.at, WatchEventKind::Resumed, format!("{subject} did not succeed.{why}")),
        };
        self.memory.tell(WatchEvent { lease_uuid: error.and_then(|error| error.lease()), ..event });
    }

    pub(super) fn note_no_resuming(&mut self, error: &Error) {
        self.raise(
            "resume".to_owned(),
            Unfinished,
            "Nothing can be resumed".to_owned(),
            &format!(" {}", explain(error)),
        );
    }

    pub(super) fn note_blindness(&mut self, error: &Error) {
        let headline = "The state of the apps is unknown, so none is watched".to_owned();
        self.raise(WatchProblem::NODE.to_owned(), Unreachable, headline, &format!(" {}", explain(error)));
    }

    pub(super) fn note_runway(&mut self, line: &CreditLine, least: Duration) {
        let Some(seconds) = line.runway_seconds.filter(|&seconds| seconds < least.as_secs()) else { return };
        let denoms = &self.session.network.denoms;
        let symbol = denoms.symbol(&line.denom);
        let left = denoms.format(&line.left());
        let runway = describe_runway(seconds);
        let remedy = if self.session.sponsor().is_some() { "Its wallet must fund the account" } else { "Buy credit" };
        let rest = format!(" {left} is left, which lasts {runway}; then {CREDIT_RUNS_OUT}. {remedy}.");
        self.raise(format!("credit:{}", line.denom.as_str()), LowRunway, format!("Credit in {symbol} is low"), &rest);
    }
}

/// An error's first line and its advice. The rest can quote an app's logs.
pub(super) fn explain(error: &Error) -> String {
    let advice = error.next_step().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("The cause: {}{advice}.", error.headline().trim_end_matches(':'))
}
