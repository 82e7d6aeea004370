//! Records in the shapes that the TypeScript servers give them. A stranger's text is cleaned here.

use purser_core::CreditReport;
use purser_protocol::{
    Coin,
    chain::{BillingUnit, CreditAccount, Lease, LeaseState, Provider, Sku},
    provider::{Connection, FailureRecord, Instance, LeaseStatus},
    text::{clean, clean_to},
};
use schemars::JsonSchema;
use serde::Serialize;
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

pub(super) fn url(provider: &Provider) -> String {
    clean_to(&provider.api_url, 256)
}

pub(super) fn provider(provider: &Provider) -> Record {
    record(json!({"uuid": provider.provider_uuid, "apiUrl": url(provider), "active": provider.active}))
}

pub(super) fn unit(sku: &Sku) -> Option<&'static str> {
    match sku.billing_unit? {
        BillingUnit::Hour => Some("UNIT_PER_HOUR"),
        BillingUnit::Day => Some("UNIT_PER_DAY"),
        _ => None,
    }
}

pub(super) fn lease(lease: &Lease) -> Record {
    let items = lease.items.iter().map(|item| {
        without_nulls(json!({
            "skuUuid": item.sku_uuid,
            "quantity": item.quantity.to_string(),
            "lockedPrice": item.locked_price,
            "serviceName": item.service_name.as_deref().map(clean),
            "customDomain": sentence(&item.custom_domain),
        }))
    });
    without_nulls(json!({
        "uuid": lease.uuid,
        "tenant": lease.tenant,
        "state": STATES.iter().position(|state| *state == lease.state).map_or(0, |index| index + 1),
        "stateLabel": lease.state.to_string(),
        "providerUuid": lease.provider_uuid,
        "createdAt": lease.created_at,
        "closedAt": lease.ended_at,
        "reason": sentence(&lease.reason),
        "items": items.collect::<Vec<_>>(),
    }))
}

pub(super) fn credits(account: &CreditAccount) -> Record {
    let free = |coin: &Coin| {
        Coin::new(coin.amount.saturating_sub(&Coin::total(&account.reserved, &coin.denom)), coin.denom.clone())
    };
    record(json!({
        "balances": account.balances,
        "reserved_amounts": account.reserved,
        "available_balances": account.balances.iter().map(free).collect::<Vec<_>>(),
    }))
}

pub(super) fn credit_left(report: &CreditReport) -> Vec<Coin> {
    report.credit.iter().map(|line| line.left()).collect()
}

/// Until the first denom runs out, rounded down to a tenth.
pub(super) fn hours_remaining(report: &CreditReport) -> Option<String> {
    let tenths = report.credit.iter().filter_map(|line| line.runway_seconds).min()? / 360;
    Some(format!("{}.{}", tenths / 10, tenths % 10))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LastFailure {
    /// Upstream's schema allows any number here, and ours may not allow less.
    #[schemars(with = "f64")]
    fail_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retained_until: Option<String>,
}

impl LastFailure {
    pub(super) fn of(record: &FailureRecord) -> Self {
        Self {
            fail_count: record.fail_count,
            reason: sentence(&record.reason),
            message: sentence(&record.message),
            retained_until: record.retained_until.map(|time| time.to_string()),
        }
    }
}

/// A lease as its provider sees it.
#[derive(Serialize, JsonSchema)]
pub(super) struct ProviderView {
    state: LeaseState,
    #[serde(skip_serializing_if = "Option::is_none")]
    provision_status: Option<String>,
    #[serde(flatten)]
    failure: LastFailure,
}

impl ProviderView {
    pub(super) fn of(status: &LeaseStatus) -> Self {
        let provision_status = status.provision_status.as_ref().map(ToString::to_string);
        Self { state: status.state, provision_status, failure: LastFailure::of(&status.record) }
    }
}

pub(super) fn connection(connection: &Connection, urls: &[String]) -> Record {
    let instance = |instance: &Instance| {
        let ports = instance.ports.iter().map(|(port, bound)| (clean(port), json!({"host_port": bound.host_port})));
        without_nulls(json!({
            "instance_index": instance.instance_index,
            "status": instance.status.as_deref().map(clean),
            "fqdn": sentence(&instance.fqdn),
            "ports": ports.collect::<Map<_, _>>(),
        }))
    };
    let instances = |instances: &[Instance]| instances.iter().map(instance).collect::<Vec<_>>();
    let services = connection.services.iter().map(|(name, service)| {
        let shown = json!({"fqdn": sentence(&service.fqdn), "instances": instances(&service.instances)});
        (clean(name), without_nulls(shown).into())
    });
    record(json!({
        "host": clean_to(&connection.host, 253),
        "urls": urls,
        "instances": instances(&connection.instances),
        "services": services.collect::<Record>(),
    }))
}
