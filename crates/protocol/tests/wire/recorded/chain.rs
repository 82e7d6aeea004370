use std::sync::Arc;

use prost::Message;
use purser_protocol::{
    Address, Coin, Signer, TxHash,
    chain::{self, Admission, ChainClient, ChainError, Lease, Rejection, RejectionKind, RpcFault, TxResult},
    proto::cosmos::tx::v1beta1::SimulateResponse,
};
use purser_sandbox::PWR;
use serde_json::{Value, json};

use super::Exchange;
use crate::net::*;

/// What each of the chain's errors means to a tenant, by the words that it ends with.
const MEANINGS: [(&str, RejectionKind); 28] = [
    ("account sequence", RejectionKind::WrongSequence),
    ("credit account not found", RejectionKind::CreditShort),
    ("custom domain already claimed", RejectionKind::DomainTaken),
    ("insufficient credit balance", RejectionKind::CreditShort),
    ("insufficient fee", RejectionKind::FeeTooLow),
    ("insufficient funds", RejectionKind::WalletShort),
    ("invalid credit operation", RejectionKind::WalletShort),
    ("invalid height", RejectionKind::HeightAhead),
    ("key not found", RejectionKind::NotFound),
    ("lease not active", RejectionKind::WrongLeaseState),
    ("lease not in pending state", RejectionKind::WrongLeaseState),
    ("lease state does not allow custom_domain edit", RejectionKind::WrongLeaseState),
    ("tx timeout height", RejectionKind::TimedOut),
    ("unknown address", RejectionKind::WalletShort),
    ("duplicate sku in lease items", RejectionKind::Other),
    ("invalid custom domain", RejectionKind::Other),
    ("invalid request", RejectionKind::Other),
    ("invalid service name", RejectionKind::Other),
    ("lease item lookup is ambiguous", RejectionKind::Other),
    ("lease item not found", RejectionKind::Other),
    ("lease not found", RejectionKind::Other),
    ("memo too large", RejectionKind::Other),
    ("must belong to the same provider", RejectionKind::Other),
    ("out of gas", RejectionKind::Other),
    ("sku not found", RejectionKind::Other),
    ("tx parse error", RejectionKind::Other),
    ("unauthorized", RejectionKind::Other),
    ("unknown request", RejectionKind::Other),
];

#[tokio::test(start_paused = true)]
#[ignore = "end-to-end: needs PURSER_CONFORMANCE_DIR"]
async fn every_reply_of_the_real_node_is_understood() {
    let (net, all) = (Net::new(), Exchange::all());
    let with_node: Vec<_> = all.iter().filter(|exchange| exchange.is_with_node()).collect();
    assert!(with_node.len() >= 130, "only {} exchanges", with_node.len());
    for (index, exchange) in with_node.iter().enumerate() {
        println!("{}", exchange.case);
        match (exchange.body["method"].as_str(), &exchange.reply) {
            // The client makes no search, and reads a block's results together with the block.
            (Some("tx_search" | "block_results"), _) => {}
            (_, Value::Array(batch)) => {
                for one in batch {
                    let params = fed(&net, [reply(200, one)]).billing_params().await.unwrap();
                    assert_eq!((params.max_items_per_lease, params.min_lease_duration), (20, 3600));
                }
            }
            (Some("abci_query"), _) => query(&net, exchange).await,
            (Some("broadcast_tx_sync"), _) => broadcast(&net, exchange).await,
            (Some("tx"), _) => transaction(&net, exchange).await,
            (Some("block"), reply) if reply.get("result").is_some() => block(&net, &with_node[index - 1..]).await,
            (Some("block"), _) => {
                let height = parse(&exchange.body["params"]["height"]);
                let outcome = fed(&net, [exchange.response()]).transaction_in_block(TxHash::of(b""), height).await;
                assert_fault(&outcome.unwrap_err(), exchange);
            }
            _ => status(&net, exchange).await,
        }
    }
}

fn fed(net: &Arc<Net>, replies: impl IntoIterator<Item = Reply>) -> ChainClient {
    net.requests();
    net.script(replies);
    net.chain().without_retries()
}

fn assert_same_request(net: &Net, exchange: &Exchange) {
    assert_eq!(body(&net.requests()[0]), exchange.body);
}

fn assert_fault(error: &ChainError, exchange: &Exchange) {
    let recorded = &exchange.reply["error"];
    let expected = match recorded["data"].as_str().unwrap_or_default().split(' ').next().unwrap() {
        "transaction" => (RpcFault::IndexOff, false),
        "mempool" => (RpcFault::MempoolBusy, true),
        "height" => (RpcFault::HeightAhead, true),
        "batch" => (RpcFault::Other, false),
        "" => (RpcFault::UnknownMethod, false),
        _ => panic!("{recorded} has no known meaning"),
    };
    assert_eq!((error.rpc_fault().unwrap(), error.is_transient()), expected);
}

