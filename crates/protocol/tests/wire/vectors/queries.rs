use purser_protocol::{
    Coin,
    chain::{BillingUnit, ChainClient, Lease},
};
use serde_json::{Value, json};

use super::{cases, from_json};
use crate::net::{KEY, Net, answer, list, parse, text, unbase64};

fn all() -> Vec<Value> {
    cases(include_str!("query-responses.json"), 20)
}

/// The vectors whose names start so, of which there must be `count`.
fn named(prefix: &str, count: usize) -> Vec<Value> {
    let found: Vec<_> = all().into_iter().filter(|case| text(&case["name"]).starts_with(prefix)).collect();
    assert_eq!(found.len(), count);
    found
}

/// A client that gets these replies, and then an empty page.
fn fed<'a>(cases: impl IntoIterator<Item = &'a Value>) -> ChainClient {
    let net = Net::new();
    let replies = cases.into_iter().map(|case| hex::decode(text(&case["hex"])).unwrap());
    net.script(replies.chain([Vec::new()]).map(|bytes| answer(&bytes, 1)));
    net.chain()
}

fn coins(json: &Value) -> Vec<Coin> {
    serde_json::from_value(json.clone()).unwrap()
}

fn assert_lease(lease: &Lease, json: &Value) {
    let set = |names: &[&str]| names.iter().map(|name| &json[name]).find(|value| !value.is_null() && *value != "");
    let ids = json!([lease.uuid, lease.tenant, lease.provider_uuid, lease.state]);
    assert_eq!(ids, json!([json["uuid"], json["tenant"], json["provider_uuid"], json["state"]]));
    assert_eq!([lease.created_at, lease.last_settled_at], [&json["created_at"], &json["last_settled_at"]].map(parse));
    assert_eq!(lease.ended_at, set(&["closed_at", "rejected_at", "expired_at"]).map(parse));
    assert_eq!(lease.reason, set(&["rejection_reason", "closure_reason"]).map(parse));
    assert_eq!(lease.meta_hash.map(|hash| hash.as_bytes().to_vec()), set(&["meta_hash"]).map(unbase64));
    let items = lease.items.iter().map(|item| {
        json!({
            "sku_uuid": item.sku_uuid,
            "quantity": item.quantity.to_string(),
            "locked_price": item.locked_price,
            "service_name": item.service_name.as_deref().unwrap_or_default(),
            "custom_domain": item.custom_domain.as_deref().unwrap_or_default(),
        })
    });
    assert_eq!(Value::from_iter(items), json["items"]);
}

#[test]
fn replies_have_the_same_bytes() {
    for case in all() {
        let bytes = from_json::encode(text(&case["type_url"]), &case["json"]);
        assert_eq!(hex::encode(bytes), case["hex"], "{}", case["name"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_client_reads_leases_in_every_state() {
    for case in named("lease_", 5) {
        let json = &case["json"]["lease"];
        assert_lease(&fed([&case]).lease(parse(&json["uuid"])).await.unwrap().unwrap(), json);
    }
    for case in named("by_domain", 2) {
        assert_lease(&fed([&case]).lease_by_domain("a.test").await.unwrap().unwrap(), &case["json"]["lease"]);
    }
    let listings = named("leases_", 3);
    for pages in [&listings[..2], &listings[2..]] {
        let leases = fed(pages).leases(KEY.address(), None).await.unwrap().value;
        let expected: Vec<_> = pages.iter().flat_map(|page| list(&page["json"]["leases"])).collect();
        assert_eq!(leases.len(), expected.len());
        leases.iter().zip(expected).for_each(|(lease, json)| assert_lease(lease, json));
    }
}

#[tokio::test(start_paused = true)]
async fn the_client_reads_credit_of_any_size() {
    for case in named("credit_estimate", 3) {
        let estimate = fed([&case]).credit_estimate(KEY.address()).await.unwrap().unwrap();
        assert_eq!(estimate.rate_per_second, coins(&case["json"]["total_rate_per_second"]));
        assert_eq!(estimate.seconds, parse::<u64>(&case["json"]["estimated_duration_seconds"]));
    }
    for case in named("credit_account", 2) {
        let account = fed([&case]).credit_account(KEY.address()).await.unwrap().unwrap();
        let json = &case["json"]["credit_account"];
        assert_eq!(account.address, parse(&json["credit_address"]));
        assert_eq!(account.reserved, coins(&json["reserved_amounts"]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_client_reads_the_catalog() {
    let case = &named("skus", 1)[0];
    let skus = fed([case]).skus(false).await.unwrap();
    assert_eq!(skus.len(), list(&case["json"]["skus"]).len());
    for (sku, json) in skus.iter().zip(list(&case["json"]["skus"])) {
        let unit = if json["unit"] == "UNIT_PER_DAY" { BillingUnit::Day } else { BillingUnit::Hour };
        assert_eq!(
            json!([sku.sku_uuid, sku.provider_uuid, sku.name, sku.active, sku.price, sku.billing_unit]),
            json!([json["uuid"], json["provider_uuid"], json["name"], json["active"], json["base_price"], unit])
        );
    }
    let case = &named("providers", 1)[0];
    let expected = list(&case["json"]["providers"])
        .iter()
        .map(|json| json!({"providerUuid": json["uuid"], "active": json["active"], "apiUrl": json["api_url"]}));
    assert_eq!(json!(fed([case]).providers(false).await.unwrap()), Value::from_iter(expected));
}
