//! What a flow reports as it goes.

use purser_protocol::{
    LeaseUuid, TxHash,
    chain::{LeaseState, Sku},
};
use serde::Serialize;

use super::{
    advice::Advice,
    deploy_result::DeployResult,
    operation::{OperationId, TransactionPurpose},
    plan::Readiness,
};

/// Text for a person to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Block {
    /// Lines that are safe to print.
    pub text: String,
}

/// A step that a flow has reached. In JSON it is tagged by `kind`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Progress {
    /// Several SKUs have the spec's size as their name.
    #[non_exhaustive]
    SkuAmbiguous {
        /// Those SKUs.
        candidates: Vec<Sku>,
    },
    /// The wallet and credit were compared with the plan.
    #[non_exhaustive]
    ReadinessEvaluated {
        /// The verdict.
        readiness: Readiness,
    },
    /// A plan is ready to be shown.
    #[non_exhaustive]
    DeploymentPlanRendered {
        /// Its text.
        block: Block,
    },
    /// The answer was yes.
    UserConfirmed,
    /// A deploy is about to pay for its lease, or to go on with one that exists.
    #[non_exhaustive]
    DeployAppBroadcast {
        /// The lease, if it exists already.
        #[serde(skip_serializing_if = "Option::is_none")]
        lease_uuid: Option<LeaseUuid>,
    },
    /// A transaction is in the journal and on its way to the node.
    #[non_exhaustive]
    TransactionSent {
        /// What it is for.
        purpose: TransactionPurpose,
        /// Its hash.
        transaction_hash: TxHash,
    },
    /// The lease exists.
    #[non_exhaustive]
    LeaseCreated {
        /// Its id.
        lease_uuid: LeaseUuid,
    },
    /// The provider has the manifest.
    #[non_exhaustive]
    ManifestUploaded {
        /// The lease.
        lease_uuid: LeaseUuid,
    },
    /// The first look at the app after its upload.
    #[non_exhaustive]
    DeployResponseClassified {
        /// What it showed.
        outcome: FirstLook,
    },
    /// The app is still starting, after a deploy or a new release. This comes on each change, and otherwise every three seconds.
    #[non_exhaustive]
    PollingForReadiness {
        /// The lease.
        lease_uuid: LeaseUuid,
        /// The count of these events, from 1.
        attempt: u64,
        /// How long the wait has been.
        elapsed_ms: u64,
        /// The lease's state, if it could be read.
        #[serde(skip_serializing_if = "Option::is_none")]
        state: Option<LeaseState>,
        /// The provider's word for the containers.
        #[serde(skip_serializing_if = "Option::is_none")]
        provision_status: Option<String>,
        /// The services that are waited for. A provider reports on a starting app only as a whole, so these are all of
        /// them, until it shows which ones have stopped.
        services: Vec<String>,
    },
    /// A copy of the manifest was saved.
    #[non_exhaustive]
    ManifestSaved {
        /// The lease.
        lease_uuid: LeaseUuid,
        /// Where.
        manifest_path: String,
    },
    /// The lease is active and its app is running.
    #[non_exhaustive]
    AppReadyConfirmed {
        /// The lease.
        lease_uuid: LeaseUuid,
    },
    /// The deploy is done.
    #[non_exhaustive]
    SuccessRendered {
        /// Its result.
        result: DeployResult,
    },
    /// The lease exists but its app is not known to run, and a recovery is about to be asked for.
    #[non_exhaustive]
    PartialSuccessPromptRendered {
        /// What happened, and what is at stake.
        prompt: String,
        /// The lease.
        lease_uuid: LeaseUuid,
    },
    /// An operation that was interrupted is being taken up again.
    #[non_exhaustive]
    Resuming {
        /// Its id.
        operation_id: OperationId,
        /// What it was doing.
        description: String,
    },
    /// The flow is held up.
    #[non_exhaustive]
    Waiting {
        /// What for.
        reason: String,
    },
    /// Something that the user should know, which does not stop the flow.
    #[non_exhaustive]
    Notice {
        /// What it is.
        message: String,
        /// The steps that it names.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        advice: Vec<Advice>,
    },
    /// The call was interrupted before anything was sent.
    Cancelled,
    /// An update, a rollback or a restart is in the journal and on its way to the provider.
    #[non_exhaustive]
    ReleaseRequested {
        /// The lease.
        lease_uuid: LeaseUuid,
    },
}

impl Progress {
    /// A step of a host's own, such as a line from a build. The message must be safe to print.
    #[doc(hidden)]
    pub fn notice(message: String) -> Self {
        Self::Notice { message, advice: Vec::new() }
    }
}

/// What the first look at a new app showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FirstLook {
    /// It is running.
    Active,
    /// It is still starting.
    NeedsWait,
    /// It failed.
    Failed,
}
