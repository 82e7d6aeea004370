//! HTTP that a stranger's URL cannot turn against the user's own network.

mod fault;
mod judged_tunnel;
mod lookup;
mod settings;

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Body, Incoming},
    header::{AUTHORIZATION, CONTENT_LENGTH, USER_AGENT},
};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{
        Client, ResponseFuture,
        connect::{Connect, HttpConnector, proxy::Tunnel},
    },
    rt::{TokioExecutor, TokioTimer},
};
use percent_encoding::percent_decode_str;
use purser_protocol::{Http, Method, Request, Response, TransportError, TransportFault, Trust, guard::Guard};
use rustls::ClientConfig;
use url::{Position, Url};

use judged_tunnel::JudgedTunnel;
use lookup::Lookup;
pub use lookup::Resolver;
pub use settings::{GuardedHttpBuilder, HttpSettingError, Proxy};

type Outgoing = hyper::Request<Full<Bytes>>;
type Pool<C> = OnceLock<Client<HttpsConnector<C>, Full<Bytes>>>;

/// An [`Http`] for native programs.
///
/// A [`Trust::Untrusted`] request must use HTTPS, and connects only if every address that its host resolves
/// to at that moment is public. A proxy is given one of those addresses, never the name.
/// No request follows a redirect. Nothing is set up before the first request, and clones share connections.
#[derive(Clone)]
pub struct GuardedHttp(Arc<Inner>);

struct Inner {
    settings: GuardedHttpBuilder,
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
    // Apart, so that a stranger's request never rides on a connection that the guard has not seen.
    untrusted: Pool<HttpConnector<Lookup>>,
    configured: Pool<HttpConnector<Lookup>>,
    untrusted_by_proxy: Pool<JudgedTunnel>,
    by_proxy: Pool<Tunnel<HttpConnector<Lookup>>>,
}

impl GuardedHttp {
    /// The settings, which start with the guard on, loopback refused and no proxy.
    pub fn builder() -> GuardedHttpBuilder {
        GuardedHttpBuilder::default()
    }

    fn new(settings: GuardedHttpBuilder) -> Self {
        let (tls, untrusted, configured, untrusted_by_proxy, by_proxy) = Default::default();
        Self(Arc::new(Inner { settings, tls, untrusted, configured, untrusted_by_proxy, by_proxy }))
    }
}

impl Default for GuardedHttp {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl fmt::Debug for GuardedHttp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GuardedHttp").field(&self.0.settings).finish()
    }
}

#[async_trait]
impl Http for GuardedHttp {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        // The rest of a URL may hold a key.
        let host = request.url[Position::BeforeHost..Position::AfterPort].to_owned();
        let host = if self.0.proxy_for(&request.url).is_some() { format!("{host}, through the proxy") } else { host };
        let timeout = request.timeout;
        let outcome = tokio::time::timeout(timeout, self.0.exchange(request)).await.unwrap_or_else(|_| {
            Err(TransportError::new(TransportFault::TimedOut, format!("no complete reply within {timeout:?}")))
        });
        outcome.map_err(|error| TransportError::new(error.fault, format!("{host}: {error}")))
    }
}

