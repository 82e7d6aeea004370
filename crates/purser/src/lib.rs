//! Deploy container apps on the Manifest Network without paying twice.
//!
//! Every flow is a method of [`Purser`]. A host joins a flow through [`DeployHooks`] or [`FlowHooks`], or
//! passes a [`Policy`]. Nothing is spent unless one of them says yes.

/// The attribute that an implementation of the hooks, or of any other asynchronous trait here, needs.
pub use async_trait::async_trait;
#[cfg(feature = "compose")]
pub use purser_compose as compose;
pub use purser_core::*;
#[cfg(feature = "native")]
pub use purser_native as native;
#[cfg(feature = "native")]
pub use purser_native::load_chain_denom_map;

/// Ids, amounts, keys and the traits through which the flows reach the world.
pub mod protocol {
    pub use purser_protocol::{
        Address, Amount, Clock, Coin, Decimal, Denom, GasPrice, Http, KeySigner, LeaseUuid, LocalImage, LocalImages,
        MetaHash, Method, Mnemonic, ParseError, ProviderUuid, PublicKey, Request, Response, Shared, SignRequest,
        Signed, Signer, SignerAccount, SignerError, SkuUuid, TransportError, TransportFault, Trust, TxHash,
    };

    /// What the chain says of leases, offers and transactions.
    pub mod chain {
        pub use purser_protocol::chain::{BillingUnit, Fee, LeaseState, Provider, Rejection, RejectionKind, Sku};
    }

    /// The rules that providers apply to manifests.
    pub mod manifest {
        pub use purser_protocol::manifest::{Domain, FredCompatibility, FredPolicy, InvalidValue, Problem, validate};
    }
}

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "native"))]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
