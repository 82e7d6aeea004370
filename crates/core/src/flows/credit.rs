//! Buying credit.

use std::convert::Infallible;

use futures_util::try_join;
use purser_protocol::{Amount, Coin, chain::Message};
use serde::Serialize;

use super::single_transaction::{conclude_from_transactions, resume_transaction};
use crate::{
    journal::{
        InterruptedOperations, Locking, Operation, OperationPurpose, TransactionAttempt, conclude_failed_operation,
    },
    model::{
        AccountNeed, CREDIT_RUNS_OUT, CreditLine, Error, FlowHooks, Receipt, Session, TransactionPurpose,
        describe_runway,
    },
    money::{
        TransactionNeed, TransactionProposal, TransactionResult, WalletState, ask_and_send, failed_in_block_error,
        read_wallet, wallet_short_error,
    },
    plan::{count_leases_of_accounts, read_credit_report},
};

const LOCK: &str = "credit";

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

pub(crate) async fn buy_credit(
    session: &Session<'_>,
    amount: Coin,
    hooks: &dyn FlowHooks<FundResult>,
) -> Result<FundResult, Error> {
    if amount.amount.is_zero() {
        return Err(Error::invalid("the amount of credit to buy must be more than zero"));
    }
    if let Some(sponsor) = session.sponsor() {
        let error = Error::invalid(format!("the account {} holds no tokens, so it cannot buy credit", sponsor.name));
        return Err(error.for_owner_to_give(sponsor, AccountNeed::Credit));
    }
    let _held = session.lock(LOCK, "another purchase of credit").await?;
    let is_same_purchase = |found: &Operation| {
        found.lock == LOCK && matches!(&found.purpose, OperationPurpose::Fund(asked) if *asked == amount)
    };
    let mut interrupted = InterruptedOperations::find(session, Locking::HeldByCaller, is_same_purchase).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        if let Some(receipt) = resume_transaction(session, &mut earlier.operation).await? {
            session.notice("the interrupted purchase of this amount was made, so it is not made again");
            return Ok(FundResult { amount, receipt });
        }
    }
    let mut operation = Operation::new(&*session.clock, LOCK, OperationPurpose::Fund(amount.clone()), None);
    let look = || async {
        let (wallet, report) = try_join!(read_wallet(session), read_credit_report(session, session.tenant()))?;
        let open_leases = report.open_leases + count_leases_of_accounts(session).await?;
        let proposal = propose_purchase(session, &amount, wallet, open_leases, &report.line(&amount.denom))?;
        Ok(TransactionNeed::<Infallible>::Send(Box::new(proposal)))
    };
    let receipt = match ask_and_send(session, &mut operation, hooks, look).await {
        Ok(TransactionResult::Spent(attempt)) => judge_purchase(session, &mut operation, *attempt).await?,
        Ok(TransactionResult::Stopped(never)) => match never {},
        Err(error) => return Err(conclude_failed_operation(session, &mut operation, error).await),
    };
    Ok(FundResult { amount, receipt })
}

/// Closes the record of a purchase whose transaction is settled.
pub(super) async fn judge_purchase(
    session: &Session<'_>,
    operation: &mut Operation,
    attempt: TransactionAttempt,
) -> Result<Receipt, Error> {
    conclude_from_transactions(session, operation, std::slice::from_ref(&attempt))
        .await?
        .ok_or_else(|| failed_in_block_error(session, &attempt))
}

/// The proposal to add `amount` to `line`, if the wallet could still close its leases afterwards.
pub(super) fn propose_purchase(
    session: &Session<'_>,
    amount: &Coin,
    wallet: WalletState,
    open_leases: usize,
    line: &CreditLine,
) -> Result<TransactionProposal, Error> {
    let denoms = &session.network.denoms;
    let denom = &amount.denom;
    let fees = fees_to_keep(open_leases);
    let kept = wallet.kept_for_fees(denom, fees, &[]);
    if amount.amount > wallet.most_to_spend(denom, fees, &[]) {
        let needed = Coin::new(&amount.amount + &kept, denom.clone());
        return Err(wallet_short_error(
            session,
            wallet.shortfall(needed),
            "to buy this and still pay for closing leases",
        ));
    }
    let after = line.after(&amount.amount, &Amount::ZERO);
    let lasts = match after.runway_seconds {
        Some(seconds) => format!("which lasts {} for your apps; then {CREDIT_RUNS_OUT}", describe_runway(seconds)),
        None => format!("and no open lease is charged in {}", denoms.symbol(denom)),
    };
    let bought = denoms.format(amount);
    let total = denoms.format(&after.left());
    let text = format!("Buy {bought} of credit. Credit is not refundable.\nYou will have {total}, {lasts}.");
    let purpose = TransactionPurpose::FundCredit;
    let messages = vec![Message::FundCredit(amount.clone())];
    Ok(TransactionProposal { wallet, purpose, messages, summary: text.clone(), text, risks: Vec::new() })
}

/// One fee for a purchase, and one for closing each lease, or the first to come.
pub(super) fn fees_to_keep(open_leases: usize) -> u64 {
    1 + open_leases.max(1) as u64
}
