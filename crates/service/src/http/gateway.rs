//! Routes that another part of the program answers, behind the service's own guard.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use async_trait::async_trait;
use axum::{
    Router,
    extract::Request,
    middleware,
    response::{IntoResponse, Response},
    routing::any,
};
use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use secrecy::SecretString;
use tokio::net::TcpListener;

use super::{
    Connections, can_tell_owner, console,
    extract::{body_too_large, read_body},
    guard::{Admission, guard},
};
use crate::{StartError, config::random_secret, refusal::Refusal};

const MAX_DEVICES_BODY_BYTES: usize = 4096;

/// The body of a [`Responder`]'s answer. An error cuts the connection.
pub type ResponseBody = UnsyncBoxBody<Bytes, io::Error>;

/// Answers requests that have been admitted and read.
#[async_trait]
pub trait Responder: Send + Sync {
    /// Answers one.
    async fn respond(&self, request: hyper::Request<Bytes>) -> hyper::Response<ResponseBody>;
}

/// A port that admits whom the service's would and has the console, for a service that is elsewhere.
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<SecretString>,
    made_token: Option<SecretString>,
}

impl Gateway {
    /// Binds 127.0.0.1. `token` is as in [`Config`](crate::Config).
    pub async fn start(port: u16, token: Option<SecretString>) -> Result<Self, StartError> {
        let listen = |cause| StartError::Listen { port, cause };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(listen)?;
        let address = listener.local_addr().map_err(listen)?;
        let made_token = (token.is_none() && !can_tell_owner()).then(random_secret);
        Ok(Self { listener, address, token: token.or_else(|| made_token.clone()), made_token })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The token that clients must send, if none was configured and this system cannot tell which user calls.
    pub fn made_token(&self) -> Option<&SecretString> {
        self.made_token.as_ref()
    }

    /// Hands every request but those for the console's files to `responder`, until `stop` resolves.
    pub async fn run(self, responder: Arc<dyn Responder>, max_body_bytes: usize, stop: impl Future<Output = ()>) {
        let has_token = self.token.is_some();
        let router = console::routes()
            .fallback(move |request| hand_over(responder, request, max_body_bytes))
            .layer(middleware::from_fn_with_state(Arc::new(Admission { token: self.token, has_tools: false }), guard));
        let connections = Connections::new(router, has_token);
        tokio::select! {
            () = stop => {}
            never = connections.accept(self.listener) => match never {},
        }
        connections.close().await;
    }
}

pub(super) fn device_routes<S: Clone + Send + Sync + 'static>(responder: Arc<dyn Responder>) -> Router<S> {
    let handler = any(move |request| hand_over(responder, request, MAX_DEVICES_BODY_BYTES));
    Router::new().route("/devices", handler.clone()).route("/devices/{rest}", handler)
}

async fn hand_over(responder: Arc<dyn Responder>, request: Request, limit: usize) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let body = read_body(Request::new(body), limit).await?.ok_or_else(|| body_too_large(limit))?;
    Ok(responder.respond(hyper::Request::from_parts(parts, body)).await.into_response())
}
