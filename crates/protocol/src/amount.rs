//! Money, in exact integers.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Mul},
    str::FromStr,
};

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::ids::{ParseError, as_text};

/// The chain's amounts have at most 78 digits; the rest is room for totals.
const MAX_DIGITS: usize = 128;

/// A whole number of a denom's smallest unit. In JSON it is a decimal string.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct Amount(BigUint);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(BigUint::ZERO);

    /// Whether this is nothing.
    pub fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }

    /// The difference, or zero if `other` is larger.
    pub fn saturating_sub(&self, other: &Self) -> Self {
        if self > other { Self(&self.0 - &other.0) } else { Self::ZERO }
    }

    /// The quotient, rounded down; `None` for a divisor of zero.
    pub fn checked_div(&self, divisor: &Self) -> Option<Self> {
        (!divisor.is_zero()).then(|| Self(&self.0 / &divisor.0))
    }

    /// The amount as a `u64`, or the largest one.
    pub fn saturating_u64(&self) -> u64 {
        u64::try_from(&self.0).unwrap_or(u64::MAX)
    }
}

impl From<u64> for Amount {
    fn from(amount: u64) -> Self {
        Self(amount.into())
    }
}

impl Add<&Amount> for &Amount {
    type Output = Amount;

    fn add(self, other: &Amount) -> Amount {
        Amount(&self.0 + &other.0)
    }
}

impl AddAssign<&Amount> for Amount {
    fn add_assign(&mut self, other: &Amount) {
        self.0 += &other.0;
    }
}

impl Mul<u64> for &Amount {
    type Output = Amount;

    fn mul(self, factor: u64) -> Amount {
        Amount(&self.0 * factor)
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.map(|amount| amount.0).sum())
    }
}

impl FromStr for Amount {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let plain = text.len() <= MAX_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
        let number = if plain { text.parse().ok() } else { None };
        number.map(Self).ok_or_else(|| ParseError::new(text, "a whole amount"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

as_text!(Amount);

/// A token's base name, such as `umfx`. Look-alikes exist, so only whole denoms are compared.
///
/// It comes from the chain unchecked: pass it through [`crate::text::clean`] before showing it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(transparent)]
pub struct Denom(String);

impl Denom {
    /// The denom as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Denom {
    fn from(denom: &str) -> Self {
        Self(denom.to_owned())
    }
}

/// An amount of one denom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Coin {
    /// The token.
    pub denom: Denom,
    /// How much, in the token's smallest unit.
    pub amount: Amount,
}

impl Coin {
    /// This much of that denom.
    pub fn new(amount: impl Into<Amount>, denom: impl Into<Denom>) -> Self {
        Self { denom: denom.into(), amount: amount.into() }
    }

    /// How much of `denom` a list of coins holds.
    pub fn total<'a>(coins: impl IntoIterator<Item = &'a Coin>, denom: &Denom) -> Amount {
        coins.into_iter().filter(|coin| coin.denom == *denom).map(|coin| coin.amount.clone()).sum()
    }
}

/// A non-negative number with up to 18 decimals, the precision of the chain's own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(BigUint);

impl Decimal {
    const PLACES: usize = 18;
    const ONE: u64 = 10u64.pow(Self::PLACES as u32);

    /// `hundredths / 100`.
    pub fn hundredths(hundredths: u64) -> Self {
        Self(BigUint::from(hundredths) * (Self::ONE / 100))
    }

    /// `self × factor`, rounded up.
    #[doc(hidden)]
    pub fn mul_ceil(&self, factor: u64) -> Amount {
        Amount((&self.0 * factor + (Self::ONE - 1)) / Self::ONE)
    }

    /// `self × factor`, if that is a whole number.
    #[doc(hidden)]
    pub fn mul_exact(&self, factor: u64) -> Option<Amount> {
        (&self.0 * factor % Self::ONE == BigUint::ZERO).then(|| self.mul_ceil(factor))
    }
}

impl FromStr for Decimal {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || ParseError::new(text, "a decimal number such as 1.5");
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if fraction.len() > Self::PLACES || whole.len() + fraction.len() == 0 {
            return Err(invalid());
        }
        let scaled: Amount =
            format!("{whole}{fraction:0<width$}", width = Self::PLACES).parse().map_err(|_| invalid())?;
        Ok(Self(scaled.0))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0>width$}", &self.0 / Self::ONE, &self.0 % Self::ONE, width = Self::PLACES);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

as_text!(Decimal);

/// What one unit of gas costs, written like `1.05umfx`.
#[derive(Clone, PartialEq, Eq)]
pub struct GasPrice {
    price: Decimal,
    denom: Denom,
}

impl GasPrice {
    /// This price in that denom.
    pub fn new(price: Decimal, denom: impl Into<Denom>) -> Self {
        Self { price, denom: denom.into() }
    }

    /// The denom that fees are paid in.
    pub fn denom(&self) -> &Denom {
        &self.denom
    }

    /// The fee for a gas limit, rounded up.
    pub fn fee(&self, gas: u64) -> Coin {
        Coin::new(self.price.mul_ceil(gas), self.denom.clone())
    }
}

impl FromStr for GasPrice {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || ParseError::new(text, "a gas price such as 1.05umfx");
        let (price, denom) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).ok_or_else(invalid)?);
        if !(3..=128).contains(&denom.len()) || !denom.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c))
        {
            return Err(invalid());
        }
        Ok(Self::new(price.parse().map_err(|_| invalid())?, denom))
    }
}

impl fmt::Display for GasPrice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.price, self.denom.0)
    }
}

as_text!(GasPrice);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fees_round_up_without_floats() {
        let price: GasPrice = "0.37upwr".parse().unwrap();
        assert_eq!(price.fee(100).amount, 37.into());
        assert_eq!(price.fee(101).amount, 38.into());
        assert_eq!("1.1umfx".parse::<GasPrice>().unwrap().fee(600_000).amount, 660_000.into());
    }

    #[test]
    fn amounts_are_plain_digits() {
        for text in ["", "-1", "+1", "1_000", "1.0", " 1", &"9".repeat(129)] {
            assert!(text.parse::<Amount>().is_err(), "{text}");
        }
        assert_eq!("9007199254740993".parse::<Amount>().unwrap().to_string(), "9007199254740993");
    }

    #[test]
    fn decimals_print_as_they_were_written() {
        for text in ["0", "10", "1.5", "0.000000000000000001"] {
            assert_eq!(text.parse::<Decimal>().unwrap().to_string(), text);
        }
        for text in ["", ".", "1.2.3", "1,5", "1e3", "0.0000000000000000001"] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }
}