fn assert_rejection(rejection: &Rejection, recorded: &Value) {
    let log = text(&recorded["log"]);
    // The gRPC simulation service puts a source line and the gas used after the error, and loses its code.
    let wrapped = log.contains("with gas used");
    let words = if wrapped { log.rsplit_once(" [").unwrap().0 } else { log };
    let meaning = MEANINGS.iter().find(|(end, _)| words.ends_with(end)).unwrap_or_else(|| panic!("{log} is not known"));
    assert_eq!(rejection.kind(), meaning.1, "{log}");
    assert!(
        wrapped || json!([rejection.codespace, rejection.code]) == json!([recorded["codespace"], recorded["code"]])
    );
    assert!(!rejection.to_string().contains(char::is_control), "{rejection:?}");
}

async fn status(net: &Arc<Net>, exchange: &Exchange) {
    let status = match fed(net, [exchange.response()]).status().await {
        Ok(status) => status,
        Err(error) => return assert_fault(&error, exchange),
    };
    assert_same_request(net, exchange);
    let (node, sync) = (&exchange.reply["result"]["node_info"], &exchange.reply["result"]["sync_info"]);
    assert_eq!((&*status.chain_id, status.catching_up), ("manifest-ledger-beta", false));
    assert_eq!((status.height, status.time), (parse(&sync["latest_block_height"]), parse(&sync["latest_block_time"])));
    assert_eq!(status.indexes_transactions, node["other"]["tx_index"] == "on");
}

async fn broadcast(net: &Arc<Net>, exchange: &Exchange) {
    let (result, error) = (&exchange.reply["result"], &exchange.reply["error"]);
    match fed(net, [exchange.response()]).broadcast(&unbase64(&exchange.body["params"]["tx"])).await {
        Ok(Admission::Admitted) => assert!(result["code"] == 0 || error["data"] == "tx already exists in cache"),
        Ok(Admission::Refused(rejection)) => assert_rejection(&rejection, result),
        Err(error) => assert_fault(&error, exchange),
    }
    assert_same_request(net, exchange);
}

async fn transaction(net: &Arc<Net>, exchange: &Exchange) {
    let hash = TxHash::from(<[u8; 32]>::try_from(unbase64(&exchange.body["params"]["hash"])).unwrap());
    match fed(net, [exchange.response()]).transaction(hash).await {
        Ok(Some(result)) => assert_result(&result, &exchange.reply["result"]),
        Ok(None) => assert_eq!(exchange.reply["error"]["data"], format!("tx ({hash}) not found")),
        Err(error) => assert_fault(&error, exchange),
    }
    assert_same_request(net, exchange);
}

/// The exchanges are a look-up by hash, then its block, then that block's results.
async fn block(net: &Arc<Net>, exchanges: &[&Exchange]) {
    let found = &exchanges[0].reply["result"];
    let (replies, height) = ([exchanges[1].response(), exchanges[2].response()], parse(&found["height"]));
    let result = fed(net, replies.clone()).transaction_in_block(parse(&found["hash"]), height).await;
    assert_result(&result.unwrap().unwrap(), found);
    assert_same_request(net, exchanges[1]);
    assert_eq!(fed(net, replies).transaction_in_block(TxHash::of(b""), height).await.unwrap(), None);
}

fn assert_result(result: &TxResult, found: &Value) {
    let recorded = &found["tx_result"];
    assert_eq!(result.height, parse::<u64>(&found["height"]));
    match &result.failure {
        Some(rejection) => assert_rejection(rejection, recorded),
        None => assert_eq!(recorded["code"], 0),
    }
    let event = |kind: &str| list(&recorded["events"]).iter().find(|event| event["type"] == kind);
    assert_eq!(result.fee_paid, event("coin_spent").is_some());
    let created = event("lease_created").map(|event| text(&event["attributes"][0]["value"]));
    assert_eq!(result.created_lease.as_deref(), created);
}

