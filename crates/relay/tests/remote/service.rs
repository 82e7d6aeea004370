//! An Agent Service with only the contract's routes, which notes what it is sent.

use std::{
    convert::Infallible,
    future::pending,
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response,
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::sleep};

/// What the `timestamp` of a paced event counts microseconds from.
pub(crate) static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone)]
pub(crate) struct StandIn {
    pub(crate) url: String,
    pub(crate) kinds: Arc<Mutex<Vec<&'static str>>>,
    /// The body of every `POST`.
    pub(crate) posted: Arc<Mutex<Vec<Value>>>,
}

pub(crate) fn card() -> Value {
    json!({"request_id": "r", "message": "Deploy blog", "needs_approval_key": true, "approval": {"title": "blog"}})
}

impl StandIn {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let service = Self { url, kinds: Arc::new(Mutex::new(vec!["echo"])), posted: Arc::default() };
        let serving = service.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let service = serving.clone();
                let routes = service_fn(move |request| service.clone().answer(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), routes));
            }
        });
        service
    }

    async fn answer(
        self,
        request: Request<Incoming>,
    ) -> Result<Response<UnsyncBoxBody<Bytes, Infallible>>, Infallible> {
        let (head, body) = request.into_parts();
        let after = head.headers.get("last-event-id").map_or(0, |id| id.to_str().unwrap().parse().unwrap());
        let (status, document) = match (head.method.as_str(), &head.uri.path().split('/').collect::<Vec<_>>()[1..]) {
            ("GET", ["capabilities"]) => {
                let agents: Vec<_> = self.kinds.lock().unwrap().iter().map(|kind| json!({"kind": kind})).collect();
                (200, json!({"agents": agents}))
            }
            ("GET", ["sessions", _]) => (200, json!({"status": "running", "pending_requests": [card()]})),
            ("GET", ["sessions", session, "stream"]) => return Ok(events(session, after)),
            ("POST", _) => {
                let body: Value = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
                self.posted.lock().unwrap().push(body.clone());
                if body["prompt"] == "hang" {
                    pending::<()>().await;
                }
                (202, json!({"session_id": "s", "turn_id": self.posted.lock().unwrap().len().to_string()}))
            }
            _ => (404, json!({"error": {"code": "NOT_IN_THE_CONTRACT", "message": ""}})),
        };
        Ok(Response::builder().status(status).body(Full::from(document.to_string()).boxed_unsync()).unwrap())
    }
}

/// The session `flood-N` has N events of about 300 bytes, each written alone. `paced-N` sends one every 2 ms or so.
fn events(session: &str, after: u64) -> Response<UnsyncBoxBody<Bytes, Infallible>> {
    let (kind, count) = session.split_once('-').unwrap();
    let is_paced = kind == "paced";
    let text = "x".repeat(200);
    let frames = stream::iter(after + 1..=count.parse().unwrap()).then(move |id| async move {
        if is_paced {
            sleep(Duration::from_millis(1)).await;
        }
        (id, EPOCH.elapsed().as_micros())
    });
    let frames = frames.map(move |(id, timestamp)| {
        let data = format!(r#"{{"type":"text_delta","text":"{text}","timestamp":{timestamp}}}"#);
        Ok(Frame::data(Bytes::from(format!("id: {id}\nevent: text_delta\ndata: {data}\n\n"))))
    });
    Response::builder()
        .header("content-type", "text/event-stream")
        .body(StreamBody::new(frames).boxed_unsync())
        .unwrap()
}
