//! Accepting connections, with bounds on what each may hold.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Api, routes};

/// Bounds a request's headers, and what waits in memory for a client that has stopped reading.
const BUFFER_BYTES: usize = 32 << 10;
/// How long streams have to deliver their last events when the service stops.
const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Connections {
    router: Router,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Connections {
    pub(crate) fn new(api: Arc<Api>) -> Self {
        Self { router: routes::router(api), tasks: TaskTracker::new(), closing: CancellationToken::new() }
    }

    pub(crate) async fn accept(&self, mut listener: TcpListener) -> Infallible {
        loop {
            let (socket, _) = Listener::accept(&mut listener).await;
            // Failing to set this only delays events.
            let _ = socket.set_nodelay(true);
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(socket), TowerToHyperService::new(self.router.clone()));
            let closing = self.closing.clone();
            self.tasks.spawn(async move {
                let mut connection = std::pin::pin!(connection);
                if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = timeout(FAREWELL, connection).await;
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
