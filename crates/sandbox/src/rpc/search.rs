//! `tx_search`, and its language of conditions joined by `AND`.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{Error, Node, Params, methods::page_size, render};
use crate::{
    chain::{
        blocks::{Included, is_indexed},
        tx_hash,
    },
    world::World,
};

const MAX_QUERY_BYTES: usize = 512;

struct Condition<'a> {
    /// An event's type and an attribute's key, or `tx` and `hash` or `height`.
    tag: (&'a str, &'a str),
    test: Test<'a>,
}

enum Test<'a> {
    Exists,
    Is(&'a str),
    Contains(&'a str),
    Number(fn(Ordering) -> bool, u128),
}

impl World<'_> {
    pub(super) fn tx_search(&self, params: &Params, node: Node) -> Result<Value, Error> {
        let (query, page, size) =
            (params.text("query")?, params.number("page")?, page_size(params.number("per_page")?));
        node.require_index()?;
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::Internal("maximum query length exceeded".into()));
        }
        let conditions = parse(query).ok_or_else(|| Error::Internal(format!("failed to parse query {query:?}")))?;
        let narrowed = conditions.iter().find_map(|condition| match (condition.tag, &condition.test) {
            (("tx", "hash"), Test::Is(hash)) => Some(Vec::from_iter(self.find_tx(&hash.to_ascii_uppercase()))),
            ((_, key), Test::Is(value)) if is_indexed(key) => Some(self.txs_mentioning(value)),
            _ => None,
        });
        let wanted =
            |tx: &Included| tx.height <= node.horizon.latest && conditions.iter().all(|condition| condition.holds(tx));
        let mut found: Vec<_> = match narrowed {
            Some(some) => some.into_iter().filter(wanted).collect(),
            None => self.included("").filter(wanted).collect(),
        };
        match params.text("order_by")? {
            "" | "asc" => {}
            "desc" => found.reverse(),
            _ => return Err(Error::Internal("expected order_by to be either `asc` or `desc` or empty".into())),
        }
        let (page, pages) = (page.unwrap_or(1), found.len().div_ceil(size).max(1));
        let index = usize::try_from(page)
            .ok()
            .filter(|page| (1..=pages).contains(page))
            .ok_or_else(|| Error::Internal(format!("page should be within [1, {pages}] range, given {page}")))?;
        let txs: Vec<_> = found.iter().skip((index - 1) * size).take(size).map(render::tx).collect();
        Ok(json!({"txs": txs, "total_count": found.len().to_string()}))
    }
}

fn parse(mut rest: &str) -> Option<Vec<Condition<'_>>> {
    let mut conditions = Vec::new();
    loop {
        rest = rest.trim_start();
        let (tag, after) = rest.split_at(rest.find([' ', '=', '<', '>'])?);
        let (test, after) = Test::parse(after.trim_start())?;
        conditions.push(Condition { tag: tag.rsplit_once('.').unwrap_or((tag, "")), test });
        if after.trim().is_empty() {
            return Some(conditions);
        }
        rest = after.trim_start().strip_prefix("AND ")?;
    }
}

impl<'a> Test<'a> {
    /// Gives the test at the start of `text`, and what follows it.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        if let Some(rest) = text.strip_prefix("EXISTS") {
            return Some((Self::Exists, rest));
        }
        let (operator, operand) = text.split_at(text.find(|c: char| c == '\'' || c.is_ascii_digit())?);
        if let Some(quoted) = operand.strip_prefix('\'') {
            let (value, rest) = quoted.split_once('\'')?;
            return match operator.trim() {
                "=" => Some((Self::Is(value), rest)),
                "CONTAINS" => Some((Self::Contains(value), rest)),
                _ => None,
            };
        }
        let accepts = match operator.trim() {
            "=" => Ordering::is_eq,
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            ">=" => Ordering::is_ge,
            _ => return None,
        };
        let (number, rest) = operand.split_once(' ').unwrap_or((operand, ""));
        Some((Self::Number(accepts, number.parse().ok()?), rest))
    }

    fn passes(&self, value: &str) -> bool {
        match self {
            Self::Exists => true,
            Self::Is(wanted) => value == *wanted,
            Self::Contains(part) => value.contains(part),
            Self::Number(accepts, bound) => value.parse::<u128>().is_ok_and(|number| accepts(number.cmp(bound))),
        }
    }
}

impl Condition<'_> {
    fn holds(&self, tx: &Included) -> bool {
        match (self.tag, &self.test) {
            (("tx", "hash"), Test::Is(hash)) => hash.eq_ignore_ascii_case(&tx_hash(&tx.bytes)),
            (("tx", "height"), test) => test.passes(&tx.height.to_string()),
            ((kind, key), test) => {
                let mut attributes =
                    tx.events.iter().filter(|event| event.kind == kind).flat_map(|event| &event.attributes);
                attributes.any(|attribute| attribute.key == key && test.passes(&attribute.value))
            }
        }
    }
}
