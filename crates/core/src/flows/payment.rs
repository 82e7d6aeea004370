//! What the flows share in which a wallet pays for somebody else.

use futures_util::try_join;
use purser_protocol::{Address, Coin, chain::Message};

use super::{credit::judge_purchase, single_transaction::resume_transaction};
use crate::{
    journal::{
        InterruptedOperations, Locking, Operation, OperationPurpose, Payment, conclude_failed_operation,
        conclude_operation,
    },
    model::{Error, FlowHooks, Lock, Outcome, Receipt, Session, TransactionPurpose},
    money::{
        TransactionNeed, TransactionProposal, TransactionResult, WalletState, ask_and_send, read_wallet,
        wallet_short_error,
    },
    plan::count_leases_of_accounts,
};

const LOCK: &str = "payment";

/// A wallet, and what it must keep fees for.
pub(super) struct Payer {
    pub(super) wallet: WalletState,
    /// Its own, and those of each key whose fees it pays.
    pub(super) open_leases: usize,
}

impl Payer {
    /// The wallet comes first, so that nothing read after it is older than the sequence that will be signed.
    pub(super) async fn read(session: &Session<'_>) -> Result<Self, Error> {
        let wallet = read_wallet(session).await?;
        let (own, theirs) = try_join!(session.open_leases(session.tenant()), count_leases_of_accounts(session))?;
        Ok(Self { wallet, open_leases: own.len() + theirs })
    }

    /// Fails unless it can part with `amount` and keep the fees of so many messages.
    pub(super) fn require_spare(&self, session: &Session<'_>, amount: &Coin, fees: u64) -> Result<(), Error> {
        if amount.amount <= self.wallet.most_to_spend(&amount.denom, fees, &[]) {
            return Ok(());
        }
        let kept = self.wallet.kept_for_fees(&amount.denom, fees, &[]);
        let purpose = if kept.is_zero() { "to pay this" } else { "to pay this and keep the fees for closing leases" };
        let needed = Coin::new(&amount.amount + &kept, amount.denom.clone());
        Err(wallet_short_error(session, self.wallet.shortfall(needed), purpose))
    }

    pub(super) fn propose<T>(
        self,
        purpose: TransactionPurpose,
        messages: Vec<Message>,
        text: String,
    ) -> TransactionNeed<T> {
        let proposal = TransactionProposal {
            wallet: self.wallet,
            purpose,
            messages,
            summary: text.clone(),
            text,
            risks: Vec::new(),
        };
        TransactionNeed::Send(Box::new(proposal))
    }
}

/// Whoever calls [`finish_same_payment`] or [`send_payment`] must hold this.
pub(super) async fn lock_payments(session: &Session<'_>) -> Result<Lock, Error> {
    session.lock(LOCK, "another payment of this wallet").await
}

/// Finishes the interrupted payments that the one in hand would repeat, and gives the first that was made.
pub(super) async fn finish_same_payment(
    session: &Session<'_>,
    is_same: impl Fn(&Payment) -> bool,
) -> Result<Option<(Payment, Receipt)>, Error> {
    let is_relevant = |found: &Operation| found.payment().is_some_and(&is_same);
    let mut interrupted = InterruptedOperations::find(session, Locking::HeldByCaller, is_relevant).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        if let Some(receipt) = resume_transaction(session, &mut earlier.operation).await? {
            session.notice("the same payment was made before an interruption, so it is not made again");
            return Ok(earlier.operation.payment().map(|payment| (payment.clone(), receipt)));
        }
    }
    Ok(None)
}

/// Asks, and sends what `look` proposes. The inner error is what `look` gave when it found nothing to send.
pub(super) async fn send_payment<R, T, F>(
    session: &Session<'_>,
    payment: Payment,
    hooks: &dyn FlowHooks<R>,
    look: impl Fn() -> F,
) -> Result<Result<Receipt, T>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    let mut operation = Operation::new(&*session.clock, LOCK, OperationPurpose::Payment(payment.into()), None);
    match Box::pin(ask_and_send(session, &mut operation, hooks, look)).await {
        Ok(TransactionResult::Spent(attempt)) => judge_purchase(session, &mut operation, *attempt).await.map(Ok),
        Ok(TransactionResult::Stopped(reason)) => {
            let note = Some("it was no longer needed".to_owned());
            conclude_operation(session, &mut operation, Outcome::Dropped, note).await;
            Ok(Err(reason))
        }
        Err(error) => Err(conclude_failed_operation(session, &mut operation, error).await),
    }
}

pub(super) fn require_positive(amount: &Coin) -> Result<(), Error> {
    if amount.amount.is_zero() { Err(Error::invalid("an amount must be more than zero")) } else { Ok(()) }
}

/// Its checksum was verified when it was parsed.
pub(super) fn require_address_of_this_chain(session: &Session<'_>, address: &Address) -> Result<(), Error> {
    let prefix = &session.network.address_prefix;
    let fault = if address.prefix() != prefix {
        format!("addresses here start with `{prefix}1`")
    } else if !address.has_usual_length() {
        "it is too long or too short".to_owned()
    } else {
        return Ok(());
    };
    let message = format!("{address} is no address on {}: {fault}", session.network.describe());
    Err(Error::invalid(message).hint("copy the address again"))
}
