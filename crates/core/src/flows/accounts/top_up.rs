//! Keeping an account in credit and allowance by a written policy. As for the wallet's own credit, the need is judged
//! again from the chain just before signing.
//!
//! Whoever has the key of a closed account can still create leases, by paying the fees themselves. So an account gets
//! nothing here unless it has an allowance for leases.

use purser_protocol::{
    Amount, Coin, Denom,
    chain::{Allowance, AllowanceScope, Message},
};

use super::replace_allowance;
use crate::{
    flows::{
        credit::fees_to_keep,
        payment::{Payer, lock_payments, send_payment},
        top_up::{TopUp, size_purchase},
    },
    journal::Payment,
    model::{CreditLine, Error, Policy, Session, TransactionPurpose},
    money::TransactionNeed,
    plan::{FoundAccount, read_credit_report},
};

/// An allowance is refilled when, beside closing every lease, it pays for fewer messages than the first of these. It
/// then pays for the second.
const SPARE_MESSAGES: [u64; 2] = [2, 6];

/// What was bought; `None` if somebody else has seen to it, the limit has no room today, or the account is closed.
pub(crate) async fn buy_for_account_by_rule(
    session: &Session<'_>,
    account: &FoundAccount,
    line: &mut CreditLine,
    rule: TopUp,
) -> Result<Option<Coin>, Error> {
    let _held = lock_payments(session).await?;
    let denom = line.denom.clone();
    let (payer, seen) = session.call.race(Box::pin(read_due_credit(session, account, &denom, rule))).await?;
    let Some(seen) = seen else { return Ok(None) };
    let Some(amount) = size_purchase(session, &payer.wallet, payer.open_leases, &seen, rule).await? else {
        return Ok(None);
    };
    let look = || async {
        let (payer, now) = read_due_credit(session, account, &denom, rule).await?;
        if now.is_none_or(|now| now.left().amount > seen.left().amount) {
            return Ok(TransactionNeed::Done(()));
        }
        payer.require_spare(session, &amount, fees_to_keep(payer.open_leases))?;
        let messages = vec![Message::FundCreditOf(account.address.clone(), amount.clone())];
        Ok(payer.propose(TransactionPurpose::FundAccount, messages, format!("Top up the account {}.", account.name)))
    };
    let payment = Payment::FundAccount { name: account.name.clone(), credit: Some(amount.clone()), fees: None };
    let consent = Policy::approve().fund_up_to(amount.clone());
    if send_payment::<(), _, _>(session, payment, &consent, look).await?.is_err() {
        return Ok(None);
    }
    *line = seen.after(&amount.amount, &Amount::ZERO);
    Ok(Some(amount))
}

async fn read_due_credit(
    session: &Session<'_>,
    account: &FoundAccount,
    denom: &Denom,
    rule: TopUp,
) -> Result<(Payer, Option<CreditLine>), Error> {
    let payer = Payer::read(session).await?;
    let is_open = allowance_for_leases(session, account).await?.is_some();
    let line = read_credit_report(session, &account.address).await?.line(denom);
    Ok((payer, (is_open && rule.is_due(&line)).then_some(line)))
}

async fn allowance_for_leases(session: &Session<'_>, account: &FoundAccount) -> Result<Option<Allowance>, Error> {
    let allowance = session.chain.allowance(session.tenant(), &account.address).await?;
    Ok(allowance.filter(|allowance| allowance.scope == Some(AllowanceScope::Leases)))
}

/// The new allowance; `None` if it needs none, or if no limit on fees says how much may be granted.
pub(crate) async fn refill_allowance(session: &Session<'_>, account: &FoundAccount) -> Result<Option<Coin>, Error> {
    if session.limits.fees.is_none() {
        return Ok(None);
    }
    let _held = lock_payments(session).await?;
    let Some((_, _, limit)) = session.call.race(Box::pin(read_due_refill(session, account))).await? else {
        return Ok(None);
    };
    let look = || async {
        let Some((payer, old, _)) = read_due_refill(session, account).await? else {
            return Ok(TransactionNeed::Done(()));
        };
        let messages = replace_allowance(&account.address, Some(&old), vec![limit.clone()], AllowanceScope::Leases);
        Ok(payer.propose(TransactionPurpose::FundAccount, messages, format!("Top up the account {}.", account.name)))
    };
    let payment = Payment::FundAccount { name: account.name.clone(), credit: None, fees: Some(limit.clone()) };
    let sent = send_payment::<(), _, _>(session, payment, &Policy::approve(), look).await?;
    Ok(sent.is_ok().then_some(limit))
}

async fn read_due_refill(
    session: &Session<'_>,
    account: &FoundAccount,
) -> Result<Option<(Payer, Allowance, Coin)>, Error> {
    let payer = Payer::read(session).await?;
    let Some(old) = allowance_for_leases(session, account).await? else { return Ok(None) };
    let leases = session.open_leases(&account.address).await?.len() as u64;
    let [least, full] = SPARE_MESSAGES.map(|spare| payer.wallet.ample_fees(leases + spare));
    if least.iter().any(|least| Coin::total(&old.left, &least.denom) >= least.amount) {
        return Ok(None);
    }
    let limit = full.into_iter().find(|full| old.left.iter().any(|left| left.denom == full.denom));
    Ok(limit.map(|limit| (payer, old, limit)))
}
