//! Holding each transaction to the limits.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use purser_protocol::{
    Coin,
    chain::{NewItem, Spending},
};

use super::tally::{SpendingTally, read_tally};
use crate::model::{Advice, Cost, Error, ErrorKind, LimitKind, Session};

/// A transaction's [`Spending`], in the amounts that the limits are set in.
#[derive(Clone, Default)]
pub(crate) struct LimitedSpending {
    /// A day of each lease that it creates, if that is limited.
    pub(crate) apps: Vec<Vec<Coin>>,
    /// The credit that it buys, and the tokens that it sends.
    pub(crate) credit: Vec<Coin>,
    /// The allowances that it grants, which count as fees.
    pub(crate) allowances: Vec<Coin>,
    pub(crate) sends_tokens: bool,
    /// Whether all that it does is end leases.
    pub(crate) only_ends: bool,
}

pub(super) async fn limited_spending(session: &Session<'_>, spending: &Spending) -> Result<LimitedSpending, Error> {
    let Spending { credit, payouts: _, new_leases, only_ends_leases } = spending;
    let mut apps = Vec::new();
    if session.limits.app_cost.is_some() {
        for items in new_leases {
            apps.push(daily_cost_of_items(session, items).await?);
        }
    }
    let outgoing = spending.outgoing();
    let sends_tokens = outgoing != *credit;
    Ok(LimitedSpending {
        apps,
        credit: outgoing,
        allowances: spending.allowances(),
        sends_tokens,
        only_ends: *only_ends_leases,
    })
}

async fn daily_cost_of_items(session: &Session<'_>, items: &[NewItem]) -> Result<Vec<Coin>, Error> {
    let uuids: BTreeSet<_> = items.iter().map(|item| item.sku_uuid).collect();
    let reads: Vec<_> = uuids.into_iter().map(|uuid| session.chain.sku(uuid)).collect();
    let skus: Vec<_> = try_join_all(reads).await?.into_iter().flatten().collect();
    let cost = |item: &NewItem| {
        let sku = skus.iter().find(|sku| sku.sku_uuid == item.sku_uuid)?;
        let price = sku.price.as_ref()?;
        let unit = sku.billing_unit?;
        Some(Coin::new(&(&price.amount * item.quantity) * unit.per_day(), price.denom.clone()))
    };
    items.iter().map(cost).collect::<Option<Vec<_>>>().map(Cost::sum).ok_or_else(|| {
        Error::new(ErrorKind::OverLimit, "a size has no price that purser can read, so it may be over the limit")
            .detail("limit", "app_cost_per_day")
            .hint("choose another size")
            .advise(Advice::ChooseSize)
    })
}

/// Fails if a transaction would pass a limit. `sequence` is the account's next; the tally is the one consulted.
pub(crate) async fn check_limits(
    session: &Session<'_>,
    limited: &LimitedSpending,
    fee: &[Coin],
    sequence: u64,
) -> Result<Option<SpendingTally>, Error> {
    for cost in &limited.apps {
        check_limit(session, LimitKind::AppCostPerDay, "a day of this app would cost", cost, &[])?;
    }
    if limited.only_ends || !session.limits.are_daily() {
        return Ok(None);
    }
    let tally = read_tally(session, sequence).await?;
    let subject = if limited.sends_tokens { "the amount to send is" } else { "the credit to buy is" };
    check_limit(session, LimitKind::CreditPerDay, subject, &limited.credit, &tally.credit())?;
    let fee = &[fee, &limited.allowances[..]].concat();
    let subject =
        if limited.allowances.is_empty() { "the fees would be up to" } else { "the allowance and its fee come to" };
    check_limit(session, LimitKind::FeesPerDay, subject, fee, &tally.fees())?;
    if let Some(lost_at) = tally.lost_at {
        if session.limits.credit.is_some() && !limited.credit.is_empty() {
            return Err(spending_unknown(LimitKind::CreditPerDay, lost_at));
        }
        if session.limits.fees.is_some() && !fee.is_empty() {
            return Err(spending_unknown(LimitKind::FeesPerDay, lost_at));
        }
    }
    Ok(Some(tally))
}

fn check_limit(
    session: &Session<'_>,
    limit: LimitKind,
    subject: &str,
    wanted: &[Coin],
    spent: &[Coin],
) -> Result<(), Error> {
    let most = match limit {
        LimitKind::AppCostPerDay => &session.limits.app_cost,
        LimitKind::CreditPerDay => &session.limits.credit,
        LimitKind::FeesPerDay => &session.limits.fees,
    };
    let Some(most) = most else { return Ok(()) };
    let denoms = &session.network.denoms;
    for wanted in Cost::sum(wanted.iter().cloned()) {
        let of = |coins: &[Coin]| Coin::new(Coin::total(coins, &wanted.denom), wanted.denom.clone());
        let allowed = of(most);
        let spent = of(spent);
        let left = Coin::new(allowed.amount.saturating_sub(&spent.amount), wanted.denom.clone());
        if wanted.amount <= left.amount {
            continue;
        }
        let amount = denoms.format(&wanted);
        let most = denoms.format_all(most);
        let mut error =
            Error::new(ErrorKind::OverLimit, format!("{subject} {amount}, and the limit `{limit}` is {most}"));
        if allowed.amount.is_zero() {
            error = error.note(format!("It allows no {} at all.", denoms.symbol(&wanted.denom)));
        } else if !spent.amount.is_zero() {
            let spent = denoms.format(&spent);
            let left = denoms.format(&left);
            error = error.note(format!("The last 24 hours took {spent} of it, which leaves {left}."));
        }
        let way_out = match limit {
            LimitKind::AppCostPerDay => "choose a cheaper size or fewer replicas, or ",
            LimitKind::CreditPerDay if !left.amount.is_zero() => "spend less, or ",
            _ if wanted.amount <= allowed.amount => "wait, or ",
            _ => "",
        };
        let error = error.detail("limit", limit).detail("allowed", allowed).detail("spent", spent);
        return Err(error
            .detail("needed", wanted)
            .hint(format!("{way_out}have the wallet's owner raise `{limit}`"))
            .advise(Advice::RaiseLimit { limit }));
    }
    Ok(())
}

/// The lost journal may have held a whole day's spending, and losing it must not raise a limit.
fn spending_unknown(limit: LimitKind, lost_at: Timestamp) -> Error {
    let known_again_at = lost_at.saturating_add(SignedDuration::from_hours(24)).unwrap_or(lost_at);
    let message = format!("the limit `{limit}` counts as used up until {known_again_at:.0}");
    Error::new(ErrorKind::OverLimit, message)
        .note(format!("The journal was set aside at {lost_at:.0}, so what was spent before then is unknown."))
        .detail("limit", limit)
        .hint(format!("wait, or have the wallet's owner check the wallet and lift `{limit}` until then"))
        .advise(Advice::RaiseLimit { limit })
}
