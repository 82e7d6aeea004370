//! The routes. `openapi` describes the same ones.

use std::{future, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, Uri},
    middleware,
    response::{IntoResponse, Response},
    routing::{self, get, post},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking};

use super::{
    Api,
    bodies::{Accepted, Capabilities, Delivered, Page, Queue, Respond, SessionList, StreamQuery},
    connections::Peer,
    console,
    extract::{JsonBody, Parameters, QueuePlace, read_body},
    gateway::{self, Responder},
    guard::{Admission, guard, is_secret, keep_key_out},
    openapi, submission, tools,
};
use crate::{
    event::Answer,
    ids::{EventId, SessionId},
    refusal::{Code, Refusal},
    session::{self, Extent, Reader, Snapshot, Taken},
};

const EVENT_STREAM: &str = "text/event-stream";
/// A longer body is read on another thread, so that no stream waits for it.
const QUICK_BODY_BYTES: usize = 64 << 10;
const MAX_PAGE: u32 = 1000;

type Shared = State<Arc<Api>>;

pub(crate) fn router(api: Arc<Api>, devices: Option<Arc<dyn Responder>>) -> Router {
    let admission = Arc::new(Admission { token: api.token.clone(), has_tools: true });
    let refuse =
        |code, problem| async move { Refusal::new(code, format!("{problem}; GET /openapi.json lists the routes")) };
    Router::new()
        .route("/capabilities", get(capabilities))
        .route("/execute", post(execute))
        .route("/sessions", get(list))
        .route("/sessions/{id}", get(snapshot).delete(delete))
        .route("/sessions/{id}/stream", get(events))
        .route("/sessions/{id}/respond", post(respond))
        .route("/sessions/{id}/interrupt", post(interrupt))
        .route("/sessions/{id}/queue", get(queue))
        .route("/sessions/{id}/queue/{turn_id}", routing::delete(withdraw))
        .route("/views/{*path}", get(view))
        .route(tools::TOOLS_ROUTE, post(tools::serve))
        .route("/openapi.json", get(|| async { Json(openapi::document()) }))
        .merge(console::routes())
        .merge(devices.map(gateway::device_routes).unwrap_or_default())
        .fallback(move || refuse(Code::RouteNotFound, "there is no such route"))
        .method_not_allowed_fallback(move || refuse(Code::MethodNotAllowed, "this route does not take that method"))
        .layer(middleware::from_fn_with_state(admission, guard))
        .with_state(api)
}

async fn capabilities(State(api): Shared) -> Json<Capabilities> {
    let agents = api.sessions.catalog.capabilities().await;
    Json(Capabilities { agents, max_attachment_bytes: api.limits.max_attachment_bytes })
}

