//! What a wallet does for its accounts.

mod close;
mod fund;
mod top_up;

use purser_protocol::{
    AccountName, Address, Coin, LeaseUuid,
    chain::{Allowance, AllowanceScope, Message},
};
use serde::Serialize;

pub(crate) use close::close_account;
pub(crate) use fund::{create_account, fund_account};
pub(crate) use top_up::{buy_for_account_by_rule, refill_allowance};

use crate::model::Receipt;

/// An account that was set up, funded or closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AccountResult {
    /// Its name.
    pub name: AccountName,
    /// Its address.
    pub address: Address,
    /// The transactions that it took, in order. Closing an account that is closed takes none.
    pub transactions: Vec<Receipt>,
    /// The leases that were ended with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ended_leases: Vec<LeaseUuid>,
}

impl AccountResult {
    fn new(name: &AccountName, address: &Address, receipt: Option<Receipt>) -> Self {
        Self {
            name: name.clone(),
            address: address.clone(),
            transactions: Vec::from_iter(receipt),
            ended_leases: Vec::new(),
        }
    }
}

/// The chain cannot add to an allowance, so one that exists is revoked in the same transaction.
fn replace_allowance(
    grantee: &Address,
    old: Option<&Allowance>,
    limit: Vec<Coin>,
    scope: AllowanceScope,
) -> Vec<Message> {
    let revoke = old.map(|_| Message::RevokeAllowance(grantee.clone()));
    revoke.into_iter().chain([Message::GrantAllowance { grantee: grantee.clone(), limit, scope }]).collect()
}
