//! Looking at credit, and buying it.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::{
    future::{Either, select},
    try_join,
};
use jiff::Timestamp;
use purser_protocol::{Address, Amount, Coin, Denom, LeaseUuid, chain::Message};
use serde::Serialize;

use crate::{
    CreditLine, Error, FlowHooks, Options, Purser, Receipt, Selection, TransactionPurpose, describe_runway,
    flow::run_flow,
    money::{Look, Proposal, Transacted, Wallet},
    records::{Attempt, Operation, Purpose},
    runway::{CREDIT_RUNS_OUT, first_to_run_out},
    session::Session,
};

const LOCK: &str = "credit";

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
}

impl CreditReport {
    pub(crate) fn line(&self, denom: &Denom) -> CreditLine {
        let found = self.credit.iter().find(|line| line.denom == *denom);
        found.cloned().unwrap_or_else(|| CreditLine::empty(denom.clone()))
    }
}

/// Credit that was bought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FundResult {
    /// How much.
    pub amount: Coin,
    /// The transaction.
    #[serde(flatten)]
    pub receipt: Receipt,
}

impl Purser {
    /// The wallet's balances, its credit and how long that lasts.
    pub async fn credit(&self) -> Result<CreditReport, Error> {
        self.credit_of(self.quiet_session().await?.tenant()).await
    }

    pub(crate) async fn credit_of(&self, tenant: &Address) -> Result<CreditReport, Error> {
        let read = async { Ok(try_join!(self.chain.balances(tenant), self.chain.credit_account(tenant))?) };
        let (status, leases, (wallet_balances, account)) =
            try_join!(self.node_status(), self.open_leases(tenant), read)?;
        let credit = CreditLine::all(account.as_ref(), &leases, status.time);
        let runs_out_at = first_to_run_out(&credit, status.time);
        Ok(CreditReport { address: tenant.clone(), wallet_balances, credit, open_leases: leases.len(), runs_out_at })
    }

    /// When the credit that pays for one of the wallet's open leases runs out.
    ///
    /// It is for the end of a deploy that has worked, so a node that fails or is slow only makes it `None`.
    #[doc(hidden)]
    pub async fn credit_runs_out_at(&self, lease: LeaseUuid) -> Option<Timestamp> {
        const PATIENCE: Duration = Duration::from_secs(5);
        let read = async {
            let tenant = self.address().await.ok()?;
            let account = async { Ok(self.chain.credit_account(&tenant).await?) };
            let (status, leases, account) = try_join!(self.node_status(), self.open_leases(&tenant), account).ok()?;
            let own = leases.iter().find(|open| open.uuid == lease)?;
            let mut lines = CreditLine::all(account.as_ref(), &leases, status.time);
            lines.retain(|line| line.pays_for(own));
            first_to_run_out(&lines, status.time)
        };
        match select(Box::pin(read), pin!(self.clock.sleep(PATIENCE))).await {
            Either::Left((at, _)) => at,
            Either::Right(_) => None,
        }
    }

    /// Moves tokens from the wallet into credit, for good.
    ///
    /// If an interrupted purchase of the same amount turns out to have been made, that is the result.
    pub async fn fund_credit(
        &self,
        amount: Coin,
        hooks: &dyn FlowHooks<FundResult>,
        options: &Options,
    ) -> Result<FundResult, Error> {
        run_flow!(self, hooks, options, |call| Session::open(self, &call).await?.fund(amount, hooks).await)
    }
}

impl Session<'_> {
    async fn fund(&self, amount: Coin, hooks: &dyn FlowHooks<FundResult>) -> Result<FundResult, Error> {
        if amount.amount.is_zero() {
            return Err(Error::invalid("the amount of credit to buy must be more than zero"));
        }
        let _held = self.lock(LOCK, "another purchase of credit").await?;
        for mut earlier in self.records(Selection::Open).await?.operations {
            if earlier.lock == LOCK
                && matches!(&earlier.purpose, Purpose::Fund(asked) if *asked == amount)
                && let Some(receipt) = self.resume_transaction(&mut earlier).await?
            {
                self.notice("the interrupted purchase of this amount was made, so it is not made again");
                return Ok(FundResult { amount, receipt });
            }
        }
        let mut operation = Operation::new(&*self.clock, LOCK, Purpose::Fund(amount.clone()), None);
        let look = || async {
            let (wallet, report) = try_join!(self.observe_wallet(), self.credit_of(self.tenant()))?;
            let proposal = self.purchase(&amount, wallet, report.open_leases, &report.line(&amount.denom))?;
            Ok(Look::<Infallible>::Send(Box::new(proposal)))
        };
        let receipt = match self.ask_and_send(&mut operation, hooks, look).await {
            Ok(Transacted::Spent(attempt)) => self.judge_purchase(&mut operation, *attempt).await?,
            Ok(Transacted::Stopped(never)) => match never {},
            Err(error) => return Err(self.give_up(&mut operation, error).await),
        };
        Ok(FundResult { amount, receipt })
    }

    /// Closes the record of a purchase whose transaction is settled.
    pub(crate) async fn judge_purchase(&self, operation: &mut Operation, attempt: Attempt) -> Result<Receipt, Error> {
        self.judge(operation, std::slice::from_ref(&attempt)).await?.ok_or_else(|| self.failed_in_block(&attempt))
    }

    /// The proposal to add `amount` to `line`, if the wallet could still close its leases afterwards.
    pub(crate) fn purchase(
        &self,
        amount: &Coin,
        wallet: Wallet,
        open_leases: usize,
        line: &CreditLine,
    ) -> Result<Proposal, Error> {
        let (denoms, denom, fees) = (&self.network.denoms, &amount.denom, fees_to_keep(open_leases));
        let kept = wallet.kept_for_fees(denom, fees, &[]);
        if amount.amount > wallet.most_to_spend(denom, fees, &[]) {
            let needed = Coin::new(&amount.amount + &kept, denom.clone());
            return Err(self.wallet_short(wallet.shortfall(needed), "to buy this and still pay for closing leases"));
        }
        let after = line.after(&amount.amount, &Amount::ZERO);
        let lasts = match after.runway_seconds {
            Some(seconds) => format!("which lasts {} for your apps; then {CREDIT_RUNS_OUT}", describe_runway(seconds)),
            None => format!("and no open lease is charged in {}", denoms.symbol(denom)),
        };
        let (bought, total) = (denoms.format(amount), denoms.format(&after.left()));
        let text = format!("Buy {bought} of credit. Credit is not refundable.\nYou will have {total}, {lasts}.");
        let (purpose, message) = (TransactionPurpose::FundCredit, Message::FundCredit(amount.clone()));
        Ok(Proposal { wallet, purpose, message, summary: text.clone(), text, risks: Vec::new() })
    }
}

/// One fee for a purchase, and one for closing each lease, or the first to come.
pub(crate) fn fees_to_keep(open_leases: usize) -> u64 {
    1 + open_leases.max(1) as u64
}
