//! How long credit lasts. The chain's own estimate ignores unsettled charges and pending leases.

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use purser_protocol::{
    Amount, Coin, Denom,
    chain::{CreditAccount, Lease, LeaseState},
};
use serde::{Deserialize, Serialize};

pub(crate) const DAY: u64 = 86_400;
/// What happens when credit runs out. Nothing pauses: buying more afterwards reopens no lease.
pub(crate) const CREDIT_RUNS_OUT: &str = "the leases close and their data is destroyed";

/// A tenant's credit in one denom, and what draws on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreditLine {
    /// The denom.
    pub denom: Denom,
    /// What the credit account holds.
    pub balance: Amount,
    /// What open leases hold back from new ones.
    pub reserved: Amount,
    /// What running leases have used but not yet been charged.
    pub unsettled: Amount,
    /// What the open leases cost in a day, together.
    pub per_day: Amount,
    /// How long until it runs out, which closes them and destroys their data; absent if nothing draws on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runway_seconds: Option<u64>,
}

impl CreditLine {
    pub(crate) fn empty(denom: Denom) -> Self {
        let [balance, reserved, unsettled, per_day] = [Amount::ZERO; 4];
        Self { denom, balance, reserved, unsettled, per_day, runway_seconds: None }
    }

    /// One line for each denom that is held or charged.
    pub(crate) fn all(credit: Option<&CreditAccount>, open: &[Lease], now: Timestamp) -> Vec<Self> {
        let mut lines = IndexMap::<Denom, Self>::new();
        fn line<'a>(lines: &'a mut IndexMap<Denom, CreditLine>, denom: &Denom) -> &'a mut CreditLine {
            lines.entry(denom.clone()).or_insert_with(|| CreditLine::empty(denom.clone()))
        }
        for coin in credit.iter().flat_map(|credit| &credit.balances) {
            line(&mut lines, &coin.denom).balance += &coin.amount;
        }
        for coin in credit.iter().flat_map(|credit| &credit.reserved) {
            line(&mut lines, &coin.denom).reserved += &coin.amount;
        }
        for lease in open {
            let billed =
                if lease.state == LeaseState::Active { seconds_between(lease.last_settled_at, now) } else { 0 };
            for item in &lease.items {
                let line = line(&mut lines, &item.locked_price.denom);
                let rate = &item.locked_price.amount * item.quantity;
                line.per_day += &(&rate * DAY);
                line.unsettled += &(&rate * billed);
            }
        }
        lines.into_values().map(|line| line.after(&Amount::ZERO, &Amount::ZERO)).collect()
    }

    /// What is really left: the balance, less what is owed.
    pub fn left(&self) -> Coin {
        Coin::new(self.balance.saturating_sub(&self.unsettled), self.denom.clone())
    }

    /// Whether it runs out in under 24 hours.
    pub fn is_low(&self) -> bool {
        self.runway_seconds.is_some_and(|seconds| seconds < DAY)
    }

    pub(crate) fn pays_for(&self, lease: &Lease) -> bool {
        lease.items.iter().any(|item| item.locked_price.denom == self.denom)
    }

    /// What the chain lets a new lease reserve.
    pub(crate) fn available(&self) -> Coin {
        Coin::new(self.balance.saturating_sub(&self.reserved), self.denom.clone())
    }

    /// The line with credit bought and a daily cost added.
    pub(crate) fn after(&self, bought: &Amount, per_day: &Amount) -> Self {
        let mut line = Self { balance: &self.balance + bought, per_day: &self.per_day + per_day, ..self.clone() };
        let seconds = (&line.left().amount * DAY).checked_div(&line.per_day);
        line.runway_seconds = seconds.as_ref().map(Amount::saturating_u64);
        line
    }
}

pub(crate) fn seconds_between(earlier: Timestamp, later: Timestamp) -> u64 {
    u64::try_from(later.duration_since(earlier).as_secs()).unwrap_or(0)
}

/// When the first of these lines runs out; `None` if nothing draws on them, or not before the calendar ends.
pub(crate) fn first_to_run_out(lines: &[CreditLine], now: Timestamp) -> Option<Timestamp> {
    let seconds = lines.iter().filter_map(|line| line.runway_seconds).min()?;
    Timestamp::from_second(now.as_second()).ok()?.checked_add(SignedDuration::from_secs(seconds.try_into().ok()?)).ok()
}

/// A sentence on when credit runs out, and what happens then.
pub fn describe_credit_ending(at: Timestamp) -> String {
    format!("Credit runs out on {}: then {CREDIT_RUNS_OUT}.", at.strftime("%Y-%m-%d at %H:%M UTC"))
}

/// A runway in words: hours to a tenth, rounded half up, then days, then years.
pub fn describe_runway(seconds: u64) -> String {
    let (unit, length) = match seconds / DAY {
        0..2 => ("hours", 3600),
        2..730 => ("days", DAY),
        730..36_500 => ("years", 365 * DAY),
        _ => return "over 100 years".to_owned(),
    };
    let tenths = (seconds * 10 + length / 2) / length;
    format!("{}.{} {unit}", tenths / 10, tenths % 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runway_rounds_half_up_to_a_tenth() {
        let said = [179, 180, 86_400, 216_000, 800 * DAY, u64::MAX].map(describe_runway);
        assert_eq!(said, ["0.0 hours", "0.1 hours", "24.0 hours", "2.5 days", "2.2 years", "over 100 years"]);
    }
}
