//! What items cost while they run.

use purser_protocol::{Amount, Coin, chain::BillingUnit};
use serde::{Deserialize, Serialize};

use super::item::PlannedItem;
use crate::model::denoms::DenomMap;

/// A recurring cost. Denoms are never added together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cost {
    /// A day if any item is billed daily, else an hour.
    pub period: BillingUnit,
    /// The total for one period in each denom, in the order first seen.
    pub totals: Vec<Coin>,
    /// How many items have no usable price, and so are missing from the totals.
    pub unpriced: usize,
}

impl Default for Cost {
    fn default() -> Self {
        Self { period: BillingUnit::Hour, totals: Vec::new(), unpriced: 0 }
    }
}

impl Cost {
    pub(crate) fn of(items: &[PlannedItem]) -> Self {
        let priced: Vec<_> = items
            .iter()
            .filter_map(|item| Some((item.sku.price.as_ref()?, item.sku.billing_unit?, item.quantity)))
            .collect();
        let is_daily = priced.iter().any(|(_, unit, _)| *unit == BillingUnit::Day);
        let period = if is_daily { BillingUnit::Day } else { BillingUnit::Hour };
        let each = priced.iter().map(|(price, unit, quantity)| {
            Coin::new(&(&price.amount * *quantity) * (unit.per_day() / period.per_day()), price.denom.clone())
        });
        Self { period, totals: Self::sum(each), unpriced: items.len() - priced.len() }
    }

    /// One coin for each denom, in the order first seen.
    pub(crate) fn sum(coins: impl IntoIterator<Item = Coin>) -> Vec<Coin> {
        let mut totals = Vec::<Coin>::new();
        for coin in coins {
            match totals.iter_mut().find(|total| total.denom == coin.denom) {
                Some(total) => total.amount += &coin.amount,
                None => totals.push(coin),
            }
        }
        totals
    }

    /// The totals for this many hours, rounded down.
    pub fn for_hours(&self, hours: u64) -> Vec<Coin> {
        let scale = |total: &Coin| (&(&total.amount * self.period.per_day()) * hours).checked_div(&Amount::from(24));
        self.totals.iter().map(|total| Coin::new(scale(total).unwrap_or_default(), total.denom.clone())).collect()
    }

    pub(crate) fn describe(&self, denoms: &DenomMap) -> String {
        let per = |hours| denoms.format_all(&self.for_hours(hours));
        let known = match self.period {
            _ if self.totals.is_empty() => "unknown".to_owned(),
            BillingUnit::Hour => format!("{}/hour, {}/month (30 days)", per(1), per(720)),
            _ => format!("{}/day: {}/hour, {}/month (30 days)", per(24), per(1), per(720)),
        };
        if self.unpriced == 0 { known } else { format!("{known}; incomplete: {} unpriced", self.unpriced) }
    }
}
