//! Setting an account up, and giving it more.

use std::{convert::Infallible, slice};

use purser_protocol::{
    AccountName, Address, Coin,
    chain::{AllowanceScope, Message},
};

use super::{AccountResult, replace_allowance};
use crate::{
    flows::{
        credit::fees_to_keep,
        payment::{Payer, finish_same_payment, lock_payments, require_positive, send_payment},
    },
    journal::Payment,
    model::{AccountNeed, Advice, Cost, Error, FlowHooks, Session, TransactionPurpose},
    money::{MAX_CHANGES, TransactionNeed, keeps_changing_error, wallet_short_error},
    plan::{FoundAccount, find_account, find_accounts},
};

/// One to create a lease, and one to close it.
const LEAST_MESSAGES: u64 = 2;

pub(crate) async fn create_account(
    session: &Session<'_>,
    name: &AccountName,
    credit: &Coin,
    fees: &Coin,
    hooks: &dyn FlowHooks<AccountResult>,
) -> Result<AccountResult, Error> {
    require_positive(credit)?;
    require_positive(fees)?;
    if name.is_numbered() {
        let error = Error::invalid(format!("{name} is the name that an account has by its number"));
        return Err(error.hint("choose another, such as staging"));
    }
    let payment_to = |address: &Address| Payment::NewAccount {
        name: name.clone(),
        address: address.clone(),
        credit: credit.clone(),
        fees: fees.clone(),
    };
    let is_same =
        |earlier: &Payment| matches!(earlier, Payment::NewAccount { address, .. } if *earlier == payment_to(address));
    let _held = lock_payments(session).await?;
    if let Some((Payment::NewAccount { address, .. }, receipt)) = finish_same_payment(session, is_same).await? {
        return Ok(AccountResult::new(name, &address, Some(receipt)));
    }
    // Another machine may take the next index first.
    for _ in 0..MAX_CHANGES {
        let (_, address) = session.call.race(Box::pin(find_accounts(session))).await?;
        let look = || propose_account(session, name, &address, credit, fees);
        if let Ok(receipt) = send_payment(session, payment_to(&address), hooks, look).await? {
            return Ok(AccountResult::new(name, &address, Some(receipt)));
        }
    }
    Err(keeps_changing_error())
}

/// There is nothing to send if `address` is no longer the next.
async fn propose_account(
    session: &Session<'_>,
    name: &AccountName,
    address: &Address,
    credit: &Coin,
    fees: &Coin,
) -> Result<TransactionNeed<()>, Error> {
    let payer = Payer::read(session).await?;
    let (accounts, next) = find_accounts(session).await?;
    if next != *address {
        return Ok(TransactionNeed::Done(()));
    }
    let denoms = &session.network.denoms;
    let mut lines = vec![
        format!("Set up the account {name}. Its name is public."),
        describe_credit(session, credit),
        format!("This wallet pays its fees, up to {} in all.", denoms.format(fees)),
    ];
    if let Some(namesake) = accounts.iter().find(|account| account.name == *name) {
        require_closed(session, namesake).await?;
        lines.push("The closed account of this name stays closed. The new one has another key.".to_owned());
    } else if accounts.iter().any(|account| !account.is_name_known) {
        lines.push("This node cannot show every account's name, so an earlier one may have this name.".to_owned());
    }
    let least = Coin::new(Coin::total(&payer.wallet.ample_fees(LEAST_MESSAGES), &fees.denom), fees.denom.clone());
    if fees.amount < least.amount {
        let message = format!("{} for fees is too little to start an app and close it again", denoms.format(fees));
        return Err(Error::invalid(message).hint(format!("allow at least {}", denoms.format(&least))));
    }
    payer.require_spare(session, credit, fees_to_keep(payer.open_leases))?;
    require_token_for_fees(session, &payer, fees, slice::from_ref(credit))?;
    let mut messages = replace_allowance(address, None, vec![fees.clone()], AllowanceScope::Leases);
    messages.push(Message::FundCreditOf(address.clone(), credit.clone()));
    Ok(payer.propose(TransactionPurpose::FundAccount, messages, lines.join("\n")))
}

