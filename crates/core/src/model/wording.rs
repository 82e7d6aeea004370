//! Counts and lists, as sentences have them.

use purser_protocol::{Coin, text::clean_to};

use super::denoms::DenomMap;

/// How many paths or names one sentence lists.
const MAX_LISTED: usize = 8;

/// As in `1 lease` and `2 leases`.
pub(crate) fn count_of(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A ceiling that is given in each token that can pay it.
pub(crate) fn describe_alternatives(ceiling: &[Coin], denoms: &DenomMap) -> String {
    ceiling.iter().map(|fee| denoms.format(fee)).collect::<Vec<_>>().join(" or ")
}

pub(crate) fn list_briefly<'a>(entries: impl IntoIterator<Item = &'a String>) -> String {
    let mut entries = entries.into_iter();
    let shown: Vec<_> = entries.by_ref().take(MAX_LISTED).map(|entry| clean_to(entry, 400)).collect();
    match entries.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
