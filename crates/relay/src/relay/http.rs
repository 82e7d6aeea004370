//! The relay's routes, and the upgrade to a WebSocket.

use std::{convert::Infallible, future::ready, io::Write, sync::Mutex, time::Duration};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderValue},
    server::conn::http1,
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::tungstenite::protocol::Role;

use super::{SILENCE, Shared, Socket, device, machine};
use crate::{
    MachineId, Reply,
    keys::is_secret,
    lock,
    wire::{VERSION, socket},
};

const HEADER_BYTES: usize = 16 << 10;
const HEADER_PATIENCE: Duration = Duration::from_secs(10);

enum Caller {
    Machine(MachineId),
    DeviceOf(MachineId),
}

pub(super) async fn serve(stream: TcpStream, shared: &Shared) {
    // Failing to set this only delays frames.
    _ = stream.set_nodelay(true);
    // The box gives the memory of the HTTP exchange back once it is over.
    match Box::pin(timeout(SILENCE, upgraded(stream, shared))).await {
        Ok(Some((Caller::Machine(id), socket))) => machine::serve(socket, id, shared).await,
        Ok(Some((Caller::DeviceOf(id), socket))) => device::serve(socket, id, shared).await,
        _ => {}
    }
}

/// Spends nothing on a connection that there is no room for.
pub(super) fn turn_away(stream: TcpStream) {
    let answer = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    _ = stream.into_std().and_then(|mut stream| stream.write(answer));
}

async fn upgraded(stream: TcpStream, shared: &Shared) -> Option<(Caller, Socket)> {
    let admitted: Mutex<Option<(Caller, OnUpgrade)>> = Mutex::default();
    let service = service_fn(|request: Request<Incoming>| {
        let mut response = match route(&request, shared) {
            Ok((caller, response)) => {
                *lock(&admitted) = Some((caller, upgrade::on(request)));
                response
            }
            Err(reply) => reply.into_response(),
        };
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        ready(Ok::<_, Infallible>(response))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_PATIENCE)
        .max_buf_size(HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.ok()?;
    let (caller, upgrade) = lock(&admitted).take()?;
    let parts = upgrade.await.ok()?.downcast::<TokioIo<TcpStream>>().ok()?;
    let (stream, early) = (parts.io.into_inner(), parts.read_buf.to_vec());
    Some((caller, Socket::from_partially_read(stream, early, Role::Server, Some(socket::config())).await))
}

/// Gives who asks for a WebSocket, or else the whole answer.
fn route(request: &Request<Incoming>, shared: &Shared) -> Result<(Caller, Response<Full<Bytes>>), Reply> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Err(Reply::refusal(405, "METHOD_NOT_ALLOWED", "a relay takes only GET"));
    }
    let path = request.uri().path();
    if path == "/health" {
        let machines = lock(&shared.machines).len();
        return Err(Reply::json(200, &json!({"status": "ok", "versions": [VERSION], "machines": machines})));
    }
    let Some(id) = path.strip_prefix(&format!("/v{VERSION}/")).and_then(|id| id.parse().ok()) else {
        let message = format!("this is a relay of version {VERSION}, and serves no page");
        return Err(Reply::refusal(404, "ROUTE_NOT_FOUND", message));
    };
    let caller = match request.uri().query() {
        Some("role=machine") => check_token(request, shared).map(|()| Caller::Machine(id))?,
        Some("role=device") => Caller::DeviceOf(id),
        Some(_) => return Err(Reply::invalid("the query is role=machine or role=device")),
        None if lock(&shared.machines).contains_key(&id) => return Err(Reply::EMPTY),
        None => return Err(Reply::refusal(410, "MACHINE_OFFLINE", "this machine is not connected here")),
    };
    let headers = request.headers();
    let is_upgrade = headers.get(header::UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
        && headers.get(header::SEC_WEBSOCKET_VERSION).is_some_and(|version| version == "13");
    let key = headers.get(header::SEC_WEBSOCKET_KEY).filter(|_| is_upgrade);
    let key = key.ok_or_else(|| Reply::refusal(426, "UPGRADE_REQUIRED", "this route takes a WebSocket"))?;
    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_ACCEPT, socket::accept_key(key.as_bytes()))
        .body(Full::default());
    Ok((caller, response.expect("the headers are ASCII")))
}

fn check_token(request: &Request<Incoming>, shared: &Shared) -> Result<(), Reply> {
    let Some(token) = &shared.settings.token else { return Ok(()) };
    match request.headers().get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer ")) {
        Some(offered) if is_secret(offered, token) => Ok(()),
        _ => Err(Reply::refusal(401, "UNAUTHORIZED", "send this relay's token as `Authorization: Bearer TOKEN`")),
    }
}
