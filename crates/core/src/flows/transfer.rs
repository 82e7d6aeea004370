//! Sending tokens, and buying credit for another tenant.

use std::convert::Infallible;

use purser_protocol::{Address, Coin, chain::Message};

use super::{
    credit::{FundResult, buy_credit, fees_to_keep},
    payment::{
        Payer, finish_same_payment, lock_payments, require_address_of_this_chain, require_positive, send_payment,
    },
};
use crate::{
    journal::{Operation, Payment, records_of_last_day},
    model::{
        AccountNeed, Advice, DAY, Error, FlowHooks, Outcome, Receipt, Session, TransactionPurpose, seconds_between,
    },
    plan::find_accounts,
};

pub(crate) async fn send_tokens(
    session: &Session<'_>,
    to: &Address,
    amount: &Coin,
    hooks: &dyn FlowHooks<Receipt>,
) -> Result<Receipt, Error> {
    session.require_wallet("send tokens")?;
    require_positive(amount)?;
    require_address_of_this_chain(session, to)?;
    if to == session.tenant() {
        return Err(Error::invalid(format!("{to} is this wallet's own address")).hint("give the recipient's"));
    }
    let payment = Payment::Transfer { to: to.clone(), amount: amount.clone() };
    let _held = lock_payments(session).await?;
    if let Some((_, receipt)) = finish_same_payment(session, |earlier| *earlier == payment).await? {
        return Ok(receipt);
    }
    session.call.race(Box::pin(refuse_own_account(session, to))).await?;
    let is_repeat = was_made_today(session, &payment).await?;
    let look = || async {
        let payer = Payer::read(session).await?;
        // With no lease to close, all but this transaction's own fee can go.
        let fees = if payer.open_leases == 0 { 0 } else { fees_to_keep(payer.open_leases) };
        payer.require_spare(session, amount, fees)?;
        let mut text = format!("Send {} to {to}. This cannot be undone.", session.network.denoms.format(amount));
        if session.chain.account(to).await?.value.is_none() {
            text += "\nThat address has never been used on this network.";
        }
        if is_repeat {
            text += "\nwarning: You have already sent this amount to that address in the last day.";
        }
        let messages = vec![Message::Send(to.clone(), amount.clone())];
        Ok(payer.propose::<Infallible>(TransactionPurpose::SendTokens, messages, text))
    };
    let Ok(receipt) = send_payment(session, payment, hooks, look).await?;
    Ok(receipt)
}

/// A watch may have finished a payment that its sender saw interrupted.
async fn was_made_today(session: &Session<'_>, payment: &Payment) -> Result<bool, Error> {
    let is_same = |operation: &Operation| {
        operation.payment() == Some(payment)
            && operation.outcome == Some(Outcome::Done)
            && seconds_between(operation.started_at, session.clock.now()) < DAY
    };
    Ok(records_of_last_day(session).await?.operations.iter().any(is_same))
}

/// An account has no use for tokens, and no way to send them back.
async fn refuse_own_account(session: &Session<'_>, to: &Address) -> Result<(), Error> {
    // A signer without a phrase has no accounts. Any other fault is met again by the look that follows.
    let Ok((accounts, _)) = find_accounts(session).await else { return Ok(()) };
    let Some(account) = accounts.into_iter().find(|account| account.address == *to) else { return Ok(()) };
    let error = Error::invalid(format!("{to} is the account {}, which has no use for tokens", account.name));
    let wallet = session.tenant().clone();
    let advice = Advice::FundAccount { account: account.name, wallet, need: AccountNeed::Credit };
    Err(error.hint("give it credit or allowance instead").advise(advice))
}

pub(crate) async fn buy_credit_for(
    session: &Session<'_>,
    tenant: &Address,
    amount: Coin,
    hooks: &dyn FlowHooks<FundResult>,
) -> Result<FundResult, Error> {
    if tenant == session.tenant() {
        return Box::pin(buy_credit(session, amount, hooks)).await;
    }
    session.require_wallet("buy credit")?;
    require_positive(&amount)?;
    require_address_of_this_chain(session, tenant)?;
    let payment = Payment::Credit { tenant: tenant.clone(), amount: amount.clone() };
    let _held = lock_payments(session).await?;
    if let Some((_, receipt)) = finish_same_payment(session, |earlier| *earlier == payment).await? {
        return Ok(FundResult { amount, receipt });
    }
    let look = || async {
        let payer = Payer::read(session).await?;
        payer.require_spare(session, &amount, fees_to_keep(payer.open_leases))?;
        let text = format!(
            "Buy {} of credit for {tenant}, which is NOT this wallet.\nOnly that tenant can use it, and it is not refundable.",
            session.network.denoms.format(&amount)
        );
        let messages = vec![Message::FundCreditOf(tenant.clone(), amount.clone())];
        Ok(payer.propose::<Infallible>(TransactionPurpose::FundCredit, messages, text))
    };
    let Ok(receipt) = send_payment(session, payment, hooks, look).await?;
    Ok(FundResult { amount, receipt })
}
