//! Approval for a transaction of one message.

use purser_protocol::{
    Coin,
    chain::{Fee, Message},
};

use super::{
    quote::{Quote, WalletState, fee_is_within, fee_with_margin, quote_transaction, until_sequence_is_free},
    send::{NextTransaction, TransactionResult, send_transaction},
};
use crate::{
    journal::Operation,
    model::{Advice, Error, ErrorKind, FlowHooks, Network, Progress, Prompt, Risk, Session, TransactionPurpose},
};

/// How often a plan may change between its approval and its signing.
pub(crate) const MAX_CHANGES: u32 = 20;

/// What a flow wants to send, given the chain as it is now.
pub(crate) struct TransactionProposal {
    pub(crate) wallet: WalletState,
    pub(crate) purpose: TransactionPurpose,
    pub(crate) message: Message,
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

enum PricedNeed<T> {
    Send(Box<TransactionProposal>, Quote),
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
    for _ in 0..MAX_CHANGES {
        let (asked, quote) = match until_sequence_is_free(session, || price_need(session, look())).await? {
            PricedNeed::Send(proposal, quote) => (proposal, quote),
            PricedNeed::Done(done) => return Ok(TransactionResult::Stopped(done)),
        };
        let prompt = transaction_prompt(session, &asked, &quote);
        if !session.call.race(hooks.on_confirm(&prompt)).await? {
            return Err(Error::declined());
        }
        session.call.emit(Progress::UserConfirmed);
        let is_approved = |now: &TransactionProposal, quote: &Quote| {
            (&now.message, &now.risks) == (&asked.message, &asked.risks)
                && fee_is_within(&prompt.fee_ceiling, &quote.draft.fee)
        };
        match send_if(session, operation, &look, is_approved).await? {
            Some(transacted) => return Ok(transacted),
            None => session.notice("things changed before the transaction was signed, so here is the new proposal"),
        }
    }
    Err(keeps_changing_error())
}

/// Sends under an approval that was given earlier, for a fee of up to `ceiling`.
pub(crate) async fn send_within<T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    ceiling: &[Coin],
    look: impl Fn() -> F,
) -> Result<TransactionResult<T>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    send_if(session, operation, &look, |_, quote| fee_is_within(ceiling, &quote.draft.fee)).await?.ok_or_else(|| {
        let message = format!("the fee would be more than the approved {}", session.network.denoms.format_all(ceiling));
        Error::new(ErrorKind::FeeTooHigh, message)
    })
}

async fn send_if<T, F>(
    session: &Session<'_>,
    operation: &mut Operation,
    look: &impl Fn() -> F,
    is_approved: impl Fn(&TransactionProposal, &Quote) -> bool,
) -> Result<Option<TransactionResult<T>>, Error>
where
    F: Future<Output = Result<TransactionNeed<T>, Error>>,
{
    let prepare = || async {
        Ok(match price_need(session, look()).await? {
            Ok(PricedNeed::Send(proposal, quote)) if is_approved(&proposal, &quote) => {
                NextTransaction::Send(proposal.purpose, quote)
            }
            Ok(PricedNeed::Send(..)) => NextTransaction::Stop(None),
            Ok(PricedNeed::Done(done)) => NextTransaction::Stop(Some(done)),
            Err(height) => NextTransaction::Stale(height),
        })
    };
    Ok(match send_transaction(session, operation, prepare).await? {
        TransactionResult::Spent(attempt) => Some(TransactionResult::Spent(attempt)),
        TransactionResult::Stopped(done) => done.map(TransactionResult::Stopped),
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
    let quote = quote_transaction(session, &proposal.wallet, std::slice::from_ref(&proposal.message)).await?;
    let height = proposal.wallet.height;
    Ok(quote.map(|quote| PricedNeed::Send(proposal, quote)).ok_or(height))
}

fn transaction_prompt(session: &Session<'_>, proposal: &TransactionProposal, quote: &Quote) -> Prompt {
    let fee_ceiling = fee_with_margin(&quote.draft.fee);
    let mut lines = vec![proposal.text.clone(), describe_fee(&quote.draft.fee, &session.network)];
    lines.extend(proposal.risks.iter().map(ToString::to_string));
    let funding = if let Message::FundCredit(amount) = &proposal.message { vec![amount.clone()] } else { Vec::new() };
    let summary = format!("{}\n{}", proposal.summary, describe_fee_ceiling(&fee_ceiling, &session.network));
    Prompt { text: lines.join("\n"), summary, risks: proposal.risks.clone(), funding, fee_ceiling }
}

pub(crate) fn describe_fee(fee: &Fee, network: &Network) -> String {
    let (about, most) = (network.denoms.format_all(&fee.coins), network.denoms.format_all(&fee_with_margin(fee)));
    format!("The fee is about {about}, and at most {most}, on {}.", network.describe())
}

pub(crate) fn keeps_changing_error() -> Error {
    Error::new(ErrorKind::QueryFailed, "the plan keeps changing before it can be signed")
        .hint("try again later")
        .advise(Advice::RunAgainLater)
}

/// The last line of a prompt's summary.
pub(crate) fn describe_fee_ceiling(ceiling: &[Coin], network: &Network) -> String {
    format!("The fee is at most {}, on {}.", network.denoms.format_all(ceiling), network.describe())
}
