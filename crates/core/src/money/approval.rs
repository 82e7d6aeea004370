//! Approval as a value.
//!
//! Only this file can make an [`Approved`], and only an `Approved` can make the [`ApprovedTransaction`] that signing
//! takes. So a flow that forgets to ask does not compile.

use std::ops::Deref;

use purser_protocol::{
    Coin,
    chain::{Payout, Spending},
};

use super::quote::{Quote, fee_is_within};
use crate::{
    journal::Operation,
    model::{
        Advice, DeployHooks, Error, ErrorKind, FlowHooks, OperationId, Progress, Prompt, Session, TransactionPurpose,
    },
};

/// A host's yes to a `T`, with the most that it allows to be spent.
#[must_use]
pub(crate) struct Approved<T> {
    subject: T,
    /// In each token that may pay the fee.
    fee_ceiling: Vec<Coin>,
    credit: Vec<Coin>,
    payouts: Vec<Payout>,
}

/// A simulated transaction that an approval covers.
#[must_use]
pub(crate) struct ApprovedTransaction {
    purpose: TransactionPurpose,
    quote: Box<Quote>,
}

/// Asks a flow's host about `subject`, which `prompt` describes. A no is an error.
pub(crate) async fn ask_for_approval<R, T>(
    session: &Session<'_>,
    hooks: &dyn FlowHooks<R>,
    subject: T,
    prompt: Prompt,
) -> Result<Approved<T>, Error> {
    let is_yes = session.call.race(hooks.on_confirm(&prompt)).await?;
    take_answer(session, is_yes, subject, prompt)
}

/// The same for a deploy's host, which has already confirmed the plan that `recap` sums up.
pub(crate) async fn ask_for_approval_of_plan<T>(
    session: &Session<'_>,
    hooks: &dyn DeployHooks,
    subject: T,
    recap: Prompt,
) -> Result<Approved<T>, Error> {
    let is_yes = session.call.race(hooks.on_confirm(&recap)).await?;
    take_answer(session, is_yes, subject, recap)
}

fn take_answer<T>(session: &Session<'_>, is_yes: bool, subject: T, prompt: Prompt) -> Result<Approved<T>, Error> {
    if !is_yes {
        return Err(Error::declined());
    }
    session.call.emit(Progress::UserConfirmed);
    Ok(Approved { subject, fee_ceiling: prompt.fee_ceiling, credit: prompt.funding, payouts: prompt.payouts })
}

impl Approved<OperationId> {
    /// The approval of a later step of an operation, such as its domain or its handover. It buys no credit.
    ///
    /// An operation is written to the journal only after a yes, so its record is the proof of one.
    pub(crate) fn recorded_in(operation: &Operation, fee_ceiling: &[Coin]) -> Result<Self, Error> {
        if !operation.is_recorded {
            let message = "this needs a change that has not been approved";
            return Err(Error::new(ErrorKind::ApprovalNeeded, message).hint("try again").advise(Advice::RunAgain));
        }
        Ok(Self {
            subject: operation.id.clone(),
            fee_ceiling: fee_ceiling.to_vec(),
            credit: Vec::new(),
            payouts: Vec::new(),
        })
    }

    /// What is left of it after these fees.
    pub(crate) fn after_paying(&self, fees: &[Coin]) -> Self {
        let left =
            |most: &Coin| Coin::new(most.amount.saturating_sub(&Coin::total(fees, &most.denom)), most.denom.clone());
        Self {
            subject: self.subject.clone(),
            fee_ceiling: self.fee_ceiling.iter().map(left).collect(),
            credit: Vec::new(),
            payouts: Vec::new(),
        }
    }
}

