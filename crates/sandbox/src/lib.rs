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