async fn execute(
    State(api): Shared,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, Refusal> {
    let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let (accepted, key) = (header("accept").unwrap_or_default(), header("idempotency-key"));
    let body = read_body(request, submission::max_body_bytes(&api.limits)).await?;
    let body = body.ok_or_else(|| submission::too_large(&api.limits))?;
    let (session_id, submission) = if body.len() > QUICK_BODY_BYTES {
        let api = api.clone();
        spawn_blocking(move || submission::read(&api, body, key)).await.map_err(|_| Refusal::shutting_down())??
    } else {
        submission::read(&api, body, key)?
    };
    // Many clients accept both as a matter of course, and expect JSON.
    let wants_stream = accepted.contains(EVENT_STREAM) && !accepted.contains("application/json");
    let permit = wants_stream.then(|| stream_permit(&api)).transpose()?;

    let Taken { turn_id, is_queued: queued } = api.sessions.execute(&session_id, submission).await?;
    Ok(match permit {
        Some(permit) => event_stream(api.sessions.read(session_id, Extent::Turn(turn_id)).await?, peer, permit),
        None => (StatusCode::ACCEPTED, Json(Accepted { session_id, turn_id, queued })).into_response(),
    })
}

async fn queue(State(api): Shared, id: SessionId) -> Result<Json<Queue>, Refusal> {
    Ok(Json(Queue { queue: api.sessions.queue(&id).await? }))
}

async fn withdraw(State(api): Shared, QueuePlace(id, turn_id): QueuePlace) -> Result<StatusCode, Refusal> {
    api.sessions.withdraw(&id, turn_id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn events(
    State(api): Shared,
    Extension(peer): Extension<Peer>,
    id: SessionId,
    Parameters(query): Parameters<StreamQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let header = headers.get("last-event-id").map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let after = match header.into_iter().chain(query.after).find(|text| !text.is_empty()) {
        Some(text) => text.parse().ok().filter(|&id| id >= 0).map(EventId).ok_or_else(|| {
            Refusal::new(Code::InvalidEventId, "the last event id must be a whole number: the `id` of an event, or 0")
        })?,
        None => EventId::default(),
    };
    let permit = stream_permit(&api)?;
    Ok(event_stream(api.sessions.read(id, Extent::After { id: after, follow: query.follow }).await?, peer, permit))
}

async fn respond(
    State(api): Shared,
    id: SessionId,
    JsonBody(body): JsonBody<Respond>,
) -> Result<Json<Delivered>, Refusal> {
    let Respond { request_id, decision, answers, approval_key } = body;
    let (has_key, answers) = (approval_key.is_some(), answers.unwrap_or_default());
    if approval_key.is_some_and(|key| !is_secret(key.as_bytes(), &api.approval_key)) {
        return Err(Refusal::new(
            Code::Forbidden,
            "`approval_key` is not the one that this service printed at its start",
        ));
    }
    answers.values().flat_map(Answer::labels).try_for_each(|answer| keep_key_out(&api, "answers", answer))?;
    let response = session::Response { request_id: request_id.clone(), decision, answers, has_key };
    api.sessions.respond(&id, response).await?;
    Ok(Json(Delivered { delivered: true, request_id }))
}

async fn snapshot(State(api): Shared, id: SessionId) -> Result<Json<Snapshot>, Refusal> {
    api.sessions.snapshot(&id).await.map(Json)
}

async fn interrupt(State(api): Shared, id: SessionId) -> Result<Json<Snapshot>, Refusal> {
    api.sessions.interrupt(&id).await.map(Json)
}

async fn list(State(api): Shared, Parameters(page): Parameters<Page>) -> Result<Json<SessionList>, Refusal> {
    if page.limit > MAX_PAGE {
        return Err(Refusal::invalid(format!("`limit` can be at most {MAX_PAGE}; use `offset` for more")));
    }
    Ok(Json(SessionList { sessions: api.sessions.list(page.limit, page.offset, page.waiting_first).await? }))
}

async fn delete(State(api): Shared, id: SessionId) -> Result<StatusCode, Refusal> {
    api.sessions.delete(&id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn view(State(api): Shared, uri: Uri) -> Result<Json<Value>, Refusal> {
    let missing = || Refusal::new(Code::RouteNotFound, "there is no such view");
    let (views, path) = api.views.as_ref().zip(uri.path().strip_prefix("/views/")).ok_or_else(missing)?;
    views.read(path).await.map(Json).ok_or_else(missing)
}

fn stream_permit(api: &Api) -> Result<OwnedSemaphorePermit, Refusal> {
    api.streams.clone().try_acquire_owned().map_err(|_| {
        let limit = api.limits.max_streams;
        let message = format!("the limit of {limit} open streams is reached; close one");
        Refusal::new(Code::TooManyStreams, message).details(json!({"limit": limit}))
    })
}

fn event_stream(reader: Reader, peer: Peer, permit: OwnedSemaphorePermit) -> Response {
    // Only a write tells a client that has left from one that still reads.
    let reader = reader.with_heartbeat_at(peer.finished_sending);
    // Some clients and proxies report nothing until the body has begun.
    let greeting = stream::once(future::ready(Ok::<_, String>(Bytes::from_static(b": open\n\n"))));
    let frames = stream::try_unfold((reader, permit), |(mut reader, permit)| async move {
        let bytes = reader.next().await.map_err(|refusal| refusal.message)?;
        Ok(bytes.map(|bytes| (bytes, (reader, permit))))
    });
    let headers = [("content-type", "text/event-stream; charset=utf-8"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(greeting.chain(frames))).into_response()
}
