//! A snapshot of one service's volumes.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use purser_protocol::text::clean_to;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, ErrorKind};

/// restic's id of a snapshot's data: 64 hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct SnapshotId(String);

impl SnapshotId {
    /// Its first eight digits, which is how restic shows it.
    pub fn short(&self) -> &str {
        &self.0[..8]
    }
}

impl FromStr for SnapshotId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
            true => Ok(Self(text.to_owned())),
            false => Err(Error::invalid("a snapshot's id has 64 hex digits")),
        }
    }
}

impl TryFrom<String> for SnapshotId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Whether the service ran while a snapshot was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SnapshotKind {
    /// It ran, and was frozen or copied by its own tool.
    Live,
    /// It was held, as for a move.
    Cold,
}

/// A whole and consistent copy of one service's volumes. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupSnapshot {
    /// Its id, which plain restic takes too.
    pub id: SnapshotId,
    /// The service.
    pub service: String,
    /// When it was begun, by the provider's clock.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub taken_at: Timestamp,
    /// Whether the service ran meanwhile.
    pub kind: SnapshotKind,
    /// Present if it was asked for. The snapshots that were asked for together share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// The folders that it holds.
    pub paths: Vec<String>,
    /// The size of its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Whether its one folder is stored as `base.tar`, from PostgreSQL's `pg_basebackup`.
    pub is_base_backup: bool,
    /// Names one life of the volumes. A restore begins a new one, and so does a start on empty volumes.
    pub series: String,
    /// The series that this one was restored from, nearest first.
    pub ancestors: Vec<String>,
    /// restic's snapshot that vouches for this one, and holds the app's secrets.
    #[serde(skip)]
    pub(crate) seal: Option<SnapshotId>,
}

impl BackupSnapshot {
    /// One with no folders and no series, for a stand-in for a repository.
    #[doc(hidden)]
    pub fn new(id: SnapshotId, service: impl Into<String>, taken_at: Timestamp, kind: SnapshotKind) -> Self {
        Self {
            id,
            service: service.into(),
            taken_at,
            kind,
            tag: None,
            paths: Vec::new(),
            bytes: None,
            is_base_backup: false,
            series: String::new(),
            ancestors: Vec::new(),
            seal: None,
        }
    }
}

/// The one snapshot whose id starts as the user has typed.
#[doc(hidden)]
pub fn find_snapshot<'a>(snapshots: &'a [BackupSnapshot], typed: &str) -> Result<&'a BackupSnapshot, Error> {
    let start = typed.trim().to_ascii_lowercase();
    let found: Vec<_> = snapshots.iter().filter(|it| start.len() >= 4 && it.id.0.starts_with(&start)).collect();
    let typed = clean_to(typed, 64);
    match found[..] {
        [snapshot] => Ok(snapshot),
        [] => Err(Error::new(ErrorKind::Missing, format!("the app has no snapshot `{typed}`"))
            .hint("give an id that `purser backup ls` lists")),
        _ => Err(Error::invalid(format!("several snapshots start with `{typed}`")).hint("give more of the id")),
    }
}
