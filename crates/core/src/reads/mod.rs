//! Reports on apps, logs, credit and history, and the watch, which makes them unattended.

mod accounts;
mod backups;
mod catalog;
mod credit;
mod doctor;
mod history;
mod inspect;
mod logs;
mod overview;
mod reader;
mod releases;
mod status;
mod survey;
mod watch;

pub(crate) use accounts::{list_statuses_of_accounts, read_own_credit};
pub use backups::{AppBackups, BackupState, BackupStatus};
pub(crate) use backups::{list_backups, repository_of_lease};
pub use catalog::Catalog;
pub(crate) use catalog::read_catalog;
pub(crate) use credit::credit_runs_out_at;
pub use doctor::{Finding, Glance, Report, Severity, Topic};
pub(crate) use doctor::{glance_at_lease, troubleshoot_lease};
pub(crate) use history::read_history;
pub use inspect::{HostedLease, Inspector};
pub use logs::{LogEvent, LogQuery, Logs};
pub(crate) use logs::{follow_logs, read_log_tails};
pub(crate) use overview::list_statuses;
pub use reader::Reader;
pub(crate) use releases::read_releases;
pub use releases::{AppRelease, ReleaseOutcome, Releases};
pub use status::{AppStatus, PublishedPort};
pub(crate) use survey::read_survey;
pub use survey::{AppPhase, Survey, SurveyedApp};
pub(crate) use watch::watch_once;
pub use watch::{WatchEvent, WatchEventKind, WatchHooks, WatchPolicy, WatchReport};
