//! Queries and their replies. Every listing of leases answers with [`QueryLeasesResponse`].

use prost::Message;

use super::{CreditAccount, Lease, LeaseState, Params};
use crate::proto::{Coin, PageRequest, PageResponse};

#[derive(Clone, PartialEq, Message)]
pub struct QueryParamsRequest {}

#[derive(Clone, PartialEq, Message)]
pub struct QueryParamsResponse {
    #[prost(message, optional, tag = "1")]
    pub params: Option<Params>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeaseRequest {
    #[prost(string, tag = "1")]
    pub lease_uuid: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeaseResponse {
    #[prost(message, optional, tag = "1")]
    pub lease: Option<Lease>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeasesRequest {
    #[prost(message, optional, tag = "1")]
    pub pagination: Option<PageRequest>,
    #[prost(enumeration = "LeaseState", tag = "2")]
    pub state_filter: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeasesByTenantRequest {
    #[prost(string, tag = "1")]
    pub tenant: String,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageRequest>,
    #[prost(enumeration = "LeaseState", tag = "3")]
    pub state_filter: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeasesByProviderRequest {
    #[prost(string, tag = "1")]
    pub provider_uuid: String,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageRequest>,
    #[prost(enumeration = "LeaseState", tag = "3")]
    pub state_filter: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeasesBySkuRequest {
    #[prost(string, tag = "1")]
    pub sku_uuid: String,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageRequest>,
    #[prost(enumeration = "LeaseState", tag = "3")]
    pub state_filter: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeasesResponse {
    #[prost(message, repeated, tag = "1")]
    pub leases: Vec<Lease>,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageResponse>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeaseByCustomDomainRequest {
    #[prost(string, tag = "1")]
    pub custom_domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryLeaseByCustomDomainResponse {
    #[prost(message, optional, tag = "1")]
    pub lease: Option<Lease>,
    #[prost(string, tag = "2")]
    pub service_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditAccountRequest {
    #[prost(string, tag = "1")]
    pub tenant: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditAccountResponse {
    #[prost(message, optional, tag = "1")]
    pub credit_account: Option<CreditAccount>,
    #[prost(message, repeated, tag = "2")]
    pub balances: Vec<Coin>,
    #[prost(message, repeated, tag = "3")]
    pub available_balances: Vec<Coin>,
    #[prost(message, optional, tag = "4")]
    pub pagination: Option<PageResponse>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditAddressRequest {
    #[prost(string, tag = "1")]
    pub tenant: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditAddressResponse {
    #[prost(string, tag = "1")]
    pub credit_address: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditEstimateRequest {
    #[prost(string, tag = "1")]
    pub tenant: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryCreditEstimateResponse {
    #[prost(message, repeated, tag = "1")]
    pub current_balance: Vec<Coin>,
    #[prost(message, repeated, tag = "2")]
    pub total_rate_per_second: Vec<Coin>,
    #[prost(uint64, tag = "3")]
    pub estimated_duration_seconds: u64,
    #[prost(uint64, tag = "4")]
    pub active_lease_count: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryWithdrawableAmountResponse {
    #[prost(message, repeated, tag = "1")]
    pub amounts: Vec<Coin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryProviderWithdrawableRequest {
    #[prost(string, tag = "1")]
    pub provider_uuid: String,
    #[prost(message, optional, tag = "3")]
    pub pagination: Option<PageRequest>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryProviderWithdrawableResponse {
    #[prost(message, repeated, tag = "1")]
    pub amounts: Vec<Coin>,
    #[prost(uint64, tag = "2")]
    pub lease_count: u64,
    #[prost(message, optional, tag = "4")]
    pub pagination: Option<PageResponse>,
}
