use std::time::Duration;

use base64::prelude::*;
use purser_protocol::{
    Http, Signer, TransportFault,
    chain::{Admission, LeaseState, Message},
};
use purser_sandbox::{Fault, Options, Target, TxStatus};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn a_fault_of_the_way_strikes_before_or_after_the_request_takes_effect() {
    for (fault, status, lands) in [
        (Fault::LostRequest, None, false),
        (Fault::RateLimited, Some(429), false),
        (Fault::ServerError, Some(502), false),
        (Fault::ProxyPage, Some(200), false),
        (Fault::LostReply, None, true),
        (Fault::GatewayTimeout, Some(504), true),
        (Fault::NodeRestart, None, true),
    ] {
        let tenant = Tenant::new();
        tenant.sandbox.inject(fault.rehearsal());
        let tx = tenant.funding().await;
        let call = json!({"id": 1, "method": "broadcast_tx_sync", "params": [BASE64_STANDARD.encode(&tx.bytes)]});
        assert_eq!(tenant.raw(call.to_string()).await.ok().map(|reply| reply.status), status, "{fault}");
        assert_eq!(tenant.fate(&tx), lands.then_some(TxStatus::Committed), "{fault}");
        assert_eq!(tenant.sandbox.faults_struck(), [fault]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_injection_counts_only_the_requests_that_it_is_aimed_at() {
    let tenant = Tenant::new();
    tenant.sandbox.inject(Fault::LostRequest.on(Target::Provider));
    tenant.sandbox.inject(Fault::LostReply.on(Target::Chain).after(1).times(2));
    for answered in [true, false, false, true] {
        assert_eq!(tenant.chain.status().await.is_ok(), answered);
    }
    tenant.sandbox.inject(Fault::LostRequest);
    assert!(tenant.chain.status().await.is_err());
    tenant.sandbox.clear(Fault::LostRequest);
    assert!(tenant.chain.status().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_committed_bytes_are_refused_for_their_sequence() {
    let tenant = Tenant::new();
    let tx = tenant.funding().await;
    let resend = async || tenant.rpc("broadcast_tx_sync", json!({"tx": BASE64_STANDARD.encode(&tx.bytes)})).await;
    assert_eq!(resend().await["result"]["code"], 0);
    assert_eq!(resend().await["error"]["data"], "tx already exists in cache");
    tenant.sandbox.restart_node().unwrap();
    assert_eq!(
        resend().await["result"]["log"],
        "account sequence mismatch, expected 1, got 0: incorrect account sequence"
    );
}

#[tokio::test(start_paused = true)]
async fn a_restart_loses_the_mempool_and_the_same_bytes_land_later() {
    let tenant = Tenant::with(Options::default().block_time(Duration::from_secs(6)));
    tenant.sandbox.inject(Fault::NodeRestart.rehearsal());
    let tx = tenant.funding().await;
    for fate in [TxStatus::Dropped, TxStatus::Committed] {
        assert_eq!(tenant.chain.broadcast(&tx.bytes).await.is_ok(), fate == TxStatus::Committed);
        tenant.wait(6).await;
        assert_eq!(tenant.fate(&tx), Some(fate));
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_mempool_refuses_and_an_eviction_is_silent() {
    let tenant = Tenant::new();
    let tx = tenant.funding().await;
    tenant.sandbox.inject(Fault::MempoolFull.times(1));
    tenant.sandbox.inject(Fault::EvictedTransaction.times(1));
    assert!(tenant.chain.broadcast(&tx.bytes).await.is_err());
    assert!(matches!(tenant.fate(&tx), Some(TxStatus::Refused(why)) if why.starts_with("mempool is full: ")));
    assert_eq!(tenant.chain.broadcast(&tx.bytes).await.unwrap(), Admission::Admitted);
    tenant.wait(60).await;
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Dropped));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_expires_in_a_block_pays_nothing_and_spends_no_sequence() {
    let tenant = Tenant::new();
    let mut draft = tenant.draft(&[Message::FundCredit(pwr(1))]).await;
    draft.timeout_height = tenant.chain.status().await.unwrap().height + 5;
    let tx = tenant.sign(&draft).await;
    tenant.sandbox.inject(Fault::ExpiresInBlock);
    tenant.chain.broadcast(&tx.bytes).await.unwrap();
    tenant.wait(60).await;
    let result = tenant.chain.transaction(tx.hash).await.unwrap().unwrap();
    assert_eq!((result.height, result.failure.unwrap().code, result.fee_paid), (draft.timeout_height + 1, 30, false));
    assert_eq!(tenant.draft(&[]).await.account.sequence, 0);
}

#[tokio::test(start_paused = true)]
async fn a_held_transaction_is_dropped_once_the_chain_is_past_its_timeout() {
    let tenant = Tenant::new();
    let mut draft = tenant.draft(&[Message::FundCredit(pwr(1))]).await;
    draft.timeout_height = tenant.chain.status().await.unwrap().height + 5;
    let tx = tenant.sign(&draft).await;
    tenant.sandbox.hold_mempool(true).unwrap();
    tenant.chain.broadcast(&tx.bytes).await.unwrap();
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Pending));
    tenant.wait(6).await;
    tenant.sandbox.hold_mempool(false).unwrap();
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Dropped));
}

#[tokio::test(start_paused = true)]
async fn a_lagging_pruned_or_unindexed_node_hides_a_committed_transaction() {
    let tenant = Tenant::new();
    let tx = tenant.funding().await;
    tenant.sandbox.inject(Fault::WrongHash);
    let sent = tenant.rpc("broadcast_tx_sync", json!({"tx": BASE64_STANDARD.encode(&tx.bytes)})).await;
    assert_ne!(sent["result"]["hash"].as_str().unwrap(), tx.hash.to_string());
    tenant.sandbox.inject(Fault::LaggingNode);
    assert_eq!(tenant.chain.transaction(tx.hash).await.unwrap(), None);
    assert_eq!(tenant.draft(&[]).await.account.sequence, 0);
    tenant.wait(4).await;
    let height = tenant.chain.transaction(tx.hash).await.unwrap().unwrap().height;
    tenant.sandbox.clear_faults();

    tenant.sandbox.inject(Fault::IndexOff);
    assert!(!tenant.chain.status().await.unwrap().indexes_transactions);
    assert_eq!(tenant.rpc("tx", json!({"hash": "AA=="})).await["error"]["data"], "transaction indexing is disabled");
    assert!(tenant.chain.transaction_in_block(tx.hash, height).await.unwrap().is_some());

    tenant.sandbox.inject(Fault::PrunedBlocks);
    let at = json!({"path": "/liftedinit.billing.v1.Query/Params", "height": height.to_string()});
    assert_eq!(tenant.rpc("abci_query", at.clone()).await["result"]["response"]["code"], 18);
    let lowest = format!("height {height} is not available, lowest height is {}", height + 2);
    assert_eq!(tenant.rpc("block", at).await["error"]["data"], lowest);
}

#[tokio::test(start_paused = true)]
async fn a_price_can_change_between_simulation_and_block() {
    let tenant = Tenant::new();
    tenant.sandbox.inject(Fault::PriceChange.times(1));
    let draft = tenant.draft(&[create(vec![item(tenant.nano(), "", 1)], WEB)]).await;
    tenant.chain.simulate(&draft, &tenant.key.account().await.unwrap()).await.unwrap();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    assert_eq!(tenant.lease(lease).items[0].locked_price, pwr(2));
}

#[tokio::test(start_paused = true)]
async fn another_client_can_take_the_sequence_just_ahead_of_a_broadcast() {
    for (fault, sequence) in [(Fault::OtherClientPending, 0), (Fault::OtherClientCommitted, 1)] {
        let tenant = Tenant::with(Options::default().block_time(Duration::from_secs(6)));
        tenant.sandbox.inject(fault.rehearsal());
        assert_eq!(tenant.send(Message::FundCredit(pwr(1))).await.unwrap_err(), "admission sdk 32");
        assert_eq!(tenant.draft(&[]).await.account.sequence, sequence, "{fault}");
        tenant.wait(24).await;
        assert_eq!(tenant.draft(&[]).await.account.sequence, 1, "{fault}");
        tenant.send(Message::FundCredit(pwr(2))).await.unwrap();
        assert_eq!(tenant.credit(), 100_000_002);
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_can_beat_a_cancel() {
    let tenant = Tenant::new();
    tenant.sandbox.hold_leases(true).unwrap();
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    tenant.sandbox.inject(Fault::AcknowledgeDuringCancel);
    assert_eq!(tenant.send(Message::CancelLeases(vec![lease])).await.unwrap_err(), "block billing 22");
    assert_eq!((tenant.lease(lease).state, tenant.lease(lease).ready), (LeaseState::Active, true));
}

#[tokio::test(start_paused = true)]
async fn an_upload_can_meet_a_provider_that_is_down_skewed_busy_or_too_late() {
    let tenant = Tenant::new();
    let lease = tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    for fault in [Fault::ProviderDown, Fault::ClockSkew, Fault::UploadUnavailable, Fault::ExpiresMidUpload] {
        tenant.sandbox.inject(fault.times(1).after(u32::from(fault == Fault::ClockSkew)));
    }
    let upload = async || tenant.sandbox.send(tenant.request(lease, "data", Some(WEB.into())).await).await;
    assert_eq!(upload().await.unwrap_err().fault, TransportFault::Refused);
    let skewed = upload().await.unwrap();
    assert_eq!((skewed.status, skewed.header("date")), (401, Some("Fri, 15 Jan 2027 08:02:00 GMT")));
    assert_eq!(upload().await.unwrap().status, 503);
    assert_eq!(refusal(parsed(upload().await.unwrap())), "404 lease not pending");
    assert_eq!((tenant.lease(lease).state, tenant.lease(lease).uploaded), (LeaseState::Expired, None));
}

#[tokio::test(start_paused = true)]
async fn a_full_provider_and_withheld_logs_wait_for_the_sweep() {
    let tenant = Tenant::new();
    tenant.sandbox.inject(Fault::ProviderFull.times(1));
    tenant.sandbox.inject(Fault::WithheldLogs);
    let (waiting, dead) = (tenant.deploy(tenant.nano(), WEB).await, tenant.deploy(tenant.nano(), EXITS).await);
    assert_eq!(tenant.get(dead, "logs").await.1["logs"], json!({}));
    assert_eq!(tenant.lease(waiting).state, LeaseState::Pending);
    tenant.wait(5 * MINUTE).await;
    assert!(tenant.get(dead, "logs").await.1["logs"]["app/0"].is_string());
    assert_eq!(tenant.lease(waiting).state, LeaseState::Active);
}
