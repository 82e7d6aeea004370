//! Reaching the embedded sandbox's real containers.

use std::sync::Arc;

use async_trait::async_trait;
use purser_native::GuardedHttp;
use purser_protocol::{Http, Request, Response, TransportError};

/// The embedded sandbox answers only for its own host, and its containers listen on this machine's loopback.
/// Requests to those go past it, so that an app's address can be tried.
pub(super) struct WithAppAddresses {
    sandbox: Arc<dyn Http>,
    loopback: GuardedHttp,
}

impl WithAppAddresses {
    pub(super) fn new(sandbox: Arc<dyn Http>) -> Self {
        Self { sandbox, loopback: GuardedHttp::builder().allow_loopback(true).build() }
    }
}

#[async_trait]
impl Http for WithAppAddresses {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let url = &request.url;
        if url.scheme() == "http" && url.host_str() == Some("127.0.0.1") && url.path() == "/" {
            return self.loopback.send(request).await;
        }
        self.sandbox.send(request).await
    }
}
