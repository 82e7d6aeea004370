//! What a watch tells.

use jiff::Timestamp;
use purser_protocol::{AccountName, LeaseUuid};
use serde::{Deserialize, Serialize};

use crate::model::{Rescue, spec::AppName};

/// Something that happened, or is wrong. Its text is safe to print, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WatchEvent {
    /// When the pass that found it began.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub at: Timestamp,
    /// What it is.
    pub kind: WatchEventKind,
    /// Whether somebody should act.
    pub needs_person: bool,
    /// One line, with what to do.
    pub message: String,
    /// The account that it is about, in a watch that covers the wallet's accounts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountName>,
    /// The app that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<AppName>,
    /// The lease that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease_uuid: Option<LeaseUuid>,
    /// The command that it calls for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rescue: Option<Rescue>,
}

/// The kinds of [`WatchEvent`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WatchEventKind {
    /// An app is billed, and does not run.
    NotRunning,
    /// An app has been pending or starting for a quarter of an hour.
    SlowStart,
    /// The node, a provider or a repository does not answer, or the node is out of date.
    Unreachable,
    /// Credit is about to run out.
    LowRunway,
    /// Credit that the policy calls for was not bought.
    TopUpFailed,
    /// An interrupted operation could not be finished.
    Unfinished,
    /// An app failed since the last pass, and runs again.
    Crashed,
    /// A lease ended.
    Ended,
    /// An interrupted operation came to its end.
    Resumed,
    /// Credit was bought.
    CreditBought,
    /// An alert is over.
    Resolved,
    /// An app has had more than one open lease for a quarter of an hour, as after a replacement that was cancelled.
    SpareLease,
    /// An app's next failure closes its lease.
    LastFailure,
    /// An app is down, and its provider is about to close its lease. A restart saves it.
    AboutToClose,
    /// An app's last attempt at a snapshot failed, or its repository is gone.
    BackupFailed,
    /// An app's next snapshot is overdue.
    BackupLate,
    /// An account's allowance may not pay for closing its leases.
    LowAllowance,
    /// An account's allowance was refilled.
    AllowanceRefilled,
}

impl WatchEvent {
    pub(super) fn alarm(at: Timestamp, kind: WatchEventKind, message: String) -> Self {
        Self { at, kind, needs_person: true, message, account: None, name: None, lease_uuid: None, rescue: None }
    }

    pub(super) fn note(at: Timestamp, kind: WatchEventKind, message: String) -> Self {
        Self { needs_person: false, ..Self::alarm(at, kind, message) }
    }

    pub(super) fn about(self, lease: LeaseUuid, name: Option<&AppName>) -> Self {
        Self { lease_uuid: Some(lease), name: name.cloned(), ..self }
    }
}
