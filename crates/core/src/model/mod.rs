//! The types that every other group shares, the traits that a host implements, and the handles on the world.

mod account;
mod addresses;
mod advice;
mod app_values;
mod backup;
mod client;
mod denoms;
mod deploy_result;
mod error;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod hooks;
mod journal_search;
pub(crate) mod launcher;
mod limits;
mod moving;
mod moving_manifests;
mod network;
mod operation;
mod plan;
mod policy;
mod progress;
mod provider_reasons;
mod recovery;
mod redact;
mod remedy;
mod runway;
#[cfg(test)]
mod sabotage;
mod secret;
pub mod spec;
mod storage;
mod unstartable;
mod usual_deaths;
mod wording;

pub use account::{AccountNeed, AccountStanding};
pub(crate) use addresses::{database_addresses, database_urls, may_speak_http, web_addresses, web_urls};
pub use advice::Advice;
pub(crate) use app_values::{AppAddress, AppValues};
pub(crate) use backup::{
    BackupRecord, BackupSettings, MAX_LOCATION_LETTERS, PASSWORD_VARIABLE, describe_interval, no_backups_error,
};
pub use backup::{
    BackupSnapshot, RESTIC_IMAGE, Repositories, Repository, RepositoryError, RepositoryFault, Restic, ResticOutput,
    ResticProgram, ResticRun, SnapshotId, SnapshotKind, find_snapshot,
};
pub use client::{Abort, BuildDestination, BuildSettings, Interruption, Options, PublicImage, image_repository};
pub(crate) use client::{
    CHAIN_POLL, Call, Client, DeployedImage, FRESH, FredVersions, IMAGE_LABEL, Image, ImageCheck, ImageLookupFailure,
    ImageLookups, ImageRecord, ImageRecordsToWrite, ImageRefusal, LeaseAtProvider, ProviderDeadline, RECENT, Session,
    address_only_session, ask_providers_about_each, quiet_session, read_leases, run_observer,
};
pub use denoms::DenomMap;
pub(crate) use denoms::PWR;
pub use deploy_result::{Action, DeployResult, UpResult};
pub(crate) use error::ErrorCircumstance;
pub use error::{
    Error, ErrorKind, Inclusion, ListedProblem, ProblemKind, Receipt, Reconciliation, Shortfall, Step, Submission,
};
pub use hooks::{DeployHooks, Failure, FlowHooks, Prompt, Verdict};
pub use journal_search::JournalSearch;
pub use launcher::{Derivation, DerivedImage, Restarts};
pub use limits::{LimitKind, Limits};
pub(crate) use moving::{
    Arrival, CALLED_OFF, MOVE_LABEL, MoveMark, MoveSource, SnapshotChoice, SnapshotIds, Volumes, is_pursers_reason,
    reason_of_move_to, successor_in_reason, tag_of_failed_start, tag_of_move_to,
};
pub(crate) use moving_manifests::{
    manifest_awaiting_data, manifest_held_for, manifest_saving_failed_start, manifest_without_move,
};
pub use network::Network;
pub use operation::{OperationId, Outcome, TransactionPurpose};
pub use plan::{
    Cost, Credits, DataFate, Difference, Fees, ItemKind, ManifestValidation, Plan, PlannedItem, PlannedPort,
    PlannedService, Readiness, ReadinessStatus, Remark, RemarkKind, Risk, RiskKind, ServiceData, Sign, SkuQuote,
    Subject, SuggestedAction, Summary, UnestimatedFee,
};
pub(crate) use plan::{STORAGE, describe_differences};
pub use policy::Policy;
pub use progress::{Block, FirstLook, Progress};
pub(crate) use provider_reasons::{
    NO_CREDIT, PULL_FAILED, STORAGE_LOST, cause_remedy, describe_failure, failure_remedy, may_leave_logs,
    rejection_remedy,
};
pub(crate) use recovery::recovery_options;
pub use recovery::{PartialFailure, Recovery, RecoveryOption};
pub use redact::redact;
pub use remedy::Rescue;
pub(crate) use remedy::{
    ASK_LATER, BUY_CREDIT, CHOOSE_SIZE, CLOSE, DEPLOY, MOVE, RESTART, RESTORE, RESUME, Remedy, SEE_LOGS,
};
pub(crate) use runway::{CREDIT_RUNS_OUT, DAY, first_to_run_out, seconds_between};
pub use runway::{CreditLine, describe_credit_ending, describe_runway};
#[cfg(test)]
pub(crate) use sabotage::{Sabotage, named_sequence};
pub use secret::{SecretName, SecretSource, SecretValue};
pub use storage::{Entry, Journal, Lock, ManifestStore, SavedManifest, Scope, Selection, StorageError, StorageFault};
pub(crate) use unstartable::{colliding_replicas, problems_of_manifest};
pub use usual_deaths::remedy_for_log;
pub(crate) use usual_deaths::usual_death;
pub(crate) use wording::{count_of, describe_alternatives, list_briefly};
