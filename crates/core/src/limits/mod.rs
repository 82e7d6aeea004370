//! Limits on spending, which no approval overrides.

mod tally;

use std::{collections::BTreeSet, fmt};

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use purser_protocol::{
    Amount, Coin, Denom,
    chain::{Lease, LeaseState, Message, NewItem},
};
use serde::{Deserialize, Serialize};
pub(crate) use tally::Tally;

use crate::{Advice, Cost, Error, ErrorKind, Plan, Purser, session::Session, snapshot::Snapshot};

/// The most that a wallet may spend through one journal. The default is no limit.
///
/// Each limit is an amount for each token. Once it is set, a token that it does not name is limited to nothing.
/// A day is the last 24 hours. Closing or cancelling a lease is never refused, though its fee counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    app_cost: Option<Vec<Coin>>,
    credit: Option<Vec<Coin>>,
    fees: Option<Vec<Coin>>,
}

impl Limits {
    /// What a new lease may cost for a day of running.
    pub fn app_cost_per_day(self, most: impl IntoIterator<Item = Coin>) -> Self {
        Self { app_cost: Some(Cost::sum(most)), ..self }
    }

    /// How much credit may be bought in a day.
    pub fn credit_per_day(self, most: impl IntoIterator<Item = Coin>) -> Self {
        Self { credit: Some(Cost::sum(most)), ..self }
    }

    /// How much may go on fees in a day.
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

    pub(crate) fn credit_left(&self, denom: &Denom, tally: &Tally) -> Amount {
        self.daily_credit(denom).saturating_sub(&Coin::total(&tally.credit(), denom))
    }
}

impl Purser {
    /// Holds every transaction, whoever approved it, to these limits.
    ///
    /// What was spent is read from the journal, so processes that share one share the limits.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }
}

/// What a transaction's messages commit the wallet to.
#[derive(Clone, Default)]
pub(crate) struct Outlay {
    /// A day of each lease that it creates, if that is limited.
    apps: Vec<Vec<Coin>>,
    credit: Vec<Coin>,
    /// Whether all that it does is end leases.
    only_ends: bool,
}

impl Session<'_> {
    pub(crate) async fn outlay(&self, messages: &[Message]) -> Result<Outlay, Error> {
        let ends = |message: &Message| matches!(message, Message::CloseLeases(..) | Message::CancelLeases(_));
        let mut outlay = Outlay { only_ends: messages.iter().all(ends), ..Outlay::default() };
        for message in messages {
            match message {
                Message::FundCredit(amount) => outlay.credit.push(amount.clone()),
                Message::CreateLease(items, _) if self.limits.app_cost.is_some() => {
                    outlay.apps.push(self.daily_cost(items).await?);
                }
                _ => {}
            }
        }
        Ok(outlay)
    }

    async fn daily_cost(&self, items: &[NewItem]) -> Result<Vec<Coin>, Error> {
        let uuids: BTreeSet<_> = items.iter().map(|item| item.sku_uuid).collect();
        let reads: Vec<_> = uuids.into_iter().map(|uuid| self.chain.sku(uuid)).collect();
        let skus: Vec<_> = try_join_all(reads).await?.into_iter().flatten().collect();
        let cost = |item: &NewItem| {
            let sku = skus.iter().find(|sku| sku.sku_uuid == item.sku_uuid)?;
            let (price, unit) = (sku.price.as_ref()?, sku.billing_unit?);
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
        &self,
        outlay: &Outlay,
        fee: &[Coin],
        sequence: u64,
    ) -> Result<Option<Tally>, Error> {
        for cost in &outlay.apps {
            self.check_limit(LimitKind::AppCostPerDay, cost, &[])?;
        }
        if outlay.only_ends || !self.limits.are_daily() {
            return Ok(None);
        }
        let tally = self.tally(sequence).await?;
        self.check_limit(LimitKind::CreditPerDay, &outlay.credit, &tally.credit())?;
        self.check_limit(LimitKind::FeesPerDay, fee, &tally.fees())?;
        if let Some(lost_at) = tally.lost_at {
            if self.limits.credit.is_some() && !outlay.credit.is_empty() {
                return Err(spending_unknown(LimitKind::CreditPerDay, lost_at));
            }
            if self.limits.fees.is_some() && !fee.is_empty() {
                return Err(spending_unknown(LimitKind::FeesPerDay, lost_at));
            }
        }
        Ok(Some(tally))
    }

    /// Fails if a plan could not be carried out to its end: its later transactions have no quote yet, and taking
    /// up a pending lease has none at all.
    pub(crate) async fn check_plan_limits(&self, plan: &Plan, seen: &Snapshot) -> Result<(), Error> {
        let is_taken_up = |lease: &Lease| Some(lease.uuid) == plan.existing_lease && lease.state == LeaseState::Pending;
        let apps = seen.leases.iter().any(is_taken_up).then(|| plan.cost.for_hours(24)).into_iter().collect();
        // The ceiling names each token that could pay a later fee; the one that pays the first will be tried first.
        let payer = plan.fees.create_lease.coins.first().map(|coin| &coin.denom);
        let mut fees = plan.fees.ceiling.clone();
        let sets_domain = plan.fees.set_domain.is_some() || (plan.custom_domain.is_some() && !plan.replaces.is_empty());
        fees.retain(|fee| sets_domain && Some(&fee.denom) == payer);
        let outlay = Outlay { apps, credit: Vec::new(), only_ends: fees.is_empty() };
        self.check_limits(&outlay, &fees, seen.wallet.next_sequence()).await.map(drop)
    }

    fn check_limit(&self, limit: LimitKind, wanted: &[Coin], spent: &[Coin]) -> Result<(), Error> {
        let (most, subject) = match limit {
            LimitKind::AppCostPerDay => (&self.limits.app_cost, "a day of this app would cost"),
            LimitKind::CreditPerDay => (&self.limits.credit, "the credit to buy is"),
            LimitKind::FeesPerDay => (&self.limits.fees, "the fees would be up to"),
        };
        let Some(most) = most else { return Ok(()) };
        let denoms = &self.network.denoms;
        for wanted in Cost::sum(wanted.iter().cloned()) {
            let of = |coins: &[Coin]| Coin::new(Coin::total(coins, &wanted.denom), wanted.denom.clone());
            let (allowed, spent) = (of(most), of(spent));
            let left = Coin::new(allowed.amount.saturating_sub(&spent.amount), wanted.denom.clone());
            if wanted.amount <= left.amount {
                continue;
            }
            let (amount, most) = (denoms.format(&wanted), denoms.format_all(most));
            let mut error =
                Error::new(ErrorKind::OverLimit, format!("{subject} {amount}, and the limit `{limit}` is {most}"));
            if allowed.amount.is_zero() {
                error = error.note(format!("It allows no {} at all.", denoms.symbol(&wanted.denom)));
            } else if !spent.amount.is_zero() {
                let (spent, left) = (denoms.format(&spent), denoms.format(&left));
                error = error.note(format!("The last 24 hours took {spent} of it, which leaves {left}."));
            }
            let way_out = match limit {
                LimitKind::AppCostPerDay => "choose a cheaper size or fewer replicas, or ",
                LimitKind::CreditPerDay if !left.amount.is_zero() => "buy less, or ",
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
