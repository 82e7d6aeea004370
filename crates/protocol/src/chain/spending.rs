//! What a transaction spends beside its fee.

use super::{Message, NewItem};
use crate::Coin;

/// What some messages commit a wallet to, beside their fee.
///
/// Approvals, limits and the count of a day's spending all read this, and each names every field. So a new kind of
/// message does not compile until it is described here, and a new field does not until each of them has judged it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spending {
    /// What leaves the wallet for its credit account.
    pub credit: Vec<Coin>,
    /// The items of each lease that is created, and that is billed from then on.
    pub new_leases: Vec<Vec<NewItem>>,
    /// Whether the messages do nothing but end leases, which stops spending.
    pub only_ends_leases: bool,
}

impl Spending {
    /// What these messages spend together.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn of(messages: &[Message]) -> Self {
        let mut credit = Vec::new();
        let mut new_leases = Vec::new();
        let mut endings = 0;
        for message in messages {
            match message {
                Message::FundCredit(amount) => credit.push(amount.clone()),
                Message::CreateLease(items, _) => new_leases.push(items.clone()),
                Message::CancelLeases(_) | Message::CloseLeases(..) => endings += 1,
                Message::SetDomain { .. } => {}
            }
        }
        Self { credit, new_leases, only_ends_leases: endings == messages.len() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Address, MetaHash, proto::Any};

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

    #[test]
    fn each_message_is_read_back_and_an_unknown_one_is_not() {
        let tenant: Address = "manifest150rtrmj2f8vl9tem8qpfw36ylw5jg9j2jpg7d3".parse().unwrap();
        for message in messages() {
            assert_eq!(Message::decode(&message.encode(&tenant)), Some(message));
        }
        assert_eq!(Message::decode(&Any { type_url: "/cosmos.bank.v1beta1.MsgSend".into(), value: Vec::new() }), None);
    }
}
