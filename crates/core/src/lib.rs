//! Plans, pricing, flows and recovery for deploying on the Manifest Network.
//!
//! Every flow is a method of [`Purser`]. Nothing here opens a file or a socket, or reads the environment.
//!
//! The modules are `model`, `journal`, `money`, `plan`, `flows`, `reads` and `facade`. Each imports only those before
//! it, and by their own paths rather than through the re-exports below. `tests/layering.rs` checks that.

// The same types serve a target with threads and one without.
#![cfg_attr(target_arch = "wasm32", allow(clippy::arc_with_non_send_sync))]

mod facade;
mod flows;
mod journal;
mod model;
mod money;
mod plan;
mod reads;
#[cfg(test)]
mod simulation;

pub use facade::Purser;
pub use flows::{
    AccountResult, AppSecret, BackupResult, CloseResult, DomainArgs, DomainHolder, DomainResult, DomainState,
    FaucetResult, FundResult, ReleaseResult, Resumed, SecretResult, StopOutcome,
};
pub use journal::{HistoryEntry, HistoryTransaction, MemoryJournal, TransactionOutcome};
#[cfg(any(test, fuzzing))]
pub use model::fuzzing::{fuzz_log, fuzz_manifest};
pub use model::{
    Abort, Action, Advice, Block, Cost, CreditLine, Credits, DataFate, DenomMap, DeployHooks, DeployResult, Difference,
    Entry, Error, ErrorKind, Failure, Fees, FirstLook, FlowHooks, Inclusion, Interruption, ItemKind, Journal,
    LimitKind, Limits, ListedProblem, Lock, ManifestStore, ManifestValidation, Network, OperationId, Options, Outcome,
    PartialFailure, Plan, PlannedItem, PlannedPort, PlannedService, Policy, ProblemKind, Progress, Prompt, Readiness,
    ReadinessStatus, Receipt, Reconciliation, Recovery, RecoveryOption, Remark, RemarkKind, Rescue, Restarts, Risk,
    RiskKind, SavedManifest, Scope, SecretName, SecretValue, Selection, ServiceData, Shortfall, Sign, SkuQuote, Step,
    StorageError, StorageFault, Subject, Submission, SuggestedAction, Summary, TransactionPurpose, UnestimatedFee,
    UpResult, Verdict, describe_credit_ending, describe_runway, redact, remedy_for_log, spec,
};
pub use model::{AccountNeed, AccountStanding, JournalSearch};
pub use model::{
    BackupSnapshot, RESTIC_IMAGE, Repositories, Repository, RepositoryError, RepositoryFault, Restic, ResticOutput,
    ResticProgram, ResticRun, SnapshotId, SnapshotKind, find_snapshot,
};
#[doc(hidden)]
pub use model::{
    BuildDestination, BuildSettings, Derivation, DerivedImage, PublicImage, SecretSource, image_repository,
};
pub use plan::{AccountReport, App, CreditReport, LeasedService};
pub use reads::{
    AppBackups, AppRelease, AppStatus, BackupState, BackupStatus, Catalog, Finding, Glance, HostedLease, Inspector,
    LogEvent, LogQuery, Logs, PublishedPort, Reader, ReleaseOutcome, Releases, Report, Severity, Topic, WatchEvent,
    WatchEventKind, WatchHooks, WatchPolicy, WatchReport,
};
#[doc(hidden)]
pub use reads::{AppPhase, Survey, SurveyedApp};
