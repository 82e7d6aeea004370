//! Package `liftedinit.sku.v1`. Queries with the same layout share a type.

use prost::{Enumeration, Message};

use super::{Coin, PageRequest, PageResponse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Unit {
    Unspecified = 0,
    PerHour = 1,
    PerDay = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct Provider {
    #[prost(string, tag = "1")]
    pub uuid: String,
    #[prost(string, tag = "2")]
    pub address: String,
    #[prost(string, tag = "3")]
    pub payout_address: String,
    #[prost(bytes = "vec", tag = "4")]
    pub meta_hash: Vec<u8>,
    #[prost(bool, tag = "5")]
    pub active: bool,
    #[prost(string, tag = "6")]
    pub api_url: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Sku {
    #[prost(string, tag = "1")]
    pub uuid: String,
    #[prost(string, tag = "2")]
    pub provider_uuid: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(enumeration = "Unit", tag = "4")]
    pub unit: i32,
    #[prost(message, optional, tag = "5")]
    pub base_price: Option<Coin>,
    #[prost(bytes = "vec", tag = "6")]
    pub meta_hash: Vec<u8>,
    #[prost(bool, tag = "7")]
    pub active: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Params {
    #[prost(string, repeated, tag = "1")]
    pub allowed_list: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryParamsRequest {}

#[derive(Clone, PartialEq, Message)]
pub struct QueryParamsResponse {
    #[prost(message, optional, tag = "1")]
    pub params: Option<Params>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryByUuidRequest {
    #[prost(string, tag = "1")]
    pub uuid: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryProviderResponse {
    #[prost(message, optional, tag = "1")]
    pub provider: Option<Provider>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QuerySkuResponse {
    #[prost(message, optional, tag = "1")]
    pub sku: Option<Sku>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryListRequest {
    #[prost(message, optional, tag = "1")]
    pub pagination: Option<PageRequest>,
    #[prost(bool, tag = "2")]
    pub active_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct QuerySkusByProviderRequest {
    #[prost(string, tag = "1")]
    pub provider_uuid: String,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageRequest>,
    #[prost(bool, tag = "3")]
    pub active_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryProviderByAddressRequest {
    #[prost(string, tag = "1")]
    pub address: String,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageRequest>,
    #[prost(bool, tag = "3")]
    pub active_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueryProvidersResponse {
    #[prost(message, repeated, tag = "1")]
    pub providers: Vec<Provider>,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageResponse>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QuerySkusResponse {
    #[prost(message, repeated, tag = "1")]
    pub skus: Vec<Sku>,
    #[prost(message, optional, tag = "2")]
    pub pagination: Option<PageResponse>,
}
