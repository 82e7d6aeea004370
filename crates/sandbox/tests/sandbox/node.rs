use std::{sync::Arc, time::Duration};

use purser_protocol::{
    Http, Request, TransportFault,
    chain::{Admission, Faucet, Message},
};
use purser_sandbox::{Fred, MFX, NewSku, Options, PWR, TxStatus};
use serde_json::json;

use crate::tenant::*;

#[tokio::test(start_paused = true)]
async fn instant_blocks_come_with_each_transaction_and_each_second() {
    let tenant = Tenant::new();
    let start = tenant.chain.status().await.unwrap().height;
    let tx = tenant.funding().await;
    tenant.chain.broadcast(&tx.bytes).await.unwrap();
    assert_eq!(tenant.chain.transaction(tx.hash).await.unwrap().unwrap().height, start + 1);
    tenant.wait(11).await;
    assert_eq!(tenant.chain.status().await.unwrap().height, start + 11);
}

#[tokio::test(start_paused = true)]
async fn with_a_block_time_a_transaction_waits_for_its_block() {
    let tenant = Tenant::with(Options::default().block_time(Duration::from_secs(6)));
    let tx = tenant.funding().await;
    tenant.chain.broadcast(&tx.bytes).await.unwrap();
    tenant.wait(5).await;
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Pending));
    tenant.wait(1).await;
    assert_eq!(tenant.fate(&tx), Some(TxStatus::Committed));
}

#[tokio::test(start_paused = true)]
async fn a_query_at_a_height_sees_that_state() {
    let tenant = Tenant::new();
    let first = tenant.send(Message::FundCredit(pwr(1))).await.unwrap().height;
    tenant.wait(HOUR).await;
    tenant.send(Message::FundCredit(pwr(1))).await.unwrap();
    for (height, sequence) in [(first - 1, 0), (first, 1), (first + 100, 1)] {
        let account = tenant.chain.at_height(height).account(tenant.address()).await.unwrap();
        assert_eq!((account.height, account.value.unwrap().sequence), (height, sequence));
    }
}

#[tokio::test(start_paused = true)]
async fn another_clients_pending_transaction_takes_the_sequence_but_not_the_account() {
    let tenant = Tenant::new();
    let theirs = vec![Message::FundCredit(pwr(7)).encode(tenant.address())];
    let hash = tenant.sandbox.send_as_other_client(tenant.address(), theirs, 3).unwrap();
    assert_eq!(tenant.send(Message::FundCredit(pwr(1))).await.unwrap_err(), "admission sdk 32");
    assert_eq!(tenant.chain.transaction(hash).await.unwrap(), None);
    tenant.wait(4).await;
    tenant.send(Message::FundCredit(pwr(2))).await.unwrap();
    assert_eq!(tenant.credit(), 100_000_009);
}

#[tokio::test(start_paused = true)]
async fn running_out_of_gas_in_a_block_loses_the_fee() {
    let tenant = Tenant::new();
    let mut draft = tenant.draft(&[Message::FundCredit(pwr(1)), create(vec![item(tenant.nano(), "", 1)], WEB)]).await;
    draft.fee.gas = 100_000;
    let tx = tenant.sign(&draft).await;
    assert_eq!(tenant.chain.broadcast(&tx.bytes).await.unwrap(), Admission::Admitted);
    let result = tenant.chain.transaction(tx.hash).await.unwrap().unwrap();
    assert_eq!((result.failure.unwrap().code, result.fee_paid, tenant.credit()), (11, true, 100_000_000));
}

#[tokio::test(start_paused = true)]
async fn a_long_catalog_is_listed_whole() {
    let tenant = Tenant::new();
    for index in 0..250 {
        tenant.sandbox.add_sku(NewSku::daily(Fred::Second, &format!("sku-{index}"), pwr(86_400))).unwrap();
    }
    tenant.sandbox.set_sku_active(tenant.nano(), false).unwrap();
    assert_eq!(tenant.chain.skus(false).await.unwrap().len(), 258);
    assert_eq!(tenant.chain.skus(true).await.unwrap().len(), 257);
}

