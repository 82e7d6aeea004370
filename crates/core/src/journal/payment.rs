//! The record of one transaction in which a wallet pays for somebody else, or stops doing so.

use purser_protocol::{AccountName, Address, Coin};
use serde::{Deserialize, Serialize};

use crate::model::{DenomMap, OperationId};

const NAME_FOLLOWS: &str = " account ";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Payment {
    Transfer { to: Address, amount: Coin },
    Credit { tenant: Address, amount: Coin },
    NewAccount { name: AccountName, address: Address, credit: Coin, fees: Coin },
    FundAccount { name: AccountName, credit: Option<Coin>, fees: Option<Coin> },
    AllowEndings { name: AccountName },
    Revoke { name: AccountName },
}

impl Payment {
    pub(crate) fn describe(&self, denoms: &DenomMap) -> String {
        match self {
            Self::Transfer { to, amount } => format!("send {} to {to}", denoms.format(amount)),
            Self::Credit { tenant, amount } => format!("buy {} of credit for {tenant}", denoms.format(amount)),
            Self::NewAccount { name, credit, fees, .. } => {
                format!("set up the account {name} with {}", describe_funds(Some(credit), Some(fees), denoms))
            }
            Self::FundAccount { name, credit, fees } => {
                format!("give the account {name} {}", describe_funds(credit.as_ref(), fees.as_ref(), denoms))
            }
            Self::AllowEndings { name } => format!("pay for ending the apps of the account {name}"),
            Self::Revoke { name } => format!("revoke the allowance of the account {name}"),
        }
    }

    /// Each grant repeats the account's name, so a node that has pruned the first may still show it.
    pub(super) fn memo(&self, operation: &OperationId) -> String {
        match self {
            Self::NewAccount { name, .. } | Self::FundAccount { name, .. } if !name.is_numbered() => {
                format!("{}{NAME_FOLLOWS}{name}", operation.memo())
            }
            _ => operation.memo(),
        }
    }

    pub(crate) fn account_named_in(memo: &str) -> Option<AccountName> {
        memo.strip_prefix("purser ")?.split_once(NAME_FOLLOWS)?.1.parse().ok()
    }
}

fn describe_funds(credit: Option<&Coin>, fees: Option<&Coin>, denoms: &DenomMap) -> String {
    let credit = credit.map(|credit| format!("{} of credit", denoms.format(credit)));
    let fees = fees.map(|fees| format!("{} for fees", denoms.format(fees)));
    credit.into_iter().chain(fees).collect::<Vec<_>>().join(" and ")
}
