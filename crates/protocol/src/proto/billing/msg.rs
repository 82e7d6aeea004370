//! Transaction messages and their responses. Field 1 of a message is its signer.

use prost::Message;

use super::LeaseItemInput;
use crate::proto::{Coin, Timestamp};

#[derive(Clone, PartialEq, Message)]
pub struct MsgFundCredit {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, tag = "2")]
    pub tenant: String,
    #[prost(message, optional, tag = "3")]
    pub amount: Option<Coin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgFundCreditResponse {
    #[prost(string, tag = "1")]
    pub credit_address: String,
    #[prost(message, optional, tag = "2")]
    pub new_balance: Option<Coin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCreateLease {
    #[prost(string, tag = "1")]
    pub tenant: String,
    #[prost(message, repeated, tag = "2")]
    pub items: Vec<LeaseItemInput>,
    #[prost(bytes = "vec", tag = "3")]
    pub meta_hash: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCreateLeaseResponse {
    #[prost(string, tag = "1")]
    pub lease_uuid: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCreateLeaseForTenant {
    #[prost(string, tag = "1")]
    pub authority: String,
    #[prost(string, tag = "2")]
    pub tenant: String,
    #[prost(message, repeated, tag = "3")]
    pub items: Vec<LeaseItemInput>,
    #[prost(bytes = "vec", tag = "4")]
    pub meta_hash: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCreateLeaseForTenantResponse {
    #[prost(string, tag = "1")]
    pub lease_uuid: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCancelLease {
    #[prost(string, tag = "1")]
    pub tenant: String,
    #[prost(string, repeated, tag = "2")]
    pub lease_uuids: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCancelLeaseResponse {
    #[prost(message, optional, tag = "1")]
    pub cancelled_at: Option<Timestamp>,
    #[prost(uint64, tag = "2")]
    pub cancelled_count: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCloseLease {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, repeated, tag = "2")]
    pub lease_uuids: Vec<String>,
    #[prost(string, tag = "3")]
    pub reason: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgCloseLeaseResponse {
    #[prost(message, optional, tag = "1")]
    pub closed_at: Option<Timestamp>,
    #[prost(uint64, tag = "2")]
    pub closed_count: u64,
    #[prost(message, repeated, tag = "3")]
    pub total_settled_amounts: Vec<Coin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgSetItemCustomDomain {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, tag = "2")]
    pub lease_uuid: String,
    #[prost(string, tag = "3")]
    pub service_name: String,
    #[prost(string, tag = "4")]
    pub custom_domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgSetItemCustomDomainResponse {}

#[derive(Clone, PartialEq, Message)]
pub struct MsgAcknowledgeLease {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, repeated, tag = "2")]
    pub lease_uuids: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgAcknowledgeLeaseResponse {
    #[prost(message, optional, tag = "1")]
    pub acknowledged_at: Option<Timestamp>,
    #[prost(uint64, tag = "2")]
    pub acknowledged_count: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgRejectLease {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, repeated, tag = "2")]
    pub lease_uuids: Vec<String>,
    #[prost(string, tag = "3")]
    pub reason: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgRejectLeaseResponse {
    #[prost(message, optional, tag = "1")]
    pub rejected_at: Option<Timestamp>,
    #[prost(uint64, tag = "2")]
    pub rejected_count: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgWithdraw {
    #[prost(string, tag = "1")]
    pub sender: String,
    #[prost(string, repeated, tag = "2")]
    pub lease_uuids: Vec<String>,
    #[prost(string, tag = "3")]
    pub provider_uuid: String,
    #[prost(uint64, tag = "4")]
    pub limit: u64,
    #[prost(bytes = "vec", tag = "5")]
    pub key: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MsgWithdrawResponse {
    #[prost(message, repeated, tag = "1")]
    pub total_amounts: Vec<Coin>,
    #[prost(string, tag = "2")]
    pub payout_address: String,
    #[prost(uint64, tag = "3")]
    pub withdrawal_count: u64,
    #[prost(bool, tag = "4")]
    pub has_more: bool,
    #[prost(bytes = "vec", tag = "5")]
    pub next_key: Vec<u8>,
}

macro_rules! named {
    ($($name:ident),*) => {$(
        impl prost::Name for $name {
            const NAME: &'static str = stringify!($name);
            const PACKAGE: &'static str = "liftedinit.billing.v1";
        }
    )*};
}

named!(
    MsgFundCredit,
    MsgFundCreditResponse,
    MsgCreateLease,
    MsgCreateLeaseResponse,
    MsgCreateLeaseForTenant,
    MsgCreateLeaseForTenantResponse,
    MsgCancelLease,
    MsgCancelLeaseResponse,
    MsgCloseLease,
    MsgCloseLeaseResponse,
    MsgSetItemCustomDomain,
    MsgSetItemCustomDomainResponse,
    MsgAcknowledgeLease,
    MsgAcknowledgeLeaseResponse,
    MsgRejectLease,
    MsgRejectLeaseResponse,
    MsgWithdraw,
    MsgWithdrawResponse
);
