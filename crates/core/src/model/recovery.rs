//! What a host is told of a deploy that stopped halfway, and the ways out that it is offered.

use std::str::FromStr;

use purser_protocol::{Coin, LeaseUuid, chain::LeaseState, manifest::Domain, text::clean};
use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Step};

/// A way out of a partial success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Recovery {
    /// Claim the domain again and carry on to an ordinary result.
    RetrySetDomain,
    /// Keep the lease and start its app, without a domain that is not yet set.
    SalvageWithoutDomain,
    /// End the lease. It is offered while the lease is pending.
    CancelLease,
    /// End the lease, and destroy its data.
    CloseLease,
}

impl Recovery {
    pub(crate) fn ends_the_lease(self) -> bool {
        matches!(self, Self::CancelLease | Self::CloseLease)
    }
}

impl FromStr for Recovery {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        serde_json::from_value(id.into())
            .map_err(|_| Error::new(ErrorKind::TransactionFailed, format!("`{}` is not a recovery", clean(id))))
    }
}

/// A [`Recovery`] as it is offered to a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecoveryOption {
    /// The choice.
    pub id: Recovery,
    /// A few words for it.
    pub label: String,
    /// What it does.
    pub description: String,
}

/// A deploy that got its lease and then stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "outcome", rename = "partially_succeeded", rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartialFailure {
    /// The lease.
    pub lease_uuid: LeaseUuid,
    /// The domain that the spec asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_custom_domain: Option<Domain>,
    /// What went wrong, what is paid for and whether an app can be running.
    pub reason: String,
    /// The step that failed.
    #[serde(skip)]
    pub step: Step,
    /// Whether ending the lease could destroy a healthy app.
    #[serde(skip)]
    pub may_be_running: bool,
    /// Whether the lease has run before this call, and ending it could destroy data.
    #[serde(skip)]
    pub may_hold_data: bool,
    /// The fee that created the lease. Empty if its transaction is not known.
    #[serde(skip)]
    pub fee_paid: Vec<Coin>,
    /// The credit that was bought with the lease.
    #[serde(skip)]
    pub credit_bought: Vec<Coin>,
    /// What the lease costs in 30 days while it is active. Empty if a price is not known.
    #[serde(skip)]
    pub cost_per_month: Vec<Coin>,
    /// An ample estimate of the fee of a recovery that sends a transaction, if the node answered.
    #[serde(skip)]
    pub next_fee: Option<Coin>,
}

pub(crate) fn recovery_options(step: Step, state: Option<LeaseState>) -> Vec<RecoveryOption> {
    let option = |id, label: &str, description: &str| RecoveryOption {
        id,
        label: label.into(),
        description: description.into(),
    };
    let (label, description) = match step {
        Step::SetDomain => ("Run without the domain", "Upload the manifest and start the app; set the domain later."),
        Step::Upload => ("Try the upload again", "Keep the lease, upload the manifest and start the app."),
        Step::Poll | Step::Handover => ("Keep the lease", "Leave it as it is. It is billed while it is active."),
    };
    let retry = (step == Step::SetDomain)
        .then(|| option(Recovery::RetrySetDomain, "Try the domain again", "Pay one more fee, then start the app."));
    let unbilled =
        "Pay one more fee to end it before it is billed. If it starts meanwhile, it is closed, with its data.";
    let cancel =
        (state == Some(LeaseState::Pending)).then(|| option(Recovery::CancelLease, "Cancel the lease", unbilled));
    let close = option(Recovery::CloseLease, "Close the lease", "Pay one more fee to end it for good, with its data.");
    [retry, Some(option(Recovery::SalvageWithoutDomain, label, description)), cancel, Some(close)]
        .into_iter()
        .flatten()
        .collect()
}