impl Inner {
    async fn exchange(&self, request: Request) -> Result<Response, TransportError> {
        let (limit, reports_redirect) = (request.max_reply_bytes, request.reports_redirect);
        let (head, body) = self.start(request)?.await.map_err(|error| fault::classify(&error))?.into_parts();
        if matches!(head.status.as_u16(), 301..=303 | 307 | 308) && !reports_redirect {
            let message = "it answered with a redirect, which is never followed; the URL must be the final one";
            return Err(TransportError::new(TransportFault::Blocked, message));
        }
        let mut response = Response::new(head.status.as_u16(), read_capped(body, limit).await?);
        for (name, value) in &head.headers {
            response = response.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        Ok(response)
    }

    fn start(&self, request: Request) -> Result<ResponseFuture, TransportError> {
        let guard = if request.trust == Trust::Configured { None } else { self.admit(&request.url)? };
        let proxy = self.proxy_for(&request.url);
        let request = outgoing(request)?;
        Ok(match (guard, proxy) {
            (None, None) => self.pool(&self.configured, || self.dialler(None))?.request(request),
            (None, Some(proxy)) => self.pool(&self.by_proxy, || proxy.tunnel(self.dialler(None)))?.request(request),
            (Some(_), None) => self.pool(&self.untrusted, || self.dialler(guard))?.request(request),
            (Some(guard), Some(proxy)) => {
                let connector = || JudgedTunnel {
                    tunnel: proxy.tunnel(self.dialler(None)),
                    lookup: self.lookup(None),
                    // What was allowed is this machine, and to a proxy elsewhere a loopback address is its own.
                    guard: guard.allow_loopback(self.settings.allow_loopback && proxy.is_on_this_machine()),
                };
                self.pool(&self.untrusted_by_proxy, connector)?.request(request)
            }
        })
    }

    fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        self.settings.proxy.as_ref().filter(|proxy| proxy.carries(url))
    }

    /// Judges a stranger's URL, and answers the guard that its addresses must pass.
    fn admit(&self, url: &Url) -> Result<Option<Guard>, TransportError> {
        let guard = Guard::default().allow_loopback(self.settings.allow_loopback || self.settings.unguarded);
        if !(self.settings.unguarded && url.scheme() == "https") {
            guard.check_url(url)?;
        }
        Ok((!self.settings.unguarded).then_some(guard))
    }

    fn lookup(&self, guard: Option<Guard>) -> Lookup {
        Lookup { resolver: self.settings.resolver.clone(), guard }
    }

    fn dialler(&self, guard: Option<Guard>) -> HttpConnector<Lookup> {
        let mut dialler = HttpConnector::new_with_resolver(self.lookup(guard));
        dialler.enforce_http(false);
        dialler.set_nodelay(true);
        dialler
    }

    fn pool<'a, C>(
        &self,
        pool: &'a Pool<C>,
        connector: impl FnOnce() -> C,
    ) -> Result<&'a Client<HttpsConnector<C>, Full<Bytes>>, TransportError>
    where
        HttpsConnector<C>: Connect + Clone,
    {
        let tls = self.tls.get_or_init(|| self.settings.tls()).as_ref().map_err(|error| fault::classify(error))?;
        Ok(pool.get_or_init(|| {
            // Shorter than servers commonly wait, so that a request seldom meets a connection as it closes.
            let idle = Duration::from_secs(20);
            let connector = HttpsConnector::from((connector(), tls.clone()));
            Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(idle).build(connector)
        }))
    }
}

fn outgoing(request: Request) -> Result<Outgoing, TransportError> {
    let url = &request.url;
    let uri = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
    let mut builder = hyper::Request::builder().method(request.method.as_str()).uri(uri);
    if request.header("user-agent").is_none() {
        builder = builder.header(USER_AGENT, concat!("purser/", env!("CARGO_PKG_VERSION")));
    }
    if request.header("authorization").is_none() && (!url.username().is_empty() || url.password().is_some()) {
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let credentials: Vec<_> = percent_decode_str(&credentials).collect();
        builder = builder.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(credentials)));
    }
    // Some gateways refuse a `POST` without a length, and none is sent for an empty body.
    if request.method == Method::Post && request.body.is_empty() {
        builder = builder.header(CONTENT_LENGTH, 0);
    }
    for (name, value) in &request.headers {
        builder = builder.header(name, value);
    }
    builder.body(request.body.into()).map_err(|error| fault::classify(&error))
}

async fn read_capped(mut body: Incoming, limit: usize) -> Result<Vec<u8>, TransportError> {
    let too_large = || TransportError::new(TransportFault::TooLarge, format!("the reply is over {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame.map_err(|error| fault::classify(&error))?.data_ref() {
            if data.len() > limit - bytes.len() {
                return Err(too_large());
            }
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}
