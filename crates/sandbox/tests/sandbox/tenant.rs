//! A tenant that makes each request once and shows the raw answer.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use base64::prelude::*;
use purser_protocol::{
    Address, Clock, Coin, Http, KeySigner, LeaseUuid, MetaHash, Mnemonic, Request, Response, SkuUuid, TransportError,
    chain::{Admission, ChainClient, Draft, Fee, Message, NewItem, SignedTx, TxResult},
    proto::Any,
    provider::sign_token,
};
use purser_sandbox::{Fred, LeaseRecord, Options, PWR, Sandbox, TxStatus, VirtualClock};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

pub(crate) const WEB: &str = r#"{"image":"nginx:1.27","ports":{"80/tcp":{}}}"#;
pub(crate) const EXITS: &str = r#"{"image":"nginx:1.27","command":["false"]}"#;
pub(crate) const ABSENT: &str = r#"{"image":"nginx:absent"}"#;
pub(crate) const NEWER: &str = r#"{"image":"nginx:1.28"}"#;
/// A simulated service that has a volume.
pub(crate) const DATABASE: &str = r#"{"image":"postgres:17","labels":{"purser.volumes":"/data"}}"#;
pub(crate) const KEY: Option<&str> = Some("5f0c1d2e-3a4b-4c5d-8e6f-708192a3b4c5");
pub(crate) const OTHER_KEY: Option<&str> = Some("5f0c1d2e-3a4b-4c5d-8e6f-708192a3b4c6");
pub(crate) const FEE: u64 = 400_000;
pub(crate) const MINUTE: u64 = 60;
pub(crate) const HOUR: u64 = 3600;
pub(crate) const DAY: u64 = 86_400;

pub(crate) struct Tenant {
    pub(crate) sandbox: Sandbox,
    pub(crate) clock: Arc<VirtualClock>,
    pub(crate) chain: ChainClient,
    pub(crate) key: KeySigner,
}

pub(crate) fn pwr(amount: u64) -> Coin {
    Coin::new(amount, PWR)
}

pub(crate) fn signer(mnemonic: &Mnemonic) -> KeySigner {
    KeySigner::from_mnemonic(mnemonic, "manifest").unwrap()
}

pub(crate) fn item(sku_uuid: SkuUuid, name: &str, quantity: u64) -> NewItem {
    NewItem { sku_uuid, quantity, service_name: (!name.is_empty()).then(|| name.to_owned()) }
}

pub(crate) fn create(items: Vec<NewItem>, manifest: &str) -> Message {
    Message::CreateLease(items, Some(MetaHash::of(manifest.as_bytes())))
}

pub(crate) fn parsed(reply: Response) -> (u16, Value) {
    (reply.status, serde_json::from_slice(&reply.body).unwrap_or_default())
}

/// A provider's status and its error's text.
pub(crate) fn refusal((status, body): (u16, Value)) -> String {
    format!("{status} {}", body["error"].as_str().unwrap_or_default())
}

/// A provision's status, count of failures and reason.
pub(crate) fn condition((_, provision): (u16, Value)) -> Value {
    json!([provision["status"], provision["fail_count"], provision["reason"]])
}

impl Tenant {
    pub(crate) fn new() -> Self {
        Self::with(Options::default())
    }

    pub(crate) fn with(options: Options) -> Self {
        static SIGNER: LazyLock<KeySigner> = LazyLock::new(|| signer(&Mnemonic::from_entropy(&[0; 32])));
        let clock = Arc::new(VirtualClock::new(1));
        Self::of(Sandbox::in_memory(clock.clone(), options), clock, SIGNER.clone())
    }

    pub(crate) fn of(sandbox: Sandbox, clock: Arc<VirtualClock>, key: KeySigner) -> Self {
        let chain = ChainClient::new(Arc::new(sandbox.clone()), clock.clone(), sandbox.rpc_url()).without_retries();
        Self { sandbox, clock, chain, key }
    }

    /// Another tenant of the same sandbox, with 100 PWR and this much credit.
    pub(crate) fn neighbour(&self, credit: u64) -> Self {
        let mnemonic = self.sandbox.add_wallet(&[pwr(100_000_000)], &[pwr(credit)]).unwrap();
        Self::of(self.sandbox.clone(), self.clock.clone(), signer(&mnemonic))
    }

    pub(crate) fn address(&self) -> &Address {
        self.key.address()
    }

    pub(crate) async fn wait(&self, seconds: u64) {
        self.clock.sleep(Duration::from_secs(seconds)).await;
    }

    pub(crate) fn nano(&self) -> SkuUuid {
        self.sandbox.sku(Fred::First, "docker-nano").unwrap()
    }

    pub(crate) fn small(&self) -> SkuUuid {
        self.sandbox.sku(Fred::First, "docker-small").unwrap()
    }

    pub(crate) fn vault(&self) -> SkuUuid {
        self.sandbox.sku(Fred::Second, "vault-small").unwrap()
    }

    pub(crate) fn credit(&self) -> u64 {
        self.sandbox.credit(self.address(), PWR).unwrap().saturating_u64()
    }

    pub(crate) fn lease(&self, uuid: LeaseUuid) -> LeaseRecord {
        self.sandbox.ledger().unwrap().leases.into_iter().find(|lease| lease.uuid == uuid).unwrap()
    }

    pub(crate) fn fate(&self, tx: &SignedTx) -> Option<TxStatus> {
        let all = self.sandbox.ledger().unwrap().transactions;
        all.into_iter().find(|record| record.hash == tx.hash).map(|record| record.status)
    }

