//! Switches that break a rule, to show that the simulation notices. Only test builds have them.

use std::cell::Cell;

use purser_protocol::chain::ChainError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sabotage {
    SendBeforeWriting,
    TakeNotFoundAsProof,
    TrustRefusedResend,
    AdoptNamedSequence,
    CloseWithoutWaiting,
    ForgetHandoverOnResume,
    LeaveFailedManifest,
    OverlookBuriedUpdate,
    TrustAnOldDecision,
    SpendTheLastFailure,
    StartBesideOldLease,
    StartBeforeRestore,
}

thread_local! {
    /// A simulation never leaves its thread, so tests that run beside it are not affected.
    static CURRENT: Cell<Option<Sabotage>> = const { Cell::new(None) };
}

impl Sabotage {
    pub(crate) fn is_on(self) -> bool {
        CURRENT.get() == Some(self)
    }

    pub(crate) fn during<T>(self, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self));
        let outcome = work();
        CURRENT.set(None);
        outcome
    }
}

/// The N of "account sequence mismatch, expected N, got M".
pub(crate) fn named_sequence(error: &ChainError) -> Option<u64> {
    error.to_string().split_once("expected ")?.1.split_once(',')?.0.parse().ok()
}
