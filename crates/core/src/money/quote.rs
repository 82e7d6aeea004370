//! What a transaction would cost, and which token pays.

use std::time::Duration;

use futures_util::join;
use jiff::Timestamp;
use purser_protocol::{
    Address, Amount, Coin, Decimal, Denom, GasPrice,
    chain::{Account, ChainError, Draft, Fee, Message, RejectionKind, Spending},
};

use super::{
    allowance::{advise_on_funds, describe_rejection, fees_short_error, read_funds, require_fees_for_closing},
    failures::crowded_out_error,
    limits::{LimitedSpending, check_limits, limited_spending},
    send::{MAX_ROUNDS, TIMEOUT_BLOCKS, await_block_after, is_stale_rejection},
};
use crate::model::{AccountStanding, Advice, Error, ErrorKind, OperationId, Session, Shortfall, SuggestedAction};
#[cfg(test)]
use crate::model::{Sabotage, named_sequence};

/// Ample for one message, before the multiplier: the public networks charge about half of it.
const AMPLE_GAS: u64 = 250_000;
/// The least that a gas limit allows beyond the simulation, whatever the multiplier.
///
/// A transaction that runs out of gas loses its fee, and a block can need more than the simulation did. On the real
/// chain it takes about 1,700 more when nothing has changed, and a transfer that the simulation did not make, such as
/// the settlement of a lease's last seconds, takes about 30,000.
const SPARE_GAS: u64 = 40_000;

/// The signer's account as one look at the chain found it.
pub(crate) struct WalletState {
    pub(crate) address: Address,
    /// Absent until it has received coins.
    pub(crate) account: Option<Account>,
    /// The block at which `account` was read.
    pub(crate) height: u64,
    /// The chain's time, which ours may not agree with.
    pub(crate) time: Timestamp,
    /// For an account, what it can spend on fees. It can spend nothing on anything else.
    pub(crate) balances: Vec<Coin>,
    /// Present if the signer is an account.
    pub(crate) sponsored: Option<AccountStanding>,
    /// Never empty.
    prices: Vec<GasPrice>,
    ample_gas: u64,
}

/// A simulated transaction, ready to sign.
#[derive(Clone)]
pub(crate) struct Quote {
    pub(crate) draft: Draft,
    /// As it was simulated, before its fee was known.
    pub(crate) trial: Draft,
    pub(super) height: u64,
    pub(super) spending: Spending,
    pub(super) limited: LimitedSpending,
}

/// A simulation that was made beside a look at the chain, of the transaction that the look was expected to call for.
pub(crate) struct EarlySimulation {
    trial: Draft,
    gas_used: u64,
    asked_at: Duration,
}

impl EarlySimulation {
    /// A look can take long, as when it waits for another machine's lease. The chain may have changed by then.
    const LASTS: Duration = Duration::from_millis(800);

    /// `None` if it fails. The simulation that then follows the look says why.
    pub(crate) async fn of(session: &Session<'_>, trial: &Draft) -> Option<Self> {
        let asked_at = session.clock.elapsed();
        let gas_used = session.chain.without_retries().simulate(trial, &session.account).await.ok()?;
        Some(Self { trial: trial.clone(), gas_used, asked_at })
    }

    /// The timeout may differ, since it decides nothing but whether the simulation is refused.
    fn stands_for(&self, draft: &Draft, now: Duration) -> bool {
        let trial = &self.trial;
        (&trial.messages, &trial.fee, trial.account) == (&draft.messages, &draft.fee, draft.account)
            && now < self.asked_at + Self::LASTS
    }
}

impl WalletState {
    pub(crate) fn next_sequence(&self) -> u64 {
        self.account.map_or(0, |account| account.sequence)
    }

    /// What it holds of a denom beyond `spending`.
    pub(crate) fn spare(&self, denom: &Denom, spending: &[Coin]) -> Amount {
        Coin::total(&self.balances, denom).saturating_sub(&Coin::total(spending, denom))
    }

    fn affording(&self, gas: u64, spending: &[Coin]) -> Option<&GasPrice> {
        self.prices.iter().find(|price| self.spare(price.denom(), spending) >= price.fee(gas).amount)
    }

    /// The price that a fee is expected to be paid at.
    pub(crate) fn likely_price(&self, spending: &[Coin]) -> &GasPrice {
        let holds_some = || self.prices.iter().find(|price| !self.spare(price.denom(), spending).is_zero());
        self.affording(self.ample_gas, spending).or_else(holds_some).unwrap_or(&self.prices[0])
    }

    /// What `messages` ordinary messages cost at most, at the likely price.
    pub(crate) fn ample_fee(&self, messages: u64, spending: &[Coin]) -> Coin {
        self.likely_price(spending).fee(self.ample_gas.saturating_mul(messages))
    }

