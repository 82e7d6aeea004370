//! The record of a change that a provider makes to a running lease. It takes no transaction.

use jiff::Timestamp;
use purser_protocol::{Clock, LeaseUuid, provider::IdempotencyKey};
use serde::{Deserialize, Serialize};

use super::operation::{Operation, OperationPurpose};
use crate::model::spec::AppName;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rollout {
    pub(crate) kind: RolloutKind,
    pub(crate) name: Option<AppName>,
    pub(crate) provider_url: String,
    /// What is to run. It holds secrets, so it is emptied when the operation ends.
    pub(crate) manifest: String,
    pub(crate) command: ReleaseCommand,
    /// The command that puts the last good manifest back, once this one has failed.
    pub(crate) undo: Option<ReleaseCommand>,
    /// Whether it does nothing but follow tags, so that the same spec alone does not ask for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_pull: bool,
    /// Whether it is a step of a move. It is then never sent on resuming, since the move must look at both leases first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_step_of_move: bool,
    /// When either command last left in a request that nobody has answered for, and that may still land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unanswered_at: Option<Timestamp>,
    /// What it changes, in lines for the history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) changes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RolloutKind {
    Update,
    Rollback,
    Restart,
}

/// One request for a release, however often it is sent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ReleaseCommand {
    pub(crate) key: IdempotencyKey,
    /// The latest release when it was decided on. Its own is a later one.
    pub(crate) after: u64,
    /// Whether the manifest goes with it, as an update. Otherwise it is a restart.
    pub(crate) sends_manifest: bool,
    /// Whether it was approved while its failure could not have been the lease's last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_spare_failure: bool,
    /// Whether it puts back a manifest that has worked, after a failed update. The manifest is then marked as it is sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_undo: bool,
}

impl Rollout {
    /// The change of the step after which a move's new lease may have the app's last data.
    pub(crate) const START_OF_MOVED_APP: &str = "start the app on its data";

    pub(crate) fn new(
        kind: RolloutKind,
        name: Option<AppName>,
        url: &str,
        manifest: String,
        command: ReleaseCommand,
    ) -> Self {
        Self {
            kind,
            name,
            provider_url: url.to_owned(),
            manifest,
            command,
            undo: None,
            is_pull: false,
            is_step_of_move: false,
            unanswered_at: None,
            changes: Vec::new(),
        }
    }

    /// The operation that carries it out, under the lock of the lease's app.
    pub(crate) fn into_operation(self, clock: &dyn Clock, lock: &str, lease: Option<LeaseUuid>) -> Operation {
        Operation::new(clock, lock, OperationPurpose::Rollout(Box::new(self)), lease)
    }
}

impl ReleaseCommand {
    pub(crate) fn update(clock: &dyn Clock, after: u64) -> Self {
        Self {
            key: IdempotencyKey::new(clock),
            after,
            sends_manifest: true,
            needs_spare_failure: false,
            is_undo: false,
        }
    }
}

impl RolloutKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Update => "update",
            Self::Rollback => "rollback",
            Self::Restart => "restart",
        }
    }

    pub(crate) fn verb(self) -> &'static str {
        if self == Self::Rollback { "roll back" } else { self.noun() }
    }
}
