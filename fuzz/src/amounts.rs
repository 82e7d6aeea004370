//! Amounts, decimals, gas prices, and amounts as people type them.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
    sync::LazyLock,
};

use purser_core::DenomMap;
use purser_protocol::{Amount, Decimal, GasPrice};

use crate::assert_printable;

static DENOMS: LazyLock<DenomMap> = LazyLock::new(DenomMap::manifest);

/// An amount reads back from how it is shown, and rounding is exact.
pub(crate) fn check(text: &str) {
    if let Some(amount) = round_trip::<Amount>(text) {
        assert_eq!(amount.to_string().trim_start_matches('0'), text.trim_start_matches('0'));
    }
    if let Some(decimal) = round_trip::<Decimal>(text) {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let whole: Amount = format!("0{whole}").parse().unwrap();
        let is_whole = fraction.bytes().all(|digit| digit == b'0');
        assert_eq!(decimal.mul_exact(1), is_whole.then(|| whole.clone()));
        assert_eq!(decimal.mul_ceil(1), &whole + &u64::from(!is_whole).into());
    }
    if let Some(price) = round_trip::<GasPrice>(text) {
        assert!(price.fee(u64::MAX).amount <= &price.fee(1).amount * u64::MAX);
    }
    match DENOMS.parse(text) {
        Ok(coin) => {
            assert!(!coin.amount.is_zero());
            let shown = DENOMS.format(&coin);
            assert_printable(&shown);
            // A long denom is cut short where it is shown.
            if !shown.ends_with('…') {
                assert_eq!(DENOMS.parse(&shown).ok(), Some(coin));
            }
        }
        Err(error) => assert_printable(&error.to_string()),
    }
}

fn round_trip<T: FromStr<Err: Debug + Display> + Debug + Display + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().inspect_err(|error: &T::Err| assert_printable(&error.to_string())).ok()?;
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    Some(value)
}
