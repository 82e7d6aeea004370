//! An app's repository, and how a host reaches one.

use std::collections::BTreeMap;

use async_trait::async_trait;
use purser_protocol::Shared;

use super::snapshot::BackupSnapshot;
use crate::model::{
    advice::Advice,
    client::Client,
    error::{Error, ErrorKind},
    secret::{SecretName, SecretValue},
};

/// All that restic needs to open one app's repository.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repository {
    /// As restic names it. It holds no login, and is safe to print.
    pub location: String,
    /// Its password.
    pub password: SecretValue,
    /// The variables that its storage needs.
    pub credentials: BTreeMap<SecretName, SecretValue>,
}

/// A host's way to reach repositories. [`Restic`](super::Restic) is the real one.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Repositories: Shared {
    /// The whole and consistent snapshots, oldest first.
    async fn snapshots(&self, repository: &Repository) -> Result<Vec<BackupSnapshot>, RepositoryError>;

    /// Creates it, unless it exists and opens.
    async fn create(&self, repository: &Repository) -> Result<(), RepositoryError>;

    /// The secrets that the app had when the snapshot was taken.
    async fn secrets(
        &self,
        repository: &Repository,
        snapshot: &BackupSnapshot,
    ) -> Result<BTreeMap<SecretName, SecretValue>, RepositoryError>;

    /// Reads all of the snapshot's data back.
    async fn verify(&self, repository: &Repository, snapshot: &BackupSnapshot) -> Result<(), RepositoryError>;
}

/// Why a repository could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct RepositoryError {
    /// What kind of trouble it is.
    pub fault: RepositoryFault,
    /// A clause that is safe to print.
    pub message: String,
}

/// The kinds of [`RepositoryError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RepositoryFault {
    /// The storage answers, and has no repository there.
    Missing,
    /// There is one, and the password does not open it.
    WrongPassword,
    /// The storage did not answer, refused the request, or gave something unreadable.
    Unreachable,
    /// This host cannot run restic.
    NoProgram,
}

impl RepositoryError {
    /// An error whose message is safe to print.
    pub fn new(fault: RepositoryFault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }
}

impl RepositoryFault {
    pub(crate) fn next_step(self) -> &'static str {
        match self {
            Self::Missing => "check `repository`; if it is right, `purser backup now` creates it for a running app",
            Self::WrongPassword => {
                "use the wallet that made it, or list RESTIC_PASSWORD under `credentials` and give its password"
            }
            Self::Unreachable => {
                "check `repository`, that its bucket exists and has room, and its credentials, which `purser secret \
                 set` changes for a running app"
            }
            Self::NoProgram => {
                "put restic 0.17 or later on PATH, and rclone too for an `sftp:` or `rclone:` repository; a web page \
                 can run neither"
            }
        }
    }
}

impl From<RepositoryError> for Error {
    fn from(error: RepositoryError) -> Self {
        let hint = error.fault.next_step();
        match error.fault {
            RepositoryFault::Missing => Self::new(ErrorKind::Missing, error.message).hint(hint),
            RepositoryFault::WrongPassword | RepositoryFault::NoProgram => Self::invalid(error.message).hint(hint),
            RepositoryFault::Unreachable => {
                Self::new(ErrorKind::QueryFailed, error.message).hint(hint).advise(Advice::RunAgainLater)
            }
        }
    }
}

impl Client {
    pub(crate) fn repositories(&self) -> Result<&dyn Repositories, RepositoryError> {
        self.repositories.as_deref().ok_or_else(|| {
            let message = "the app's backups need restic, which this host cannot run; a web page never can";
            RepositoryError::new(RepositoryFault::NoProgram, message)
        })
    }
}
