//! How much credit to buy with a lease.

use purser_protocol::{Amount, Coin};

use super::observed::Snapshot;
use crate::model::{Advice, Cost, CreditLine, DAY, DenomMap, Error, Shortfall};

/// Credit cannot be refunded, so an offer covers a week and no more, and takes at most half of the wallet.
const OFFER_DAYS: u64 = 7;

#[derive(Default)]
pub(super) struct FundingPlan {
    /// Each charged denom's credit, with the app and the purchase.
    pub(super) after: Vec<CreditLine>,
    pub(super) purchase: Vec<Coin>,
    /// What the lease could not be created without.
    pub(super) least: Vec<Coin>,
    pub(super) offer: Vec<Coin>,
    /// Purchases that the wallet cannot make and still pay its fees, those of closing its leases included.
    pub(super) unaffordable: Vec<Shortfall>,
}

impl FundingPlan {
    /// For a new lease, where deploying it and closing every lease take `transactions` transactions.
    ///
    /// `ending` is the daily cost of the leases that it replaces. Their reservations hold until it runs.
    pub(super) fn plan(
        cost: &Cost,
        ending: &[Coin],
        requested: &[Coin],
        transactions: u64,
        seen: &Snapshot,
        denoms: &DenomMap,
    ) -> Result<Self, Error> {
        let daily: Vec<_> = cost.for_hours(24).into_iter().filter(|coin| !coin.amount.is_zero()).collect();
        if let Some(coin) = requested.iter().find(|coin| Coin::total(&daily, &coin.denom).is_zero()) {
            let symbol = denoms.symbol(&coin.denom);
            let error =
                Error::invalid(format!("this app is not charged in {symbol}, so that credit would not pay for it"));
            return Err(error.hint(format!("it costs {} a day", denoms.format_all(&daily))));
        }
        let mut funding = Self::default();
        for Coin { denom, amount: per_day } in daily {
            let line = without(seen.credit_line(&denom), ending);
            let coin = |amount: &Amount| Coin::new(amount.clone(), denom.clone());
            // The chain wants a reservation beyond those of other leases; and what is owed is taken first.
            let reservation = (&per_day * seen.params.min_lease_duration).checked_div(&DAY.into()).unwrap_or_default();
            let least = (&reservation + (&line.reserved).max(&line.unsettled)).saturating_sub(&line.balance);
            let most = seen.wallet.most_to_spend(&denom, transactions, &funding.purchase);
            let week = &(&(&line.per_day + &per_day) * OFFER_DAYS) + &line.unsettled;
            let half = most.checked_div(&2.into()).unwrap_or_default();
            let advised = round(&week.saturating_sub(&line.balance), true).min(round(&half, false));
            funding.least.extend((!least.is_zero()).then(|| coin(&least)));
            let bought = match Coin::total(requested, &denom) {
                asked if asked.is_zero() && least.is_zero() => asked,
                asked if asked.is_zero() => advised.clone().max(least),
                asked if asked >= least => asked,
                asked => {
                    let error = Error::invalid(format!(
                        "{} of credit is too little to start this app",
                        denoms.format(&coin(&asked))
                    ));
                    let hint = format!("buy at least {}", denoms.format(&coin(&least)));
                    return Err(error.hint(hint).advise(Advice::FundWith { amounts: vec![coin(&least)] }));
                }
            };
            let mut after = line.after(&bought, &per_day);
            if bought > most {
                let kept = seen.wallet.kept_for_fees(&denom, transactions, &funding.purchase);
                funding.unaffordable.push(seen.wallet.shortfall(coin(&(&bought + &kept))));
                after = line.after(&Amount::ZERO, &per_day);
            } else if !bought.is_zero() {
                funding.purchase.push(coin(&bought));
            } else if after.is_low() && !advised.is_zero() {
                funding.offer.push(coin(&advised));
            }
            funding.after.push(after);
        }
        if !funding.offer.is_empty() {
            funding.offer.extend(funding.purchase.clone());
        }
        Ok(funding)
    }

    /// For a lease that exists, and so is counted already.
    pub(super) fn none(cost: &Cost, ending: &[Coin], seen: &Snapshot) -> Self {
        let after = cost.totals.iter().map(|total| without(seen.credit_line(&total.denom), ending));
        Self { after: after.collect(), ..Self::default() }
    }
}

fn without(mut line: CreditLine, daily: &[Coin]) -> CreditLine {
    line.per_day = line.per_day.saturating_sub(&Coin::total(daily, &line.denom));
    line.after(&Amount::ZERO, &Amount::ZERO)
}

/// To two significant digits.
fn round(amount: &Amount, up: bool) -> Amount {
    let zeros = amount.to_string().len().saturating_sub(2);
    let step = (0..zeros).fold(Amount::from(1), |step, _| &step * 10);
    let down = &step * amount.checked_div(&step).unwrap_or_default().saturating_u64();
    if up && down < *amount { &down + &step } else { down }
}

/// What a confirmation says of the credit that it buys, if it buys any.
pub(super) fn describe_purchase(purchase: &[Coin], denoms: &DenomMap) -> Option<String> {
    (!purchase.is_empty())
        .then(|| format!("It buys {} of credit, which is not refundable.", denoms.format_all(purchase)))
}
