//! Approval, limits and the money rule: the one way that a transaction is signed and sent.

mod allowance;
mod approval;
mod ask_and_recheck;
mod consent;
mod failures;
mod limits;
mod lost_journal;
mod quote;
mod send;
mod settle;
mod tally;

pub(crate) use allowance::{fees_short_error, read_account_standing};
pub(crate) use approval::{Approved, ask_for_approval, ask_for_approval_of_plan};
pub(crate) use ask_and_recheck::{
    Answer, CarriedOut, MAX_CHANGES, Proposed, WorkToApprove, ask_and_carry_out, keeps_changing_error,
};
pub(crate) use consent::{
    TransactionNeed, TransactionProposal, ask_and_send, describe_fee, describe_fee_ceiling, send_within,
};
pub(crate) use failures::failed_in_block_error;
pub(crate) use limits::{LimitedSpending, check_limits};
pub(crate) use lost_journal::wait_out_lost_journal;
pub(crate) use quote::{
    EarlySimulation, Quote, WalletState, fee_is_within, fee_with_margin, quote_transaction, quote_transaction_after,
    read_wallet, until_sequence_is_free, wallet_short_error,
};
pub(crate) use send::{
    NextTransaction, TransactionResult, send_transaction, settle_all_transactions, settle_lease_changes,
    settle_leftover_transactions, settle_operation,
};
pub(crate) use tally::read_tally;
