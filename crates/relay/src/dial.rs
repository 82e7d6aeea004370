//! Reaching a relay: TCP, perhaps through a proxy, then TLS, then the upgrade to a WebSocket.

use std::{error::Error, iter, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::Empty;
use hyper::{
    Request, Response, StatusCode, Uri, body::Incoming, client::conn::http1, header, http::request::Builder,
    upgrade::Upgraded,
};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;
use tokio_tungstenite::{WebSocketStream, tungstenite::protocol::Role};
use tower_service::Service;
use url::{Position, Url};

use crate::{
    Problem,
    address::{is_loopback, is_secure},
    keys::random,
    wire::socket,
};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) type Socket = WebSocketStream<TokioIo<Upgraded>>;
type Fault = Box<dyn Error + Send + Sync>;

/// How connections to relays are made.
#[derive(Clone)]
pub struct Dialler {
    tls: Arc<ClientConfig>,
    proxies: Arc<Matcher>,
}

impl Dialler {
    /// It trusts Mozilla's certificate authorities and those in the PEM text. `proxy` and `no_proxy` are written as
    /// `HTTPS_PROXY` and `NO_PROXY` are. Each may be empty.
    pub fn new(certificates: &[u8], proxy: &str, no_proxy: &str) -> Self {
        let mut roots: RootCertStore = webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect();
        let certificates = certificates.strip_prefix("\u{feff}".as_bytes()).unwrap_or(certificates);
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(certificates).map_while(Result::ok));
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than aws-lc")]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().expect("ring has the default versions of TLS");
        Self {
            tls: Arc::new(builder.with_root_certificates(roots).with_no_client_auth()),
            proxies: Arc::new(Matcher::builder().https(proxy).no(no_proxy).build()),
        }
    }

    pub(crate) async fn socket(&self, url: &Url, token: Option<&SecretString>) -> Result<Socket, Problem> {
        let key = BASE64_STANDARD.encode(random::<16>());
        let mut request = Request::builder()
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        if let Some(token) = token {
            if !is_secure(url) {
                let message = "the registration token is sent only over https, or to a relay on this computer";
                return Err(Problem::new("RELAY_INSECURE", message));
            }
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }
        let response = self.send(url, request).await?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS if accept.is_some_and(|it| *it == socket::accept_key(key.as_bytes())) => {}
            StatusCode::UNAUTHORIZED => {
                return Err(Problem::new("UNAUTHORIZED", "the relay wants its registration token, and did not get it"));
            }
            status if status.is_server_error() => return Err(unreachable(&format!("it answered {status}"))),
            status => {
                return Err(unreachable(&format!(
                    "it answered {status}; check the address, and that its proxy passes WebSockets on"
                )));
            }
        }
        let upgraded = hyper::upgrade::on(response).await.map_err(|error| unreachable(&describe(&error)))?;
        Ok(WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Client, Some(socket::config())).await)
    }

    pub(crate) async fn status(&self, url: &Url) -> Result<StatusCode, Problem> {
        Ok(self.send(url, Request::builder()).await?.status())
    }

    async fn send(&self, url: &Url, request: Builder) -> Result<Response<Incoming>, Problem> {
        match timeout(PATIENCE, self.exchange(url, request)).await {
            Ok(outcome) => outcome.map_err(|error| unreachable(&describe(&*error))),
            Err(_) => Err(unreachable(&format!("no answer in {} s", PATIENCE.as_secs()))),
        }
    }

    async fn exchange(&self, url: &Url, request: Builder) -> Result<Response<Incoming>, Fault> {
        let uri: Uri = url.as_str().parse()?;
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        let stream = match self.proxies.intercept(&uri).filter(|_| !is_loopback(url)) {
            None => HttpsConnector::from((direct, self.tls.clone())).call(uri).await?,
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                HttpsConnector::from((tunnel, self.tls.clone())).call(uri).await?
            }
        };
        let request = request
            .uri(&url[Position::BeforePath..])
            .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
            .body(Empty::<Bytes>::new())?;
        let (mut sender, connection) = http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }
}

pub(crate) fn unreachable(cause: &str) -> Problem {
    Problem::new("RELAY_UNREACHABLE", format!("the relay cannot be reached: {cause}"))
}

/// The innermost cause, which is the one that tells a person what to mend.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
