//! What an account can spend on fees, and what it is told when that is too little.

use futures_util::try_join;
use purser_protocol::{
    Coin, Sponsor,
    chain::{ChainError, Fee, Rejection, RejectionKind, Spending},
};

use super::quote::{WalletState, wallet_short_error};
use crate::model::{AccountNeed, AccountStanding, Advice, Error, ErrorKind, Session};

/// What the signer can pay with, and its standing if it is an account. An account can pay only fees, and only as much
/// as both its allowance and its wallet have.
pub(super) async fn read_funds(session: &Session<'_>) -> Result<(Vec<Coin>, Option<AccountStanding>), ChainError> {
    let Some(Sponsor { wallet, name, .. }) = session.sponsor() else {
        return Ok((session.chain.balances(session.tenant()).await?, None));
    };
    let (held, allowance) =
        try_join!(session.chain.balances(wallet), session.chain.allowance(wallet, session.tenant()))?;
    let allowance = match allowance {
        Some(unlimited) if unlimited.left.is_empty() => held.clone(),
        Some(allowance) => allowance.left,
        None => Vec::new(),
    };
    let usable = |left: &Coin| Coin::new(left.amount.clone().min(Coin::total(&held, &left.denom)), left.denom.clone());
    let funds = allowance.iter().map(usable).collect();
    Ok((funds, Some(AccountStanding { name: name.clone(), wallet: wallet.clone(), allowance })))
}

/// `None`, with no request, if the signer is no account.
pub(crate) async fn read_account_standing(session: &Session<'_>) -> Result<Option<AccountStanding>, Error> {
    if session.sponsor().is_none() {
        return Ok(None);
    }
    Ok(read_funds(session).await?.1)
}

/// An account whose allowance is gone cannot close its leases, and they go on being billed. So a transaction that
/// ends none must leave enough to end them all.
pub(super) async fn require_fees_for_closing(
    session: &Session<'_>,
    wallet: &WalletState,
    spending: &Spending,
    fee: &Fee,
) -> Result<(), Error> {
    if wallet.sponsored.is_none() || spending.only_ends_leases {
        return Ok(());
    }
    let leases = (session.open_leases(session.tenant()).await?.len() + spending.new_leases.len()) as u64;
    if wallet.can_close_after(leases, &fee.coins) {
        return Ok(());
    }
    let mut needed = wallet.ample_fee(leases, &[]);
    needed.amount += &Coin::total(&fee.coins, &needed.denom);
    Err(fees_short_error(session, wallet, needed, "to do this and still close its leases"))
}

/// For a wallet or an account that has less than `needed`.
pub(crate) fn fees_short_error(session: &Session<'_>, wallet: &WalletState, needed: Coin, purpose: &str) -> Error {
    let shortfall = wallet.shortfall(needed);
    let (Some(sponsor), Some(standing)) = (session.sponsor(), &wallet.sponsored) else {
        return wallet_short_error(session, shortfall, purpose);
    };
    let denoms = &session.network.denoms;
    let need = format!("the account {} needs about {} {purpose}", sponsor.name, denoms.format(&shortfall.needed));
    let is_allowed = Coin::total(&standing.allowance, &shortfall.needed.denom) >= shortfall.needed.amount;
    let held = denoms.format(&shortfall.held);
    let kind = ErrorKind::NotReady { shortfalls: vec![shortfall], actions: Vec::new() };
    if is_allowed {
        let error = Error::new(kind, format!("{need}, and the wallet that pays its fees holds {held}"));
        return advise_on_wallet(session, error);
    }
    let left = denoms.format_all(&standing.allowance);
    Error::new(kind, format!("{need}, and its allowance has {left} left")).for_owner_to_give(sponsor, AccountNeed::Fees)
}

/// The chain's reason in words. For an allowance, its own log starts with two addresses as raw bytes.
pub(super) fn describe_rejection(session: &Session<'_>, rejection: &Rejection) -> String {
    match session.sponsor() {
        Some(Sponsor { name, .. }) if rejection.kind() == RejectionKind::AllowanceShort => {
            format!("the allowance of the account {name} has ended, or does not cover it")
        }
        _ => rejection.to_string(),
    }
}

/// Adds who must pay, if the chain refused for want of tokens, allowance or credit.
pub(super) fn advise_on_funds(session: &Session<'_>, kind: RejectionKind, error: Error) -> Error {
    match (kind, session.sponsor()) {
        (RejectionKind::WalletShort, _) => advise_on_wallet(session, error),
        (RejectionKind::AllowanceShort, Some(sponsor)) => error.for_owner_to_give(sponsor, AccountNeed::Fees),
        (RejectionKind::CreditShort, Some(sponsor)) => error.for_owner_to_give(sponsor, AccountNeed::Credit),
        (RejectionKind::CreditShort, None) => error.hint("buy more credit").advise(Advice::BuyCredit),
        _ => error,
    }
}

fn advise_on_wallet(session: &Session<'_>, error: Error) -> Error {
    match session.sponsor() {
        Some(Sponsor { wallet, .. }) => {
            error.hint(format!("send tokens to {wallet}")).advise(Advice::FundWallet { address: wallet.clone() })
        }
        None => error.hint("add tokens to the wallet").advise(Advice::FundWallet { address: session.tenant().clone() }),
    }
}
