//! Carries HTTP requests from loopback to the sandbox, and its replies or its silence back.

use std::{
    convert::Infallible,
    error::Error,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use http_body_util::{BodyExt, Full};
use hyper::{
    Method, StatusCode,
    body::{Bytes, Incoming},
    header::{self, HeaderName, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use purser_protocol::{Http, Request, Response, TransportFault};
use purser_sandbox::{Fred, Sandbox};
use tokio::net::TcpListener;
use url::{Host, Url};

/// More than any route takes. A longer body is cut here, and the route then refuses it in its own words.
const MAX_BODY_BYTES: usize = 3 << 20;
/// How long a request that hangs is held, unless its client gives up first.
const HANG: Duration = Duration::from_hours(1);

/// An error closes the connection without a reply.
type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Server {
    origin: Url,
    sandbox: Sandbox,
    /// How many of the faults that have struck it has told of.
    faults_told: AtomicUsize,
}

impl Server {
    fn tell_of_faults(&self) {
        let struck = self.sandbox.faults_struck();
        for fault in struck.iter().skip(self.faults_told.swap(struck.len(), Ordering::Relaxed)) {
            eprintln!("Fault {fault} has struck.");
        }
    }
}

pub(super) async fn serve(listener: TcpListener, origin: Url, sandbox: Sandbox) -> Infallible {
    let server = Arc::new(Server { origin, sandbox, faults_told: AtomicUsize::new(0) });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is most likely out of descriptors, until some connection ends.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let server = server.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| answer(request, &server));
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await
        });
    }
}

async fn answer(request: hyper::Request<Incoming>, server: &Server) -> Outcome<hyper::Response<Full<Bytes>>> {
    let page = request.headers().get(header::ORIGIN).cloned();
    let allowed = page.as_ref().is_none_or(is_loopback);
    let reply = match *request.method() {
        _ if !allowed => Response::new(403, "the sandbox answers only pages that are served from loopback\n"),
        Method::GET | Method::POST => forward(request, server).await?,
        Method::OPTIONS => {
            // Fred v0.13 knows nothing of idempotency keys, so a browser refuses to send it one.
            let is_old_fred = request.uri().path().starts_with(server.sandbox.provider_url(Fred::First).path());
            let key = if is_old_fred { "" } else { ", idempotency-key" };
            Response::new(204, "")
                .with_header("access-control-allow-methods", "GET, POST")
                .with_header("access-control-allow-headers", format!("authorization, content-type{key}"))
        }
        _ => Response::new(405, "Method Not Allowed\n"),
    };
    let mut response = hyper::Response::new(Full::from(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status)?;
    let headers = response.headers_mut();
    for (name, value) in reply.headers {
        headers.append(HeaderName::try_from(name)?, value.try_into()?);
    }
    headers.insert(header::VARY, HeaderValue::from_static("origin"));
    if let Some(page) = page.filter(|_| allowed) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, page);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("date, retry-after"));
    }
    Ok(response)
}

async fn forward(incoming: hyper::Request<Incoming>, server: &Server) -> Outcome<Response> {
    let (head, mut body) = incoming.into_parts();
    let mut request = Request::get(server.origin.clone());
    request.url.set_path(head.uri.path());
    request.url.set_query(head.uri.query());
    if head.method == Method::POST {
        request.method = purser_protocol::Method::Post;
    }
    let headers =
        head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    request.headers = headers.collect();
    request.max_reply_bytes = usize::MAX;
    request.timeout = HANG;
    while request.body.len() < MAX_BODY_BYTES
        && let Some(frame) = body.frame().await
    {
        request.body.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    // A request that hangs has no outcome to wait for, so its fault is told of sooner.
    let mut sending = pin!(server.sandbox.send(request));
    let early = tokio::time::timeout(Duration::from_millis(100), &mut sending).await;
    server.tell_of_faults();
    let outcome = match early {
        Ok(outcome) => outcome,
        Err(_) => sending.await,
    };
    server.tell_of_faults();
    match outcome {
        // The sandbox itself has failed. Any other error is a fault that it acts out.
        Err(error) if error.fault == TransportFault::Other => {
            eprintln!("error: {error}");
            Ok(Response::new(503, format!("{error}\n")))
        }
        outcome => Ok(outcome?),
    }
}

fn is_loopback(origin: &HeaderValue) -> bool {
    let url = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
    url.is_some_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