    pub(crate) async fn draft(&self, messages: &[Message]) -> Draft {
        let account = self.chain.account(self.address()).await.unwrap().value.unwrap();
        let messages = messages.iter().map(|message| message.encode(self.address())).collect();
        Draft::new(messages, Fee { coins: vec![pwr(FEE)], gas: 1_000_000 }, account)
    }

    pub(crate) async fn sign(&self, draft: &Draft) -> SignedTx {
        draft.sign(&self.key, self.sandbox.chain_id()).await.unwrap()
    }

    pub(crate) async fn funding(&self) -> SignedTx {
        self.sign(&self.draft(&[Message::FundCredit(pwr(1))]).await).await
    }

    /// Waits for the block. An error is the stage, the codespace and the code.
    pub(crate) async fn send(&self, message: Message) -> Result<TxResult, String> {
        self.send_encoded(message.encode(self.address())).await
    }

    pub(crate) async fn send_encoded(&self, message: Any) -> Result<TxResult, String> {
        let mut draft = self.draft(&[]).await;
        draft.messages.push(message);
        let tx = self.sign(&draft).await;
        if let Admission::Refused(refusal) = self.chain.broadcast(&tx.bytes).await.unwrap() {
            return Err(format!("admission {} {}", refusal.codespace, refusal.code));
        }
        for _ in 0..30 {
            match self.chain.transaction(tx.hash).await.unwrap() {
                Some(TxResult { failure: Some(why), .. }) => {
                    return Err(format!("block {} {}", why.codespace, why.code));
                }
                Some(result) => return Ok(result),
                None => self.wait(1).await,
            }
        }
        panic!("the transaction reached no block");
    }

    pub(crate) async fn create(&self, items: Vec<NewItem>, manifest: &str) -> LeaseUuid {
        self.send(create(items, manifest)).await.unwrap().created_lease.unwrap().parse().unwrap()
    }

    pub(crate) async fn deploy(&self, sku: SkuUuid, manifest: &str) -> LeaseUuid {
        let lease = self.create(vec![item(sku, "", 1)], manifest).await;
        assert_eq!(self.upload(lease, manifest).await.0, 202);
        lease
    }

    pub(crate) async fn close(&self, lease: LeaseUuid) {
        self.send(Message::CloseLeases(vec![lease], "done".into())).await.unwrap();
    }

    /// A request with a token made now: a `POST` if it has a body.
    pub(crate) async fn request(&self, lease: LeaseUuid, route: &str, body: Option<Vec<u8>>) -> Request {
        let first = self.lease(lease).provider == self.sandbox.provider_uuid(Fred::First);
        let base = self.sandbox.provider_url(if first { Fred::First } else { Fred::Second });
        let url = format!("{base}/v1/leases/{lease}/{route}").parse().unwrap();
        let hash = body.as_deref().filter(|_| route == "data").map(MetaHash::of);
        let token = sign_token(&self.key, lease, hash, self.clock.now().as_second()).await.unwrap();
        let request = match body {
            Some(body) => Request::post(url, "application/json", body),
            None => Request::get(url),
        };
        request.with_header("authorization", format!("Bearer {}", token.expose_secret()))
    }

    pub(crate) async fn ask(&self, request: Request) -> (u16, Value) {
        parsed(self.sandbox.send(request).await.unwrap())
    }

    pub(crate) async fn upload(&self, lease: LeaseUuid, manifest: &str) -> (u16, Value) {
        self.ask(self.request(lease, "data", Some(manifest.into())).await).await
    }

    /// Waits a second first, so that the token is new and no rate limit is met.
    pub(crate) async fn get(&self, lease: LeaseUuid, route: &str) -> (u16, Value) {
        self.wait(1).await;
        self.ask(self.request(lease, route, None).await).await
    }

    pub(crate) async fn post(&self, lease: LeaseUuid, route: &str, body: Value, key: Option<&str>) -> (u16, Value) {
        self.wait(1).await;
        let request = self.request(lease, route, Some(body.to_string().into())).await;
        self.ask(key.into_iter().fold(request, |request, key| request.with_header("idempotency-key", key))).await
    }

    pub(crate) async fn update(&self, lease: LeaseUuid, manifest: &str, key: Option<&str>) -> (u16, Value) {
        self.post(lease, "update", json!({"payload": BASE64_STANDARD.encode(manifest)}), key).await
    }

    pub(crate) async fn restart(&self, lease: LeaseUuid, key: Option<&str>) -> (u16, Value) {
        self.post(lease, "restart", json!({}), key).await
    }

    /// Creates a lease of one unnamed item, and asks to restore `from` into it.
    pub(crate) async fn restore(&self, sku: SkuUuid, from: LeaseUuid) -> (LeaseUuid, (u16, Value)) {
        let lease = self.create(vec![item(sku, "", 1)], WEB).await;
        (lease, self.post(lease, "restore", json!({"from_lease_uuid": from}), None).await)
    }

    /// Closes a lease, and waits until its containers have stopped.
    pub(crate) async fn close_and_wait(&self, lease: LeaseUuid) {
        self.close(lease).await;
        self.wait(3).await;
    }

    pub(crate) async fn condition(&self, lease: LeaseUuid) -> Value {
        condition(self.get(lease, "provision").await)
    }

    pub(crate) async fn health(&self, provider: Fred) -> Value {
        let url = format!("{}/health", self.sandbox.provider_url(provider));
        self.ask(Request::get(url.parse().unwrap())).await.1
    }

    pub(crate) async fn raw(&self, body: impl Into<Vec<u8>>) -> Result<Response, TransportError> {
        self.sandbox.send(Request::post(self.sandbox.rpc_url(), "application/json", body.into())).await
    }

    pub(crate) async fn rpc(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        parsed(self.raw(call.to_string()).await.unwrap()).1
    }
}
