//! Showing amounts as people know them, and reading them back.

use indexmap::IndexMap;
use purser_protocol::{
    Coin, Decimal, Denom,
    chain::{BillingUnit, Sku},
    text::clean,
};
use serde::Deserialize;
use serde_json::Value;

use super::error::Error;

/// Every token on Manifest has six decimals.
const PLACES: usize = 6;

pub(super) const MFX: &str = "umfx";
pub(crate) const PWR: &str = "factory/manifest1afk9zr2hn2jsac63h4hm60vl9z3e5u69gndzf7c99cqge3vzwjzsfmy9qj/upwr";

/// The symbols of denoms, such as `MFX` for `umfx`. A denom that it does not know is shown raw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DenomMap {
    symbols: IndexMap<Denom, String>,
}

impl DenomMap {
    /// MFX and PWR, as on the public networks.
    pub fn manifest() -> Self {
        Self::default().with(MFX, "MFX").with(PWR, "PWR")
    }

    /// Adds a symbol.
    pub fn with(mut self, denom: impl Into<Denom>, symbol: &str) -> Self {
        self.symbols.insert(denom.into(), clean(symbol));
        self
    }

    /// Reads `{"feeTokens": [{"denom", "symbol"}]}`, skipping entries that lack either.
    pub fn from_chain_data(json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct ChainData {
            #[serde(default, rename = "feeTokens")]
            fee_tokens: Vec<Value>,
        }
        let data: ChainData = serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| {
            let line = error.line();
            let column = error.column();
            Error::invalid(format!("the chain data is not a JSON object with a `feeTokens` list (at {line}:{column})"))
        })?;
        let text = |token: &Value, key| Some(token[key].as_str().filter(|text| !text.trim().is_empty())?.to_owned());
        let tokens = data.fee_tokens.iter().filter_map(|token| Some((text(token, "denom")?, text(token, "symbol")?)));
        Ok(tokens.fold(Self::default(), |map, (denom, symbol)| map.with(denom.as_str(), &symbol)))
    }

    /// A denom's symbol, or the denom itself made safe to show.
    pub fn symbol(&self, denom: &Denom) -> String {
        self.symbols.get(denom).cloned().unwrap_or_else(|| clean(denom.as_str()))
    }

    /// An exact amount: 2300 `umfx` is `0.0023 MFX`.
    pub fn format(&self, coin: &Coin) -> String {
        let Some(symbol) = self.symbols.get(&coin.denom) else {
            return format!("{} {}", coin.amount, clean(coin.denom.as_str()));
        };
        let digits = format!("{:0>width$}", coin.amount.to_string(), width = PLACES + 1);
        let (whole, fraction) = digits.split_at(digits.len() - PLACES);
        match fraction.trim_end_matches('0') {
            "" => format!("{whole} {symbol}"),
            fraction => format!("{whole}.{fraction} {symbol}"),
        }
    }

    /// Several amounts joined by `+`, or `nothing`.
    pub fn format_all(&self, coins: &[Coin]) -> String {
        if coins.is_empty() {
            return "nothing".to_owned();
        }
        coins.iter().map(|coin| self.format(coin)).collect::<Vec<_>>().join(" + ")
    }

    /// A SKU's price with its period, such as `0.0036 PWR/hour`, or `unpriced`.
    pub fn price_of(&self, sku: &Sku) -> String {
        match (&sku.price, sku.billing_unit) {
            (Some(price), Some(BillingUnit::Day)) => format!("{}/day", self.format(price)),
            (Some(price), Some(_)) => format!("{}/hour", self.format(price)),
            _ => "unpriced".to_owned(),
        }
    }

    /// Reads a positive amount: `2.5PWR` in whole tokens, or `2500000upwr` in a denom's smallest unit.
    pub fn parse(&self, text: &str) -> Result<Coin, Error> {
        let invalid = |fault: &str| {
            let example = self.symbols.values().last().map_or("5000000umfx".to_owned(), |symbol| format!("5{symbol}"));
            Error::invalid(format!("`{}` is not an amount: {fault}", clean(text)))
                .hint(format!("write a number and a token, such as {example}"))
        };
        let start = text.find(|c: char| c.is_ascii_alphabetic()).ok_or_else(|| invalid("it names no token"))?;
        let number = text[..start].trim();
        let unit = text[start..].trim();
        let number: Decimal =
            number.parse().map_err(|_| invalid("its number is digits, with a point for decimals and no commas"))?;
        let by_symbol = self.symbols.iter().filter(|(_, symbol)| symbol.eq_ignore_ascii_case(unit));
        let by_tail = self.symbols.keys().filter(|denom| denom.as_str().rsplit('/').next() == Some(unit));
        let known: Vec<_> = by_symbol.map(|(denom, _)| (denom, 1_000_000)).chain(by_tail.map(|d| (d, 1))).collect();
        let is_denom = unit.len() >= 3 && unit.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c));
        let (denom, scale) = match known[..] {
            [(denom, scale)] => (denom.clone(), scale),
            [] if is_denom && (self.symbols.is_empty() || unit.starts_with('u') || unit.contains('/')) => {
                (unit.into(), 1)
            }
            [] => return Err(invalid("its token is not known on this network")),
            _ => return Err(invalid("several tokens go by that name, so give the whole denom")),
        };
        match number.mul_exact(scale) {
            None => Err(invalid("it is finer than the token's smallest unit")),
            Some(amount) if amount.is_zero() => Err(invalid("it must be more than zero")),
            Some(amount) => Ok(Coin::new(amount, denom)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_scaled_exactly() {
        let show = |amount: u64| DenomMap::manifest().format(&Coin::new(amount, MFX));
        assert_eq!(
            [2300, 0, 1_000_000, u64::MAX].map(show),
            ["0.0023 MFX", "0 MFX", "1 MFX", "18446744073709.551615 MFX"]
        );
    }

    #[test]
    fn amounts_are_read_as_people_type_them() {
        for text in ["2.5PWR", " 2.5 pwr ", "2500000upwr", &format!("2500000{PWR}")] {
            assert_eq!(DenomMap::manifest().parse(text).unwrap(), Coin::new(2_500_000, PWR), "{text}");
        }
        for text in ["5", "PWR", "0PWR", "-1PWR", "1,000PWR", "1.5upwr", "0.0000001PWR", "5BTC", "1e3PWR"] {
            assert!(DenomMap::manifest().parse(text).is_err(), "{text}");
        }
    }
}
