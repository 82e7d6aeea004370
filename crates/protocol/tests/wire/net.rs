//! The sandbox behind a tap, which notes each request and can answer in its place.

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use base64::prelude::*;
use purser_protocol::{
    Clock, Coin, Http, KeySigner, LeaseUuid, MetaHash, Mnemonic, Request, Response, TransportError,
    chain::{ChainClient, Draft, Fee, Message, NewItem},
    provider::{ProviderClient, Tokens},
};
use purser_sandbox::{Fred, Options, PWR, Sandbox, VirtualClock};
use serde_json::{Value, json};

pub(crate) const WEB: &[u8] = br#"{"image":"nginx:1.27","ports":{"80/tcp":{}}}"#;

/// The key of the in-memory sandbox's wallet.
pub(crate) static KEY: LazyLock<KeySigner> =
    LazyLock::new(|| KeySigner::from_mnemonic(&Mnemonic::from_entropy(&[0; 32]), "manifest").unwrap());

pub(crate) type Reply = Result<Response, TransportError>;
type Tamper = Box<dyn Fn(&mut Request) + Send>;

pub(crate) struct Net {
    pub(crate) sandbox: Sandbox,
    pub(crate) clock: Arc<VirtualClock>,
    script: Mutex<VecDeque<Reply>>,
    tamper: Mutex<Tamper>,
    sent: Mutex<Vec<(Duration, Request)>>,
}

#[async_trait]
impl Http for Net {
    async fn send(&self, mut request: Request) -> Reply {
        self.sent.lock().unwrap().push((self.clock.elapsed(), request.clone()));
        if let Some(reply) = self.script.lock().unwrap().pop_front() {
            return reply;
        }
        self.tamper.lock().unwrap()(&mut request);
        self.sandbox.send(request).await
    }
}

impl Net {
    pub(crate) fn new() -> Arc<Self> {
        let clock = Arc::new(VirtualClock::new(1));
        let sandbox = Sandbox::in_memory(clock.clone(), Options::default());
        let tamper: Tamper = Box::new(|_| ());
        Arc::new(Self { sandbox, clock, script: Mutex::default(), tamper: tamper.into(), sent: Mutex::default() })
    }

    /// Answers the next requests with these, in place of the sandbox.
    pub(crate) fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.script.lock().unwrap() = replies.into_iter().collect();
    }

    /// Runs this on each request on its way to the sandbox.
    pub(crate) fn tamper(&self, tamper: impl Fn(&mut Request) + Send + 'static) {
        *self.tamper.lock().unwrap() = Box::new(tamper);
    }

    /// The requests since this or [`Net::times`] was last called.
    pub(crate) fn requests(&self) -> Vec<Request> {
        self.sent.lock().unwrap().drain(..).map(|(_, request)| request).collect()
    }

    /// When those requests were sent, in milliseconds after the first.
    pub(crate) fn times(&self) -> Vec<u128> {
        let sent = std::mem::take(&mut *self.sent.lock().unwrap());
        sent.iter().map(|(time, _)| (*time - sent[0].0).as_millis()).collect()
    }

    pub(crate) fn chain(self: &Arc<Self>) -> ChainClient {
        ChainClient::new(self.clone(), self.clock.clone(), self.sandbox.rpc_url())
    }

    /// A client with tokens of its own, as another process would have.
    pub(crate) fn provider(self: &Arc<Self>, fred: Fred) -> ProviderClient {
        self.provider_by(self.clock.clone(), fred)
    }

    pub(crate) fn provider_by(self: &Arc<Self>, clock: Arc<dyn Clock>, fred: Fred) -> ProviderClient {
        let tokens = Arc::new(Tokens::new(Arc::new(KEY.clone()), clock.clone()));
        ProviderClient::new(self.clone(), clock, tokens, &format!("{}//", self.sandbox.provider_url(fred))).unwrap()
    }

    pub(crate) async fn draft(self: &Arc<Self>, message: Message) -> Draft {
        let account = self.chain().account(KEY.address()).await.unwrap().value.unwrap();
        let fee = Fee { coins: vec![Coin::new(400_000, PWR)], gas: 1_000_000 };
        Draft::new(vec![message.encode(KEY.address())], fee, account)
    }

    /// A pending lease for [`WEB`]. Its requests are not noted.
    pub(crate) async fn lease(self: &Arc<Self>, fred: Fred) -> LeaseUuid {
        let sku_uuid = self.sandbox.sku(fred, "docker-medium").unwrap();
        let items = vec![NewItem { sku_uuid, quantity: 1, service_name: None }];
        let draft = self.draft(Message::CreateLease(items, Some(MetaHash::of(WEB)))).await;
        let tx = draft.sign(&*KEY, self.sandbox.chain_id()).await.unwrap();
        self.chain().broadcast(&tx.bytes).await.unwrap();
        let created = self.chain().transaction(tx.hash).await.unwrap().unwrap().created_lease;
        self.requests();
        created.unwrap().parse().unwrap()
    }

    /// The same, running.
    pub(crate) async fn app(self: &Arc<Self>, fred: Fred) -> LeaseUuid {
        let lease = self.lease(fred).await;
        self.provider(fred).upload(lease, WEB).await.unwrap();
        self.requests();
        lease
    }
}

pub(crate) fn reply(status: u16, body: &Value) -> Reply {
    Ok(Response::new(status, body.to_string()))
}

/// A node's answer to a query.
pub(crate) fn answer(value: &[u8], height: u64) -> Reply {
    let response = json!({"code": 0, "value": BASE64_STANDARD.encode(value), "height": height.to_string()});
    reply(200, &json!({"result": {"response": response}}))
}

pub(crate) fn body(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub(crate) fn parse<T: std::str::FromStr<Err: std::fmt::Debug>>(value: &Value) -> T {
    text(value).parse().unwrap()
}

pub(crate) fn unbase64(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}
