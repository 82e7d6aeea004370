//! Accounts, and the other ways in which a wallet pays for somebody else.

use std::sync::Arc;

use purser_protocol::{AccountKey, AccountName, Address, Coin};

use super::{Purser, named_account::NamedAccount};
use crate::{
    flows::{
        AccountResult, FundResult, buy_credit_for, close_account, create_account, fund_account, run_flow, send_tokens,
    },
    model::{Error, FlowHooks, Options, Receipt, quiet_session},
    plan::{AccountReport, find_account, key_of_account, read_account_reports},
    reads::{AppStatus, list_statuses_of_accounts},
};

impl Purser {
    /// Acts as an account, with nothing but its key. Its wallet pays its fees, and it sees only its own apps.
    pub fn with_account_key(mut self, key: &AccountKey) -> Self {
        self.client.acting_account = Some(key.sponsor().name.clone());
        self.with_signer(Arc::new(key.signer().clone()))
    }

    /// Acts as an account of the wallet that it has by now. The account is looked up when it is first needed.
    pub fn acting_as(mut self, name: AccountName) -> Self {
        let wallet = self.client.for_signer(self.client.signer.clone());
        self.client.acting_account = Some(name.clone());
        self.with_signer(Arc::new(NamedAccount::new(wallet, name)))
    }

    /// The account that it acts as, if it is not the wallet itself.
    pub fn acting_account(&self) -> Option<&AccountName> {
        self.client.acting_account.as_ref()
    }

    /// Every account that the wallet has had on this network, oldest first.
    pub async fn accounts(&self) -> Result<Vec<AccountReport>, Error> {
        Box::pin(read_account_reports(&quiet_session(&self.client).await?)).await
    }

    /// The apps of every account of the wallet: the open ones, or all that they have had.
    pub async fn statuses_of_accounts(&self, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
        Box::pin(list_statuses_of_accounts(&quiet_session(&self.client).await?, with_ended)).await
    }

    /// The key with which another machine acts as this account.
    pub async fn account_key(&self, name: &AccountName) -> Result<AccountKey, Error> {
        let session = quiet_session(&self.client).await?;
        key_of_account(&session, &find_account(&session, name).await?).await
    }

    /// Sets up an account in one transaction, which buys its credit and allows it `fees` in all.
    ///
    /// The name of a closed account can be used again, and then stands for a new key.
    pub async fn create_account(
        &self,
        name: &AccountName,
        credit: &Coin,
        fees: &Coin,
        hooks: &dyn FlowHooks<AccountResult>,
        options: &Options,
    ) -> Result<AccountResult, Error> {
        run_flow!(self.client, hooks, options, |session| create_account(&session, name, credit, fees, hooks).await)
    }

    /// Adds to an account's credit, its allowance or both. Fees open a closed account again.
    pub async fn fund_account(
        &self,
        name: &AccountName,
        credit: Option<&Coin>,
        fees: Option<&Coin>,
        hooks: &dyn FlowHooks<AccountResult>,
        options: &Options,
    ) -> Result<AccountResult, Error> {
        run_flow!(self.client, hooks, options, |session| fund_account(&session, name, credit, fees, hooks).await)
    }

    /// Ends an account's apps and revokes its allowance. It works without an allowance, and no limit refuses it.
    pub async fn close_account(
        &self,
        name: &AccountName,
        hooks: &dyn FlowHooks<AccountResult>,
        options: &Options,
    ) -> Result<AccountResult, Error> {
        run_flow!(self.client, hooks, options, |session| close_account(&session, name, hooks).await)
    }

    /// Sends tokens from the wallet, which keeps the fees for closing its leases and its accounts'.
    ///
    /// If an interrupted transfer of the same amount to the same address turns out to have been made, that is the result.
    pub async fn send_tokens(
        &self,
        to: &Address,
        amount: &Coin,
        hooks: &dyn FlowHooks<Receipt>,
        options: &Options,
    ) -> Result<Receipt, Error> {
        run_flow!(self.client, hooks, options, |session| send_tokens(&session, to, amount, hooks).await)
    }

    /// As [`Purser::fund_credit`], for any tenant.
    pub async fn fund_credit_of(
        &self,
        tenant: &Address,
        amount: Coin,
        hooks: &dyn FlowHooks<FundResult>,
        options: &Options,
    ) -> Result<FundResult, Error> {
        run_flow!(self.client, hooks, options, |session| buy_credit_for(&session, tenant, amount, hooks).await)
    }
}
