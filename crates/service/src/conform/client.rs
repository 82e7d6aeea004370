//! An HTTP client that sends exactly the headers it is given, and trusts nothing that comes back.

use std::{error::Error, fmt::Display, io, time::Duration};

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, Full, Limited, combinators::BoxBody};
use hyper::{Request, Response, body::Incoming, client::conn::http1, header, http::HeaderValue};
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::{
    net::TcpStream,
    time::{Instant, timeout_at},
};
use url::{Position, Url};

use super::{Finding, NotPassed, require};

const MAX_RESPONSE_BYTES: usize = 16 << 20;

pub(super) type Headers<'a> = &'a [(&'static str, &'a str)];

pub(crate) struct Client {
    base: Url,
    token: Option<SecretString>,
    patience: Duration,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: Value,
}

#[derive(Clone, PartialEq)]
pub(super) struct Frame {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) data: Value,
}

pub(super) struct Frames {
    stream: SseStream<BoxBody<Bytes, io::Error>>,
    limit: Limit,
    pub(super) seen: Vec<Frame>,
}

#[derive(Clone, Copy)]
struct Limit {
    began: Instant,
    patience: Duration,
}

impl Client {
    pub(crate) fn new(url: &str, token: Option<SecretString>, patience: Duration) -> Option<Self> {
        let base = Url::parse(url).ok().filter(|url| url.scheme() == "http")?;
        Some(Self { base, token, patience })
    }

    pub(super) async fn get(&self, path: &[&str]) -> Finding<Reply> {
        self.request("GET", path, &[], "").await
    }

    pub(crate) async fn post(&self, path: &[&str], body: &Value) -> Finding<Reply> {
        self.request("POST", path, &[("content-type", "application/json")], &body.to_string()).await
    }

    pub(super) async fn request(
        &self,
        method: &str,
        path: &[&str],
        headers: Headers<'_>,
        body: &str,
    ) -> Finding<Reply> {
        let limit = self.limit();
        Reply::read(limit.bound("a response", self.send(method, path, headers, body)).await?, limit).await
    }

    pub(super) async fn stream(&self, session: &str, after: Option<&str>) -> Finding<Frames> {
        let (limit, path) = (self.limit(), ["sessions", session, "stream"]);
        let headers: Vec<_> = after.map(|id| ("last-event-id", id)).into_iter().collect();
        let response = limit.bound("a response", self.send("GET", &path, &headers, "")).await?;
        if response.status() != 200 {
            return Err(NotPassed::Failed(Reply::read(response, limit).await?.mismatch(200)));
        }
        let media_type = response.headers().get(header::CONTENT_TYPE);
        require(media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")), || {
            format!("expected Content-Type: text/event-stream, got {media_type:?}")
        })?;
        let stream =
            SseStream::new(Limited::new(response.into_body(), MAX_RESPONSE_BYTES).map_err(io::Error::other).boxed());
        Ok(Frames { stream, limit, seen: Vec::new() })
    }

    fn limit(&self) -> Limit {
        Limit { began: Instant::now(), patience: self.patience }
    }

    async fn send(
        &self,
        method: &str,
        path: &[&str],
        headers: Headers<'_>,
        body: &str,
    ) -> Result<Response<Incoming>, Box<dyn Error + Send + Sync>> {
        let mut url = self.base.clone();
        url.path_segments_mut().map_err(|()| "the address has no path")?.pop_if_empty().extend(path);
        let mut request = Request::builder().method(method).uri(url.path());
        request = request.header(header::HOST, &url[Position::BeforeHost..Position::AfterPort]);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }
        let mut request = request.body(Full::new(Bytes::from(body.to_owned())))?;
        for (name, value) in headers {
            request.headers_mut().insert(*name, HeaderValue::from_str(value)?);
        }
        let socket = TcpStream::connect(url.socket_addrs(|| None)?.as_slice()).await?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}

impl Reply {
    async fn read(response: Response<Incoming>, limit: Limit) -> Finding<Self> {
        let status = response.status().as_u16();
        let body = limit.bound("the body", Limited::new(response.into_body(), MAX_RESPONSE_BYTES).collect()).await?;
        Ok(Self { status, body: serde_json::from_slice(&body.to_bytes()).unwrap_or_default() })
    }

    pub(super) fn expect(self, status: u16) -> Finding<Value> {
        require(self.status == status, || self.mismatch(status)).map(|()| self.body)
    }

    pub(super) fn refused(self, status: u16) -> Finding {
        let body = self.expect(status)?;
        require(body["error"]["code"].is_string() && body["error"]["message"].is_string(), || {
            format!("expected {{error: {{code, message}}}}, got {body}")
        })
    }

    fn mismatch(&self, wanted: u16) -> String {
        format!("expected status {wanted}, got {} with {}", self.status, self.body)
    }
}

impl Frames {
    /// Reads up to the next event called `name`. `None` means that the stream closed first.
    pub(super) async fn until(&mut self, name: &str) -> Finding<Option<Frame>> {
        while self.advance().await? {
            if let Some(frame) = self.seen.last().filter(|frame| frame.name == name) {
                return Ok(Some(frame.clone()));
            }
        }
        Ok(None)
    }

    pub(super) async fn all(mut self) -> Finding<Vec<Frame>> {
        while self.advance().await? {}
        Ok(self.seen)
    }

    async fn advance(&mut self) -> Finding<bool> {
        loop {
            let next = async { self.stream.next().await.transpose() };
            let Some(frame) = self.limit.bound("the end of the stream", next).await? else { return Ok(false) };
            if let Some(data) = frame.data {
                let data = serde_json::from_str(&data)
                    .map_err(|_| NotPassed::Failed(format!("`data` is not JSON: {data}")))?;
                self.seen.push(Frame { id: frame.id.unwrap_or_default(), name: frame.event.unwrap_or_default(), data });
                return Ok(true);
            }
        }
    }
}

impl Limit {
    async fn bound<T>(self, awaited: &str, work: impl Future<Output = Result<T, impl Display>>) -> Finding<T> {
        match timeout_at(self.began + self.patience, work).await {
            Ok(result) => result.map_err(|error| NotPassed::Failed(format!("failed to get {awaited}: {error}"))),
            Err(_) => Err(NotPassed::Failed(format!("did not get {awaited} within {} s", self.patience.as_secs()))),
        }
    }
}