async fn require_closed(session: &Session<'_>, account: &FoundAccount) -> Result<(), Error> {
    let allowance = session.chain.allowance(session.tenant(), &account.address).await?;
    if allowance.is_none() && session.open_leases(&account.address).await?.is_empty() {
        return Ok(());
    }
    let wallet = session.tenant().clone();
    Err(Error::invalid(format!("the wallet has an account named {} already", account.name))
        .hint("choose another name, or fund that account")
        .advise(Advice::FundAccount { account: account.name.clone(), wallet, need: AccountNeed::Credit }))
}

/// An allowance is only a promise: each fee comes out of the wallet when it is due.
fn require_token_for_fees(session: &Session<'_>, payer: &Payer, fees: &Coin, spending: &[Coin]) -> Result<(), Error> {
    let denoms = &session.network.denoms;
    let ample = payer.wallet.ample_fees(LEAST_MESSAGES);
    let Some(least) = ample.iter().find(|least| least.denom == fees.denom) else {
        let tokens: Vec<_> = ample.iter().map(|fee| denoms.symbol(&fee.denom)).collect();
        let error = Error::invalid(format!("fees are not paid in {} here", denoms.symbol(&fees.denom)));
        return Err(error.hint(format!("give the allowance in {}", tokens.join(" or "))));
    };
    if payer.wallet.spare(&fees.denom, spending) >= least.amount {
        return Ok(());
    }
    let needed = Coin::new(&least.amount + &Coin::total(spending, &fees.denom), fees.denom.clone());
    Err(wallet_short_error(session, payer.wallet.shortfall(needed), "to pay the account's first fees"))
}

fn describe_credit(session: &Session<'_>, credit: &Coin) -> String {
    format!(
        "This buys {} of credit that only it can use, and that is not refundable.",
        session.network.denoms.format(credit)
    )
}

pub(crate) async fn fund_account(
    session: &Session<'_>,
    name: &AccountName,
    credit: Option<&Coin>,
    fees: Option<&Coin>,
    hooks: &dyn FlowHooks<AccountResult>,
) -> Result<AccountResult, Error> {
    if credit.is_none() && fees.is_none() {
        return Err(Error::invalid("there is nothing to give the account").hint("state credit, fees or both"));
    }
    credit.into_iter().chain(fees).try_for_each(require_positive)?;
    let _held = lock_payments(session).await?;
    let account = session.call.race(Box::pin(find_account(session, name))).await?;
    let payment = Payment::FundAccount { name: account.name.clone(), credit: credit.cloned(), fees: fees.cloned() };
    let earlier = finish_same_payment(session, |earlier| *earlier == payment).await?;
    let receipt = match earlier {
        Some((_, receipt)) => receipt,
        None => {
            let look = || propose_funds(session, &account, credit, fees);
            let Ok(receipt) = send_payment(session, payment, hooks, look).await?;
            receipt
        }
    };
    Ok(AccountResult::new(&account.name, &account.address, Some(receipt)))
}

async fn propose_funds(
    session: &Session<'_>,
    account: &FoundAccount,
    credit: Option<&Coin>,
    fees: Option<&Coin>,
) -> Result<TransactionNeed<Infallible>, Error> {
    let payer = Payer::read(session).await?;
    let old = session.chain.allowance(session.tenant(), &account.address).await?;
    let mut lines = vec![format!("Fund the account {}.", account.name)];
    let mut messages = Vec::new();
    if let Some(credit) = credit {
        payer.require_spare(session, credit, fees_to_keep(payer.open_leases))?;
        lines.push(describe_credit(session, credit));
        messages.push(Message::FundCreditOf(account.address.clone(), credit.clone()));
    }
    if let Some(fees) = fees {
        require_token_for_fees(session, &payer, fees, &Vec::from_iter(credit.cloned()))?;
        let left = old.iter().flat_map(|old| old.left.clone());
        let limit = Cost::sum(left.chain([fees.clone()]));
        lines.push(format!(
            "It then has {} left for fees, which this wallet pays.",
            session.network.denoms.format_all(&limit)
        ));
        messages.extend(replace_allowance(&account.address, old.as_ref(), limit, AllowanceScope::Leases));
    }
    if old.is_none_or(|old| old.scope == Some(AllowanceScope::Endings)) {
        lines.push(match fees {
            Some(_) => "It was closed, or its allowance was used up. Whoever has its key can deploy again.".to_owned(),
            None => "It has no allowance, so it cannot deploy until it is given fees too.".to_owned(),
        });
    }
    Ok(payer.propose(TransactionPurpose::FundAccount, messages, lines.join("\n")))
}
