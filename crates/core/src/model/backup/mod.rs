//! An app's backups: what its spec asks for, the repository that holds them, and the snapshots there.
//!
//! Containers take the snapshots, by `launcher/backup.sh`. The core only creates a repository and reads it.

mod login;
mod record;
mod repository;
mod restic;
mod settings;
mod snapshot;
mod storage;

pub(crate) use login::needs_rclone;
pub(crate) use record::{BackupRecord, MAX_LOCATION_LETTERS, describe_interval, no_backups_error};
pub use repository::{Repositories, Repository, RepositoryError, RepositoryFault};
pub use restic::{RESTIC_IMAGE, Restic, ResticOutput, ResticProgram, ResticRun};
pub(crate) use settings::BackupSettings;
pub use snapshot::{BackupSnapshot, SnapshotId, SnapshotKind, find_snapshot};
pub(crate) use storage::PASSWORD_VARIABLE;
