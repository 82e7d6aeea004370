//! What a deploy or a restore would do and cost. A plan is a pure function of what is wanted and what was observed.

mod account_readiness;
mod app_leases;
mod backups;
mod claim;
mod durability;
mod funding;
mod image_admission;
mod image_review;
mod items;
mod launchers;
mod limits;
mod manifest_diff;
mod moves;
mod observed;
mod plain_move;
mod prepared;
mod readiness;
mod recap;
mod replacement;
mod restoration;
mod risks;
mod services;
mod snapshot_choice;
mod source;
mod text;
mod undo_mark;
mod update;
mod values;
mod wanted;

pub(crate) use app_leases::{AppLeases, KeptLease, ReplacedLease};
pub(crate) use backups::{RepositoryLook, review_backups};
pub(crate) use durability::journal_warning;
pub(crate) use image_review::{ImageReview, review_image_access, review_images};
pub(crate) use launchers::{fit_launchers, guard_disks, review_launchers};
pub(crate) use limits::check_plan_limits;
pub(crate) use manifest_diff::{image_of, is_same_manifest, manifest_differences, services_of};
pub(crate) use moves::{MoveReview, places_on_disk, plan_arrival, time_to_copy};
pub use observed::{AccountReport, App, CreditReport, LeasedService};
pub(crate) use observed::{
    AppCondition, FailureBudget, FailureOutlook, HELD_BACK, KnownLeaseFacts, LOOK_LASTS, LearntNames, LeaseHoldings,
    LeaseIdentity, LogTail, ProviderReleases, ProviderView, ProviderViewOrFault, Retention, SHOWN_LOG_LINES,
    SWEEP_SECONDS, Snapshot, correct_undone_jobs, describe_failure_count, describe_stopped, find_lease_of_app,
    gather_holdings, identify_leases, known_app_name, last_good_release, list_apps, may_have_launcher,
    name_in_releases, no_release_error, provider_status_of, read_credit_report, read_holdings, read_launcher_report,
    read_learnt_names, read_listing, read_logs, read_provider_releases, read_provider_view, read_retention,
    read_settled_releases, recall_diskless_sizes, remedy_for_held_app, remember_diskless_size, scrub_record,
    scrubber_for, store_learnt_names, take_snapshot, tidy_logs,
};
pub(crate) use observed::{
    FoundAccount, client_of_account, count_leases_of_accounts, find_account, find_accounts, key_of_account,
    read_account_reports,
};
pub(crate) use plain_move::{MoveWishes, PlannedMove};
pub(crate) use prepared::PreparedPlan;
#[cfg(test)]
pub(crate) use restoration::restore_hash;
pub(crate) use restoration::{PlannedRestore, RetainedLease};
pub(crate) use snapshot_choice::{ChosenSnapshots, choose_snapshots, last_snapshots};
pub(crate) use source::{inherit_project, remember_source, review_source};
pub(crate) use undo_mark::UndoMark;
pub(crate) use update::{PlannedUpdate, RECREATED};
pub(crate) use wanted::{WantedApp, WantedImage};
