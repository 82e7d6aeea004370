use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use prost::Message as _;
use purser_protocol::{
    Clock, Coin, Response, SignRequest, Signed, Signer, SignerAccount, SignerError, TransportError, TransportFault,
    Trust,
    chain::{Admission, ChainError, LeaseState, Message, RejectionKind, RpcFault},
    proto::{
        PageResponse,
        billing::{QueryLeasesByTenantRequest, QueryLeasesResponse},
        cosmos::tx::v1beta1::{AuthInfo, TxBody},
    },
};
use purser_sandbox::{Fault, Fred, MFX, PWR};
use serde_json::json;

use crate::net::*;

fn status(code: u16) -> Reply {
    Ok(Response::new(code, "<html>"))
}

fn broken(fault: TransportFault) -> Reply {
    Err(TransportError::new(fault, "no reply"))
}

fn failed_query(code: u32, log: &str) -> Reply {
    reply(200, &json!({"result": {"response": {"code": code, "codespace": "sdk", "log": log, "height": "0"}}}))
}

fn fund() -> Message {
    Message::FundCredit(Coin::new(1, PWR))
}

#[tokio::test(start_paused = true)]
async fn later_pages_are_read_at_the_height_of_the_first() {
    let net = Net::new();
    let mut leases = Vec::new();
    for _ in 0..5 {
        leases.push(net.lease(Fred::First).await);
    }
    // The node gives two to a page, and the lease at each cursor ends just before its page is read.
    let sandbox = net.sandbox.clone();
    net.tamper(move |request| {
        let mut call = body(request);
        let data = hex::decode(text(&call["params"]["data"])).unwrap();
        let mut query = QueryLeasesByTenantRequest::decode(&*data).unwrap();
        let page = query.pagination.as_mut().unwrap();
        page.limit = 2;
        if let Ok(cursor) = str::from_utf8(&page.key).unwrap().parse() {
            sandbox.expire(cursor).unwrap();
        }
        call["params"]["data"] = hex::encode(query.encode_to_vec()).into();
        request.body = call.to_string().into();
    });
    let listed = net.chain().leases(KEY.address(), Some(LeaseState::Pending)).await.unwrap();
    assert_eq!(listed.value.iter().map(|lease| lease.uuid).collect::<Vec<_>>(), leases);
    let heights: Vec<u64> = net.requests().iter().map(|request| parse(&body(request)["params"]["height"])).collect();
    assert_eq!(heights, [0, listed.height, listed.height]);
}

