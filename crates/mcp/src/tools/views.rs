//! Records in the shapes that the TypeScript servers give them. A stranger's text is cleaned here.

use purser_core::{CreditReport, DenomMap, DeployResult, Purser, describe_credit_ending};
use purser_protocol::{
    Coin,
    chain::{BillingUnit, CreditAccount, Lease, LeaseState, Provider, Sku},
    provider::{Connection, FailureRecord, Instance, LeaseStatus},
    text::{clean, clean_to},
};
use serde_json::{Map, Value, json};

use crate::Output;

/// The chain's states, in the order of their numbers from 1.
pub(super) const STATES: [LeaseState; 5] =
    [LeaseState::Pending, LeaseState::Active, LeaseState::Closed, LeaseState::Rejected, LeaseState::Expired];

/// An object without its nulls.
pub(super) fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// Two objects as one.
pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

pub(super) fn list(lines: impl Iterator<Item = String>, if_empty: &str) -> String {
    Some(lines.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty()).unwrap_or_else(|| if_empty.to_owned())
}

pub(super) fn running(subject: &str, result: &DeployResult) -> String {
    let addresses = [&result.urls[..], &result.tcp_addresses].concat();
    let at = if addresses.is_empty() { String::new() } else { format!(", at {}", addresses.join(" and ")) };
    format!("{subject} is running as lease {}{at}{}", result.lease_uuid, warnings(&result.warnings))
}

/// A line for each.
pub(super) fn warnings(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("\nwarning: {warning}")).collect()
}

/// The output of a deploy, which ends with the date on which the app's credit runs out.
pub(super) async fn deployed(mut content: Value, subject: &str, result: &DeployResult, purser: &Purser) -> Output {
    let mut text = running(subject, result);
    if let Some(at) = purser.credit_runs_out_at(result.lease_uuid).await {
        content["creditRunsOutAt"] = json!(at);
        text += &format!("\n{}", describe_credit_ending(at));
    }
    Output::new(content, text)
}

pub(super) fn sentence(text: &Option<String>) -> Option<String> {
    text.as_deref().filter(|text| !text.is_empty()).map(|text| clean_to(text, 300))
}

pub(super) fn url(provider: &Provider) -> String {
    clean_to(&provider.api_url, 256)
}

pub(super) fn provider(provider: &Provider) -> Value {
    json!({"uuid": provider.provider_uuid, "apiUrl": url(provider), "active": provider.active})
}

pub(super) fn unit(sku: &Sku) -> Option<&'static str> {
    match sku.billing_unit? {
        BillingUnit::Hour => Some("UNIT_PER_HOUR"),
        BillingUnit::Day => Some("UNIT_PER_DAY"),
        _ => None,
    }
}

pub(super) fn lease(lease: &Lease) -> Value {
    let items = lease.items.iter().map(|item| {
        present(json!({
            "skuUuid": item.sku_uuid,
            "quantity": item.quantity.to_string(),
            "lockedPrice": item.locked_price,
            "serviceName": item.service_name.as_deref().map(clean),
            "customDomain": sentence(&item.custom_domain),
        }))
    });
    present(json!({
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

pub(super) fn credits(account: Option<&CreditAccount>) -> Value {
    let Some(account) = account else { return Value::Null };
    let free = |coin: &Coin| {
        Coin::new(coin.amount.saturating_sub(&Coin::total(&account.reserved, &coin.denom)), coin.denom.clone())
    };
    json!({
        "balances": account.balances,
        "reserved_amounts": account.reserved,
        "available_balances": account.balances.iter().map(free).collect::<Vec<_>>(),
    })
}

pub(super) fn credit_left(report: &CreditReport) -> Vec<Coin> {
    report.credit.iter().map(|line| line.left()).collect()
}

/// Until the first denom runs out, rounded down to a tenth.
pub(super) fn hours_remaining(report: &CreditReport) -> Option<String> {
    let tenths = report.credit.iter().filter_map(|line| line.runway_seconds).min()? / 360;
    Some(format!("{}.{}", tenths / 10, tenths % 10))
}

pub(super) fn failure(record: &FailureRecord) -> Value {
    present(json!({
        "fail_count": record.fail_count,
        "reason": sentence(&record.reason),
        "message": sentence(&record.message),
        "retained_until": record.retained_until,
    }))
}

pub(super) fn status(status: &LeaseStatus) -> Value {
    let provision = status.provision_status.as_ref().map(ToString::to_string);
    merged(present(json!({"state": status.state, "provision_status": provision})), failure(&status.record))
}

pub(super) fn connection(connection: &Connection, urls: &[String]) -> Value {
    let instance = |instance: &Instance| {
        let ports = instance.ports.iter().map(|(port, bound)| (clean(port), json!({"host_port": bound.host_port})));
        present(json!({
            "instance_index": instance.instance_index,
            "status": instance.status.as_deref().map(clean),
            "fqdn": sentence(&instance.fqdn),
            "ports": ports.collect::<Map<_, _>>(),
        }))
    };
    let instances = |instances: &[Instance]| instances.iter().map(instance).collect::<Vec<_>>();
    let services = connection.services.iter().map(|(name, service)| {
        (clean(name), present(json!({"fqdn": sentence(&service.fqdn), "instances": instances(&service.instances)})))
    });
    json!({
        "host": clean_to(&connection.host, 253),
        "urls": urls,
        "instances": instances(&connection.instances),
        "services": services.collect::<Map<_, _>>(),
    })
}

pub(super) fn prices(skus: &[Sku], denoms: &DenomMap) -> String {
    list(skus.iter().map(|sku| format!("{}: {}", clean(&sku.name), denoms.price_of(sku))), "Nothing is on offer.")
}
