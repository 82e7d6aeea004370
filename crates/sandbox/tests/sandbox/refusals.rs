//! Which check answers first when a transaction or a request breaks several rules.

use purser_protocol::{
    Coin, LeaseUuid, Method, Request,
    chain::{Admission, Draft, Message},
    proto::{Any, billing::*, pack},
};
use purser_sandbox::Fred;
use serde_json::json;

use crate::tenant::*;

const NO_LEASE: &str = "019b0000-0000-7000-8000-000000000001";

type Flaw = fn(&mut Draft);

#[tokio::test(start_paused = true)]
async fn admission_checks_messages_timeout_memo_fee_sequence_and_signature_in_that_order() {
    let tenant = Tenant::new();
    tenant.wait(5).await;
    let good = tenant.draft(&[Message::FundCredit(pwr(1))]).await;
    let flaws: [(&str, Flaw); 7] = [
        ("sdk 4", |draft| draft.account.number += 1),
        ("sdk 32", |draft| draft.account.sequence += 1),
        ("sdk 5", |draft| draft.fee.coins = vec![pwr(u64::MAX)]),
        ("sdk 13", |draft| draft.fee.coins = vec![Coin::new(u64::MAX, "uatom")]),
        ("sdk 12", |draft| draft.memo = "m".repeat(257)),
        ("sdk 30", |draft| draft.timeout_height = 1),
        ("billing 19", |draft| draft.messages = vec![pack(&MsgFundCredit::default())]),
    ];
    let mut draft = good.clone();
    for (expected, add_flaw) in flaws {
        add_flaw(&mut draft);
        let answer = tenant.chain.broadcast(&tenant.sign(&draft).await.bytes).await.unwrap();
        let Admission::Refused(refusal) = answer else { panic!("admitted in place of {expected}") };
        assert_eq!(format!("{} {}", refusal.codespace, refusal.code), expected);
    }
    let mut draft = good;
    (draft.memo, draft.fee.coins) = ("m".repeat(256), vec![pwr(370_000)]);
    assert_eq!(tenant.chain.broadcast(&tenant.sign(&draft).await.bytes).await.unwrap(), Admission::Admitted);
}

