//! What the chain, the providers and the journal show of a wallet and its apps. Nothing here changes an app.

mod accounts;
mod apps;
mod credit;
mod diskless;
mod failure_budget;
mod held;
mod holdings;
mod identity;
mod launcher_report;
mod log_tail;
mod move_state;
mod provider_view;
mod release_stakes;
mod releases;
mod retention;
mod secrets;
mod snapshot;

pub use accounts::AccountReport;
pub(crate) use accounts::{
    FoundAccount, client_of_account, count_leases_of_accounts, find_account, find_accounts, key_of_account,
    read_account_reports,
};
pub use apps::{App, LeasedService};
pub(crate) use apps::{find_lease_of_app, known_app_name, list_apps, read_listing};
pub use credit::CreditReport;
pub(crate) use credit::read_credit_report;
pub(crate) use diskless::{recall_diskless_sizes, remember_diskless_size};
pub(crate) use failure_budget::{FailureBudget, FailureOutlook, SWEEP_SECONDS, describe_failure_count};
pub(crate) use held::{HELD_BACK, remedy_for_held_app};
pub(crate) use holdings::{KnownLeaseFacts, LeaseHoldings, carried_data, gather_holdings, read_holdings};
pub(crate) use identity::{
    LearntNames, LeaseIdentity, identify_leases, name_in_releases, read_learnt_names, store_learnt_names,
};
pub(crate) use launcher_report::{may_have_launcher, read_launcher_report};
pub(crate) use log_tail::{LogTail, SHOWN_LOG_LINES, read_logs, tidy_logs};
pub(crate) use provider_view::{
    AppCondition, ProviderView, ProviderViewOrFault, describe_stopped, provider_status_of, read_provider_view,
};
pub(crate) use releases::{
    ProviderReleases, correct_undone_jobs, last_good_release, no_release_error, read_provider_releases,
    read_settled_releases,
};
pub(crate) use retention::{Retention, read_retention};
pub(crate) use secrets::{scrub_record, scrubber_for};
pub(crate) use snapshot::{LOOK_LASTS, Snapshot, take_snapshot};
