//! The routes. `openapi` describes the same ones.

use std::{future, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;

use super::{
    Api,
    bodies::{Accepted, Capabilities, Delivered, Execute, Page, Respond, SessionList, StreamQuery},
    console,
    extract::{JsonBody, Parameters},
    guard::{guard, holds, is_secret},
    openapi, tools,
};
use crate::{
    event::Answer,
    ids::{EventId, SessionId},
    refusal::{Code, Refusal},
    session::{self, Reader, Snapshot, TurnRequest},
};

const EVENT_STREAM: &str = "text/event-stream";
const MAX_MODEL_BYTES: usize = 256;
const MAX_PAGE: u32 = 1000;

type Shared = State<Arc<Api>>;

pub(super) fn router(api: Arc<Api>) -> Router {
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
        .route(tools::TOOLS_ROUTE, post(tools::serve))
        .route("/openapi.json", get(|| async { Json(openapi::document()) }))
        .merge(console::routes())
        .fallback(move || refuse(Code::RouteNotFound, "there is no such route"))
        .method_not_allowed_fallback(move || refuse(Code::MethodNotAllowed, "this route does not take that method"))
        .layer(middleware::from_fn_with_state(api.clone(), guard))
        .with_state(api)
}

async fn capabilities(State(api): Shared) -> Json<Capabilities> {
    Json(Capabilities { agents: api.catalog.capabilities().await })
}

async fn execute(
    State(api): Shared,
    headers: HeaderMap,
    JsonBody(body): JsonBody<Execute>,
) -> Result<Response, Refusal> {
    let Execute { prompt, agent: kind, session_id, agent_session_id, cwd, model, permission_mode } = body;
    if session_id.as_ref().zip(agent_session_id.as_ref()).is_some_and(|(one, other)| one != other) {
        return Err(Refusal::invalid("`session_id` and `agent_session_id` differ; send one of them"));
    }
    if prompt.trim().is_empty() {
        return Err(Refusal::invalid("`prompt` is empty"));
    }
    keep_key_out(&api, "prompt", &prompt)?;
    let model = model.filter(|model| !model.is_empty());
    keep_key_out(&api, "model", model.as_deref().unwrap_or_default())?;
    if model.as_ref().is_some_and(|model| model.len() > MAX_MODEL_BYTES || model.contains(char::is_control)) {
        return Err(Refusal::invalid(format!("`model` must be one line of at most {MAX_MODEL_BYTES} bytes")));
    }
    let runner = api.catalog.runner(&kind).map_err(|problem| unknown_agent(&api, &problem))?;
    // Many clients accept both as a matter of course, and expect JSON.
    let accepts =
        |wanted| headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(wanted));
    let permit = (accepts(EVENT_STREAM) && !accepts("application/json")).then(|| stream_permit(&api)).transpose()?;

    let session_id = session_id.or(agent_session_id).unwrap_or_else(SessionId::random);
    let order = TurnRequest { prompt, kind, cwd, model, permission_mode: permission_mode.unwrap_or_default() };
    let started = api.sessions.execute(&session_id, order, runner).await?;
    Ok(match permit {
        Some(permit) => event_stream(api.sessions.read(session_id, started.after, false).await?, permit),
        None => (StatusCode::ACCEPTED, Json(Accepted { session_id, turn_id: started.turn_id })).into_response(),
    })
}

async fn events(
    State(api): Shared,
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
    Ok(event_stream(api.sessions.read(id, after, query.follow).await?, permit))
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
    Ok(Json(SessionList { sessions: api.sessions.list(page.limit, page.offset).await? }))
}

async fn delete(State(api): Shared, id: SessionId) -> Result<StatusCode, Refusal> {
    api.sessions.delete(&id).await.map(|()| StatusCode::NO_CONTENT)
}

/// An agent could ask for the key, and would get it with the answer. So would every reader of the log.
fn keep_key_out(api: &Api, field: &str, text: &str) -> Result<(), Refusal> {
    if holds(text.as_bytes(), &api.approval_key) {
        let message =
            format!("`{field}` holds the approval key, which no agent may see; send it only as `approval_key`");
        return Err(Refusal::invalid(message));
    }
    Ok(())
}

fn unknown_agent(api: &Api, problem: &str) -> Refusal {
    let installed = api.catalog.kinds();
    let message = format!("{problem}; GET /capabilities lists the kinds that can run");
    Refusal::new(Code::UnknownAgent, message).details(json!({"installed": installed}))
}

fn stream_permit(api: &Api) -> Result<OwnedSemaphorePermit, Refusal> {
    api.streams.clone().try_acquire_owned().map_err(|_| {
        let limit = api.limits.max_streams;
        let message = format!("the limit of {limit} open streams is reached; close one");
        Refusal::new(Code::TooManyStreams, message).details(json!({"limit": limit}))
    })
}

fn event_stream(reader: Reader, permit: OwnedSemaphorePermit) -> Response {
    // Some clients and proxies report nothing until the body has begun.
    let greeting = stream::once(future::ready(Ok::<_, String>(Bytes::from_static(b": open\n\n"))));
    let frames = stream::try_unfold((reader, permit), |(mut reader, permit)| async move {
        let bytes = reader.next().await.map_err(|refusal| refusal.message)?;
        Ok(bytes.map(|bytes| (bytes, (reader, permit))))
    });
    let headers = [("content-type", "text/event-stream; charset=utf-8"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(greeting.chain(frames))).into_response()
}
