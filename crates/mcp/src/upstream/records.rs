//! The chain's records in the shapes that the TypeScript servers give them. A stranger's text is cleaned here.

use jiff::Timestamp;
use purser_core::CreditReport;
use purser_protocol::{
    Coin,
    chain::{CreditAccount, Lease, LeaseState},
    proto::sku,
    text::clean_to,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// An object inside a result, whose keys no output schema lists.
pub(super) type Record = Map<String, Value>;

/// The chain's states, in the order of their numbers from 1.
const STATES: [LeaseState; 5] =
    [LeaseState::Pending, LeaseState::Active, LeaseState::Closed, LeaseState::Rejected, LeaseState::Expired];

/// The fields of an object that `json!` made.
pub(super) fn record(object: Value) -> Record {
    if let Value::Object(fields) = object { fields } else { Record::new() }
}

pub(super) fn without_nulls(object: Value) -> Record {
    let mut fields = record(object);
    fields.retain(|_, value| !value.is_null());
    fields
}

pub(super) fn sentence(text: &Option<String>) -> Option<String> {
    text.as_deref().filter(|text| !text.is_empty()).map(|text| clean_to(text, 300))
}

/// A text field of the chain's, which stays empty if it is.
pub(super) fn text(field: &str) -> String {
    if field.is_empty() { String::new() } else { clean_to(field, 256) }
}

pub(super) fn state_number(state: LeaseState) -> usize {
    STATES.iter().position(|known| *known == state).map_or(0, |index| index + 1)
}

/// As JavaScript writes a `Uint8Array`: an object from each index to its byte.
fn byte_array(bytes: &[u8]) -> Record {
    bytes.iter().enumerate().map(|(index, &byte)| (index.to_string(), byte.into())).collect()
}

/// As JavaScript writes a `Date`.
fn date(time: Timestamp) -> String {
    format!("{time:.3}")
}

pub(super) fn provider(provider: &sku::Provider) -> Record {
    record(json!({
        "uuid": text(&provider.uuid),
        "address": text(&provider.address),
        "payoutAddress": text(&provider.payout_address),
        "metaHash": byte_array(&provider.meta_hash),
        "active": provider.active,
        "apiUrl": text(&provider.api_url),
    }))
}

pub(super) fn sku(sku: &sku::Sku) -> Record {
    let price =
        sku.base_price.as_ref().map(|price| json!({"denom": text(&price.denom), "amount": text(&price.amount)}));
    without_nulls(json!({
        "uuid": text(&sku.uuid),
        "providerUuid": text(&sku.provider_uuid),
        "name": text(&sku.name),
        "unit": sku.unit,
        "basePrice": price,
        "metaHash": byte_array(&sku.meta_hash),
        "active": sku.active,
    }))
}

pub(super) fn lease(lease: &Lease) -> Record {
    let or_empty = |field: &Option<String>| text(field.as_deref().unwrap_or_default());
    let items = lease.items.iter().map(|item| {
        json!({
            "skuUuid": item.sku_uuid,
            "quantity": item.quantity.to_string(),
            "lockedPrice": item.locked_price,
            "serviceName": or_empty(&item.service_name),
            "customDomain": or_empty(&item.custom_domain),
        })
    });
    let ended_as = |state| if lease.state == state { lease.ended_at.map(date) } else { None };
    let reason_for = |state| if lease.state == state { or_empty(&lease.reason) } else { String::new() };
    without_nulls(json!({
        "uuid": lease.uuid,
        "tenant": lease.tenant,
        "state": state_number(lease.state),
        "stateLabel": lease.state.to_string(),
        "providerUuid": lease.provider_uuid,
        "createdAt": date(lease.created_at),
        "acknowledgedAt": lease.acknowledged_at.map(date),
        "lastSettledAt": date(lease.last_settled_at),
        "closedAt": ended_as(LeaseState::Closed),
        "rejectedAt": ended_as(LeaseState::Rejected),
        "expiredAt": ended_as(LeaseState::Expired),
        "reason": sentence(&lease.reason),
        "closureReason": reason_for(LeaseState::Closed),
        "rejectionReason": reason_for(LeaseState::Rejected),
        "metaHash": lease.meta_hash.as_ref().map(|hash| byte_array(hash.as_bytes())).unwrap_or_default(),
        "minLeaseDurationAtCreation": lease.min_lease_duration_at_creation.to_string(),
        "items": items.collect::<Vec<_>>(),
    }))
}

pub(super) fn credits(account: &CreditAccount) -> Record {
    let free = |coin: &Coin| {
        Coin::new(coin.amount.saturating_sub(&Coin::total(&account.reserved, &coin.denom)), coin.denom.clone())
    };
    record(json!({
        "active_leases": account.active_leases.to_string(),
        "pending_leases": account.pending_leases.to_string(),
        "balances": account.balances,
        "reserved_amounts": account.reserved,
        "available_balances": account.balances.iter().map(free).collect::<Vec<_>>(),
    }))
}

pub(super) fn credit_left(report: &CreditReport) -> Vec<Coin> {
    report.credit.iter().map(|line| line.left()).collect()
}

/// Until the first denom runs out, rounded down to a tenth. With nothing to pay for, upstream says 0.
pub(super) fn hours_remaining(report: &CreditReport) -> String {
    let tenths = report.credit.iter().filter_map(|line| line.runway_seconds).min().map(|seconds| seconds / 360);
    tenths.map_or_else(|| "0".to_owned(), |tenths| format!("{}.{}", tenths / 10, tenths % 10))
}

/// An argument that upstream's transactions take.
#[derive(Deserialize, JsonSchema)]
pub(super) struct UnusedGasMultiplier {
    /// Not used: the server's COSMOS_GAS_MULTIPLIER applies.
    #[serde(rename = "gas_multiplier")]
    _value: Option<f64>,
}