#[tokio::test(start_paused = true)]
async fn a_search_finds_transactions_by_event_and_height() {
    let tenant = Tenant::new();
    let first = tenant.send(Message::FundCredit(pwr(1))).await.unwrap().height;
    let lease = tenant.deploy(tenant.nano(), WEB).await;
    for (query, count) in [
        (format!("message.sender='{}'", tenant.address()), "2"),
        (format!("message.sender = '{}' AND tx.height>{first}", tenant.address()), "1"),
        (format!("lease_acknowledged.lease_uuid='{lease}'"), "1"),
        ("credit_funded.amount CONTAINS 'upwr' AND tx.fee EXISTS".into(), "1"),
        ("lease_closed.tenant EXISTS".into(), "0"),
    ] {
        assert_eq!(tenant.rpc("tx_search", json!({"query": query})).await["result"]["total_count"], count, "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_call_gets_the_nodes_error_code() {
    let tenant = Tenant::new();
    for (method, params, code) in [
        ("nothing", json!({}), -32601),
        ("block", json!({"height": 5}), -32602),
        ("abci_query", json!({"data": "0x00"}), -32602),
        ("block", json!({"height": "0"}), -32603),
        ("block", json!({"height": "999999"}), -32603),
        ("blockchain", json!({"minHeight": "4", "maxHeight": "2"}), -32603),
        ("blockchain", json!({"minHeight": "-1"}), -32603),
        ("tx_search", json!({"query": "tx.height"}), -32603),
    ] {
        assert_eq!(tenant.rpc(method, params).await["error"]["code"], code, "{method}");
    }
    let batch = |size| json!(vec![json!({"id": 1, "method": "health"}); size]).to_string();
    assert_eq!(parsed(tenant.raw(batch(10)).await.unwrap()).1.as_array().unwrap().len(), 10);
    assert_eq!(parsed(tenant.raw(batch(11)).await.unwrap()).1["error"]["code"], -32600);
    assert_eq!(parsed(tenant.raw("{").await.unwrap()).1["error"]["code"], -32700);
    assert_eq!(tenant.raw(r#"{"method":"health"}"#).await.unwrap().body, b"");
}

#[tokio::test(start_paused = true)]
async fn no_damaged_transaction_is_admitted() {
    let tenant = Tenant::new();
    let tx = tenant.sign(&tenant.draft(&[create(vec![item(tenant.nano(), "web", 1)], WEB)]).await).await;
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let mut bytes = tx.bytes.clone();
        bytes[random.usize(..tx.bytes.len())] ^= random.u8(1..);
        bytes.truncate(random.usize(1..4 * tx.bytes.len()));
        assert!(matches!(tenant.chain.broadcast(&bytes).await, Ok(Admission::Refused(_))), "{}", hex::encode(bytes));
    }
    assert!(tenant.sandbox.ledger().unwrap().leases.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_faucet_pays_each_denom_once_a_day() {
    let tenant = Tenant::new();
    let faucet = Faucet::new(Arc::new(tenant.sandbox.clone()), tenant.sandbox.faucet_url());
    faucet.status().await.unwrap();
    let address = signer(&tenant.sandbox.add_wallet(&[], &[]).unwrap()).address().clone();
    assert_eq!(tenant.chain.account(&address).await.unwrap().value, None);
    let url: url::Url = format!("{}/credit", tenant.sandbox.faucet_url()).parse().unwrap();
    let ask = async |kind, address: &str, denom| {
        let body = json!({"address": address, "denom": denom}).to_string();
        tenant.ask(Request::post(url.clone(), kind, body.into())).await.0
    };
    assert_eq!(ask("text/plain", address.as_str(), PWR).await, 415);
    assert_eq!(ask("application/json", "manifest1nonsense", PWR).await, 400);
    for (denom, status) in [("uatom", 422), (PWR, 200), (PWR, 405), (MFX, 200)] {
        assert_eq!(ask("application/json", address.as_str(), denom).await, status, "{denom}");
    }
    tenant.wait(DAY).await;
    faucet.credit(&address, &PWR.into()).await.unwrap();
    assert_eq!(tenant.sandbox.balance(&address, PWR).unwrap(), 200_000_000.into());
}

#[tokio::test(start_paused = true)]
async fn replies_are_dated_and_other_hosts_do_not_exist() {
    let tenant = Tenant::new();
    assert_eq!(tenant.raw("{}").await.unwrap().header("date"), Some("Fri, 15 Jan 2027 08:00:00 GMT"));
    let elsewhere = tenant.sandbox.send(Request::get("https://other.invalid/rpc".parse().unwrap())).await;
    assert_eq!(elsewhere.unwrap_err().fault, TransportFault::UnknownHost);
}

#[tokio::test(start_paused = true)]
async fn the_same_seed_gives_the_same_run() {
    let run = async || {
        let tenant = Tenant::with(Options::default().latency(Duration::from_millis(40)));
        tenant.deploy(tenant.nano(), WEB).await;
        format!("{} {:?}", tenant.sandbox.chain_id(), tenant.sandbox.ledger().unwrap())
    };
    assert_eq!(run().await, run().await);
}
