//! Limits on spending, which no approval overrides.

use std::fmt;

use purser_protocol::{Amount, Coin, Denom};
use serde::{Deserialize, Serialize};

use super::plan::Cost;

/// The most that a wallet may spend through one journal. The default is no limit.
///
/// Each limit is an amount for each token. Once it is set, a token that it does not name is limited to nothing.
/// A day is the last 24 hours. Closing or cancelling a lease is never refused, though its fee counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub(crate) app_cost: Option<Vec<Coin>>,
    pub(crate) credit: Option<Vec<Coin>>,
    pub(crate) fees: Option<Vec<Coin>>,
}

impl Limits {
    /// What a new lease may cost for a day of running.
    pub fn app_cost_per_day(self, most: impl IntoIterator<Item = Coin>) -> Self {
        Self { app_cost: Some(Cost::sum(most)), ..self }
    }

    /// How much credit may be bought in a day, for anyone. Tokens that are sent count too.
    pub fn credit_per_day(self, most: impl IntoIterator<Item = Coin>) -> Self {
        Self { credit: Some(Cost::sum(most)), ..self }
    }

    /// How much may go on fees in a day. An allowance counts in full when it is granted.
    pub fn fees_per_day(self, most: impl IntoIterator<Item = Coin>) -> Self {
        Self { fees: Some(Cost::sum(most)), ..self }
    }

    pub(crate) fn are_daily(&self) -> bool {
        self.credit.is_some() || self.fees.is_some()
    }

    pub(crate) fn limit_credit(&self) -> bool {
        self.credit.is_some()
    }

    pub(crate) fn allow_fees_in(&self, denom: &Denom) -> bool {
        self.fees.as_ref().is_none_or(|most| !Coin::total(most, denom).is_zero())
    }

    /// How much credit may be bought in a day; nothing if there is no limit to say.
    pub(crate) fn daily_credit(&self, denom: &Denom) -> Amount {
        Coin::total(self.credit.iter().flatten(), denom)
    }

    pub(crate) fn credit_left(&self, denom: &Denom, bought: &[Coin]) -> Amount {
        self.daily_credit(denom).saturating_sub(&Coin::total(bought, denom))
    }
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LimitKind {
    /// [`Limits::app_cost_per_day`].
    AppCostPerDay,
    /// [`Limits::credit_per_day`].
    CreditPerDay,
    /// [`Limits::fees_per_day`].
    FeesPerDay,
}

impl fmt::Display for LimitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::AppCostPerDay => "app_cost_per_day",
            Self::CreditPerDay => "credit_per_day",
            Self::FeesPerDay => "fees_per_day",
        })
    }
}
