//! A sandbox that counts what it is asked, for the library or, over loopback, for the binary.

use std::{
    net::Ipv4Addr,
    process::Command,
    sync::{Arc, Mutex},
    time::Instant,
};

use async_trait::async_trait;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use purser_native::SystemClock;
use purser_protocol::{Http, Method, Request, Response, TransportError};
use purser_sandbox::{Options, PWR, Sandbox};
use secrecy::ExposeSecret;
use tokio::net::TcpListener;
use url::Url;

use crate::{node::block_on, process::Metered};

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) requests: u32,
    pub(crate) requests_to_node: u32,
    /// The longest chain of requests of which each was sent after the answer to the one before.
    pub(crate) round_trips: u32,
}

pub(crate) struct CountedSandbox {
    pub(crate) sandbox: Sandbox,
    /// A block was made then.
    pub(crate) created_at: Instant,
    tally: Mutex<Tally>,
}

impl CountedSandbox {
    pub(crate) fn new(options: Options) -> Arc<Self> {
        let created_at = Instant::now();
        let sandbox = Sandbox::in_memory(Arc::new(SystemClock), options);
        Arc::new(Self { sandbox, created_at, tally: Mutex::default() })
    }

    /// Serves a new one for as long as `run` takes, which gets the command with the way to it.
    pub(crate) fn serve(
        options: Options,
        mut command: Command,
        run: impl FnOnce(&Self, &Command) -> Metered + Send + 'static,
    ) -> (Arc<Self>, Metered) {
        block_on(async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let origin = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
            let counted = Self::new(options.origin(&origin));
            let sandbox = &counted.sandbox;
            command.env("COSMOS_RPC_URL", sandbox.rpc_url().as_str()).env("COSMOS_CHAIN_ID", sandbox.chain_id());
            command.env("COSMOS_MNEMONIC", sandbox.mnemonic().phrase().expose_secret());
            command.env("COSMOS_GAS_PRICE", format!("0.37{PWR}")).env("PURSER_ALLOW_LOOPBACK", "1");
            tokio::spawn(counted.clone().accept(listener, origin));
            tokio::task::spawn_blocking(move || {
                let ran = run(&counted, &command);
                (counted, ran)
            })
            .await
            .unwrap()
        })
    }

    pub(crate) fn tally(&self) -> Tally {
        *self.tally.lock().unwrap()
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, origin: Url) {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            let (counted, origin) = (self.clone(), origin.clone());
            let service = service_fn(move |request| counted.clone().answer(request, origin.clone()));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(
        self: Arc<Self>,
        incoming: hyper::Request<Incoming>,
        origin: Url,
    ) -> hyper::http::Result<hyper::Response<Full<Bytes>>> {
        let (head, body) = incoming.into_parts();
        let mut request = Request::get(origin.join(&head.uri.to_string()).unwrap());
        if head.method == hyper::Method::POST {
            request.method = Method::Post;
        }
        request.headers =
            head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect();
        request.body = body.collect().await.unwrap().to_bytes().into();
        let reply = self.send(request).await.unwrap();
        let mut response = hyper::Response::builder().status(reply.status);
        for (name, value) in reply.headers {
            response = response.header(name, value);
        }
        response.body(Full::from(reply.body))
    }
}

#[async_trait]
impl Http for CountedSandbox {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let before = self.tally().round_trips;
        let is_to_node = request.url == self.sandbox.rpc_url();
        let reply = self.sandbox.send(request).await;
        let mut tally = self.tally.lock().unwrap();
        tally.requests += 1;
        tally.requests_to_node += u32::from(is_to_node);
        tally.round_trips = tally.round_trips.max(before + 1);
        reply
    }
}
