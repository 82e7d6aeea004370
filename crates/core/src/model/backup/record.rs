//! How a running app is backed up, as its manifest records it among its values.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{
    error::{Error, ErrorKind},
    secret::SecretName,
};

/// Where a repository's location is cut for showing. None that a spec gives is as long.
pub(crate) const MAX_LOCATION_LETTERS: usize = 1000;

/// It has no `Debug` form, since it holds the repository's password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BackupRecord {
    /// The app's own repository, as restic names it.
    pub(crate) location: String,
    /// The app's secrets that restic gets as variables.
    pub(crate) credentials: BTreeSet<SecretName>,
    /// Absent if it is among the credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) password: Option<String>,
    pub(crate) every_seconds: u64,
    pub(crate) keep: u64,
}

pub(crate) fn no_backups_error() -> Error {
    Error::new(ErrorKind::Missing, "the app has no backups")
        .hint("give a service a volume, name a bucket under `x-purser.backup`, and deploy the app")
}

/// As a spec would have it, such as `6h`.
pub(crate) fn describe_interval(seconds: u64) -> String {
    match seconds {
        _ if seconds.is_multiple_of(3600) => format!("{}h", seconds / 3600),
        _ if seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        _ => format!("{seconds}s"),
    }
}
