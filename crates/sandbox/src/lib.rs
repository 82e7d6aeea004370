//! A local Manifest chain, two Fred providers and a faucet that answer on the real wire protocols.
//!
//! A [`Sandbox`] is an [`Http`](purser_protocol::Http): give it to a client in place of the network. It has
//! no background task. Each request first works out what has happened since the last one, by the clock
//! that it was given, so it runs as well under a [`VirtualClock`] as under the real one.
//!
//! Its containers are simulated. With the `containers` feature, `Sandbox::open_with_engine` runs them for real.
//!
//! It judges requests with its own arithmetic. From the client's crate it takes only message layouts,
//! manifest rules and the plain types in its public functions.
//!
//! # What it serves
//!
//! | Part | Served |
//! |---|---|
//! | JSON-RPC | `status`, `health`, `abci_info`, `abci_query`, `broadcast_tx_sync`, `broadcast_tx_async`, `tx`, `tx_search`, `header`, `block`, `block_results`, `blockchain`, `unconfirmed_txs` and `num_unconfirmed_txs`, in batches of up to 10 |
//! | Queries, at any height | Leases, credit, SKUs, providers, parameters, accounts, balances, allowances, gas prices and simulation |
//! | Messages, signed in direct mode | `MsgSend`, fee grants, and the billing messages of tenants and providers |
//! | Providers | `/health`, `/readyz`, `/workloads`, and a lease's `data`, `status`, `provision`, `connection`, `logs`, `releases`, `restart`, `update` and `restore` |
//! | Faucet | `/status` and `/credit` |
//! | Registries, in process only | The images of [`Sandbox::publish_image`] |
//!
//! # Where it differs from the real programs
//!
//! - There is no REST, gRPC, WebSocket or authz. A provider's `/events` answers 501.
//! - Nobody holds the authority's key, so no message can change the catalog or the parameters.
//! - Gas is a fixed price for each step. Block hashes prove nothing, and there are no staking or reward events.
//! - A simulated start takes no time, unless [`Options::start_time`] is set. A real one takes seconds to minutes.
//! - A failed start's logs come at once, and an invalid update is refused in purser's words, not Fred's.
//! - A stalled node dates all its blocks back, so a lease can seem newer than the last block.
//! - [`Fault::BackendDown`] ends at once. A real provider took about 40 seconds to notice that its backend was back.
//! - After an update's pull has failed, a real Fred v0.13 can call the app `ready` again before its sweep replaces the
//!   old containers. Here the sweep always comes first.

mod chain;
mod clock;
mod controls;
mod error;
mod faucet;
mod fault;
mod fred;
mod front;
mod genesis;
mod history;
mod keys;
mod late;
mod ledger;
mod options;
mod registry;
mod rpc;
mod sandbox;
mod store;
mod time;
mod world;

pub use chain::coins::{MFX, PWR};
pub use clock::VirtualClock;
pub use controls::{NewSku, Size};
pub use error::SandboxError;
pub use fault::{Fault, Injection, Target, UnknownFault};
#[cfg(feature = "containers")]
pub use fred::engine::{Engine, EngineError};
pub use fred::{Fred, Placement, StartFailure};
pub use genesis::built_in_sizes;
pub use history::{DataLoss, DataState, Ending, LossCause, StartCause, StartRecord, Volume};
pub use ledger::{ItemRecord, LeaseRecord, Ledger, TxRecord, TxStatus};
pub use options::Options;
pub use registry::NewImage;
pub use sandbox::Sandbox;

/// How the id of every sandbox chain begins.
pub const CHAIN_ID_PREFIX: &str = "purser-sandbox-";