#[tokio::test(start_paused = true)]
async fn a_message_about_leases_is_refused_with_the_chains_code_at_the_chains_stage() {
    let owner = Tenant::new();
    let (pending, active) =
        (owner.create(vec![item(owner.nano(), "", 1)], WEB).await, owner.deploy(owner.nano(), WEB).await);
    let (pending, active, stranger) = (&*pending.to_string(), &*active.to_string(), owner.neighbour(0));
    let me = || stranger.address().to_string();
    let ids = |uuids: &[&str]| uuids.iter().map(|uuid| (*uuid).to_owned()).collect();
    let cancel = |uuids| pack(&MsgCancelLease { tenant: me(), lease_uuids: ids(uuids) });
    let close =
        |uuids, length| pack(&MsgCloseLease { sender: me(), lease_uuids: ids(uuids), reason: "r".repeat(length) });
    let reject =
        |uuids, length| pack(&MsgRejectLease { sender: me(), lease_uuids: ids(uuids), reason: "r".repeat(length) });
    let acknowledge = |uuids| pack(&MsgAcknowledgeLease { sender: me(), lease_uuids: ids(uuids) });
    let withdraw = |uuids| pack(&MsgWithdraw { sender: me(), lease_uuids: ids(uuids), ..Default::default() });
    let (upper, version_4) = (NO_LEASE.to_uppercase(), NO_LEASE.replace("-7", "-4"));
    let (upper, version_4) = ([upper.as_str()], [version_4.as_str()]);
    let (pending, active, twice) = ([pending], [active], [pending, pending]);
    let cases: [(Any, &str); 17] = [
        (cancel(&[]), "admission billing 9"),
        (cancel(&twice), "admission billing 9"),
        (cancel(&upper), "admission billing 9"),
        (cancel(&version_4), "admission billing 9"),
        (cancel(&[NO_LEASE]), "block billing 2"),
        (cancel(&active), "block billing 6"),
        (close(&active, 257), "admission billing 26"),
        (close(&[NO_LEASE], 256), "block billing 2"),
        (close(&pending, 0), "block billing 3"),
        (close(&active, 0), "block billing 6"),
        (reject(&pending, 257), "admission billing 24"),
        (reject(&pending, 0), "block billing 6"),
        (acknowledge(&active), "block billing 22"),
        (acknowledge(&pending), "block billing 6"),
        (withdraw(&[]), "admission billing 25"),
        (withdraw(&active), "block billing 6"),
        (pack(&MsgCreateLease { tenant: me(), items: vec![], meta_hash: vec![0; 65] }), "admission billing 27"),
    ];
    for (index, (message, expected)) in cases.into_iter().enumerate() {
        assert_eq!(stranger.send_encoded(message).await.unwrap_err(), expected, "case {index}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_ends_all_of_its_leases_or_none() {
    let tenant = Tenant::new();
    let pending = async || tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    let (first, second, active) = (pending().await, pending().await, tenant.deploy(tenant.nano(), WEB).await);
    assert_eq!(tenant.send(Message::CancelLeases(vec![first, active])).await.unwrap_err(), "block billing 22");
    assert!(tenant.lease(first).is_open());
    let height = tenant.send(Message::CancelLeases(vec![first, second])).await.unwrap().height;
    let results = tenant.rpc("block_results", json!({"height": height.to_string()})).await;
    let events = results["result"]["txs_results"][0]["events"].as_array().unwrap();
    let last: Vec<_> = events[events.len() - 3..].iter().map(|event| &event["type"]).collect();
    assert_eq!(last, ["lease_cancelled", "lease_cancelled", "batch_cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_checks_the_token_then_the_lease_then_its_owner_then_the_request() {
    let owner = Tenant::new();
    let stranger = owner.neighbour(0);
    let (pending, active) =
        (owner.create(vec![item(owner.nano(), "", 1)], WEB).await, owner.deploy(owner.nano(), WEB).await);
    let second = owner.sandbox.provider_url(Fred::Second);
    let moved = async |lease: LeaseUuid, to: String| {
        let mut request = owner.request(lease, "status", None).await;
        request.url = to.parse().unwrap();
        refusal(owner.ask(request).await)
    };
    let malformed = format!("{second}/v1/leases/nonsense/status");
    assert_eq!(refusal(owner.ask(Request::get(malformed.parse().unwrap())).await), "401 unauthorized");
    assert_eq!(moved(active, malformed).await, "400 invalid lease UUID format");
    assert_eq!(moved(active, format!("{second}/v1/leases/{NO_LEASE}/status")).await, "401 unauthorized");
    assert_eq!(moved(active, format!("{second}/v1/leases/{active}/status")).await, "403 forbidden");
    assert_eq!(refusal(stranger.get(pending, "connection").await), "404 lease not found or not active");
    assert_eq!(refusal(stranger.upload(active, WEB).await), "403 forbidden");
    assert_eq!(refusal(stranger.get(active, "logs?tail=0").await), "403 forbidden");
    for (tail, status) in [("0", 400), ("x", 400), ("10001", 400), ("10000", 200)] {
        assert_eq!(owner.get(active, &format!("logs?tail={tail}")).await.0, status, "{tail}");
    }
    let mut request = owner.request(pending, "status", None).await;
    request.method = Method::Post;
    assert_eq!(owner.ask(request).await.0, 405);

    let mut upload = owner.request(pending, "data", Some(WEB.into())).await;
    upload.headers = owner.request(pending, "status", None).await.headers;
    assert_eq!(refusal(owner.ask(upload).await), "401 unauthorized", "an access token uploads nothing");
    let restore = json!({"from_lease_uuid": NO_LEASE});
    assert_eq!(owner.post(active, "restore", restore.clone(), None).await.0, 409);
    assert_eq!(owner.post(pending, "restore", restore, None).await.0, 404);
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_twenty_requests_at_once_on_any_route_and_then_ten_a_second() {
    let tenant = Tenant::new();
    let health = Request::get(format!("{}/health", tenant.sandbox.provider_url(Fred::First)).parse().unwrap());
    for allowed in [20, 10] {
        for _ in 0..allowed {
            assert_eq!(tenant.ask(health.clone()).await.0, 200);
        }
        assert_eq!(refusal(tenant.ask(health.clone()).await), "429 rate limit exceeded");
        tenant.wait(1).await;
    }
}
