//! What a transaction spends beside its fee.

use serde::Serialize;

use super::{AllowanceScope, Message, NewItem};
use crate::{Address, Coin};

/// What some messages commit a wallet to, beside their fee.
///
/// Approvals, limits and the count of a day's spending all read this, and each names every field. So a new kind of
/// message does not compile until it is described here, and a new field does not until each of them has judged it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spending {
    /// What leaves the wallet for credit, its own or another tenant's.
    pub credit: Vec<Coin>,
    /// What another address gets, with that address.
    pub payouts: Vec<Payout>,
    /// The items of each lease that is created, and that is billed from then on.
    pub new_leases: Vec<Vec<NewItem>>,
    /// Whether the messages do nothing but end leases or allowances, or pay for ending leases. That stops spending.
    pub only_ends_leases: bool,
}

/// Something that a wallet gives to another address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Payout {
    /// In what form.
    pub kind: PayoutKind,
    /// Who gets it.
    pub to: Address,
    /// How much.
    pub amount: Coin,
}

/// The forms of a [`Payout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PayoutKind {
    /// Tokens.
    Transfer,
    /// Credit.
    Credit,
    /// An allowance for fees. Its holder can spend all of it at once.
    Allowance,
}

impl Payout {
    /// This much for that address.
    pub fn new(kind: PayoutKind, to: &Address, amount: &Coin) -> Self {
        Self { kind, to: to.clone(), amount: amount.clone() }
    }

    /// Whether `wanted` gives no address more, in any form or token, than `allowed` does.
    pub fn are_within(wanted: &[Self], allowed: &[Self]) -> bool {
        wanted.iter().all(|one| {
            let total = |payouts: &[Self]| {
                let alike = payouts.iter().filter(|other| other.kind == one.kind && other.to == one.to);
                Coin::total(alike.map(|other| &other.amount), &one.amount.denom)
            };
            total(wanted) <= total(allowed)
        })
    }
}

impl Spending {
    /// What these messages spend together.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn of(messages: &[Message]) -> Self {
        let mut credit = Vec::new();
        let mut payouts = Vec::new();
        let mut new_leases = Vec::new();
        let mut endings = 0;
        for message in messages {
            match message {
                Message::FundCredit(amount) => credit.push(amount.clone()),
                Message::CreateLease(items, _) => new_leases.push(items.clone()),
                Message::CancelLeases(_) | Message::CloseLeases(..) | Message::RevokeAllowance(_) => endings += 1,
                Message::SetDomain { .. } => {}
                Message::FundCreditOf(tenant, amount) => {
                    credit.push(amount.clone());
                    payouts.push(Payout::new(PayoutKind::Credit, tenant, amount));
                }
                Message::Send(to, amount) => payouts.push(Payout::new(PayoutKind::Transfer, to, amount)),
                Message::GrantAllowance { grantee, limit, scope } => {
                    payouts.extend(limit.iter().map(|amount| Payout::new(PayoutKind::Allowance, grantee, amount)));
                    endings += usize::from(*scope == AllowanceScope::Endings);
                }
            }
        }
        Self { credit, payouts, new_leases, only_ends_leases: endings == messages.len() }
    }

    /// What leaves the wallet at once: credit that is bought, and tokens that are sent.
    pub fn outgoing(&self) -> Vec<Coin> {
        [self.credit.clone(), self.paid_out_as(PayoutKind::Transfer)].concat()
    }

    /// The whole limit of each allowance that is granted.
    pub fn allowances(&self) -> Vec<Coin> {
        self.paid_out_as(PayoutKind::Allowance)
    }

    fn paid_out_as(&self, kind: PayoutKind) -> Vec<Coin> {
        self.payouts.iter().filter(|payout| payout.kind == kind).map(|payout| payout.amount.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MetaHash, proto::Any};

    fn messages() -> [Message; 5] {
        let id = "019b0000-0000-7000-8000-000000000001";
        let lease = id.parse().unwrap();
        let item = NewItem { sku_uuid: id.parse().unwrap(), quantity: 2, service_name: Some("web".to_owned()) };
        [
            Message::FundCredit(Coin::new(5, "upwr")),
            Message::CreateLease(vec![item], Some(MetaHash::of(b"{}"))),
            Message::SetDomain { lease, service: None, domain: Some("example.com".to_owned()) },
            Message::CancelLeases(vec![lease]),
            Message::CloseLeases(vec![lease], "done".to_owned()),
        ]
    }

    #[test]
    fn a_purchase_and_a_new_lease_count_and_only_endings_are_free_of_limits() {
        let messages = messages();
        let all = Spending::of(&messages);
        assert_eq!((all.credit, all.new_leases.len()), (vec![Coin::new(5, "upwr")], 1));
        assert!(!Spending::of(&messages[2..]).only_ends_leases);
        assert!(Spending::of(&messages[3..]).only_ends_leases);
    }

    fn messages_for_another() -> [Message; 5] {
        let other: Address = "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta".parse().unwrap();
        let grant =
            |scope| Message::GrantAllowance { grantee: other.clone(), limit: vec![Coin::new(3, "upwr")], scope };
        [
            Message::FundCreditOf(other.clone(), Coin::new(1, "upwr")),
            Message::Send(other.clone(), Coin::new(2, "upwr")),
            grant(AllowanceScope::Leases),
            grant(AllowanceScope::Endings),
            Message::RevokeAllowance(other.clone()),
        ]
    }

    #[test]
    fn what_another_address_gets_counts_and_only_an_allowance_for_endings_is_free_of_limits() {
        let messages = messages_for_another();
        let upwr = |amount: u64| Coin::new(amount, "upwr");
        let spending = Spending::of(&messages[..3]);
        assert_eq!((spending.outgoing(), spending.allowances()), (vec![upwr(1), upwr(2)], vec![upwr(3)]));
        assert!(!Spending::of(&messages[2..]).only_ends_leases);
        assert!(Spending::of(&messages[3..]).only_ends_leases);
        assert!(Payout::are_within(&spending.payouts[1..], &spending.payouts));
        assert!(!Payout::are_within(&spending.payouts, &spending.payouts[1..]));
        assert!(!Payout::are_within(&Spending::of(&messages).payouts, &spending.payouts));
    }

    #[test]
    fn each_message_is_read_back_and_an_unknown_one_is_not() {
        let tenant: Address = "manifest150rtrmj2f8vl9tem8qpfw36ylw5jg9j2jpg7d3".parse().unwrap();
        for message in messages().into_iter().chain(messages_for_another()) {
            assert_eq!(Message::decode(&message.encode(&tenant)), Some(message));
        }
        assert_eq!(Message::decode(&Any { type_url: "/cosmos.gov.v1.MsgVote".into(), value: Vec::new() }), None);
    }
}
