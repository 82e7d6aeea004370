//! How a [`GuardedHttp`] is set up.

use std::{fmt, net::IpAddr, sync::Arc};

use hyper::Uri;
use hyper_util::client::{
    legacy::connect::proxy::Tunnel,
    proxy::matcher::{Intercept, Matcher},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, TrustAnchor, pem::PemObject},
};
use url::{Position, Url};

use super::{GuardedHttp, Resolver};

/// The settings of a [`GuardedHttp`].
#[derive(Clone, Default)]
#[must_use]
pub struct GuardedHttpBuilder {
    pub(super) allow_loopback: bool,
    pub(super) unguarded: bool,
    pub(super) proxy: Option<Proxy>,
    pub(super) resolver: Option<Arc<dyn Resolver>>,
    extra_roots: Vec<TrustAnchor<'static>>,
}

impl GuardedHttpBuilder {
    /// Lets untrusted URLs lead to this machine, over plain HTTP too, as a served sandbox needs.
    pub fn allow_loopback(self, allow_loopback: bool) -> Self {
        Self { allow_loopback, ..self }
    }

    /// Lets untrusted URLs lead to any address. Beyond this machine they still need HTTPS.
    pub fn unguarded(self, unguarded: bool) -> Self {
        Self { unguarded, ..self }
    }

    /// A proxy for every HTTPS request. The guard still judges where an untrusted URL leads.
    pub fn proxy(self, proxy: impl Into<Option<Proxy>>) -> Self {
        Self { proxy: proxy.into(), ..self }
    }

    /// Resolves names with this and not with the system.
    pub fn resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Some(Arc::new(resolver)), ..self }
    }

    /// Trusts the certificate authorities in this PEM text, beside Mozilla's, which are built in.
    pub fn root_certificates(mut self, pem: &[u8]) -> Result<Self, HttpSettingError> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).map_while(Result::ok));
        if store.is_empty() {
            return Err(HttpSettingError("no certificate was found; give a PEM file with `BEGIN CERTIFICATE` blocks"));
        }
        self.extra_roots.extend(store.roots);
        Ok(self)
    }

    /// The client. This does no work, and needs no runtime.
    pub fn build(self) -> GuardedHttp {
        GuardedHttp::new(self)
    }

    pub(super) fn tls(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let roots: RootCertStore = webpki_roots::TLS_SERVER_ROOTS.iter().chain(&self.extra_roots).cloned().collect();
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than aws-lc")]
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        Ok(Arc::new(config.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth()))
    }
}

impl fmt::Debug for GuardedHttpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardedHttpBuilder")
            .field("allow_loopback", &self.allow_loopback)
            .field("unguarded", &self.unguarded)
            .field("proxy", &self.proxy)
            .finish_non_exhaustive()
    }
}

/// An HTTP proxy that takes `CONNECT`. Its `Debug` form leaves out its credentials.
#[derive(Clone)]
pub struct Proxy {
    server: Intercept,
    matcher: Arc<Matcher>,
}

impl Proxy {
    /// The proxy at `url`, for all hosts but those in `except`, written as `HTTPS_PROXY` and `NO_PROXY` are.
    pub fn new(url: &str, except: &str) -> Result<Self, HttpSettingError> {
        let matcher = |except: &str| Matcher::builder().https(url.trim()).no(except).build();
        let server = matcher("").intercept(&Uri::from_static("https://any.invalid"));
        let server = server.filter(|server| server.uri().scheme_str() == Some("http"));
        let server = server.ok_or(HttpSettingError("a proxy must be given as http://[user:password@]host[:port]"))?;
        Ok(Self { server, matcher: Arc::new(matcher(except)) })
    }

    /// A proxy on another machine cannot reach this one's loopback addresses, so it is not asked to.
    pub(super) fn carries(&self, url: &Url) -> bool {
        if is_loopback(url.host_str()) && !self.is_on_this_machine() {
            return false;
        }
        let origin = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        origin.parse().is_ok_and(|origin| self.matcher.intercept(&origin).is_some())
    }

    pub(super) fn is_on_this_machine(&self) -> bool {
        is_loopback(self.server.uri().host())
    }

    pub(super) fn tunnel<C>(&self, connector: C) -> Tunnel<C> {
        let tunnel = Tunnel::new(self.server.uri().clone(), connector);
        match self.server.basic_auth() {
            Some(credentials) => tunnel.with_auth(credentials.clone()),
            None => tunnel,
        }
    }
}

fn is_loopback(host: Option<&str>) -> bool {
    let host = host.unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.server.uri().host()).finish()
    }
}

/// A proxy or a certificate that cannot be used. The message does not repeat it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HttpSettingError(&'static str);
