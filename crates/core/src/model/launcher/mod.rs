//! The launcher: a shell script that a container starts with, since a provider has no way to upload or run anything.
//!
//! A manifest passes through two forms. The *plain* one is made from the spec alone, and holds what the service wishes
//! for in variables of purser's own. The *wrapped* one also needs the image: it has the script as its `command`, and
//! keeps what it replaced. Providers get the wrapped form, and plans compare plain ones. So a new script, or a derived
//! image, is no change to an app.

mod backing_up;
mod backup_report;
mod carried_files;
mod derivation;
mod editing;
mod fitting;
mod image_tools;
mod job_report;
mod placement;
mod restart_report;
mod shell;
mod steps;
mod supervision;
#[cfg(test)]
mod tests;
mod wishes;
mod wrapping;

pub(crate) use backing_up::{SnapshotSource, backed_up_volumes, data_volumes, volumes_with_data};
pub(crate) use backup_report::{TaskReport, last_failed_prune, last_failed_snapshot};
pub(crate) use carried_files::CarriedFiles;
pub use carried_files::{MAX_FILES, written_file};
pub use derivation::{Derivation, DerivedImage};
pub(crate) use editing::edit_launched_manifest;
pub(crate) use fitting::{FitChoices, Fitting, ServiceLaunch};
pub(crate) use job_report::{FailedJob, Refusal, may_refuse, runs_jobs, shows_every_job};
pub(crate) use placement::is_under;
pub use restart_report::Restarts;
pub(crate) use steps::HELD_LINE;
pub(crate) use wishes::{InlineJob, JobSettings, Wishes, is_launcher_variable};
pub(crate) use wrapping::{derived_images_in, has_launcher, services_in, services_with_launcher, unwrapped, wrapped};
