//! What plans and errors say of an account: a key whose fees and credit a wallet pays for.

use purser_protocol::{AccountName, Address, Coin, Sponsor};
use serde::{Deserialize, Serialize};

use super::{advice::Advice, denoms::DenomMap, error::Error};

/// The account that a call acts as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AccountStanding {
    /// Its name.
    pub name: AccountName,
    /// The wallet that pays its fees and buys its credit.
    pub wallet: Address,
    /// What is left of its allowance for fees. It is empty once that is used up or revoked.
    pub allowance: Vec<Coin>,
}

/// What only an account's wallet can give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum AccountNeed {
    /// Credit, which its apps are billed from.
    Credit,
    /// Allowance, which pays its fees.
    Fees,
}

impl AccountStanding {
    /// A sentence with its name and its allowance.
    pub fn describe(&self, denoms: &DenomMap) -> String {
        format!("This is the account {}, which has {} left for fees.", self.name, denoms.format_all(&self.allowance))
    }

    pub(crate) fn advice(&self, need: AccountNeed) -> Advice {
        Advice::FundAccount { account: self.name.clone(), wallet: self.wallet.clone(), need }
    }
}

impl Error {
    /// Says who must give the account what it lacks.
    pub(crate) fn for_owner_to_give(self, sponsor: &Sponsor, need: AccountNeed) -> Self {
        self.hint(ask_the_owner(&sponsor.wallet)).advise(Advice::FundAccount {
            account: sponsor.name.clone(),
            wallet: sponsor.wallet.clone(),
            need,
        })
    }
}

pub(super) fn ask_the_owner(wallet: &Address) -> String {
    format!("ask the owner of the wallet {wallet} to fund the account")
}
