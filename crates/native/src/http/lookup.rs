//! Names to addresses. The addresses that are judged here are the ones that are dialled.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    vec,
};

use async_trait::async_trait;
use hyper_util::client::legacy::connect::dns::Name;
use purser_protocol::{TransportError, TransportFault, guard::Guard};

/// Stands in for the system's name resolution. Its answers are judged by the guard like any others.
#[async_trait]
pub trait Resolver: Send + Sync {
    /// Every address of `host`.
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

#[derive(Clone)]
pub(super) struct Lookup {
    pub(super) resolver: Option<Arc<dyn Resolver>>,
    pub(super) guard: Option<Guard>,
}

impl Lookup {
    pub(super) async fn addresses(&self, host: &str) -> Result<vec::IntoIter<SocketAddr>, TransportError> {
        // The connector fills in the port.
        let found: io::Result<Vec<_>> = match &self.resolver {
            Some(resolver) => {
                resolver.resolve(host).await.map(|all| all.into_iter().map(|ip| (ip, 0).into()).collect())
            }
            None => tokio::net::lookup_host((host, 0)).await.map(Iterator::collect),
        };
        let Some(addresses) = found.ok().filter(|addresses| !addresses.is_empty()) else {
            let message = format!("the name {host} does not resolve; check it, and this machine's connection");
            return Err(TransportError::new(TransportFault::UnknownHost, message));
        };
        if let Some(guard) = self.guard {
            addresses.iter().try_for_each(|address: &SocketAddr| guard.check_address(host, address.ip()))?;
        }
        Ok(addresses.into_iter())
    }
}

impl tower_service::Service<Name> for Lookup {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = TransportError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, TransportError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), TransportError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let lookup = self.clone();
        Box::pin(async move { lookup.addresses(name.as_str()).await })
    }
}
