//! What is said of a transaction that did not take effect, and of what it cost.

use purser_protocol::chain::{Rejection, RejectionKind};

use super::allowance::{advise_on_funds, describe_rejection};
use crate::{
    journal::{TransactionAttempt, TransactionFate},
    model::{Advice, Error, ErrorKind, Session},
};

pub(crate) fn failed_in_block_error(session: &Session<'_>, attempt: &TransactionAttempt) -> Error {
    let TransactionFate::Failed { height, rejection, fee_paid } = &attempt.fate else {
        return if attempt.may_count() { without_effect(attempt) } else { never_landed_error(attempt) };
    };
    let cost = match fee_paid {
        true => format!("Only its fee of {} was spent.", session.network.denoms.format_all(&attempt.fee.coins)),
        false => "It cost nothing.".to_owned(),
    };
    let message =
        format!("transaction {} failed in block {height}: {}", attempt.hash, describe_rejection(session, rejection));
    let error = Error::new(ErrorKind::TransactionFailed, message)
        .note(cost)
        .with_submission(attempt.submission())
        .caused_by(rejection.clone());
    if session.sponsor().is_some() { advise_on_funds(session, rejection.kind(), error) } else { error }
}

pub(super) fn refused_error(session: &Session<'_>, rejection: Rejection) -> Error {
    let message = format!("the node refused the transaction: {}", describe_rejection(session, &rejection));
    let error = Error::new(ErrorKind::TransactionFailed, message).note("It cost nothing.");
    match rejection.kind() {
        RejectionKind::FeeTooLow => error.hint("raise the gas price: this node wants more").advise(Advice::SetGasPrice),
        kind => advise_on_funds(session, kind, error),
    }
    .caused_by(rejection)
}

pub(super) fn never_landed_error(attempt: &TransactionAttempt) -> Error {
    let message = format!("transaction {} never reached a block, and no longer can", attempt.hash);
    Error::new(ErrorKind::TransactionFailed, message)
        .note("It cost nothing.")
        .with_submission(attempt.submission())
        .hint("try again, or use another node")
        .advise(Advice::RunAgain)
        .advise(Advice::UseAnotherNode)
}

fn without_effect(attempt: &TransactionAttempt) -> Error {
    let message = format!("the chain shows no effect of transaction {}, which can no longer land", attempt.hash);
    Error::new(ErrorKind::TransactionFailed, message)
        .note("The node cannot show whether it cost its fee.")
        .with_submission(attempt.submission())
        .hint("try again")
        .advise(Advice::RunAgain)
}

pub(super) fn crowded_out_error() -> Error {
    Error::new(ErrorKind::TransactionFailed, "another client keeps using this wallet's next sequence number")
        .hint("try again when its transactions are done")
        .advise(Advice::RunAgainLater)
}
