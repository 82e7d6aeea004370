//! The `[limits]` of `config.toml`. Whatever is unclear there is an error, never the absence of a limit.

use std::collections::HashSet;

use purser_core::{DenomMap, Limits};
use purser_protocol::{Coin, text::clean};
use serde::Deserialize;
use toml::{Table, Value};

use crate::{failure::Failure, home::Home, output};

type Setter = fn(Limits, Vec<Coin>) -> Limits;

const LIMITS: [(&str, Setter); 3] = [
    ("app_cost_per_day", Limits::app_cost_per_day),
    ("credit_per_day", Limits::credit_per_day),
    ("fees_per_day", Limits::fees_per_day),
];

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    limits: Table,
    #[serde(flatten)]
    rest: Table,
}

pub(super) fn read(home: &Home, denoms: &DenomMap) -> Result<Limits, Failure> {
    let Document { limits, rest } = home.config(&["limits"])?;
    let fault = |what: String| Failure::bad_input(format!("{}: {what}", output::path(&home.config_file)));
    if let Some(key) = misplaced(&rest) {
        return Err(
            fault(format!("`{}` is outside `[limits]`", clean(key))).hint("put limits under the line `[limits]`")
        );
    }
    limits.iter().try_fold(Limits::default(), |limits, (key, value)| {
        let Some((name, set)) = LIMITS.iter().find(|(name, _)| name == key) else {
            let names = LIMITS.map(|(name, _)| name).join(", ");
            return Err(fault(format!("`{}` is not a limit", clean(key))).hint(format!("the limits are {names}")));
        };
        let coins = amounts(value, denoms).map_err(|why| {
            fault(format!("the limit `{name}`: {why}"))
                .hint(r#"write an amount such as "5 PWR", a list such as ["5 PWR", "1 MFX"], or [] to allow nothing"#)
        })?;
        Ok(set(limits, coins))
    })
}

fn amounts(value: &Value, denoms: &DenomMap) -> Result<Vec<Coin>, String> {
    let mut named = HashSet::new();
    let parse = |value: &Value| {
        let coin = denoms.parse(value.as_str().ok_or("it is not an amount in quotes")?);
        let coin = coin.map_err(|error| error.to_string())?;
        match named.insert(coin.denom.clone()) {
            true => Ok(coin),
            false => Err(format!("it names {} twice", denoms.symbol(&coin.denom))),
        }
    };
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(parse).collect()
}

/// A key anywhere else that was surely meant as a limit, as under a header that is missing or misspelt.
fn misplaced(table: &Table) -> Option<&str> {
    table.iter().find_map(|(key, value)| {
        let is_limit = key == "limits" || key.to_lowercase().replace('-', "_").ends_with("_per_day");
        if is_limit { Some(key.as_str()) } else { misplaced(value.as_table()?) }
    })
}
