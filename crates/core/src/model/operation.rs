//! What an operation is called, how it can end, and what its transactions are for.

use std::fmt;

use purser_protocol::text::clean;
use serde::{Deserialize, Serialize};

/// Names an operation in the journal. Each of its transactions carries it in the memo.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(transparent)]
pub struct OperationId(String);

impl OperationId {
    pub(crate) fn new(random: u64) -> Self {
        Self(format!("{:012x}", random >> 16))
    }

    pub(crate) fn memo(&self) -> String {
        format!("purser {}", self.0)
    }
}

impl From<&str> for OperationId {
    fn from(text: &str) -> Self {
        Self(clean(text).to_lowercase())
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It did what was approved.
    Done,
    /// It failed.
    Failed,
    /// It was stopped, or ended by a recovery or a later operation.
    Cancelled,
    /// It was interrupted, and its transaction is proven not to have taken effect.
    Dropped,
    /// The user gave up on learning what became of it.
    Abandoned,
}

/// What a transaction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TransactionPurpose {
    /// Creating a lease, and buying any credit that its plan included.
    CreateLease,
    /// Setting or clearing a domain.
    SetItemCustomDomain,
    /// Ending an active lease.
    CloseLease,
    /// Ending a pending lease.
    CancelLease,
    /// Buying credit.
    FundCredit,
    /// Giving a new lease the domains of the one that it replaces or restores.
    MoveDomain,
    /// Ending the leases whose successor runs.
    EndReplacedLease,
    /// Sending tokens.
    SendTokens,
    /// Giving an account credit or allowance.
    FundAccount,
    /// Paying for the end of an account's leases, or revoking its allowance.
    CloseAccount,
}

impl TransactionPurpose {
    pub(crate) fn is_handover(self) -> bool {
        matches!(self, Self::MoveDomain | Self::EndReplacedLease)
    }

    pub(crate) fn changes_an_existing_lease(self) -> bool {
        match self {
            Self::CreateLease | Self::FundCredit => false,
            Self::SendTokens | Self::FundAccount | Self::CloseAccount => false,
            Self::SetItemCustomDomain | Self::CloseLease | Self::CancelLease => true,
            Self::MoveDomain | Self::EndReplacedLease => true,
        }
    }

    /// Whether it ends the lease of its own operation.
    pub(crate) fn is_teardown(self) -> bool {
        matches!(self, Self::CancelLease | Self::CloseLease)
    }
}
