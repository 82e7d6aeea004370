//! Clients for the Manifest chain and Fred providers, keys and manifest rules.
//!
//! Nothing here opens a file or a socket, or reads the environment: the world is reached through
//! [`Http`], [`Clock`] and [`Signer`]. Programs should depend on the `purser` crate, which re-exports
//! the supported part of this one.

mod account;
mod address;
mod amount;
pub mod chain;
mod clock;
pub mod guard;
mod http;
mod ids;
mod keys;
mod local_images;
pub mod manifest;
pub mod proto;
pub mod provider;
pub mod retry;
pub mod secrets;
pub mod text;

pub use account::{AccountKey, AccountName, Sponsor};
pub use address::Address;
pub use amount::{Amount, Coin, Decimal, Denom, GasPrice};
pub use clock::Clock;
pub use http::{Http, Method, Request, Response, TransportError, TransportFault, Trust};
pub use ids::{LeaseUuid, MetaHash, ParseError, ProviderUuid, SkuUuid, TxHash};
pub use keys::{KeySigner, Mnemonic, PublicKey, SignRequest, Signed, Signer, SignerAccount, SignerError};
pub use local_images::{ImageStart, LocalImage, LocalImages};

/// `Send + Sync` natively, and nothing on WebAssembly, where hosts hold JavaScript values.
#[cfg(not(target_arch = "wasm32"))]
pub trait Shared: Send + Sync {}
#[cfg(not(target_arch = "wasm32"))]
impl<T: Send + Sync + ?Sized> Shared for T {}

/// `Send + Sync` natively, and nothing on WebAssembly, where hosts hold JavaScript values.
#[cfg(target_arch = "wasm32")]
pub trait Shared {}
#[cfg(target_arch = "wasm32")]
impl<T: ?Sized> Shared for T {}