async fn query(net: &Arc<Net>, exchange: &Exchange) {
    let (params, recorded) = (&exchange.body["params"], &exchange.reply["result"]["response"]);
    let (path, data) = (text(&params["path"]), hex::decode(text(&params["data"])).unwrap());
    let at = |chain: ChainClient| match parse(&params["height"]) {
        0 => chain,
        height => chain.at_height(height),
    };
    let raw = at(fed(net, [exchange.response()])).query_raw(path, &data).await;
    assert_same_request(net, exchange);

    let draft = net.draft(chain::Message::FundCredit(Coin::new(1, PWR))).await;
    // What follows the recorded reply is a last page, or the bank's list of the rest of the credit.
    let chain = at(fed(net, [exchange.response(), answer(b"", parse(&recorded["height"]))]));
    let typed = match path.rsplit('/').next().unwrap() {
        "Simulate" if recorded["code"] == 0 => {
            let reply = SimulateResponse::decode(&*raw.unwrap().value.unwrap()).unwrap();
            return assert!(reply.gas_info.unwrap().gas_used > 50_000);
        }
        "Simulate" | "simulate" => chain.simulate(&draft, &KEY.account().await.unwrap()).await.map(|gas| json!(gas)),
        method => call(&chain, method, &data).await,
    };
    match typed {
        Ok(Value::Null) => assert_eq!(recorded["code"], 22),
        Ok(value) => {
            assert_eq!(recorded["code"], 0);
            assert_values(exchange, &value);
        }
        Err(ChainError::Rejected(rejection)) => {
            assert_rejection(&rejection, recorded);
            assert_ne!(recorded["code"], 22);
            assert_eq!(ChainError::Rejected(rejection).is_transient(), recorded["code"] == 26);
        }
        Err(error) => panic!("{error}"),
    }
}

/// What the client's own function for a query makes of the reply. Absence is null.
async fn call(chain: &ChainClient, method: &str, data: &[u8]) -> Result<Value, ChainError> {
    // Some recorded arguments are too malformed for the client to send.
    let first = String::decode(data).unwrap_or_default();
    let address: Address = first.parse().unwrap_or_else(|_| KEY.address().clone());
    let uuid = "019b0000-0000-7000-8000-000000000001";
    let lease = |lease: Lease| {
        let domains: Vec<_> = lease.items.iter().filter_map(|item| item.custom_domain.as_ref()).collect();
        let state = lease.state.to_string().to_uppercase();
        json!({"uuid": lease.uuid, "state": [state, lease.reason.clone().unwrap_or_default()], "domains": domains})
    };
    Ok(match method {
        "Account" => json!(chain.account(&address).await?.value.map(|account| account.sequence)),
        "Balance" => json!(chain.balance(&address, &PWR.into()).await?),
        "Config" => chain.minimum_gas_prices().await?.iter().map(|price| json!(price.fee(100))).collect(),
        "CreditAccount" => {
            let reserved = |reserved: &[Coin]| reserved.first().map(|coin| coin.amount.saturating_u64());
            json!(chain.credit_account(&address).await?.map(|account| json!({"reserved": reserved(&account.reserved)})))
        }
        "CreditAddress" => json!(chain.credit_address(&address).await?),
        "CreditEstimate" => json!(chain.credit_estimate(&address).await?.map(|estimate| estimate.seconds)),
        "Lease" => json!(chain.lease(uuid.parse().unwrap()).await?.map(lease)),
        "LeaseByCustomDomain" => json!(chain.lease_by_domain(&first).await?.map(lease)),
        "LeasesByTenant" => chain.leases(&address, None).await?.value.into_iter().map(lease).collect(),
        "SKU" => json!(chain.sku(uuid.parse().unwrap()).await?),
        "SKUs" => json!(chain.skus(false).await?),
        "Params" | "Nothing" => json!(chain.billing_params().await?.pending_timeout),
        _ => panic!("the client has no query {method}"),
    })
}

/// Compares what [`call`] gave with what the recording's own client saw.
fn assert_values(Exchange { case, seen, body, .. }: &Exchange, value: &Value) {
    let coin = |amount: u64, denom: &str| json!(Coin::new(amount, denom));
    let agrees = match text(&body["params"]["path"]).rsplit('/').next().unwrap() {
        "Account" => *value == if body["params"]["height"] == "253" { 2 } else { 4 },
        "Balance" => *value == coin(0, PWR),
        "Config" => *value == json!([coin(37, PWR), coin(100, "umfx")]),
        "CreditAccount" => seen.get("reserved").is_none_or(|reserved| *reserved == value["reserved"]),
        "CreditAddress" => text(value).len() == 67,
        "Lease" if case.ends_with("shows its domain") => list(&value["domains"]).len() == 1,
        "Lease" if *seen == true => value["state"][0] == "ACTIVE",
        "Lease" => *seen == value["state"] || list(seen).contains(&value["state"]),
        "LeaseByCustomDomain" => list(&value["domains"]).len() == 1,
        "LeasesByTenant" => list(value) == list(seen) || list(seen).contains(&json!(list(value).len())),
        "SKUs" => list(value).len() == 1 && value[0]["price"]["denom"] == PWR && value[0]["billingUnit"] == "hour",
        "simulate" => value.as_u64() == Some(177_420),
        other => panic!("nothing is known about a successful {other}"),
    };
    assert!(agrees, "{case}: {value} against {seen}");
}
