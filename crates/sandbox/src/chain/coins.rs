//! Amounts in several denoms.

use std::{collections::BTreeMap, fmt};

use num_bigint::BigInt;
use purser_protocol::proto::Coin;

/// The base denom of MFX.
pub const MFX: &str = "umfx";
/// The base denom of PWR.
pub const PWR: &str = "factory/manifest1afk9zr2hn2jsac63h4hm60vl9z3e5u69gndzf7c99cqge3vzwjzsfmy9qj/upwr";

/// Positive amounts, in the order of their denoms.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Coins(BTreeMap<String, BigInt>);

impl Coins {
    pub(crate) fn one(denom: &str, amount: impl Into<BigInt>) -> Self {
        let mut coins = Self::default();
        coins.add(denom, amount.into());
        coins
    }

    pub(crate) fn from_proto(coins: &[Coin]) -> Self {
        coins.iter().map(|coin| (coin.denom.as_str(), amount_of(coin))).collect()
    }

    /// Reads a list as a transaction must give it: sorted, distinct and positive.
    pub(crate) fn checked(coins: &[Coin]) -> Option<Self> {
        (coins.iter().all(is_positive) && coins.is_sorted_by(|a, b| a.denom < b.denom)).then(|| Self::from_proto(coins))
    }

    pub(crate) fn to_proto(&self) -> Vec<Coin> {
        self.iter().map(|(denom, amount)| coin(denom, amount)).collect()
    }

    pub(crate) fn get(&self, denom: &str) -> BigInt {
        self.0.get(denom).cloned().unwrap_or_default()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &BigInt)> {
        self.0.iter().map(|(denom, amount)| (denom.as_str(), amount))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).map(|(denom, amount)| (denom, amount.clone())).collect()
    }

    /// Stops at zero in each denom.
    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.iter().map(|(denom, amount)| (denom, amount - other.get(denom))).collect()
    }

    pub(crate) fn times(&self, factor: u64) -> Self {
        self.iter().map(|(denom, amount)| (denom, amount * factor)).collect()
    }

    pub(crate) fn capped_by(&self, other: &Self) -> Self {
        self.iter().map(|(denom, amount)| (denom, other.get(denom).min(amount.clone()))).collect()
    }

    fn add(&mut self, denom: &str, amount: BigInt) {
        if amount > BigInt::ZERO {
            *self.0.entry(denom.to_owned()).or_default() += amount;
        }
    }
}

impl<'a> FromIterator<(&'a str, BigInt)> for Coins {
    fn from_iter<I: IntoIterator<Item = (&'a str, BigInt)>>(amounts: I) -> Self {
        let mut coins = Self::default();
        amounts.into_iter().for_each(|(denom, amount)| coins.add(denom, amount));
        coins
    }
}

impl fmt::Display for Coins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&list(&self.to_proto()))
    }
}

pub(crate) fn list(coins: &[Coin]) -> String {
    coins.iter().map(|coin| format!("{}{}", coin.amount, coin.denom)).collect::<Vec<_>>().join(",")
}

pub(crate) fn coin(denom: &str, amount: &BigInt) -> Coin {
    Coin { denom: denom.to_owned(), amount: amount.to_string() }
}

/// A decimal integer of at most 256 bits.
pub(crate) fn parse_amount(text: &str) -> Option<BigInt> {
    (text.len() <= 100).then(|| text.parse::<BigInt>().ok()).flatten().filter(|amount| amount.bits() <= 256)
}

pub(crate) fn amount_of(coin: &Coin) -> BigInt {
    parse_amount(&coin.amount).unwrap_or_default()
}

pub(crate) fn is_positive(coin: &Coin) -> bool {
    is_denom(&coin.denom) && amount_of(coin) > BigInt::ZERO
}

pub(crate) fn is_denom(denom: &str) -> bool {
    (3..=128).contains(&denom.len())
        && denom.starts_with(|c: char| c.is_ascii_alphabetic())
        && denom.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c))
}
