//! The HTTP client, as the variables set it up.

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use purser_native::{GuardedHttp, Proxy, read_bytes};
use purser_protocol::{Http, Request, Response, TransportError, text::clean_to};

use crate::{failure::Failure, output, terminal::Verbosity, variables};

/// A system's whole bundle is about a quarter of a megabyte.
const LOOPBACK: &str = "PURSER_ALLOW_LOOPBACK";
const MAX_CERTIFICATES_BYTES: u64 = 16 << 20;

/// The one client for all that is outside this process: the node, providers, registries and the faucet.
pub(crate) fn guarded() -> Result<GuardedHttp, Failure> {
    let builder = GuardedHttp::builder().allow_loopback(allows_loopback()?).unguarded(is_unguarded()?).proxy(proxy()?);
    let Some(path) = variables::path("SSL_CERT_FILE")? else { return Ok(builder.build()) };
    let unusable = |cause| {
        Failure::bad_input(format!("SSL_CERT_FILE: {}: {cause}", output::path(&path)))
            .hint("correct the variable, or unset it")
    };
    let pem = read_bytes(&path, MAX_CERTIFICATES_BYTES).map_err(|error| unusable(error.to_string()))?;
    Ok(builder.root_certificates(&pem).map_err(|error| unusable(error.to_string()))?.build())
}

fn allows_loopback() -> Result<bool, Failure> {
    Ok(variables::switch(LOOPBACK)?.unwrap_or(false))
}

/// Where the two variables disagree, the guard stays on.
fn is_unguarded() -> Result<bool, Failure> {
    let said = [variables::switch("MANIFEST_AGENT_FETCH_GUARDED")?, variables::switch("MANIFEST_FRED_FETCH_GUARDED")?];
    // `sandbox serve` sets both for upstream's servers, which cannot admit loopback alone. Ours is beside them.
    let is_for_upstream = super::points_at_sandbox()? && variables::text(LOOPBACK)?.is_some();
    let is_off = said.contains(&Some(false)) && !said.contains(&Some(true)) && !is_for_upstream;
    if is_off {
        output::warn("the address guard is off, so a provider's URL may lead into your own network");
    }
    Ok(is_off)
}

/// The same proxy and certificates, for the socket to a relay.
pub(crate) fn dialler() -> Result<purser_relay::Dialler, Failure> {
    // This is what explains a mistake in any of them.
    guarded()?;
    let certificates =
        variables::path("SSL_CERT_FILE")?.and_then(|path| read_bytes(&path, MAX_CERTIFICATES_BYTES).ok());
    let (proxy, exceptions) = (either("HTTPS_PROXY")?.unwrap_or_default(), either("NO_PROXY")?.unwrap_or_default());
    Ok(purser_relay::Dialler::new(&certificates.unwrap_or_default(), &proxy, &exceptions))
}

/// A variable that is written in lower or upper case.
fn either(name: &str) -> Result<Option<String>, Failure> {
    Ok(variables::text(&name.to_lowercase())?.or(variables::text(name)?))
}

fn proxy() -> Result<Option<Proxy>, Failure> {
    let Some(url) = either("HTTPS_PROXY")? else { return Ok(None) };
    let proxy = Proxy::new(&url, &either("NO_PROXY")?.unwrap_or_default());
    proxy
        .map(Some)
        .map_err(|error| Failure::bad_input(format!("HTTPS_PROXY: {error}")).hint("correct the variable, or unset it"))
}

pub(super) fn logged(http: Arc<dyn Http>) -> Arc<dyn Http> {
    if Verbosity::read() == Verbosity::Debug { Arc::new(Logged(http)) } else { http }
}

/// Prints a line for each request. A configured URL's path may hold a key, so only the host is shown.
struct Logged(Arc<dyn Http>);

#[async_trait]
impl Http for Logged {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let (method, host) = (request.method.as_str(), request.url.host_str().unwrap_or_default().to_owned());
        let start = Instant::now();
        let reply = self.0.send(request).await;
        let outcome = reply.as_ref().map_or_else(ToString::to_string, |reply| reply.status.to_string());
        output::say(clean_to(&format!("debug: {method} {host}: {outcome} in {} ms", start.elapsed().as_millis()), 400));
        reply
    }
}