impl<T> Approved<T> {
    /// The transaction, unless its fee, its purchase of credit or what it gives to another address is more than was approved.
    pub(crate) fn allow(&self, purpose: TransactionPurpose, quote: Quote) -> Option<ApprovedTransaction> {
        // Which lease may be created is part of the subject, which each flow compares with its latest look.
        let Spending { credit, payouts, new_leases: _, only_ends_leases: _ } = &quote.spending;
        let is_approved = |coin: &Coin| Coin::total(credit, &coin.denom) <= Coin::total(&self.credit, &coin.denom);
        let is_covered = credit.iter().all(is_approved)
            && Payout::are_within(payouts, &self.payouts)
            && fee_is_within(&self.fee_ceiling, &quote.draft.fee);
        is_covered.then(|| ApprovedTransaction { purpose, quote: Box::new(quote) })
    }

    /// The same approval for a later form of its subject, if `covers` finds nothing in that to ask about.
    pub(crate) fn extend_to(self, later: T, covers: impl FnOnce(&T, &T) -> bool) -> Option<Self> {
        covers(&self.subject, &later).then_some(Self { subject: later, ..self })
    }

    pub(crate) fn payouts(&self) -> &[Payout] {
        &self.payouts
    }

    pub(crate) fn fee_ceiling(&self) -> &[Coin] {
        &self.fee_ceiling
    }
}

impl<T> Deref for Approved<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.subject
    }
}

impl ApprovedTransaction {
    pub(super) fn into_parts(self) -> (TransactionPurpose, Quote) {
        (self.purpose, *self.quote)
    }
}

#[cfg(test)]
mod tests {
    use purser_protocol::chain::{Account, Draft, Fee, Message};

    use super::*;
    use crate::money::LimitedSpending;

    fn upwr(amount: u64) -> Vec<Coin> {
        vec![Coin::new(amount, "upwr")]
    }

    fn is_allowed<T>(approved: &Approved<T>, fee: u64, credit: u64) -> bool {
        let half = Message::FundCredit(Coin::new(credit / 2, "upwr"));
        are_messages_allowed(approved, fee, &[half.clone(), half])
    }

    fn are_messages_allowed<T>(approved: &Approved<T>, fee: u64, messages: &[Message]) -> bool {
        let draft = Draft::new(Vec::new(), Fee { coins: upwr(fee), gas: 1 }, Account::new(1, 1));
        let quote = Quote {
            trial: draft.clone(),
            draft,
            height: 1,
            spending: Spending::of(messages),
            limited: LimitedSpending::default(),
        };
        approved.allow(TransactionPurpose::FundCredit, quote).is_some()
    }

    #[test]
    fn an_approval_allows_no_more_fee_or_credit_than_its_prompt_named() {
        let approved =
            Approved { subject: OperationId::new(0), fee_ceiling: upwr(10), credit: upwr(100), payouts: Vec::new() };
        assert!(is_allowed(&approved, 10, 100));
        assert!(!is_allowed(&approved, 11, 100));
        assert!(!is_allowed(&approved, 10, 102));

        let rest = approved.after_paying(&upwr(4));
        assert!(is_allowed(&rest, 6, 0));
        assert!(!is_allowed(&rest, 7, 0));
        assert!(!is_allowed(&rest, 6, 2));
    }

    #[test]
    fn an_approval_gives_only_the_address_that_its_prompt_named_and_no_more() {
        let named = "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta";
        let other = "manifest150rtrmj2f8vl9tem8qpfw36ylw5jg9j2jpg7d3";
        let send = |to: &str, amount: u64| [Message::Send(to.parse().unwrap(), Coin::new(amount, "upwr"))];
        let payouts = Spending::of(&send(named, 5)).payouts;
        let approved = Approved { subject: OperationId::new(0), fee_ceiling: upwr(10), credit: upwr(100), payouts };
        assert!(are_messages_allowed(&approved, 10, &send(named, 5)));
        assert!(!are_messages_allowed(&approved, 10, &send(named, 6)));
        assert!(!are_messages_allowed(&approved, 10, &send(other, 5)));
        let credit = Message::FundCreditOf(named.parse().unwrap(), Coin::new(5, "upwr"));
        assert!(!are_messages_allowed(&approved, 10, &[credit]));
        assert!(!are_messages_allowed(&approved.after_paying(&[]), 10, &send(named, 5)));
    }
}