    /// The same in each token that can pay fees.
    pub(crate) fn ample_fees(&self, messages: u64) -> Vec<Coin> {
        self.prices.iter().map(|price| price.fee(self.ample_gas.saturating_mul(messages))).collect()
    }

    /// Whether it could still pay to close so many leases after `spending`.
    pub(crate) fn can_close_after(&self, leases: u64, spending: &[Coin]) -> bool {
        self.affording(self.ample_gas.saturating_mul(leases), spending).is_some()
    }

    /// How much of `denom` must stay for the fees of `messages` messages: none if another token can pay them.
    pub(crate) fn kept_for_fees(&self, denom: &Denom, messages: u64, spending: &[Coin]) -> Amount {
        let fees = self.ample_fees(messages);
        let paid_otherwise =
            fees.iter().any(|fee| fee.denom != *denom && self.spare(&fee.denom, spending) >= fee.amount);
        if paid_otherwise { Amount::ZERO } else { Coin::total(&fees, denom) }
    }

    /// The most of `denom` that can be spent beside `spending` and those fees.
    pub(crate) fn most_to_spend(&self, denom: &Denom, messages: u64, spending: &[Coin]) -> Amount {
        if self.sponsored.is_some() {
            return Amount::ZERO;
        }
        self.spare(denom, spending).saturating_sub(&self.kept_for_fees(denom, messages, spending))
    }

    pub(crate) fn shortfall(&self, needed: Coin) -> Shortfall {
        Shortfall { held: Coin::new(Coin::total(&self.balances, &needed.denom), needed.denom.clone()), needed }
    }
}

/// Reads the signer's account in one round trip, and checks the chain's id.
pub(crate) async fn read_wallet(session: &Session<'_>) -> Result<WalletState, Error> {
    let prices = async {
        match &session.network.gas_prices[..] {
            [] => session.chain.minimum_gas_prices().await,
            prices => Ok(prices.to_vec()),
        }
    };
    let (status, account, funds, prices) =
        join!(session.node_status(), session.chain.account(session.tenant()), Box::pin(read_funds(session)), prices);
    let status = status?;
    let account = account?;
    let mut prices = prices?;
    prices.sort_by_key(|price| !session.limits.allow_fees_in(price.denom()));
    if status.catching_up {
        let error = Error::new(ErrorKind::QueryFailed, "the node is still catching up with the chain");
        return Err(error.hint("wait for it, or use another node").advise(Advice::UseAnotherNode));
    }
    if prices.is_empty() {
        return Err(Error::invalid("the node names no gas price")
            .hint("set one, such as 1.05umfx")
            .advise(Advice::SetGasPrice));
    }
    session.chain.require_height(account.height);
    let (balances, sponsored) = funds?;
    Ok(WalletState {
        address: session.tenant().clone(),
        account: account.value,
        height: account.height,
        time: status.time,
        balances,
        sponsored,
        prices,
        ample_gas: gas_limit(session, AMPLE_GAS),
    })
}

/// Simulates messages, prices them and holds them to the limits.
///
/// `None` means that the wallet's sequence is already in use.
pub(crate) async fn quote_transaction(
    session: &Session<'_>,
    wallet: &WalletState,
    messages: &[Message],
) -> Result<Option<Quote>, Error> {
    quote_transaction_after(session, wallet, messages, None).await
}

