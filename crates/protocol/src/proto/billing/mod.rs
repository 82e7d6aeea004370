//! Package `liftedinit.billing.v1`.

mod msg;
mod query;

pub use msg::*;
use prost::{Enumeration, Message};
pub use query::*;

use super::{Coin, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum LeaseState {
    Unspecified = 0,
    Pending = 1,
    Active = 2,
    Closed = 3,
    Rejected = 4,
    Expired = 5,
}

#[derive(Clone, PartialEq, Message)]
pub struct Lease {
    #[prost(string, tag = "1")]
    pub uuid: String,
    #[prost(string, tag = "2")]
    pub tenant: String,
    #[prost(string, tag = "3")]
    pub provider_uuid: String,
    #[prost(message, repeated, tag = "4")]
    pub items: Vec<LeaseItem>,
    #[prost(enumeration = "LeaseState", tag = "5")]
    pub state: i32,
    #[prost(message, optional, tag = "6")]
    pub created_at: Option<Timestamp>,
    #[prost(message, optional, tag = "7")]
    pub closed_at: Option<Timestamp>,
    #[prost(message, optional, tag = "8")]
    pub last_settled_at: Option<Timestamp>,
    #[prost(message, optional, tag = "9")]
    pub acknowledged_at: Option<Timestamp>,
    #[prost(message, optional, tag = "10")]
    pub rejected_at: Option<Timestamp>,
    #[prost(string, tag = "11")]
    pub rejection_reason: String,
    #[prost(message, optional, tag = "12")]
    pub expired_at: Option<Timestamp>,
    #[prost(string, tag = "13")]
    pub closure_reason: String,
    #[prost(bytes = "vec", tag = "14")]
    pub meta_hash: Vec<u8>,
    #[prost(uint64, tag = "15")]
    pub min_lease_duration_at_creation: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct LeaseItem {
    #[prost(string, tag = "1")]
    pub sku_uuid: String,
    #[prost(uint64, tag = "2")]
    pub quantity: u64,
    #[prost(message, optional, tag = "3")]
    pub locked_price: Option<Coin>,
    #[prost(string, tag = "4")]
    pub service_name: String,
    #[prost(string, tag = "5")]
    pub custom_domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct LeaseItemInput {
    #[prost(string, tag = "1")]
    pub sku_uuid: String,
    #[prost(uint64, tag = "2")]
    pub quantity: u64,
    #[prost(string, tag = "3")]
    pub service_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreditAccount {
    #[prost(string, tag = "1")]
    pub tenant: String,
    #[prost(string, tag = "2")]
    pub credit_address: String,
    #[prost(uint64, tag = "3")]
    pub active_lease_count: u64,
    #[prost(uint64, tag = "4")]
    pub pending_lease_count: u64,
    #[prost(message, repeated, tag = "5")]
    pub reserved_amounts: Vec<Coin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Params {
    #[prost(uint64, tag = "1")]
    pub max_leases_per_tenant: u64,
    #[prost(string, repeated, tag = "2")]
    pub allowed_list: Vec<String>,
    #[prost(uint64, tag = "3")]
    pub max_items_per_lease: u64,
    #[prost(uint64, tag = "4")]
    pub min_lease_duration: u64,
    #[prost(uint64, tag = "5")]
    pub max_pending_leases_per_tenant: u64,
    #[prost(uint64, tag = "6")]
    pub pending_timeout: u64,
    #[prost(string, repeated, tag = "7")]
    pub reserved_domain_suffixes: Vec<String>,
}
