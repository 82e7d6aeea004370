//! What ending a lease answers.

use std::fmt;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    text::clean_to,
};
use serde::Serialize;

use crate::model::{Error, Receipt, Reconciliation, TransactionPurpose, spec::AppName};

/// A lease that has ended.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CloseResult {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// The state that it ended in.
    pub final_state: LeaseState,
    /// Why our own transaction failed, if the lease ended regardless.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciliation: Option<Reconciliation>,
    /// Its app, if the name is known.
    #[serde(skip)]
    pub name: Option<AppName>,
    /// What ended it.
    #[serde(skip)]
    pub outcome: StopOutcome,
    /// Our transaction, if that ended it.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
    /// The reason that the chain has, if it was found rejected.
    #[serde(skip)]
    pub rejection_reason: Option<String>,
}

/// What ended a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopOutcome {
    /// It was active, and we closed it.
    Stopped,
    /// It was pending, and we cancelled it.
    Cancelled,
    /// It was found ended.
    AlreadyInactive,
}

impl CloseResult {
    pub(super) fn found(lease: &Lease, reconciliation: Option<Reconciliation>) -> Self {
        let reason = if lease.state == LeaseState::Rejected { lease.reason.as_deref() } else { None };
        Self {
            lease_uuid: lease.uuid,
            final_state: lease.state,
            reconciliation,
            name: None,
            outcome: StopOutcome::AlreadyInactive,
            receipt: None,
            rejection_reason: reason.map(|reason| clean_to(reason, 256)),
        }
    }

    /// Gives an error the evidence of this teardown.
    pub(crate) fn attach(&self, error: Error) -> Error {
        error
            .with_lease(self.lease_uuid)
            .with_receipt(self.receipt.clone())
            .with_reconciliation(self.reconciliation.clone())
            .detail("stop_outcome", self.outcome)
            .detail("lease_state", self.final_state)
            .detail("rejection_reason", &self.rejection_reason)
    }
}

impl fmt::Display for CloseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lease {}", self.lease_uuid)?;
        self.name.iter().try_for_each(|name| write!(f, " of {name}"))?;
        match self.outcome {
            StopOutcome::Stopped => write!(f, " is closed"),
            StopOutcome::Cancelled => write!(f, " is cancelled"),
            StopOutcome::AlreadyInactive => write!(f, " is already {}", self.final_state),
        }
    }
}

pub(super) fn ended_by(lease_uuid: LeaseUuid, purpose: TransactionPurpose, receipt: Receipt) -> CloseResult {
    let (outcome, final_state) = match purpose {
        TransactionPurpose::CancelLease => (StopOutcome::Cancelled, LeaseState::Rejected),
        _ => (StopOutcome::Stopped, LeaseState::Closed),
    };
    CloseResult {
        lease_uuid,
        final_state,
        reconciliation: None,
        name: None,
        outcome,
        receipt: Some(receipt),
        rejection_reason: None,
    }
}
