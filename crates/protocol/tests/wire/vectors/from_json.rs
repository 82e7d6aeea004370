//! Protobuf messages from the JSON in which the vectors spell them.

use prost::Message;
use purser_protocol::proto::{Coin, PageResponse, Timestamp, billing, sku};
use serde_json::Value;

use crate::net::{list, parse, text, unbase64};

pub(super) trait FromJson {
    fn from_json(json: &Value) -> Self;
}

/// The bytes of the message that `json` spells, which must also decode to it.
pub(super) fn encode(type_url: &str, json: &Value) -> Vec<u8> {
    fn both_ways<M: FromJson + Message + Default + PartialEq>(json: &Value) -> Vec<u8> {
        let message = M::from_json(json);
        let bytes = message.encode_to_vec();
        assert_eq!(M::decode(&*bytes).unwrap(), message);
        bytes
    }
    let encode = match type_url.strip_prefix("/liftedinit.").unwrap() {
        "billing.v1.MsgCancelLease" => both_ways::<billing::MsgCancelLease>,
        "billing.v1.MsgCloseLease" => both_ways::<billing::MsgCloseLease>,
        "billing.v1.MsgCreateLease" => both_ways::<billing::MsgCreateLease>,
        "billing.v1.MsgFundCredit" => both_ways::<billing::MsgFundCredit>,
        "billing.v1.MsgSetItemCustomDomain" => both_ways::<billing::MsgSetItemCustomDomain>,
        "billing.v1.QueryCreditAccountResponse" => both_ways::<billing::QueryCreditAccountResponse>,
        "billing.v1.QueryCreditEstimateResponse" => both_ways::<billing::QueryCreditEstimateResponse>,
        "billing.v1.QueryLeaseByCustomDomainResponse" => both_ways::<billing::QueryLeaseByCustomDomainResponse>,
        "billing.v1.QueryLeaseResponse" => both_ways::<billing::QueryLeaseResponse>,
        "billing.v1.QueryLeasesByTenantResponse" => both_ways::<billing::QueryLeasesResponse>,
        "billing.v1.QueryParamsResponse" => both_ways::<billing::QueryParamsResponse>,
        "sku.v1.QueryParamsResponse" => both_ways::<sku::QueryParamsResponse>,
        "sku.v1.QueryProvidersResponse" => both_ways::<sku::QueryProvidersResponse>,
        "sku.v1.QuerySKUsResponse" => both_ways::<sku::QuerySkusResponse>,
        other => panic!("no message {other}"),
    };
    encode(json)
}

macro_rules! messages {
    ($($name:path { $($field:ident)+ $(; $later:ident)? })+) => {$(
        impl FromJson for $name {
            fn from_json(json: &Value) -> Self {
                Self { $($field: FromJson::from_json(&json[stringify!($field)]),)+ $($later: None)? }
            }
        }
    )+};
}

// A field after a semicolon is newer than the vectors.
messages! {
    Coin { denom amount }
    PageResponse { next_key total }
    billing::CreditAccount { tenant credit_address active_lease_count pending_lease_count reserved_amounts }
    billing::Lease {
        uuid tenant provider_uuid items state created_at closed_at last_settled_at acknowledged_at rejected_at
        rejection_reason expired_at closure_reason meta_hash min_lease_duration_at_creation
    }
    billing::LeaseItem { sku_uuid quantity locked_price service_name custom_domain }
    billing::LeaseItemInput { sku_uuid quantity service_name }
    billing::MsgCancelLease { tenant lease_uuids }
    billing::MsgCloseLease { sender lease_uuids reason }
    billing::MsgCreateLease { tenant items meta_hash }
    billing::MsgFundCredit { sender tenant amount }
    billing::MsgSetItemCustomDomain { sender lease_uuid service_name custom_domain }
    billing::Params {
        max_leases_per_tenant allowed_list max_items_per_lease min_lease_duration max_pending_leases_per_tenant
        pending_timeout reserved_domain_suffixes
    }
    billing::QueryCreditAccountResponse { credit_account balances available_balances; pagination }
    billing::QueryCreditEstimateResponse {
        current_balance total_rate_per_second estimated_duration_seconds active_lease_count
    }
    billing::QueryLeaseByCustomDomainResponse { lease service_name }
    billing::QueryLeaseResponse { lease }
    billing::QueryLeasesResponse { leases pagination }
    billing::QueryParamsResponse { params }
    sku::Params { allowed_list }
    sku::Provider { uuid address payout_address meta_hash active api_url }
    sku::QueryParamsResponse { params }
    sku::QueryProvidersResponse { providers pagination }
    sku::QuerySkusResponse { skus pagination }
    sku::Sku { uuid provider_uuid name unit base_price meta_hash active }
}

macro_rules! scalars {
    ($($name:ty => $read:expr,)+) => {$(
        impl FromJson for $name {
            fn from_json(json: &Value) -> Self {
                ($read)(json)
            }
        }
    )+};
}

scalars! {
    String => parse,
    u64 => parse,
    bool => |json: &Value| json.as_bool().unwrap(),
    Vec<u8> => unbase64,
    i32 => enumeration,
    Timestamp => timestamp,
}

impl<T: FromJson> FromJson for Option<T> {
    fn from_json(json: &Value) -> Self {
        (!json.is_null()).then(|| T::from_json(json))
    }
}

impl<T: FromJson> FromJson for Vec<T> {
    fn from_json(json: &Value) -> Self {
        list(json).iter().map(T::from_json).collect()
    }
}

fn enumeration(json: &Value) -> i32 {
    match text(json) {
        "LEASE_STATE_PENDING" => billing::LeaseState::Pending.into(),
        "LEASE_STATE_ACTIVE" => billing::LeaseState::Active.into(),
        "LEASE_STATE_CLOSED" => billing::LeaseState::Closed.into(),
        "LEASE_STATE_REJECTED" => billing::LeaseState::Rejected.into(),
        "LEASE_STATE_EXPIRED" => billing::LeaseState::Expired.into(),
        "UNIT_PER_HOUR" => sku::Unit::PerHour.into(),
        "UNIT_PER_DAY" => sku::Unit::PerDay.into(),
        other => panic!("no value {other}"),
    }
}

fn timestamp(json: &Value) -> Timestamp {
    let time: jiff::Timestamp = parse(json);
    Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}
