//! Accepting connections, with bounds on what each may hold.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{Router, serve::Listener};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{owner, socket::Socket};

/// Bounds a request's headers, and what waits in memory for a client that has stopped reading.
const BUFFER_BYTES: usize = 32 << 10;
/// How long streams have to deliver their last events when the service stops.
const FAREWELL: Duration = Duration::from_secs(1);

/// The other end of the connection that a request came on.
#[derive(Clone)]
pub(super) struct Peer {
    /// It is the service's own user, or the service has a token, which then decides.
    pub(super) is_admitted: bool,
    /// Cancelled when it has closed its socket, or only the half that sends.
    pub(super) finished_sending: CancellationToken,
}

pub(crate) struct Connections {
    router: Router,
    has_token: bool,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Connections {
    pub(crate) fn new(router: Router, has_token: bool) -> Self {
        Self { router, has_token, tasks: TaskTracker::new(), closing: CancellationToken::new() }
    }

    pub(crate) async fn accept(&self, mut listener: TcpListener) -> Infallible {
        loop {
            let (socket, address) = Listener::accept(&mut listener).await;
            // Failing to set this only delays events.
            let _ = socket.set_nodelay(true);
            let is_admitted = self.has_token || socket.local_addr().is_ok_and(|local| owner::is_ours(address, local));
            let peer = Peer { is_admitted, finished_sending: CancellationToken::new() };
            let (socket, finished_sending) = (Socket(Arc::new(socket)), peer.finished_sending.clone());
            let routes = TowerToHyperService::new(self.router.clone());
            let service = service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(peer.clone());
                routes.call(request)
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .max_buf_size(BUFFER_BYTES)
                .half_close(true)
                .keep_alive(is_admitted)
                .serve_connection(TokioIo::new(socket.clone()), service);
            let closing = self.closing.clone();
            self.tasks.spawn(async move {
                let mut connection = std::pin::pin!(connection);
                tokio::select! {
                    biased;
                    _ = connection.as_mut() => {}
                    () = socket.reset(&finished_sending) => {}
                    () = closing.cancelled() => {
                        connection.as_mut().graceful_shutdown();
                        let _ = timeout(FAREWELL, connection).await;
                    }
                }
            });
        }
    }

    pub(crate) async fn close(self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
