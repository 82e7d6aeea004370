use purser_protocol::chain::{LeaseState, Message};
use purser_sandbox::{Fred, NewSku, Options, PWR, SandboxError};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn closing_charges_whole_seconds_at_the_locked_price() {
    let tenant = Tenant::new();
    let sku = tenant.sandbox.add_sku(NewSku::hourly(Fred::First, "big", pwr(7_200_000))).unwrap();
    let lease = tenant.create(vec![item(sku, "", 2)], WEB).await;
    tenant.wait(100).await;
    tenant.upload(lease, WEB).await;
    tenant.sandbox.set_price(sku, pwr(36_000_000)).unwrap();
    let before = tenant.credit();
    tokio::time::sleep(std::time::Duration::from_millis(90_900)).await;
    assert_eq!(tenant.credit(), before, "settlement is lazy");
    tenant.close(lease).await;
    assert_eq!(before - tenant.credit(), 360_000);
    assert_eq!(tenant.lease(lease).items[0].locked_price, pwr(2000));
}

#[tokio::test(start_paused = true)]
async fn a_lease_holds_an_hour_of_credit_until_it_ends() {
    let tenant = Tenant::new().neighbour(7199);
    let another = || create(vec![item(tenant.nano(), "", 1)], WEB);
    let lease = tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    assert_eq!(tenant.send(another()).await.unwrap_err(), "block billing 4");
    tenant.send(Message::CancelLeases(vec![lease])).await.unwrap();
    assert_eq!(tenant.lease(lease).reason, "cancelled by tenant");
    tenant.send(another()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_new_lease_is_refused_with_the_chains_code_at_the_chains_stage() {
    let tenant = Tenant::new();
    let (nano, vault) = (tenant.nano(), tenant.vault());
    let named = |count| (0..count).map(|index| item(nano, &format!("s{index}"), 1)).collect();
    for (items, expected) in [
        (vec![], "admission billing 16"),
        (vec![item(nano, "", 0)], "admission billing 17"),
        (vec![item(nano, "Web", 1)], "admission billing 28"),
        (vec![item(nano, "a", 1), item(nano, "a", 1)], "admission billing 28"),
        (named(101), "admission billing 21"),
        (named(21), "block billing 21"),
        (vec![item(nano, "a", 1), item(vault, "b", 1)], "block billing 14"),
    ] {
        assert_eq!(tenant.send(create(items, WEB)).await.unwrap_err(), expected);
    }
    let one = |sku| create(vec![item(sku, "", 1)], WEB);
    assert_eq!(tenant.neighbour(0).send(one(nano)).await.unwrap_err(), "block billing 8");
    tenant.sandbox.set_provider_active(Fred::Second, false).unwrap();
    assert_eq!(tenant.send(one(vault)).await.unwrap_err(), "block billing 13");
    tenant.sandbox.set_sku_active(vault, false).unwrap();
    assert_eq!(tenant.send(one(vault)).await.unwrap_err(), "block billing 11");
    tenant.sandbox.edit_params(|params| params.max_pending_leases_per_tenant = 1).unwrap();
    let pending = tenant.create(vec![item(nano, "", 1)], WEB).await;
    assert_eq!(tenant.send(one(nano)).await.unwrap_err(), "block billing 23");
    tenant.sandbox.edit_params(|params| params.max_leases_per_tenant = 1).unwrap();
    tenant.sandbox.acknowledge(pending).unwrap();
    assert_eq!(tenant.send(one(nano)).await.unwrap_err(), "block billing 5");
}

#[tokio::test(start_paused = true)]
async fn a_pending_lease_expires_in_the_first_block_after_its_timeout() {
    let tenant = Tenant::with(Options::default().block_time(std::time::Duration::from_secs(6)));
    let made = tenant.send(create(vec![item(tenant.nano(), "", 1)], WEB)).await.unwrap();
    let lease = made.created_lease.unwrap().parse().unwrap();
    tenant.wait(1805).await;
    assert_eq!(tenant.lease(lease).state, LeaseState::Pending);
    tenant.wait(DAY).await;
    assert_eq!(tenant.lease(lease).state, LeaseState::Expired);
    let results = tenant.rpc("block_results", json!({"height": (made.height + 301).to_string()})).await;
    assert_eq!(results["result"]["finalize_block_events"][0]["type"], "lease_expired");
    assert_eq!(tenant.credit(), 100_000_000);
}

#[tokio::test(start_paused = true)]
async fn an_unfunded_lease_stays_active_until_the_providers_hourly_withdrawal() {
    let tenant = Tenant::new().neighbour(5000);
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.wait(2 * HOUR - 1).await;
    assert_eq!(tenant.lease(lease).state, LeaseState::Active);
    assert_eq!(tenant.credit(), 1401);
    tenant.wait(2).await;
    let record = tenant.lease(lease);
    assert_eq!((record.state, &*record.reason), (LeaseState::Closed, "credit exhausted"));
    assert_eq!(tenant.credit(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_idle_year_closes_a_lease_on_time_in_a_few_transactions() {
    let rich = Tenant::new();
    let poor = rich.neighbour(100 * HOUR + 1800);
    let (lasting, doomed) = (rich.deploy(rich.nano(), WEB).await, poor.deploy(poor.nano(), WEB).await);
    rich.wait(365 * DAY + 10).await;
    let closed = poor.chain.lease(doomed).await.unwrap().unwrap();
    assert_eq!((closed.ended_at.unwrap().as_second() - closed.created_at.as_second()) as u64, 101 * HOUR);
    assert!(rich.lease(lasting).ready);
    assert!((100_000_000 - rich.credit()).abs_diff(365 * DAY) < 10);
    let all = rich.rpc("tx_search", json!({"query": "tx.height > 0"})).await;
    assert!(all["result"]["total_count"].as_str().unwrap().parse::<u32>().unwrap() < 12, "{all}");
}

#[tokio::test(start_paused = true)]
async fn a_domain_has_one_live_holder_and_is_never_the_providers_own() {
    let tenant = Tenant::new();
    let other = tenant.neighbour(3600);
    let (mine, theirs) = (tenant.deploy(tenant.nano(), WEB).await, other.deploy(tenant.nano(), WEB).await);
    let claim = |lease, domain: &str| Message::SetDomain { lease, service: None, domain: Some(domain.into()) };
    for (domain, expected) in [
        ("first.sandbox.invalid", "block billing 29"),
        ("a.first.sandbox.invalid", "block billing 29"),
        ("example.com.", "admission billing 29"),
        ("10.0.0.1", "admission billing 29"),
    ] {
        assert_eq!(tenant.send(claim(mine, domain)).await.unwrap_err(), expected, "{domain}");
    }
    tenant.send(claim(mine, "example.com")).await.unwrap();
    assert_eq!(other.send(claim(theirs, "example.com")).await.unwrap_err(), "block billing 30");
    tenant.close(mine).await;
    other.send(claim(theirs, "example.com")).await.unwrap();
    assert_eq!(tenant.chain.lease_by_domain("example.com").await.unwrap().unwrap().uuid, theirs);
}

#[tokio::test(start_paused = true)]
async fn the_ledger_says_what_a_transaction_bought_and_paid() {
    let tenant = Tenant::new();
    let mut draft = tenant.draft(&[Message::FundCredit(pwr(5)), create(vec![item(tenant.nano(), "", 1)], WEB)]).await;
    draft.memo = "note".into();
    let tx = tenant.sign(&draft).await;
    for _ in 0..2 {
        tenant.chain.broadcast(&tx.bytes).await.unwrap();
    }
    let ledger = tenant.sandbox.ledger().unwrap();
    let [record] = &ledger.transactions[..] else { panic!("{ledger:?}") };
    assert_eq!((record.hash, &record.signer, &*record.memo, record.arrivals), (tx.hash, tenant.address(), "note", 2));
    assert_eq!((&record.fee, record.fee_paid, &record.credit_bought), (&vec![pwr(FEE)], true, &vec![pwr(5)]));
    assert_eq!(record.leases_created, [ledger.leases[0].uuid]);
    assert_eq!(tenant.sandbox.balance(tenant.address(), PWR).unwrap(), (10_000_000_000 - FEE - 5).into());
}

#[tokio::test(start_paused = true)]
async fn a_control_cannot_break_the_chains_rules() {
    let tenant = Tenant::new();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    for outcome in [
        tenant.sandbox.set_price(tenant.nano(), pwr(3601)),
        tenant.sandbox.edit_params(|params| params.pending_timeout = 59),
        tenant.sandbox.reject(lease, "too late"),
    ] {
        assert!(matches!(outcome, Err(SandboxError::Refused(_))), "{outcome:?}");
    }
}
