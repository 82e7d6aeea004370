//! Plans, pricing, flows and recovery for deploying on the Manifest Network.
//!
//! Every flow is a method of [`Purser`]. Nothing here opens a file or a socket, or reads the environment.

// The same types serve a target with threads and one without.
#![cfg_attr(target_arch = "wasm32", allow(clippy::arc_with_non_send_sync))]

mod addresses;
mod advice;
mod apps;
mod call;
mod catalog;
mod client;
mod close;
mod credit;
mod denoms;
mod deploy;
mod doctor;
mod domain;
mod error;
mod failure_budget;
mod flow;
mod fred_version;
mod history;
mod holdings;
mod hooks;
mod identity;
mod images;
mod inspect;
mod limits;
mod logs;
mod maintenance;
mod memo;
mod memory_journal;
mod money;
mod network;
mod overview;
mod patience;
mod plan;
mod policy;
mod progress;
mod reachability;
mod reader;
mod readiness_reporter;
mod records;
mod redact;
mod releases;
mod remedy;
mod resume;
mod retention;
mod runway;
mod session;
#[cfg(test)]
mod simulation;
mod snapshot;
pub mod spec;
mod stale_node;
mod status;
mod storage;
mod view;
mod watch;

pub use advice::Advice;
pub use apps::{App, LeasedService};
pub use call::{Abort, Interruption, Options};
pub use catalog::{Catalog, FaucetResult};
pub use client::Purser;
pub use close::{CloseResult, StopOutcome};
pub use credit::{CreditReport, FundResult};
pub use denoms::DenomMap;
pub use deploy::{Action, DeployResult, PartialFailure, Recovery, RecoveryOption, UpResult};
pub use doctor::{Finding, Report, Severity, Topic, remedy_for_log};
pub use domain::{DomainArgs, DomainHolder, DomainResult, DomainState};
pub use error::{
    Error, ErrorKind, Inclusion, ListedProblem, ProblemKind, Receipt, Reconciliation, Shortfall, Step, Submission,
};
pub use history::{HistoryEntry, HistoryTransaction, TransactionOutcome};
pub use hooks::{DeployHooks, Failure, FlowHooks, Prompt, Verdict};
pub use inspect::{HostedLease, Inspector};
pub use limits::{LimitKind, Limits};
pub use logs::{LogEvent, LogQuery, Logs};
pub use maintenance::ReleaseResult;
pub use memory_journal::MemoryJournal;
pub use network::Network;
pub use plan::{
    Cost, Credits, DataFate, Difference, Fees, ItemKind, ManifestValidation, Plan, PlannedItem, PlannedPort,
    PlannedService, Readiness, ReadinessStatus, Remark, RemarkKind, Risk, RiskKind, ServiceData, Sign, SkuQuote,
    Subject, SuggestedAction, Summary, UnestimatedFee,
};
pub use policy::Policy;
pub use progress::{Block, FirstLook, Progress};
pub use reader::{Glance, Reader};
pub use records::{OperationId, Outcome, TransactionPurpose};
pub use redact::redact;
pub use releases::{AppRelease, ReleaseOutcome, Releases};
pub use resume::Resumed;
pub use runway::{CreditLine, describe_credit_ending, describe_runway};
pub use status::{AppStatus, PublishedPort, Rescue};
pub use storage::{Entry, Journal, Lock, ManifestStore, SavedManifest, Scope, Selection, StorageError, StorageFault};
pub use watch::{WatchEvent, WatchEventKind, WatchHooks, WatchPolicy, WatchReport};
