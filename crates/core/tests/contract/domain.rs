//! Setting, clearing and looking up domains.

use purser_core::DomainArgs;
use purser_protocol::LeaseUuid;
use serde_json::Value;

use crate::support::*;

fn set(lease: LeaseUuid, fqdn: &str) -> Value {
    json!({"action": "set", "leaseUuid": lease, "fqdn": fqdn})
}

fn clear(lease: LeaseUuid) -> Value {
    json!({"action": "clear", "leaseUuid": lease})
}

fn lookup(fqdn: &str) -> Value {
    json!({"action": "lookup", "fqdn": fqdn})
}

fn domains(world: &World) -> Vec<String> {
    world.only_lease().items.into_iter().map(|item| item.custom_domain).collect()
}

#[tokio::test(start_paused = true)]
async fn a_bad_name_is_refused_before_any_prompt_and_a_good_one_is_put_in_lower_case() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(web()).await;
    let too_long = format!("{}com", "a.".repeat(126));
    for bad in ["", "localhost", "https://a.example", "-a.example", "a..example", "a.1com", "a_b.example", &too_long] {
        assert_fails(&world.domain(set(lease, bad), &host).await.unwrap_err(), "INVALID_CONFIG", json!({}));
    }
    assert_eq!((host.seen().asked, host.seen().failures, world.wire.sent().len()), (vec![], vec![], 0));

    let result = world.domain(set(lease, " App.Example.COM "), &host).await.unwrap();
    assert_eq!(
        json!(result),
        json!({"action": "set", "leaseUuid": lease, "verified": true, "finalCustomDomain": DOMAIN})
    );
    assert_says(&host.seen().prompts[0].text, &[DOMAIN, &lease.to_string(), "service app"]);
    assert_eq!(
        (host.kinds(), domains(&world)),
        (vec!["user_confirmed".into(), "transaction_sent".into()], vec![DOMAIN.into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_domain_is_cleared_and_a_change_that_is_already_so_is_not_sent() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(flat(json!({"customDomain": DOMAIN}))).await;
    world.domain(set(lease, DOMAIN), &host).await.unwrap();
    for _ in 0..2 {
        let result = json!(world.domain(clear(lease), &host).await.unwrap());
        assert_eq!(result, json!({"action": "clear", "leaseUuid": lease, "verified": true, "finalCustomDomain": null}));
    }
    assert_eq!((host.seen().prompts.len(), world.messages().len(), domains(&world)), (1, 3, vec![String::new()]));
}

#[tokio::test(start_paused = true)]
async fn a_stack_needs_the_name_of_a_service_that_it_has() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(stack(json!({}))).await;
    let on =
        |service: Option<&str>| json!({"action": "set", "leaseUuid": lease, "fqdn": DOMAIN, "serviceName": service});
    for service in [None, Some("cache")] {
        assert_says(world.domain(on(service), &host).await.unwrap_err().next_step().unwrap(), &["web, db"]);
    }
    world.domain(on(Some("db")), &host).await.unwrap();
    assert_eq!(domains(&world), ["", DOMAIN]);
    world.domain(clear(lease), &host).await.unwrap();
    assert_eq!(domains(&world), ["", ""]);
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_is_taken_a_lease_that_has_ended_or_a_no_sends_nothing() {
    let (world, host) = (World::new(), Host::new().declining());
    world.wallet(&[pwr(TOKEN)], &[pwr(TOKEN)]).running(flat(json!({"customDomain": DOMAIN}))).await;
    let lease = world.running(web()).await;
    let error = world.domain(set(lease, DOMAIN), &host).await.unwrap_err();
    assert_says(error.next_step().unwrap(), &["choose another"]);
    let error = world.domain(set(lease, "b.example.com"), &host).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({}));
    world.sandbox.close(lease, "").unwrap();
    assert_says(world.domain(set(lease, "b.example.com"), &host).await.unwrap_err(), &["is closed"]);
    assert_eq!((host.seen().prompts.len(), host.seen().failures, world.messages().len()), (1, vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_set_or_clear_that_the_chain_does_not_show_fails_once_and_keeps_its_receipt() {
    let world = World::new();
    let lease = world.running(web()).await;
    world.wire.edit_lease(|lease| lease.items[0].custom_domain = "stale.example.com".to_owned());
    for (args, domain) in [(set(lease, DOMAIN), DOMAIN), (clear(lease), "")] {
        let host = Host::new();
        let error = world.domain(args, &host).await.unwrap_err();
        let details = json!({
            "lease_uuid": lease, "sent": true, "transaction_hash": world.transactions().pop().unwrap().hash,
            "transaction_confirmed": true, "transaction_code": 0, "service_name": "", "custom_domain": domain,
        });
        assert_fails(&error, "TX_FAILED", details);
        assert_says(&error, &["stale.example.com"]);
        assert_eq!(
            (host.seen().failures, host.seen().completions),
            (vec![json!({"reason": error.to_string()})], vec![])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_receipt_stops_a_retry_that_the_failed_read_alone_would_get() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(web()).await;
    world.wire.after(BROADCAST, |wire| wire.refuse("Lease", 503));
    let error = world.purser().with_retry(&world.options, || world.domain(set(lease, DOMAIN), &host)).await;
    let details =
        json!({"httpStatus": 503, "sent": true, "transaction_hash": world.transactions()[1].hash, "lease_uuid": lease});
    assert_fails(&error.unwrap_err(), "QUERY_FAILED", details);
    assert_eq!((host.seen().prompts.len(), host.seen().failures.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_lookup_only_reads_needs_no_wallet_and_gives_null_for_an_unclaimed_name() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.running(flat(json!({"customDomain": DOMAIN}))).await;
    let purser = world.without_wallet();
    for (fqdn, holder) in [(" app.example.com ", json!({"leaseUuid": lease})), ("free.example.com", json!(null))] {
        let result = purser.manage_domain(DomainArgs::Lookup { fqdn: fqdn.to_owned() }, &host, &world.options).await;
        assert_eq!(json!(result.unwrap()), json!({"action": "lookup", "fqdn": fqdn.trim(), "lease": holder}));
    }
    assert_eq!((host.seen().asked, world.wire.count(BROADCAST)), (vec![], 0));

    world.wire.refuse("LeaseByCustomDomain", 404);
    let error = world.domain(lookup(DOMAIN), &host).await.unwrap_err();
    assert_fails(&error, "QUERY_FAILED", json!({"httpStatus": 404, "sent": null, "transaction_hash": null}));
    assert_eq!(host.seen().failures.len(), 1);
}
