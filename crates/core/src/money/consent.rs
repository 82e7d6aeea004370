//! Approval for a transaction of one message.

use purser_protocol::{
    Coin,
    chain::{Fee, Message},
};

use super::{Next, Quote, Transacted, Wallet, covers, with_margin};
use crate::{
    Advice, Error, ErrorKind, FlowHooks, Network, Progress, Prompt, Risk, TransactionPurpose, records::Operation,
    session::Session,
};

/// How often a plan may change between its approval and its signing.
pub(crate) const MAX_CHANGES: u32 = 20;

/// What a flow wants to send, given the chain as it is now.
pub(crate) struct Proposal {
    pub(crate) wallet: Wallet,
    pub(crate) purpose: TransactionPurpose,
    pub(crate) message: Message,
    pub(crate) text: String,
    /// The short form of `text`.
    pub(crate) summary: String,
    pub(crate) risks: Vec<Risk>,
}

pub(crate) enum Look<T> {
    Send(Box<Proposal>),
    /// There is nothing to send.
    Done(T),
}

enum Priced<T> {
    Send(Box<Proposal>, Quote),
    Done(T),
}

impl Session<'_> {
    /// Asks, and sends. If the message, its risks or its fee move before the signing, it asks again.
    pub(crate) async fn ask_and_send<R, T, F>(
        &self,
        operation: &mut Operation,
        hooks: &dyn FlowHooks<R>,
        look: impl Fn() -> F,
    ) -> Result<Transacted<T>, Error>
    where
        F: Future<Output = Result<Look<T>, Error>>,
    {
        for _ in 0..MAX_CHANGES {
            let (asked, quote) = match self.until_fresh(|| self.price(look())).await? {
                Priced::Send(proposal, quote) => (proposal, quote),
                Priced::Done(done) => return Ok(Transacted::Stopped(done)),
            };
            let prompt = self.prompt(&asked, &quote);
            if !self.call.race(hooks.on_confirm(&prompt)).await? {
                return Err(Error::declined());
            }
            self.call.emit(Progress::UserConfirmed);
            let is_approved = |now: &Proposal, quote: &Quote| {
                (&now.message, &now.risks) == (&asked.message, &asked.risks)
                    && covers(&prompt.fee_ceiling, &quote.draft.fee)
            };
            match self.send_if(operation, &look, is_approved).await? {
                Some(transacted) => return Ok(transacted),
                None => self.notice("things changed before the transaction was signed, so here is the new proposal"),
            }
        }
        Err(keeps_changing())
    }

    /// Sends under an approval that was given earlier, for a fee of up to `ceiling`.
    pub(crate) async fn send_within<T, F>(
        &self,
        operation: &mut Operation,
        ceiling: &[Coin],
        look: impl Fn() -> F,
    ) -> Result<Transacted<T>, Error>
    where
        F: Future<Output = Result<Look<T>, Error>>,
    {
        self.send_if(operation, &look, |_, quote| covers(ceiling, &quote.draft.fee)).await?.ok_or_else(|| {
            let message =
                format!("the fee would be more than the approved {}", self.network.denoms.format_all(ceiling));
            Error::new(ErrorKind::FeeTooHigh, message)
        })
    }

    async fn send_if<T, F>(
        &self,
        operation: &mut Operation,
        look: &impl Fn() -> F,
        is_approved: impl Fn(&Proposal, &Quote) -> bool,
    ) -> Result<Option<Transacted<T>>, Error>
    where
        F: Future<Output = Result<Look<T>, Error>>,
    {
        let prepare = || async {
            Ok(match self.price(look()).await? {
                Ok(Priced::Send(proposal, quote)) if is_approved(&proposal, &quote) => {
                    Next::Send(proposal.purpose, quote)
                }
                Ok(Priced::Send(..)) => Next::Stop(None),
                Ok(Priced::Done(done)) => Next::Stop(Some(done)),
                Err(height) => Next::Stale(height),
            })
        };
        Ok(match self.transact(operation, prepare).await? {
            Transacted::Spent(attempt) => Some(Transacted::Spent(attempt)),
            Transacted::Stopped(done) => done.map(Transacted::Stopped),
        })
    }

    async fn price<T>(
        &self,
        look: impl Future<Output = Result<Look<T>, Error>>,
    ) -> Result<Result<Priced<T>, u64>, Error> {
        let proposal = match look.await? {
            Look::Send(proposal) => proposal,
            Look::Done(done) => return Ok(Ok(Priced::Done(done))),
        };
        let quote = self.quote(&proposal.wallet, std::slice::from_ref(&proposal.message)).await?;
        let height = proposal.wallet.height;
        Ok(quote.map(|quote| Priced::Send(proposal, quote)).ok_or(height))
    }

    fn prompt(&self, proposal: &Proposal, quote: &Quote) -> Prompt {
        let fee_ceiling = with_margin(&quote.draft.fee);
        let mut lines = vec![proposal.text.clone(), describe_fee(&quote.draft.fee, &self.network)];
        lines.extend(proposal.risks.iter().map(ToString::to_string));
        let funding =
            if let Message::FundCredit(amount) = &proposal.message { vec![amount.clone()] } else { Vec::new() };
        let summary = format!("{}\n{}", proposal.summary, describe_fee_ceiling(&fee_ceiling, &self.network));
        Prompt { text: lines.join("\n"), summary, risks: proposal.risks.clone(), funding, fee_ceiling }
    }
}

pub(crate) fn describe_fee(fee: &Fee, network: &Network) -> String {
    let (about, most) = (network.denoms.format_all(&fee.coins), network.denoms.format_all(&with_margin(fee)));
    format!("The fee is about {about}, and at most {most}, on {}.", network.describe())
}

pub(crate) fn keeps_changing() -> Error {
    Error::new(ErrorKind::QueryFailed, "the plan keeps changing before it can be signed")
        .hint("try again later")
        .advise(Advice::RunAgainLater)
}

/// The last line of a prompt's summary.
pub(crate) fn describe_fee_ceiling(ceiling: &[Coin], network: &Network) -> String {
    format!("The fee is at most {}, on {}.", network.denoms.format_all(ceiling), network.describe())
}
