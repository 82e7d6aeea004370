//! Asking about one transaction, and sending it.

use purser_protocol::{
    Coin,
    chain::{Fee, Message, Spending},
};

use super::{
    approval::{Approved, ask_for_approval},
    ask_and_recheck::{Answer, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out},
    quote::{Quote, WalletState, fee_with_margin, quote_transaction, until_sequence_is_free},
    send::{NextTransaction, TransactionResult, send_transaction},
};
use crate::{
    journal::Operation,
    model::{Error, ErrorKind, FlowHooks, Network, Prompt, Risk, Session, TransactionPurpose},
};

/// What a flow wants to send, given the chain as it is now.
pub(crate) struct TransactionProposal {
    pub(crate) wallet: WalletState,
    pub(crate) purpose: TransactionPurpose,
    pub(crate) messages: Vec<Message>,
    pub(crate) text: String,
    /// The short form of `text`.
    pub(crate) summary: String,
    pub(crate) risks: Vec<Risk>,
}

pub(crate) enum TransactionNeed<T> {
    Send(Box<TransactionProposal>),
    /// There is nothing to send.
    Done(T),
}

struct PricedProposal {
    proposal: TransactionProposal,
    quote: Quote,
}

enum PricedNeed<T> {
    Send(Box<PricedProposal>),
    Done(T),
}

/// Asks, and sends. If the message, its risks or its fee move before the signing, it asks again.
pub(crate) async fn ask_and_send<R, T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    hooks: &dyn FlowHooks<R>,
    look: impl Fn() -> F,
) -> Result<TransactionResult<T>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    ask_and_carry_out(session, &mut OneTransaction { session, operation, hooks, look }).await
}

struct OneTransaction<'a, R, L> {
    session: &'a Session<'a>,
    operation: &'a mut Operation,
    hooks: &'a dyn FlowHooks<R>,
    look: L,
}

impl<R, T, F, L> WorkToApprove for OneTransaction<'_, R, L>
where
    L: Fn() -> F,
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    type Proposal = PricedProposal;
    type Output = TransactionResult<T>;

    async fn propose(&mut self) -> Result<Proposed<PricedProposal, Self::Output>, Error> {
        let Self { session, look, .. } = &*self;
        Ok(match until_sequence_is_free(session, || price_need(session, look())).await? {
            PricedNeed::Send(priced) => Proposed::Ask(*priced),
            PricedNeed::Done(done) => Proposed::AlreadySo(TransactionResult::Stopped(done)),
        })
    }

    async fn ask(&mut self, priced: PricedProposal) -> Result<Answer<PricedProposal>, Error> {
        let prompt = transaction_prompt(self.session, &priced.proposal, &priced.quote);
        ask_for_approval(self.session, self.hooks, priced, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<PricedProposal>) -> Result<CarriedOut<Self::Output>, Error> {
        let asked = &approved.proposal;
        let is_as_asked = |now: &TransactionProposal| now.messages == asked.messages && now.risks == asked.risks;
        send_if_covered(self.session, self.operation, &approved, &self.look, is_as_asked).await
    }
}

/// Sends a later step of an operation that was approved, for a fee of up to `ceiling`.
pub(crate) async fn send_within<T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    ceiling: &[Coin],
    look: impl Fn() -> F,
) -> Result<TransactionResult<T>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    let approved = Approved::recorded_in(operation, ceiling)?;
    match send_if_covered(session, operation, &approved, &look, |_| true).await? {
        CarriedOut::Done(result) => Ok(result),
        CarriedOut::Outdated => {
            let most = session.network.denoms.format_all(approved.fee_ceiling());
            Err(Error::new(ErrorKind::FeeTooHigh, format!("the fee would be more than the approved {most}")))
        }
    }
}

async fn send_if_covered<A, T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    approved: &Approved<A>,
    look: &impl Fn() -> F,
    is_as_asked: impl Fn(&TransactionProposal) -> bool,
) -> Result<CarriedOut<TransactionResult<T>>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    let prepare = || async {
        let PricedProposal { proposal, quote } = match price_need(session, look()).await? {
            Ok(PricedNeed::Send(priced)) => *priced,
            Ok(PricedNeed::Done(done)) => return Ok(NextTransaction::Stop(CarriedOut::Done(done))),
            Err(height) => return Ok(NextTransaction::Stale(height)),
        };
        Ok(match approved.allow(proposal.purpose, quote) {
            Some(transaction) if is_as_asked(&proposal) => NextTransaction::Send(transaction),
            _ => NextTransaction::Stop(CarriedOut::Outdated),
        })
    };
    Ok(match send_transaction(session, operation, prepare).await? {
        TransactionResult::Spent(attempt) => CarriedOut::Done(TransactionResult::Spent(attempt)),
        TransactionResult::Stopped(stopped) => stopped.map(TransactionResult::Stopped),
    })
}

async fn price_need<T>(
    session: &Session<'_>,
    look: impl Future<Output = Result<TransactionNeed<T>, Error>>,
) -> Result<Result<PricedNeed<T>, u64>, Error> {
    let proposal = match look.await? {
        TransactionNeed::Send(proposal) => proposal,
        TransactionNeed::Done(done) => return Ok(Ok(PricedNeed::Done(done))),
    };
    let quote = quote_transaction(session, &proposal.wallet, &proposal.messages).await?;
    let height = proposal.wallet.height;
    Ok(quote.map(|quote| PricedNeed::Send(Box::new(PricedProposal { proposal: *proposal, quote }))).ok_or(height))
}

fn transaction_prompt(session: &Session<'_>, proposal: &TransactionProposal, quote: &Quote) -> Prompt {
    let fee_ceiling = fee_with_margin(&quote.draft.fee);
    let mut lines = vec![proposal.text.clone(), describe_fee(&quote.draft.fee, &session.network)];
    lines.extend(proposal.risks.iter().map(ToString::to_string));
    // A proposal never creates a lease, which takes a plan.
    let Spending { credit: funding, payouts, new_leases: _, only_ends_leases: _ } = quote.spending.clone();
    let account = proposal.wallet.sponsored.as_ref().map(|account| account.describe(&session.network.denoms));
    lines.extend(account.clone());
    let summary = [proposal.summary.clone(), describe_fee_ceiling(&fee_ceiling, &session.network)];
    let summary = summary.into_iter().chain(account).collect::<Vec<_>>().join("\n");
    Prompt { text: lines.join("\n"), summary, risks: proposal.risks.clone(), funding, fee_ceiling, payouts }
}

pub(crate) fn describe_fee(fee: &Fee, network: &Network) -> String {
    let about = network.denoms.format_all(&fee.coins);
    let most = network.denoms.format_all(&fee_with_margin(fee));
    format!("The fee is about {about}, and at most {most}, on {}.", network.describe())
}

/// The last line of a prompt's summary.
pub(crate) fn describe_fee_ceiling(ceiling: &[Coin], network: &Network) -> String {
    format!("The fee is at most {}, on {}.", network.denoms.format_all(ceiling), network.describe())
}
