//! The agents' MCP server: streamable HTTP with no state and no streams.
//!
//! Agents cut a call short after a minute or less, so none is kept waiting: it gets its job's id, and polls.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    Api,
    extract::WholeBody,
    guard::bearer,
    rpc_message::{INVALID_REQUEST, RpcRequest, rpc_error},
};
use crate::{
    ids::JobId,
    job::{JobState, JobStatus, TokenHolder, Tools},
    refusal::{Code, Refusal},
    session::{Call, WatchedJob},
};

pub(crate) const TOOLS_ROUTE: &str = "/mcp";
/// Newest first. Tools that return text are the same in all of them.
const REVISIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
/// Codex's script tool yields after 30 s.
const PATIENCE: Duration = Duration::from_secs(25);
const WAIT: &str = "wait_for_job";
const METHOD_NOT_FOUND: i32 = -32601;

/// An agent that showed a valid token.
pub(super) struct Caller {
    tools: Arc<dyn Tools>,
    holder: Arc<TokenHolder>,
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        let caller = api.sessions.tool_access.as_ref().zip(bearer(&parts.headers));
        let caller = caller
            .and_then(|(access, token)| Some(Self { tools: access.tools.clone(), holder: access.holder(token)? }));
        caller.ok_or_else(|| Refusal::new(Code::Unauthorized, "this route takes only the token of a running agent"))
    }
}

pub(super) async fn serve(State(api): State<Arc<Api>>, caller: Caller, body: Result<WholeBody, Refusal>) -> Response {
    let RpcRequest { id, method, params } = match body.map(|WholeBody(bytes)| RpcRequest::read(&bytes)) {
        Ok(Ok(Some(request))) => request,
        Ok(Ok(None)) => return StatusCode::ACCEPTED.into_response(),
        Ok(Err(error)) => return (StatusCode::BAD_REQUEST, Json(error)).into_response(),
        Err(refusal) => {
            let error = rpc_error(&Value::Null, INVALID_REQUEST, &refusal.message);
            return (refusal.into_response().status(), Json(error)).into_response();
        }
    };
    let tools = &caller.tools;
    let result = match method.as_str() {
        "initialize" => json!({
            "protocolVersion": REVISIONS.iter().find(|&&known| params["protocolVersion"] == known).unwrap_or(&REVISIONS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": tools.name(), "version": env!("CARGO_PKG_VERSION")},
            "instructions": tools.instructions(),
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": tools.list().into_iter().chain([wait_tool()]).collect::<Value>()}),
        "tools/call" => {
            let (text, is_error) = call(&api, caller, params).await.unwrap_or_else(|refusal| (refusal.message, true));
            json!({"content": [{"type": "text", "text": text}], "isError": is_error})
        }
        _ => return Json(rpc_error(&id, METHOD_NOT_FOUND, "Method not found")).into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": id, "result": result})).into_response()
}

/// The text of the result, and whether it is an error.
async fn call(api: &Api, Caller { tools, holder }: Caller, mut params: Value) -> Result<(String, bool), Refusal> {
    let name = params["name"].as_str().ok_or_else(|| Refusal::invalid("`name` must name a tool"))?.to_owned();
    let arguments = match params["arguments"].take() {
        // Some clients send an object as its JSON text.
        Value::String(text) => serde_json::from_str(&text),
        arguments => serde_json::from_value(arguments),
    };
    let arguments: Option<_> = arguments.map_err(|_| Refusal::invalid("`arguments` must be an object"))?;
    let call = Call { tools, holder, name, arguments: arguments.unwrap_or_default() };
    if call.name != WAIT {
        return Ok(report(api.sessions.call(call).await?, true).await);
    }
    let id = call.arguments.get("job_id").and_then(|id| JobId::deserialize(id).ok());
    let job = id.and_then(|id| Some((id.clone(), call.holder.job(&id)?)));
    let unknown = || Refusal::invalid("`job_id` is not one of your recent jobs; look at the present state instead");
    Ok(report(job.ok_or_else(unknown)?, false).await)
}

/// A first call comes back as soon as there is something to approve, so that the model can tell its user.
async fn report((id, mut state): WatchedJob, is_first: bool) -> (String, bool) {
    let is_news = |state: &JobState| match state {
        JobState::Working(_) => false,
        JobState::Asking(_) => is_first,
        JobState::Finished(_) => true,
    };
    let is_dropped = timeout(PATIENCE, state.wait_for(is_news)).await.is_ok_and(|waited| waited.is_err());
    let (report, is_error) = match &*state.borrow() {
        JobState::Finished(report) => (
            json!({"status": report.status, "job_id": id, "message": report.message, "result": report.data}),
            report.status != JobStatus::Succeeded,
        ),
        _ if is_dropped => (json!({"status": JobStatus::Interrupted, "job_id": id}), true),
        JobState::Working(step) => {
            (json!({"status": "running", "job_id": id, "next": format!("Call {WAIT}."), "step": step}), false)
        }
        JobState::Asking(approval) => {
            let next = format!(
                "The user has been shown this, and only they can answer. Call {WAIT} for the outcome. If they take \
                 long, end your reply: it still goes ahead once they approve."
            );
            let shown = if is_first { approval.message_for_agent() } else { approval.title.clone() };
            (json!({"status": "waiting_for_approval", "job_id": id, "next": next, "shown": shown}), false)
        }
    };
    (report.to_string(), is_error)
}

fn wait_tool() -> Value {
    let description = format!(
        "Waits up to {} seconds for a job that another of these tools began, then says how it stands: \
         waiting_for_approval or running (call again), or succeeded, declined, failed or interrupted (final).",
        PATIENCE.as_secs()
    );
    json!({
        "name": WAIT, "title": "Wait for a job", "description": description, "annotations": {"readOnlyHint": true},
        "inputSchema": {
            "type": "object", "required": ["job_id"],
            "properties": {"job_id": {"type": "string", "description": "The job_id that the tool returned."}},
        },
    })
}
