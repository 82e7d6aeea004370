//! The option `limits`. Whatever is unclear there is an error, never the absence of a limit.

use purser_core::{DenomMap, Error, Limits};
use purser_protocol::{Coin, text::clean};
use serde_json::Value;

use crate::settings::invalid;

type Setter = fn(Limits, Vec<Coin>) -> Limits;

/// They keep the names that they have in `config.toml`, which are those that an error gives.
const LIMITS: [(&str, Setter); 3] = [
    ("app_cost_per_day", Limits::app_cost_per_day),
    ("credit_per_day", Limits::credit_per_day),
    ("fees_per_day", Limits::fees_per_day),
];

pub(crate) fn read(given: Option<&Value>, denoms: &DenomMap) -> Result<Limits, Error> {
    let hint_of_names = || format!("the limits are {}", LIMITS.map(|(name, _)| name).join(", "));
    let mut limits = Limits::default();
    let Some(given) = given else { return Ok(limits) };
    let given = given.as_object().ok_or_else(|| invalid("`limits` must be a plain object").hint(hint_of_names()))?;
    for (key, value) in given {
        let Some((name, set)) = LIMITS.iter().find(|(name, _)| name == key) else {
            return Err(invalid(format!("`{}` is not a limit", clean(key))).hint(hint_of_names()));
        };
        let coins = amounts(value, denoms).map_err(|why| {
            invalid(format!("the limit `{name}`: {why}"))
                .hint(r#"write an amount such as "5 PWR", a list such as ["5 PWR", "1 MFX"], or [] to allow nothing"#)
        })?;
        limits = set(limits, coins);
    }
    Ok(limits)
}

fn amounts(value: &Value, denoms: &DenomMap) -> Result<Vec<Coin>, String> {
    let mut coins = Vec::<Coin>::new();
    for amount in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        let text = amount.as_str().ok_or("it is not an amount in quotes")?;
        let coin = denoms.parse(text).map_err(|error| error.to_string())?;
        if coins.iter().any(|earlier| earlier.denom == coin.denom) {
            return Err(format!("it names {} twice", denoms.symbol(&coin.denom)));
        }
        coins.push(coin);
    }
    Ok(coins)
}