/// The same, with no request if the early simulation was of this very transaction.
pub(crate) async fn quote_transaction_after(
    session: &Session<'_>,
    wallet: &WalletState,
    messages: &[Message],
    early: Option<&EarlySimulation>,
) -> Result<Option<Quote>, Error> {
    let spent = Spending::of(messages);
    // What the messages take out of the wallet cannot also pay their fee.
    let spending = spent.outgoing();
    // Simulating without a fee skips its transfer, and so comes out too low.
    let mut trial = wallet.ample_fee(1, &spending);
    let spare = wallet.spare(&trial.denom, &spending);
    let can_pay_something = !spare.is_zero() || trial.amount.is_zero();
    let account = match wallet.account {
        Some(account) if can_pay_something => account,
        _ => return Err(cannot_pay_error(session, wallet, trial, &spending)),
    };
    trial.amount = trial.amount.min(spare);
    let encoded = messages.iter().map(|message| message.encode(session.tenant())).collect();
    let mut draft = Draft::new(encoded, Fee { coins: vec![trial], gas: wallet.ample_gas }, account);
    draft.memo = OperationId::new(0).memo();
    draft.timeout_height = wallet.height.saturating_add(TIMEOUT_BLOCKS);
    #[cfg(test)]
    if Sabotage::AdoptNamedSequence.is_on()
        && let Err(error) = session.chain.simulate(&draft, &session.account).await
    {
        draft.account.sequence = named_sequence(&error).unwrap_or(account.sequence);
    }
    let trial = draft.clone();
    let simulation = async {
        match early {
            Some(early) if early.stands_for(&trial, session.clock.elapsed()) => Ok(early.gas_used),
            _ => session.chain.simulate(&trial, &session.account).await,
        }
    };
    let (simulated, limited) = join!(Box::pin(simulation), Box::pin(limited_spending(session, &spent)));
    let gas = match simulated {
        Ok(used) => gas_limit(session, used),
        Err(ChainError::Rejected(rejection)) if is_stale_rejection(&rejection) => return Ok(None),
        Err(error) => return Err(simulation_failed(session, error)),
    };
    if let Some(max) = session.network.max_gas.filter(|&max| gas > max) {
        let message = format!("the transaction would need {gas} gas, and the limit is {max}");
        let error = Error::new(ErrorKind::FeeTooHigh, message).detail("gas", gas).detail("maxGas", max);
        return Err(error
            .hint("try another node; raise the limit only if you trust this one's estimate")
            .advise(Advice::UseAnotherNode)
            .advise(Advice::RaiseGasLimit));
    }
    let Some(price) = wallet.affording(gas, &spending) else {
        return Err(cannot_pay_error(session, wallet, wallet.likely_price(&spending).fee(gas), &spending));
    };
    draft.fee = Fee { coins: Some(price.fee(gas)).into_iter().filter(|fee| !fee.amount.is_zero()).collect(), gas };
    Box::pin(require_fees_for_closing(session, wallet, &spent, &draft.fee)).await?;
    let limited = limited?;
    Box::pin(check_limits(session, &limited, &draft.fee.coins, account.sequence)).await?;
    Ok(Some(Quote { draft, trial, height: wallet.height, spending: spent, limited }))
}

fn gas_limit(session: &Session<'_>, simulated: u64) -> u64 {
    let multiplied = session.network.gas_multiplier.mul_ceil(simulated).saturating_u64();
    multiplied.max(simulated.saturating_add(SPARE_GAS))
}

/// Looks until `look` finds the sequence free; `Err(height)` says that at this height it was not.
pub(crate) async fn until_sequence_is_free<T, F>(session: &Session<'_>, look: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<Result<T, u64>, Error>>,
{
    for _ in 0..MAX_ROUNDS {
        match session.call.race(Box::pin(look())).await? {
            Ok(found) => return Ok(found),
            Err(height) => await_block_after(session, height).await?,
        }
    }
    Err(crowded_out_error())
}

fn cannot_pay_error(session: &Session<'_>, wallet: &WalletState, fee: Coin, spending: &[Coin]) -> Error {
    let needed = Coin::new(&fee.amount + &Coin::total(spending, &fee.denom), fee.denom);
    fees_short_error(session, wallet, needed, "to pay for this transaction")
}

pub(crate) fn wallet_short_error(session: &Session<'_>, shortfall: Shortfall, purpose: &str) -> Error {
    let show = |coin| session.network.denoms.format(coin);
    let message =
        format!("the wallet needs about {} {purpose}, and holds {}", show(&shortfall.needed), show(&shortfall.held));
    let kind = ErrorKind::NotReady { shortfalls: vec![shortfall], actions: vec![SuggestedAction::TopupWallet] };
    Error::new(kind, message)
        .hint(format!("send tokens to {} on {}", session.tenant(), session.network.describe()))
        .advise(Advice::FundWallet { address: session.tenant().clone() })
}

fn simulation_failed(session: &Session<'_>, error: ChainError) -> Error {
    let ChainError::Rejected(rejection) = &error else {
        return Error::from_chain(
            ErrorKind::SimulationFailed,
            format!("the fee could not be estimated: {error}"),
            error,
        );
    };
    let message = format!("the chain would refuse the transaction: {}", describe_rejection(session, rejection));
    let rejection_kind = rejection.kind();
    let error = Error::from_chain(ErrorKind::SimulationFailed, message, error);
    match rejection_kind {
        RejectionKind::DomainTaken => error.hint("clear the domain from the lease that holds it, or choose another"),
        kind => advise_on_funds(session, kind, error),
    }
}

/// The most that an approval of this fee allows, since gas varies a little from block to block.
pub(crate) fn fee_with_margin(fee: &Fee) -> Vec<Coin> {
    let margin = Decimal::hundredths(110);
    fee.coins.iter().map(|coin| Coin::new(margin.mul_ceil(coin.amount.saturating_u64()), coin.denom.clone())).collect()
}

pub(crate) fn fee_is_within(ceiling: &[Coin], fee: &Fee) -> bool {
    fee.coins.iter().all(|coin| coin.amount <= Coin::total(ceiling, &coin.denom))
}
