//! A wallet's tokens and credit, as the chain shows them.

use futures_util::try_join;
use jiff::Timestamp;
use purser_protocol::{Address, Coin, Denom};
use serde::Serialize;

use super::accounts::AccountReport;
use crate::model::{AccountStanding, Client, CreditLine, Error, first_to_run_out};

/// A wallet's tokens and its credit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreditReport {
    /// The wallet.
    pub address: Address,
    /// What it holds, which pays fees and buys credit.
    pub wallet_balances: Vec<Coin>,
    /// Its credit in each denom that is held or charged.
    pub credit: Vec<CreditLine>,
    /// How many leases are pending or active.
    pub open_leases: usize,
    /// When the first credit runs out. The leases that it pays for then close, and their data is destroyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub runs_out_at: Option<Timestamp>,
    /// Present if this is an account's report. An account holds no tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountStanding>,
    /// The wallet's accounts, where they were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accounts: Vec<AccountReport>,
}

impl CreditReport {
    pub(crate) fn line(&self, denom: &Denom) -> CreditLine {
        let found = self.credit.iter().find(|line| line.denom == *denom);
        found.cloned().unwrap_or_else(|| CreditLine::empty(denom.clone()))
    }
}

pub(crate) async fn read_credit_report(client: &Client, tenant: &Address) -> Result<CreditReport, Error> {
    let read = async { Ok(try_join!(client.chain.balances(tenant), client.chain.credit_account(tenant))?) };
    let (status, leases, (wallet_balances, account)) =
        try_join!(client.node_status(), client.open_leases(tenant), read)?;
    let credit = CreditLine::all(account.as_ref(), &leases, status.time);
    let runs_out_at = first_to_run_out(&credit, status.time);
    Ok(CreditReport {
        address: tenant.clone(),
        wallet_balances,
        credit,
        open_leases: leases.len(),
        runs_out_at,
        account: None,
        accounts: Vec::new(),
    })
}
