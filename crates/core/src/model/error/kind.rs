//! The kinds of failure, and their codes.

use purser_protocol::{
    Coin,
    chain::{LeaseState, Sku},
    manifest::Problem,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{client::Interruption, plan::SuggestedAction, recovery::Recovery};

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, spec or setting is wrong.
    InvalidInput,
    /// The provider would reject the manifest, for these reasons.
    InvalidManifest(Vec<Problem>),
    /// No SKU on offer has this name or id.
    UnknownSize(String),
    /// Several SKUs have this name, and none was chosen.
    AmbiguousSize(String, Vec<Sku>),
    /// The plan cannot go ahead until something is done about the wallet or the size.
    #[non_exhaustive]
    NotReady {
        /// What the wallet lacks.
        shortfalls: Vec<Shortfall>,
        /// What would help.
        actions: Vec<SuggestedAction>,
    },
    /// An open lease of this app is in the way.
    AppExists,
    /// There is no such lease, app or operation.
    Missing,
    /// A read failed.
    QueryFailed,
    /// The node follows another chain than the configured one.
    WrongChain,
    /// The chain would not take the transaction.
    SimulationFailed,
    /// The transaction would cost more than the gas limit or the approval allows.
    FeeTooHigh,
    /// One of the [`Limits`](crate::Limits) forbids it, whoever approves.
    OverLimit,
    /// There is no wallet.
    WalletMissing,
    /// The recovery phrase is not valid.
    InvalidMnemonic,
    /// The wallet could not be opened, or would not sign.
    WalletFailed,
    /// The journal could not be read or written.
    JournalFailed,
    /// The answer was no.
    Declined,
    /// Nobody was there to say yes, or the policy does not cover the plan.
    ApprovalNeeded,
    /// The call was aborted, or ran out of time.
    Interrupted(Interruption),
    /// The transaction was refused, failed in a block or expired.
    TransactionFailed,
    /// The transaction may or may not have happened.
    TransactionUnknown,
    /// The chain does not show what the transaction should have done.
    VerificationFailed,
    /// The lease exists, and this step of starting the app failed.
    Partial(Step),
    /// The lease was created at a higher price than the approved one, so its app was not started.
    PriceChanged,
    /// The lease ended, in this state, before its app was running.
    LeaseEnded(LeaseState),
    /// The app may or may not be running. Inspect the lease; never deploy again on this evidence.
    Unconfirmed,
    /// The deploy did not finish as planned, and this recovery was carried out.
    ///
    /// Its code is `OPERATION_CANCELLED`, and `stop_outcome` in its details says whether a lease was cancelled or closed.
    /// Only `deploy_app` fails with it when the app then runs as it was asked for.
    Recovered(Recovery),
    /// The provider refused an update, a rollback or a restart, or the release failed.
    ReleaseFailed,
    /// The provider has no data to restore, or will not restore it.
    NotRetained,
    /// An image could not be built, holds a secret, or could not be made public.
    BuildFailed,
}

impl ErrorKind {
    /// Whether somebody stopped the flow, as opposed to something going wrong in it.
    pub(crate) fn is_cancellation(&self) -> bool {
        matches!(self, Self::Declined | Self::ApprovalNeeded | Self::Interrupted(_) | Self::Recovered(_))
    }

    /// Whether it is the failure of a request that changes nothing.
    pub(super) fn is_failed_read(&self) -> bool {
        use ErrorKind::*;
        matches!(self, UnknownSize(_) | Missing | QueryFailed | WrongChain | SimulationFailed)
    }

    pub(super) fn code(&self) -> &'static str {
        use ErrorKind::*;
        match self {
            InvalidInput | InvalidManifest(_) | NotReady { .. } | AppExists => "INVALID_CONFIG",
            AmbiguousSize(..) => "SKU_AMBIGUOUS",
            UnknownSize(_) | Missing | QueryFailed => "QUERY_FAILED",
            WrongChain => "RPC_CONNECTION_FAILED",
            SimulationFailed => "SIMULATION_FAILED",
            FeeTooHigh => "GAS_LIMIT_EXCEEDED",
            OverLimit => "LIMIT_EXCEEDED",
            WalletMissing => "WALLET_NOT_CONNECTED",
            InvalidMnemonic => "INVALID_MNEMONIC",
            WalletFailed => "WALLET_CONNECTION_FAILED",
            JournalFailed => "JOURNAL_FAILED",
            Declined | ApprovalNeeded | Interrupted(_) | Recovered(_) => "OPERATION_CANCELLED",
            TransactionFailed | TransactionUnknown | VerificationFailed => "TX_FAILED",
            Partial(_) | PriceChanged | LeaseEnded(_) => "TX_FAILED",
            Unconfirmed => "DEPLOY_READINESS_UNCONFIRMED",
            ReleaseFailed => "RELEASE_FAILED",
            NotRetained => "NOT_RETAINED",
            BuildFailed => "BUILD_FAILED",
        }
    }

    pub(super) fn details(&self) -> Value {
        match self {
            Self::InvalidManifest(problems) => json!({"problems": problems}),
            Self::AmbiguousSize(size, candidates) => {
                json!({"reason": "AMBIGUOUS_SKU_NAME", "size": size, "candidates": candidates})
            }
            Self::NotReady { shortfalls, actions } => json!({"shortfalls": shortfalls, "suggestedActions": actions}),
            Self::ApprovalNeeded => json!({"approval_needed": true}),
            Self::Interrupted(interruption) => json!({"reason": interruption}),
            Self::LeaseEnded(state) => json!({"lease_state": state}),
            Self::Unconfirmed => json!({"readiness_unconfirmed": true}),
            Self::Recovered(choice) => json!({"recovery_outcome": choice}),
            _ => Value::Null,
        }
    }
}

/// What tells apart failures of one kind, where a flow acts on the difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorCircumstance {
    /// The size that is unknown or ambiguous is a service's own or the storage item's, for which no choice is offered.
    SecondarySize,
    /// The lease was cancelled by its tenant, which the chain calls "rejected" too.
    CancelledByTenant,
    /// The size runs no app, so the provider takes no manifest for it.
    BillingOnly,
    /// The provider answered, and an active lease, which takes no upload, still ran nothing.
    ActiveButIdle,
    /// The provider says that the app runs, and the chain does not show its lease as active.
    ChainDisagrees,
    /// The recovery ended with the app running as it was asked for.
    NothingUndone,
}

/// An amount that a wallet needs and does not have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shortfall {
    /// What is needed.
    pub needed: Coin,
    /// What it holds.
    pub held: Coin,
}

/// The steps between a new lease and a running app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Claiming the custom domain.
    SetDomain,
    /// Sending the manifest to the provider.
    Upload,
    /// Waiting for the app.
    Poll,
    /// Moving domains to the running app, and closing the leases that it replaces.
    Handover,
}
