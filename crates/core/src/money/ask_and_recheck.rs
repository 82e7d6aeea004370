//! The loop of every flow that needs a yes: propose, ask, carry out, and ask again if things changed meanwhile.

use super::approval::Approved;
use crate::model::{Advice, Error, ErrorKind, Session};

/// How often a proposal may change between its approval and its signing.
pub(crate) const MAX_CHANGES: u32 = 20;

/// The three steps that [`ask_and_carry_out`] repeats.
pub(crate) trait WorkToApprove {
    type Proposal;
    type Output;

    /// Looks at how things stand now.
    async fn propose(&mut self) -> Result<Proposed<Self::Proposal, Self::Output>, Error>;

    async fn ask(&mut self, proposal: Self::Proposal) -> Result<Answer<Self::Proposal>, Error>;

    /// Looks again, and does the work if the approval still covers it.
    async fn carry_out(&mut self, approved: Approved<Self::Proposal>) -> Result<CarriedOut<Self::Output>, Error>;
}

pub(crate) enum Proposed<P, T> {
    Ask(P),
    /// Nothing needs approval, and this is the result.
    AlreadySo(T),
}

/// A host's answer. A no is an error.
pub(crate) enum Answer<P> {
    Yes(Approved<P>),
    /// The host has changed what is wanted, which calls for a new proposal.
    Edited,
}

#[must_use]
pub(crate) enum CarriedOut<T> {
    Done(T),
    /// The approval no longer covers the work, which was therefore not done.
    Outdated,
}

impl<T> CarriedOut<T> {
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> CarriedOut<U> {
        match self {
            Self::Done(done) => CarriedOut::Done(convert(done)),
            Self::Outdated => CarriedOut::Outdated,
        }
    }
}

pub(crate) async fn ask_and_carry_out<W: WorkToApprove>(
    session: &Session<'_>,
    work: &mut W,
) -> Result<W::Output, Error> {
    let mut changes = 0;
    while changes < MAX_CHANGES {
        let proposal = match Box::pin(work.propose()).await? {
            Proposed::Ask(proposal) => proposal,
            Proposed::AlreadySo(output) => return Ok(output),
        };
        let Answer::Yes(approved) = work.ask(proposal).await? else { continue };
        match Box::pin(work.carry_out(approved)).await? {
            CarriedOut::Done(output) => return Ok(output),
            CarriedOut::Outdated => {
                session.notice("things changed before this was carried out, so here is the new proposal")
            }
        }
        changes += 1;
    }
    Err(keeps_changing_error())
}

pub(crate) fn keeps_changing_error() -> Error {
    Error::new(ErrorKind::QueryFailed, "the plan keeps changing before it can be signed")
        .hint("try again later")
        .advise(Advice::RunAgainLater)
}
