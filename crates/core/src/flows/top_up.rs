//! Buying credit by a written policy.
//!
//! The policy names a runway to reach, not a sum to pay, and the need is judged again under the signer's lock from
//! the chain. So a purchase that another watcher or an earlier life of this one has made is not made twice.

use std::time::Duration;

use purser_protocol::{Amount, Coin, Denom};

use super::credit::{fees_to_keep, judge_purchase, propose_purchase};
use crate::{
    journal::{Operation, OperationPurpose, conclude_failed_operation, conclude_operation},
    model::{CreditLine, DAY, Error, Outcome, Policy, Session},
    money::{TransactionNeed, TransactionResult, WalletState, ask_and_send, read_tally, read_wallet},
    plan::{count_leases_of_accounts, read_credit_report},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TopUp {
    pub(crate) below: Duration,
    pub(crate) to: Duration,
}

const LOCK: &str = "top-up";

pub(crate) const HOUR: u64 = 3600;

impl TopUp {
    pub(crate) fn is_due(self, line: &CreditLine) -> bool {
        line.runway_seconds.is_some_and(|seconds| seconds < self.below.as_secs())
    }
}

/// What was bought; `None` if somebody else has seen to it, or the limit has no room today.
pub(crate) async fn buy_by_rule(
    session: &Session<'_>,
    line: &mut CreditLine,
    rule: TopUp,
) -> Result<Option<Coin>, Error> {
    let _held = session.lock(LOCK, "another top-up").await?;
    let (wallet, open_leases, seen) = session.call.race(read_wallet_and_credit(session, &line.denom)).await?;
    *line = seen.clone();
    if !rule.is_due(&seen) {
        return Ok(None);
    }
    let Some(amount) = size_purchase(session, &wallet, open_leases, &seen, rule).await? else { return Ok(None) };
    let look = || async {
        let (wallet, open_leases, now) = read_wallet_and_credit(session, &seen.denom).await?;
        if !rule.is_due(&now) || now.left().amount > seen.left().amount {
            return Ok(TransactionNeed::Done(now));
        }
        Ok(TransactionNeed::Send(Box::new(propose_purchase(session, &amount, wallet, open_leases, &now)?)))
    };
    let mut operation = Operation::new(&*session.clock, LOCK, OperationPurpose::Fund(amount.clone()), None);
    let consent = Policy::approve().fund_up_to(amount.clone());
    match ask_and_send::<(), _, _>(session, &mut operation, &consent, look).await {
        Ok(TransactionResult::Spent(attempt)) => judge_purchase(session, &mut operation, *attempt).await?,
        Ok(TransactionResult::Stopped(now)) => {
            *line = now;
            conclude_operation(session, &mut operation, Outcome::Dropped, Some("it was no longer needed".to_owned()))
                .await;
            return Ok(None);
        }
        Err(error) => return Err(conclude_failed_operation(session, &mut operation, error).await),
    };
    *line = seen.after(&amount.amount, &Amount::ZERO);
    Ok(Some(amount))
}

/// The wallet first, so that the credit is no older than the sequence that will be signed.
async fn read_wallet_and_credit(
    session: &Session<'_>,
    denom: &Denom,
) -> Result<(WalletState, usize, CreditLine), Error> {
    let wallet = read_wallet(session).await?;
    let report = read_credit_report(session, session.tenant()).await?;
    Ok((wallet, report.open_leases + count_leases_of_accounts(session).await?, report.line(denom)))
}

/// What reaches the rule's runway, or as much of it as the limit and the wallet allow.
pub(super) async fn size_purchase(
    session: &Session<'_>,
    wallet: &WalletState,
    open_leases: usize,
    line: &CreditLine,
    rule: TopUp,
) -> Result<Option<Coin>, Error> {
    let cost_of = |seconds: u64| (&line.per_day * seconds).checked_div(&DAY.into()).unwrap_or_default();
    let needed = (&cost_of(rule.to.as_secs()) + &line.unsettled).saturating_sub(&line.balance);
    // Less than an hour's worth is not worth a fee.
    let least = cost_of(HOUR).min(needed.clone()).min(session.limits.daily_credit(&line.denom));
    let tally = read_tally(session, wallet.next_sequence()).await?;
    let allowed = session.limits.credit_left(&line.denom, &tally.credit());
    if allowed.is_zero() || allowed < least {
        return Ok(None);
    }
    let spare = wallet.most_to_spend(&line.denom, fees_to_keep(open_leases), &[]);
    Ok(Some(Coin::new(needed.min(allowed).min(spare).max(least), line.denom.clone())))
}
