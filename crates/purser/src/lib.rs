//! Deploy container apps on the Manifest Network without paying twice.
//!
//! Every flow is a method of [`Purser`]. A host joins a flow through [`DeployHooks`] or [`FlowHooks`], or
//! passes a [`Policy`]. Nothing is spent unless one of them says yes.
//!
//! This deploys an app on a sandbox in memory, from the crate `purser-sandbox`, where the money is play money.
//! For a public network, pass [`Network::testnet`], `native::GuardedHttp` and `native::SqliteJournal` instead.
//!
//! ```
//! use std::sync::Arc;
//!
//! use purser::{Action, DenomMap, MemoryJournal, Network, Options, Policy, Purser, protocol::KeySigner, spec::AppSpec};
//! use purser_sandbox::Sandbox;
//!
//! # #[cfg(not(feature = "native"))]
//! # fn main() {}
//! # #[cfg(feature = "native")]
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let (clock, denoms) = (Arc::new(purser::native::SystemClock), DenomMap::manifest());
//!     let sandbox = Sandbox::in_memory(clock.clone(), Default::default());
//!     let wallet = sandbox.add_wallet(&[denoms.parse("10PWR")?], &[])?;
//!     let network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
//!     let purser = Purser::new(network, Arc::new(sandbox), clock, Arc::new(MemoryJournal::default()))
//!         .with_signer(Arc::new(KeySigner::from_mnemonic(&wallet, "manifest")?));
//!
//!     let spec = AppSpec::single("nginxinc/nginx-unprivileged:1.27", 8080, "docker-nano")?;
//!     let (policy, options) = (Policy::approve().fund_up_to(denoms.parse("1PWR")?), Options::default());
//!     let up = purser.up("hello".parse()?, spec.clone(), &policy, &options).await?;
//!     assert_eq!(up.action, Action::Created);
//!     println!("hello runs at {}", up.result.urls.join(", "));
//!
//!     // The same call again finds the app, and pays for nothing.
//!     let again = purser.up("hello".parse()?, spec, &policy, &options).await?;
//!     assert_eq!((again.action, again.result.lease_uuid), (Action::Unchanged, up.result.lease_uuid));
//!     Ok(())
//! }
//! ```
//!
//! Without its default features the crate builds for `wasm32-unknown-unknown`. The host then implements
//! [`protocol::Http`], [`protocol::Clock`] and [`Journal`], and must itself keep a request that is marked
//! [`protocol::Trust::Untrusted`] from private addresses.
//!
//! What these pages show keeps working in later releases. The crates that this one is made of have more public
//! items, for one another, and those can change.

/// The attribute that an implementation of the hooks, or of any other asynchronous trait here, needs.
pub use async_trait::async_trait;
pub use purser_core::{
    Abort, AccountNeed, AccountReport, AccountResult, AccountStanding, Action, Advice, App, AppBackups, AppRelease,
    AppSecret, AppStatus, BackupResult, BackupSnapshot, BackupState, BackupStatus, Block, Catalog, CloseResult, Cost,
    CreditLine, CreditReport, Credits, DataFate, DenomMap, DeployHooks, DeployResult, Difference, DomainArgs,
    DomainHolder, DomainResult, DomainState, Entry, Error, ErrorKind, Failure, FaucetResult, Fees, Finding, FirstLook,
    FlowHooks, FundResult, HistoryEntry, HistoryTransaction, Inclusion, Interruption, ItemKind, Journal, LeasedService,
    LimitKind, Limits, ListedProblem, Lock, LogEvent, LogQuery, Logs, ManifestStore, ManifestValidation, MemoryJournal,
    Network, OperationId, Options, Outcome, PartialFailure, Plan, PlannedItem, PlannedPort, PlannedService, Policy,
    ProblemKind, Progress, Prompt, PublishedPort, Purser, Readiness, ReadinessStatus, Receipt, Reconciliation,
    Recovery, RecoveryOption, ReleaseOutcome, ReleaseResult, Releases, Remark, RemarkKind, Report, Repositories,
    Repository, RepositoryError, RepositoryFault, Rescue, Restarts, Restic, ResticOutput, ResticProgram, ResticRun,
    Resumed, Risk, RiskKind, SavedManifest, Scope, SecretName, SecretResult, SecretValue, Selection, ServiceData,
    Severity, Shortfall, Sign, SkuQuote, SnapshotId, SnapshotKind, Step, StopOutcome, StorageError, StorageFault,
    Subject, Submission, SuggestedAction, Summary, Topic, TransactionOutcome, TransactionPurpose, UnestimatedFee,
    UpResult, Verdict, WatchEvent, WatchEventKind, WatchHooks, WatchPolicy, WatchReport, redact,
};
#[cfg(feature = "native")]
pub use purser_native::load_chain_denom_map;

/// What to deploy, and what is wrong with it.
pub mod spec {
    pub use purser_core::spec::{
        APP_LABEL, AppName, AppSpec, Finding, Origin, Position, Severity, SpecError, SpecProblem, SpecText,
    };
}

/// Reading Compose files and app specs from disk.
#[cfg(feature = "compose")]
pub mod compose {
    pub use purser_compose::{Format, Loaded, Request, load};
}

/// Guarded HTTP, wallet files, the SQLite journal and saved manifests.
#[cfg(feature = "native")]
pub mod native {
    pub use purser_native::{
        GuardedHttp, GuardedHttpBuilder, HttpSettingError, Keyfile, KeyfileError, LazySigner, ManifestFolder, Proxy,
        Resolver, ResticCommand, SetAside, SqliteJournal, SystemClock, generate_mnemonic, load_chain_denom_map,
    };
}

/// Ids, amounts, keys and the traits through which the flows reach the world.
pub mod protocol {
    pub use purser_protocol::{
        AccountKey, AccountName, Address, Amount, Clock, Coin, Decimal, Denom, GasPrice, Http, KeySigner, LeaseUuid,
        LocalImage, LocalImages, MetaHash, Method, Mnemonic, ParseError, ProviderUuid, PublicKey, Request, Response,
        Shared, SignRequest, Signed, Signer, SignerAccount, SignerError, SkuUuid, Sponsor, TransportError,
        TransportFault, Trust, TxHash,
    };

    /// What the chain says of leases, offers and transactions.
    pub mod chain {
        pub use purser_protocol::chain::{
            BillingUnit, Fee, LeaseState, Payout, PayoutKind, Provider, Rejection, RejectionKind, Sku,
        };
    }

    /// The rules that providers apply to manifests.
    pub mod manifest {
        pub use purser_protocol::manifest::{Domain, FredCompatibility, FredPolicy, InvalidValue, Problem, validate};
    }
}

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "native"))]
#[doc = include_str!("../../../docs/guides/library.md")]
struct Manual;
