//! A stranger's request through a proxy.
//!
//! A proxy that is given a name resolves it on its own, and a stranger's name server can give it another answer than
//! the guard saw. So the name is resolved and judged here, and the proxy is asked for a tunnel to the address. TLS
//! still runs from end to end, under the name.

use std::{
    error::Error,
    future::poll_fn,
    net::{IpAddr, SocketAddr},
    pin::Pin,
    task::{Context, Poll},
};

use hyper::Uri;
use hyper_util::{
    client::legacy::connect::{HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use purser_protocol::{TransportError, TransportFault, guard::Guard};
use tokio::net::TcpStream;
use tower_service::Service;

use super::lookup::Lookup;

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub(super) struct JudgedTunnel {
    pub(super) tunnel: Tunnel<HttpConnector<Lookup>>,
    /// It has no guard of its own.
    pub(super) lookup: Lookup,
    pub(super) guard: Guard,
}

impl JudgedTunnel {
    async fn connect(mut self, destination: Uri) -> Result<TokioIo<TcpStream>, Failure> {
        let host = destination.host().unwrap_or_default().trim_matches(['[', ']']);
        let mut addresses = self.addresses(host).await?;
        for address in &addresses {
            self.guard.check_address(host, *address)?;
        }
        // A proxy may have no IPv6, and may take long to say so.
        addresses.sort_by_key(IpAddr::is_ipv6);
        let mut outcome = Err("it has no address".into());
        for address in addresses {
            let target = format!("https://{}", SocketAddr::new(address, destination.port_u16().unwrap_or(443)));
            poll_fn(|context| self.tunnel.poll_ready(context)).await?;
            outcome = self.tunnel.call(target.parse()?).await.map_err(Failure::from);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, TransportError> {
        if let Ok(address) = host.parse() {
            return Ok(vec![address]);
        }
        let found = self.lookup.addresses(host).await.map_err(|_| {
            let message = format!(
                "the name {host} does not resolve on this machine, and the address guard leaves no name to the \
                 proxy; check the name, or turn the guard off if only the proxy can resolve names"
            );
            TransportError::new(TransportFault::UnknownHost, message)
        })?;
        Ok(found.map(|address| address.ip()).collect())
    }
}

impl Service<Uri> for JudgedTunnel {
    type Response = TokioIo<TcpStream>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        Box::pin(self.clone().connect(destination))
    }
}