#[tokio::test(start_paused = true)]
async fn an_empty_page_does_not_end_a_listing_and_one_without_an_end_is_an_error() {
    let page = |key: &str| {
        let pagination = Some(PageResponse { next_key: key.into(), total: 0 });
        answer(&QueryLeasesResponse { leases: Vec::new(), pagination }.encode_to_vec(), 9)
    };
    let net = Net::new();
    for (keys, requests, ends) in
        [(["a", "b", ""], 3, true), (["a", "a", "a"], 2, false), (["a", "b", "c"], 1000, false)]
    {
        net.script(keys.into_iter().cycle().take(2000).map(page));
        assert_eq!(net.chain().leases(KEY.address(), None).await.is_ok(), ends);
        assert_eq!(net.requests().len(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_is_repeated_only_after_a_fault_that_may_pass() {
    let net = Net::new();
    for (fault, repeated) in [
        (broken(TransportFault::Refused), true),
        (broken(TransportFault::Reset), true),
        (broken(TransportFault::TimedOut), true),
        (status(429), true),
        (status(502), true),
        (status(200), true),
        (failed_query(6, "rpc error: code = Unavailable desc = closing"), true),
        (failed_query(26, "cannot query with height in the future"), true),
        (broken(TransportFault::UnknownHost), false),
        (broken(TransportFault::TooLarge), false),
        (status(403), false),
        (failed_query(18, "rpc error: code = InvalidArgument desc = timeout, 503, Unavailable"), false),
        (answer(b"\xff", 9), false),
    ] {
        net.script([fault.clone()]);
        assert_eq!(net.chain().billing_params().await.is_ok(), repeated, "{fault:?}");
        assert_eq!(net.requests().len(), 1 + usize::from(repeated), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_is_tried_four_times_with_growing_pauses() {
    let net = Net::new();
    net.sandbox.inject(Fault::ServerError);
    assert!(matches!(net.chain().skus(true).await, Err(ChainError::Http { status: 502, .. })));
    let pauses: Vec<_> = net.times().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(matches!(pauses[..], [750..=1250, 1500..=2500, 3000..=5000]), "{pauses:?}");
    assert!(net.chain().without_retries().status().await.is_err());
    assert_eq!(net.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn retry_after_stretches_a_pause_up_to_thirty_seconds() {
    for (header, pause) in [
        ("7", 7000..=7000),
        ("Fri, 15 Jan 2027 08:00:12 GMT", 12_000..=12_000),
        ("18446744073709551615", 30_000..=30_000),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 750..=1250),
        ("soon", 750..=1250),
    ] {
        let net = Net::new();
        net.script([Ok(Response::new(429, "").with_header("Retry-After", header))]);
        net.chain().status().await.unwrap();
        assert!(pause.contains(&net.times()[1]), "{header}");
    }
}

#[tokio::test(start_paused = true)]
async fn clones_share_a_limit_of_ten_requests_a_second_after_a_burst_of_thirty() {
    let net = Net::new();
    let chain = net.chain();
    let clients = [chain.clone(), chain.without_retries(), chain.at_height(1)];
    for _ in 0..2 {
        join_all(clients.iter().cycle().take(60).map(|client| client.billing_params())).await;
        let expected: Vec<_> = [0; 30].into_iter().chain((1..=30).map(|slot| slot * 100)).collect();
        assert_eq!(net.times(), expected);
        net.clock.sleep(Duration::from_secs(60)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn absence_is_believed_only_from_a_node_that_is_up_to_date() {
    let net = Net::new();
    let (chain, lease) = (net.chain(), net.lease(Fred::First).await);
    net.script([reply(404, &json!({"error": "not_found"}))]);
    assert!(matches!(chain.lease(lease).await, Err(ChainError::Http { status: 404, .. })));

    chain.require_height(chain.status().await.unwrap().height);
    net.sandbox.inject(Fault::LaggingNode);
    assert_eq!(net.chain().lease(lease).await.unwrap(), None);
    assert!(matches!(chain.without_retries().lease(lease).await, Err(ChainError::Behind { .. })));
    assert!(chain.lease(lease).await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn credit_in_a_denom_that_no_lease_uses_is_still_seen() {
    let net = Net::new();
    net.lease(Fred::First).await;
    let credit = net.chain().credit_account(KEY.address()).await.unwrap().unwrap();
    assert_eq!(credit.balances, [Coin::new(100_000_000, PWR), Coin::new(100_000_000, MFX)]);
    assert_eq!(credit.reserved, [Coin::new(108_000, PWR)]);
}

#[tokio::test(start_paused = true)]
async fn a_simulation_carries_its_fee_and_keeps_a_failures_code() {
    let (net, signer) = (Net::new(), KEY.account().await.unwrap());
    let everything = net.chain().balance(KEY.address(), &PWR.into()).await.unwrap();
    let mut draft = net.draft(Message::FundCredit(everything)).await;
    let Err(ChainError::Rejected(rejection)) = net.chain().simulate(&draft, &signer).await else { panic!() };
    assert_eq!((rejection.code, rejection.kind()), (19, RejectionKind::WalletShort));
    draft.fee.coins.clear();
    assert!(net.chain().simulate(&draft, &signer).await.unwrap() > 0);
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_is_sent_once_whatever_the_answer() {
    for fault in [Fault::LostReply, Fault::GatewayTimeout, Fault::RateLimited, Fault::MempoolFull, Fault::WrongHash] {
        let net = Net::new();
        let tx = net.draft(fund()).await.sign(&*KEY, net.sandbox.chain_id()).await.unwrap();
        net.requests();
        net.sandbox.inject(fault.times(1));
        assert!(net.chain().broadcast(&tx.bytes).await.is_err(), "{fault}");
        assert_eq!(net.requests().len(), 1, "{fault}");
        assert_eq!(net.chain().broadcast(&tx.bytes).await.unwrap(), Admission::Admitted, "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_an_index_a_transaction_is_found_in_its_block_until_that_is_pruned() {
    let net = Net::new();
    let (chain, tx) = (net.chain(), net.draft(fund()).await.sign(&*KEY, net.sandbox.chain_id()).await.unwrap());
    chain.broadcast(&tx.bytes).await.unwrap();
    let result = chain.transaction(tx.hash).await.unwrap().unwrap();
    net.sandbox.inject(Fault::IndexOff);
    assert_eq!(chain.transaction(tx.hash).await.unwrap_err().rpc_fault(), Some(RpcFault::IndexOff));
    assert_eq!(chain.transaction_in_block(tx.hash, result.height - 1).await.unwrap(), None);
    assert_eq!(chain.transaction_in_block(tx.hash, result.height).await.unwrap().as_ref(), Some(&result));
    net.clock.sleep(Duration::from_secs(10)).await;
    net.sandbox.inject(Fault::PrunedBlocks);
    let pruned = chain.transaction_in_block(tx.hash, result.height).await.unwrap_err();
    assert_eq!(pruned.rpc_fault(), Some(RpcFault::Pruned));
}

#[tokio::test(start_paused = true)]
async fn a_nodes_replies_are_capped_and_its_words_made_safe() {
    let net = Net::new();
    net.script([failed_query(18, &"\u{1b}[2J\u{202e}\n".repeat(10_000))]);
    let message = net.chain().billing_params().await.unwrap_err().to_string();
    assert!(message.len() < 1100 && !message.contains(['\u{1b}', '\u{202e}', '\n']), "{message}");
    let request = net.requests().remove(0);
    assert_eq!((request.url, request.trust), (net.sandbox.rpc_url(), Trust::Configured));
    assert_eq!((request.max_reply_bytes, request.timeout), (32 << 20, Duration::from_secs(30)));
}

/// A wallet that edits what it is asked to sign.
struct Meddler(fn(&mut TxBody, &mut AuthInfo));

#[async_trait]
impl Signer for Meddler {
    async fn account(&self) -> Result<SignerAccount, SignerError> {
        KEY.account().await
    }

    async fn sign_direct(&self, request: &SignRequest) -> Result<Signed, SignerError> {
        let mut request = request.clone();
        let mut body = TxBody::decode(&*request.body_bytes).unwrap();
        let mut auth = AuthInfo::decode(&*request.auth_info_bytes).unwrap();
        self.0(&mut body, &mut auth);
        (request.body_bytes, request.auth_info_bytes) = (body.encode_to_vec(), auth.encode_to_vec());
        KEY.sign_direct(&request).await
    }

    async fn sign_arbitrary(&self, data: &[u8]) -> Result<[u8; 64], SignerError> {
        KEY.sign_arbitrary(data).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_wallet_may_change_the_fee_and_memo_and_nothing_else() {
    let net = Net::new();
    let (draft, chain_id) = (net.draft(fund()).await, net.sandbox.chain_id());
    let allowed = Meddler(|body, auth| (body.memo, auth.fee.as_mut().unwrap().gas_limit) = ("mine".into(), 500_000));
    let tx = draft.sign(&allowed, chain_id).await.unwrap();
    assert_eq!((tx.fee.gas, net.chain().broadcast(&tx.bytes).await.unwrap()), (500_000, Admission::Admitted));
    for meddler in [
        Meddler(|body, _| body.timeout_height = 7),
        Meddler(|body, _| body.messages.extend_from_within(..)),
        Meddler(|_, auth| auth.signer_infos[0].sequence += 1),
    ] {
        assert!(draft.sign(&meddler, chain_id).await.is_err());
    }
}
