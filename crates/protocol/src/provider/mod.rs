//! A Fred provider's HTTP API.

mod error;
mod model;
mod token;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
pub use error::ProviderError;
use indexmap::IndexMap;
pub use model::{
    Connection, FailureRecord, Health, HealthCheck, Instance, LeaseStatus, PortBinding, Provision, ProvisionStatus,
    Release, RetainedItem, ServiceConnection, TerminalBudget, WebAddress,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use token::Use;
pub use token::{Tokens, sign_token};
use url::Url;

use crate::{Clock, Http, LeaseUuid, MetaHash, Method, Request, Response, http::below, retry, secrets::Scrubber};

/// A 429 comes before any work and says when to return, so even a write is repeated, and more often than a read.
const RATE_LIMIT_RETRIES: u32 = 8;
/// Fred keeps up to 32 MiB of logs, and as much of release history. JSON escapes and base64 add to that.
const LARGEST_REPLY_BYTES: usize = 48 << 20;

/// Names one restart or update, so that a `pr240` provider runs it once however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IdempotencyKey(uuid::Uuid);

impl IdempotencyKey {
    /// A new key. Store it with the command's bytes before sending.
    pub fn new(clock: &dyn Clock) -> Self {
        let random = u128::from(clock.random()) << 64 | u128::from(clock.random());
        Self(uuid::Builder::from_random_bytes(random.to_be_bytes()).into_uuid())
    }
}

impl TryFrom<String> for IdempotencyKey {
    type Error = uuid::Error;

    fn try_from(text: String) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

impl From<IdempotencyKey> for String {
    fn from(key: IdempotencyKey) -> Self {
        key.to_string()
    }
}

impl std::fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A client for one provider, acting for one tenant.
#[derive(Clone)]
pub struct ProviderClient {
    http: Arc<dyn Http>,
    clock: Arc<dyn Clock>,
    tokens: Arc<Tokens>,
    base: Url,
    retry: bool,
    /// Those whose secrets a reply may quote.
    manifests: Vec<Arc<[u8]>>,
}

impl ProviderClient {
    /// A client for the provider whose on-chain address is `api_url`.
    pub fn new(
        http: Arc<dyn Http>,
        clock: Arc<dyn Clock>,
        tokens: Arc<Tokens>,
        api_url: &str,
    ) -> Result<Self, ProviderError> {
        let base = Url::parse(api_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Self {
            http,
            clock,
            tokens,
            base: base.ok_or(ProviderError::NoAddress)?,
            retry: true,
            manifests: Vec::new(),
        })
    }

    /// The same client, never waiting to try again, for a caller with a polling loop of its own.
    pub fn without_retries(&self) -> Self {
        Self { retry: false, ..self.clone() }
    }

    /// The same client, hiding this manifest's secrets too in its errors and in the messages of releases.
    pub fn hiding(&self, manifest: &[u8]) -> Self {
        let mut client = self.clone();
        client.manifests.push(manifest.into());
        client
    }

    /// Hides the secrets of the manifests that this client was given, and of these releases.
    pub fn scrubber(&self, releases: &[Release]) -> Scrubber {
        let released = releases.iter().filter_map(Release::manifest).map(Arc::from);
        // Every restart repeats its manifest.
        let distinct: BTreeSet<Arc<[u8]>> = self.manifests.iter().cloned().chain(released).collect();
        Scrubber::new(distinct)
    }

    /// The provider's opinion of itself. This is asked once, with a 5 s deadline.
    pub async fn health(&self) -> Result<Health, ProviderError> {
        let mut request = Request::get(below(&self.base, "health"));
        request.timeout = Duration::from_secs(5);
        decode(&self.accept(self.http.send(request).await?)?)
    }

    /// Uploads a pending lease's manifest. Only its hash is checked here: an invalid one is accepted too.
    ///
    /// After a 404, a 409 or no reply, [`ProviderClient::status`] tells whether the provider has it.
    pub async fn upload(&self, lease: LeaseUuid, manifest: &[u8]) -> Result<(), ProviderError> {
        let request = Request::post(self.route(lease, "data"), "application/octet-stream", manifest.to_vec());
        self.hiding(manifest).send(lease, Use::Upload(MetaHash::of(manifest)), request, accepted).await
    }

    /// The provider's view of a lease in any state.
    pub async fn status(&self, lease: LeaseUuid) -> Result<LeaseStatus, ProviderError> {
        self.send(lease, Use::Repeatable, Request::get(self.route(lease, "status")), decode).await
    }

    /// The state of a lease's containers, if it has any.
    pub async fn provision(&self, lease: LeaseUuid) -> Result<Option<Provision>, ProviderError> {
        self.find(lease, Use::Repeatable, Request::get(self.route(lease, "provision"))).await
    }

    /// Where an active, ready lease can be reached.
    pub async fn connection(&self, lease: LeaseUuid) -> Result<Option<Connection>, ProviderError> {
        #[derive(Deserialize)]
        struct Reply {
            connection: Connection,
        }
        let reply = self.find::<Reply>(lease, Use::Once, Request::get(self.route(lease, "connection"))).await?;
        Ok(reply.map(|reply| reply.connection))
    }

    /// The last `tail` lines (1 to 10,000) of each container, by `service/index`.
    pub async fn logs(&self, lease: LeaseUuid, tail: u32) -> Result<Option<IndexMap<String, String>>, ProviderError> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default, deserialize_with = "model::nullable")]
            logs: IndexMap<String, String>,
        }
        let mut request = Request::get(self.route(lease, "logs"));
        request.url.query_pairs_mut().append_pair("tail", &tail.to_string());
        request.max_reply_bytes = LARGEST_REPLY_BYTES;
        let read = |reply: &Response| match serde_json::from_slice::<Reply>(&reply.body) {
            Ok(reply) => Ok(reply.logs),
            Err(error) if error.is_eof() => Err(ProviderError::CutShort),
            Err(_) => Err(ProviderError::Malformed),
        };
        unless_absent(self.send(lease, Use::Repeatable, request, read).await)
    }

    /// A lease's releases, oldest first; none before it is provisioned.
    pub async fn releases(&self, lease: LeaseUuid) -> Result<Vec<Release>, ProviderError> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default, deserialize_with = "model::nullable")]
            releases: Vec<Release>,
        }
        let mut request = Request::get(self.route(lease, "releases"));
        request.max_reply_bytes = LARGEST_REPLY_BYTES;
        let reply = self.find::<Reply>(lease, Use::Repeatable, request).await?;
        let mut releases = reply.map(|reply| reply.releases).unwrap_or_default();
        if releases.iter().any(|release| release.message.is_some()) {
            let scrubber = self.scrubber(&releases);
            for message in releases.iter_mut().filter_map(|release| release.message.as_mut()) {
                *message = scrubber.scrub(message);
            }
        }
        Ok(releases)
    }

    /// Recreates an active lease's containers. After a 5xx or no reply it may still happen.
    pub async fn restart(&self, lease: LeaseUuid, key: Option<IdempotencyKey>) -> Result<(), ProviderError> {
        self.command(lease, "restart", Vec::new(), key).await
    }

    /// Replaces an active lease's manifest. Judge the outcome by the new release.
    pub async fn update(
        &self,
        lease: LeaseUuid,
        manifest: &[u8],
        key: Option<IdempotencyKey>,
    ) -> Result<(), ProviderError> {
        let body = json!({"payload": BASE64_STANDARD.encode(manifest)}).to_string();
        self.hiding(manifest).command(lease, "update", body.into(), key).await
    }

    /// Starts a pending lease on the retained volumes of an ended one. After any error it may own them already.
    pub async fn restore(&self, lease: LeaseUuid, from: LeaseUuid) -> Result<(), ProviderError> {
        self.command(lease, "restore", json!({"from_lease_uuid": from}).to_string().into(), None).await
    }

    async fn command(
        &self,
        lease: LeaseUuid,
        route: &str,
        body: Vec<u8>,
        key: Option<IdempotencyKey>,
    ) -> Result<(), ProviderError> {
        let mut request = Request::post(self.route(lease, route), "application/json", body);
        if let Some(key) = key {
            request = request.with_header("idempotency-key", key.to_string());
        }
        self.send(lease, Use::Once, request, accepted).await
    }

    fn route(&self, lease: LeaseUuid, route: &str) -> Url {
        below(&self.base, &format!("v1/leases/{lease}/{route}"))
    }

    async fn find<T: DeserializeOwned>(
        &self,
        lease: LeaseUuid,
        usage: Use,
        request: Request,
    ) -> Result<Option<T>, ProviderError> {
        unless_absent(self.send(lease, usage, request, decode).await)
    }

    async fn send<T>(
        &self,
        lease: LeaseUuid,
        usage: Use,
        request: Request,
        read: fn(&Response) -> Result<T, ProviderError>,
    ) -> Result<T, ProviderError> {
        let mut attempt = 0;
        loop {
            let error = match self.send_authorised(lease, usage, &request).await.and_then(|reply| read(&reply)) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let (retries, step) = match error.status() {
                Some(429) => (RATE_LIMIT_RETRIES, attempt.min(1)),
                _ if error.is_transient() && request.method == Method::Get => (retry::RETRIES, attempt),
                _ => (0, 0),
            };
            if !self.retry || attempt >= retries {
                return Err(error);
            }
            self.clock.sleep(retry::backoff(&*self.clock, step, error.retry_after())).await;
            attempt += 1;
        }
    }

    /// A 401 comes before any work, so the request is sent again with a better token.
    async fn send_authorised(
        &self,
        lease: LeaseUuid,
        usage: Use,
        request: &Request,
    ) -> Result<Response, ProviderError> {
        let send = || async {
            let token = self.tokens.issue(lease, usage).await?;
            let request = request.clone().with_header("authorization", format!("Bearer {}", token.expose_secret()));
            Ok::<_, ProviderError>(self.http.send(request).await?)
        };
        let mut reply = send().await?;
        for _ in 0..usage.renewals() {
            if reply.status != 401 {
                break;
            }
            self.tokens.refused(lease, reply.header("date").and_then(retry::http_date));
            reply = send().await?;
        }
        self.accept(reply)
    }

    fn accept(&self, reply: Response) -> Result<Response, ProviderError> {
        if (200..300).contains(&reply.status) {
            return Ok(reply);
        }
        Err(ProviderError::refused(&reply, &*self.clock, &self.scrubber(&[])))
    }
}

fn unless_absent<T>(answer: Result<T, ProviderError>) -> Result<Option<T>, ProviderError> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.is_absent() => Ok(None),
        Err(error) => Err(error),
    }
}

/// Fred takes every write with a 202. Any other success is a proxy's, such as its sign-in page.
fn accepted(reply: &Response) -> Result<(), ProviderError> {
    if reply.status == 202 { Ok(()) } else { Err(ProviderError::Malformed) }
}

fn decode<T: DeserializeOwned>(reply: &Response) -> Result<T, ProviderError> {
    serde_json::from_slice(&reply.body).map_err(|_| ProviderError::Malformed)
}
