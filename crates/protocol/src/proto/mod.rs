//! The chain's protobuf messages, as they are on the wire.
//!
//! These follow the chain's schema and grow with it: build them with `..Default::default()`.
#![allow(missing_docs, reason = "the names are the schema's")]

pub mod billing;
pub mod sku;

pub use cosmos_sdk_proto::{
    Any, Timestamp,
    cosmos::{
        self,
        base::{
            query::v1beta1::{PageRequest, PageResponse},
            v1beta1::Coin,
        },
    },
    tendermint,
};

/// Packs a message under its type URL.
pub fn pack<M: prost::Name>(message: &M) -> Any {
    Any { type_url: M::type_url(), value: message.encode_to_vec() }
}
