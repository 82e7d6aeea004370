//! Words for prices and credit.

use jiff::Timestamp;
use purser_core::{CreditLine, DenomMap, describe_runway};
use purser_protocol::{Coin, chain::Sku, text::clean};

/// A month is thirty days wherever purser shows a price.
pub(crate) const HOURS_IN_A_MONTH: u64 = 720;

/// What an hourly cost comes to in a month.
pub fn monthly(per_hour: &[Coin], denoms: &DenomMap) -> String {
    let month = |coin: &Coin| Coin::new(&coin.amount * HOURS_IN_A_MONTH, coin.denom.clone());
    denoms.format_all(&per_hour.iter().map(month).collect::<Vec<_>>())
}

/// As in `until 5 April 2027`. The hour is given too if the end is near.
pub(crate) fn credit_lasts(until: Timestamp, lines: &[CreditLine]) -> String {
    const NEAR_SECONDS: u64 = 3 * 86_400;
    let is_near = lines.iter().filter_map(|line| line.runway_seconds).any(|seconds| seconds < NEAR_SECONDS);
    until.strftime(if is_near { "until %-d %B %Y, %H:%M UTC" } else { "until %-d %B %Y" }).to_string()
}

/// What is left in one token, and how long it lasts.
pub fn credit_line(line: &CreditLine, denoms: &DenomMap) -> String {
    let left = denoms.format(&line.left());
    let Some(seconds) = line.runway_seconds else { return left };
    let daily = denoms.format(&Coin::new(line.per_day.clone(), line.denom.clone()));
    format!("{left}, which lasts {} at {daily}/day for all your apps", describe_runway(seconds))
}

/// An offer, as a line to pick from.
pub fn size_choice(sku: &Sku, denoms: &DenomMap) -> String {
    let is_priced = sku.price.is_some() && sku.billing_unit.is_some();
    let price = if is_priced { denoms.price_of(sku) } else { "no usable price".to_owned() };
    format!("{} at {price}, from provider {}", clean(&sku.name), sku.provider_uuid)
}
