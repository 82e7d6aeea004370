//! The client of the Agent Service.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use http_body_util::Full;
use hyper::{
    Request,
    body::{Body, Incoming},
    client::conn::http1::{self, Connection, SendRequest},
    header,
};
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use url::{Position, Url};

use crate::{
    Reply,
    address::{is_loopback, plain_url},
    dial::describe,
    wire::{PIECE_BYTES, ResponseHead},
};

/// An interrupt waits up to 20 s to learn what was paid for.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 64 << 20;

type Driver = Pin<Box<Connection<TokioIo<TcpStream>, Full<Bytes>>>>;

/// An Agent Service on this machine.
pub struct Service {
    url: Url,
    token: Option<SecretString>,
}

/// A connection on which nothing has been sent.
pub(super) struct Call<'a> {
    service: &'a Service,
    sender: SendRequest<Full<Bytes>>,
    driver: Driver,
}

pub(super) struct Response {
    pub(super) head: ResponseHead,
    body: Incoming,
    /// It is polled with the body, so that all the events that have arrived can be taken at once.
    driver: Option<Driver>,
    /// How the body ended, if that was seen behind the last piece.
    ending: Option<Result<(), Reply>>,
}

impl Service {
    /// The service at `url`, which is sent `token` if there is one.
    pub fn new(url: &str, token: Option<SecretString>) -> Result<Self, &'static str> {
        let url = plain_url(url).filter(|url| url.scheme() == "http" && is_loopback(url));
        Ok(Self { url: url.ok_or("a service listens on this machine, as at http://127.0.0.1:8790")?, token })
    }

    pub(super) async fn connect(&self) -> Result<Call<'_>, Reply> {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.url.port().unwrap_or(80))).await.map_err(|error| silent(&error))?;
        _ = stream.set_nodelay(true);
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| silent(&error))?;
        Ok(Call { service: self, sender, driver: Box::pin(driver) })
    }

    /// The JSON at a path, or else the refusal.
    pub(super) async fn read(&self, path: &str) -> Result<Value, Reply> {
        let reply = self.connect().await?.send("GET", path, None, Bytes::new()).await?.whole().await?;
        if reply.is_success() { Ok(reply.value()) } else { Err(reply) }
    }
}

impl Call<'_> {
    pub(super) async fn send(
        self,
        method: &str,
        path: &str,
        extra_header: Option<(&str, &str)>,
        body: Bytes,
    ) -> Result<Response, Reply> {
        let Self { service: Service { url, token }, mut sender, driver } = self;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", url.path().trim_end_matches('/')))
            .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort]);
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }
        if let Some((name, value)) = extra_header {
            request = request.header(name, value);
        }
        if !body.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        let request = request.body(Full::new(body)).map_err(|_| Reply::invalid("the path or a header is malformed"))?;

        let mut driver = Some(driver);
        let mut response = pin!(sender.send_request(request));
        let response = poll_fn(|context| {
            drive(&mut driver, context);
            response.as_mut().poll(context)
        });
        let response = timeout(PATIENCE, response).await.map_err(|error| silent(&error))?;
        let (head, body) = response.map_err(|error| silent(&error))?.into_parts();
        if head.status == 401 {
            let message = "the machine's service refused the adapter's token; give both the same one";
            return Err(Reply::refusal(502, "SERVICE_UNREACHABLE", message));
        }
        let media_type = head.headers.get(header::CONTENT_TYPE);
        let is_stream = media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        Ok(Response { head: ResponseHead { status: head.status.as_u16(), is_stream }, body, driver, ending: None })
    }
}

impl Response {
    /// All that has arrived, up to about a piece. `None` is the body's end, and an error that it was cut short.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Reply> {
        poll_fn(|context| {
            let mut gathered = BytesMut::new();
            while self.ending.is_none() && gathered.len() < PIECE_BYTES / 2 {
                drive(&mut self.driver, context);
                match Pin::new(&mut self.body).poll_frame(context) {
                    Poll::Pending => break,
                    Poll::Ready(None) => self.ending = Some(Ok(())),
                    Poll::Ready(Some(Err(error))) => self.ending = Some(Err(silent(&error))),
                    Poll::Ready(Some(Ok(frame))) => gathered.extend_from_slice(&frame.into_data().unwrap_or_default()),
                }
            }
            match &self.ending {
                _ if !gathered.is_empty() => Poll::Ready(Ok(Some(gathered.freeze()))),
                Some(ending) => Poll::Ready(ending.clone().map(|()| None)),
                None => Poll::Pending,
            }
        })
        .await
    }

    pub(super) async fn whole(mut self) -> Result<Reply, Reply> {
        let mut body = BytesMut::new();
        while let Some(piece) = timeout(PATIENCE, self.next()).await.map_err(|error| silent(&error))?? {
            body.extend_from_slice(&piece);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Reply::refusal(502, "SERVICE_UNREACHABLE", "the machine's service answered with too much"));
            }
        }
        Ok(Reply { status: self.head.status, body: body.freeze() })
    }
}

fn drive(driver: &mut Option<Driver>, context: &mut std::task::Context<'_>) {
    // Whoever waits for the response or its body hears of a failure.
    if driver.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
        *driver = None;
    }
}

fn silent(error: &(dyn std::error::Error + 'static)) -> Reply {
    let message = format!("the machine is connected, but its Agent Service does not answer: {}", describe(error));
    Reply::refusal(502, "SERVICE_UNREACHABLE", message)
}
