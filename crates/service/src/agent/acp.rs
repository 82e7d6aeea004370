//! The Agent Client Protocol, which gemini and configured agents speak.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use secrecy::ExposeSecret;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    driver::{Driver, Output, Reach, Reply, Setup, Signal, count, items, mcp_name, some_text, text},
    rpc::{self, Incoming, Rpc},
};
use crate::{
    event::{Ask, Event, Interruption, NoticeCode, Outcome, Usage},
    ids::{NativeId, RequestId},
    relay::TOKEN_VARIABLE,
};

const AUTHENTICATION_REQUIRED: i64 = -32000;
/// The mode in which an agent asks before it acts.
const ASKING_MODE: &str = "default";

pub(super) struct Acp {
    setup: Setup,
    rpc: Rpc<Call>,
    can_load: bool,
    has_mcp_over_http: bool,
    session: Value,
    /// The calls still to make before the session is ready, as method and parameters.
    settings: Vec<(&'static str, Value)>,
    /// Outside a turn, updates are history that a resumed agent replays.
    in_turn: bool,
    /// An update carries only the fields that changed, so each open tool call is kept whole.
    tools: HashMap<String, Value>,
    /// Those of `tools` whose input is still to come, and that the client has not been told of.
    unannounced: HashSet<String>,
    /// A late update of one of these is not a new call.
    finished: HashSet<String>,
    /// The agent's id for each request, and its options.
    requests: HashMap<RequestId, (Value, Value)>,
}

enum Call {
    Initialize,
    Session,
    Setting,
    Prompt,
}

/// A message with any other field, such as the `id` of a request, is more than a chunk.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chunk<'a> {
    #[serde(rename = "jsonrpc")]
    _version: Option<IgnoredAny>,
    method: &'a str,
    #[serde(borrow)]
    params: ChunkParams<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChunkParams<'a> {
    session_id: &'a str,
    #[serde(borrow)]
    update: ChunkUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChunkUpdate<'a> {
    session_update: &'a str,
    content: ChunkContent,
}

#[derive(Deserialize)]
struct ChunkContent {
    text: String,
}

impl Driver for Acp {
    fn plain_text(&self, line: &[u8]) -> Option<String> {
        let Chunk { method, params, .. } = serde_json::from_str(str::from_utf8(line).ok()?).ok()?;
        let ChunkUpdate { session_update, content } = params.update;
        let is_reply = method == "session/update" && session_update == "agent_message_chunk";
        let is_ours = self.in_turn && self.session == params.session_id;
        (is_reply && is_ours && !content.text.is_empty()).then_some(content.text)
    }

    fn arguments(&self) -> Vec<String> {
        Vec::new()
    }

    fn greet(&mut self, output: &mut Output) {
        let client = json!({"name": "purser", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        self.rpc.call(Call::Initialize, "initialize", params, output);
    }

    fn open(&mut self, output: &mut Output) {
        let mut params = json!({"cwd": self.setup.cwd, "mcpServers": Vec::from_iter(self.tool_server())});
        match &self.setup.resume {
            None => self.rpc.call(Call::Session, "session/new", params, output),
            Some(_) if !self.can_load => output.fail(None, "it does not support resuming"),
            Some(session) => {
                params["sessionId"] = json!(session);
                self.rpc.call(Call::Session, "session/load", params, output);
            }
        }
    }

    fn prompt(&mut self, prompt: &str, output: &mut Output) {
        self.in_turn = true;
        self.tools.clear();
        self.unannounced.clear();
        self.finished.clear();
        self.requests.clear();
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": prompt}]});
        self.rpc.call(Call::Prompt, "session/prompt", params, output);
        output.signal(Signal::Native(NativeId(text(&self.session))));
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some((id, options)) = self.requests.remove(request) else { return };
        let kinds: &[_] = if reply.allows() { &["allow_once"] } else { &["reject_once", "reject_always"] };
        let outcome = match kinds.iter().find_map(|kind| items(&options).iter().find(|option| option["kind"] == *kind))
        {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => {
                if reply.allows() {
                    let message = "the agent offers no way to allow this only once, so it was not allowed".to_owned();
                    output.event(Event::Notice { code: NoticeCode::CannotAllowOnce, message });
                }
                json!({"outcome": "cancelled"})
            }
        };
        rpc::respond(&id, json!({"outcome": outcome}), output);
    }

    fn interrupt(&mut self, output: &mut Output) {
        rpc::notify("session/cancel", json!({"sessionId": self.session}), output);
        // The turn cannot end while the agent waits for one of these.
        for (_, (id, _)) in self.requests.drain() {
            rpc::respond(&id, json!({"outcome": {"outcome": "cancelled"}}), output);
        }
    }

    fn receive(&mut self, message: &Value, output: &mut Output) {
        match self.rpc.classify(message) {
            Some(Incoming::Notification { method: "session/update", params }) if self.in_turn => {
                self.update(params, output)
            }
            Some(Incoming::Request { id, method: "session/request_permission", params }) => {
                self.permission(id, params, output)
            }
            Some(Incoming::Request { id, .. }) => rpc::refuse(id, output),
            Some(Incoming::Response(call, Ok(result))) => self.response(call, result, output),
            Some(Incoming::Response(_, Err(error))) => {
                let status = if error["code"] == AUTHENTICATION_REQUIRED { Some(401) } else { error["code"].as_u64() };
                let details = some_text(&error["data"]["details"]).map(|details| format!(": {details}"));
                output.fail(status, text(&error["message"]) + &details.unwrap_or_default());
            }
            _ => {}
        }
    }
}

impl Acp {
    pub(super) fn new(setup: Setup) -> Self {
        let (session, tools, requests) = (json!(setup.resume), HashMap::new(), HashMap::new());
        Self {
            setup,
            rpc: Rpc::new(),
            can_load: false,
            has_mcp_over_http: false,
            session,
            settings: Vec::new(),
            in_turn: false,
            tools,
            unannounced: HashSet::new(),
            finished: HashSet::new(),
            requests,
        }
    }

    fn response(&mut self, call: Call, result: &Value, output: &mut Output) {
        match call {
            Call::Initialize => {
                self.can_load = result["agentCapabilities"]["loadSession"] == true;
                self.has_mcp_over_http = result["agentCapabilities"]["mcpCapabilities"]["http"] == true;
                output.signal(Signal::Hello { version: some_text(&result["agentInfo"]["version"]), logged_in: None });
            }
            Call::Session => {
                if self.session.is_null() {
                    self.session = result["sessionId"].clone();
                }
                self.settings = self.settings_for(result);
                self.apply_next_setting(output);
            }
            Call::Setting => self.apply_next_setting(output),
            Call::Prompt => self.end(result, output),
        }
    }

    /// Every ACP agent can start a server, and only some can call one.
    fn tool_server(&self) -> Option<Value> {
        let tools = self.setup.tools.as_ref()?;
        if self.has_mcp_over_http {
            let headers = [json!({"name": "Authorization", "value": tools.authorization()})];
            return Some(json!({"type": "http", "name": tools.name, "url": tools.url, "headers": headers}));
        }
        let (command, arguments) = tools.relay.split_first()?;
        let arguments: Vec<_> = arguments.iter().chain([&tools.url]).collect();
        let env = [json!({"name": TOKEN_VARIABLE, "value": tools.token.expose_secret()})];
        Some(json!({"name": tools.name, "command": command, "args": arguments, "env": env}))
    }

    fn settings_for(&self, opened: &Value) -> Vec<(&'static str, Value)> {
        let (session, modes, mut settings) = (&self.session, &opened["modes"], Vec::new());
        // The user's own settings may start it in a looser mode than the turn chose.
        if modes["currentModeId"] != ASKING_MODE
            && items(&modes["availableModes"]).iter().any(|mode| mode["id"] == ASKING_MODE)
        {
            settings.push(("session/set_mode", json!({"sessionId": session, "modeId": ASKING_MODE})));
        }
        if let Some(model) = &self.setup.model {
            settings.push(match items(&opened["configOptions"]).iter().find(|it| it["category"] == "model") {
                Some(option) => (
                    "session/set_config_option",
                    json!({"sessionId": session, "configId": option["id"], "value": model}),
                ),
                None => ("session/set_model", json!({"sessionId": session, "modelId": model})),
            });
        }
        settings
    }

    fn apply_next_setting(&mut self, output: &mut Output) {
        match self.settings.pop() {
            Some((method, params)) => self.rpc.call(Call::Setting, method, params, output),
            None => output.signal(Signal::Ready),
        }
    }

    fn end(&mut self, result: &Value, output: &mut Output) {
        self.in_turn = false;
        if let Some(usage) = result.get("usage").filter(|usage| usage.is_object()) {
            output.event(Event::Usage(Usage {
                input_tokens: count(&usage["inputTokens"]),
                cached_input_tokens: count(&usage["cachedReadTokens"]),
                output_tokens: count(&usage["outputTokens"]),
            }));
        }
        match result["stopReason"].as_str() {
            Some("end_turn") | None => output.signal(Signal::End(Outcome::Completed)),
            Some("cancelled") => output.signal(Signal::End(Outcome::Interrupted(Interruption::Agent))),
            Some(reason) => output.fail(None, format!("the agent stopped early: {reason}")),
        }
    }

    fn update(&mut self, params: &Value, output: &mut Output) {
        let update = &params["update"];
        // A subagent's tools are shown. Its text is meant for the main agent.
        let main = params["sessionId"] == self.session;
        let chunk = &update["content"]["text"];
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" if main => output.text(chunk),
            "agent_thought_chunk" if main => match gemini_retry(chunk) {
                Some(attempt) => output.retry(text(chunk), Some(attempt), None),
                None => output.thinking(chunk),
            },
            "tool_call_update" if self.has_finished(update) => {}
            "tool_call" | "tool_call_update" => {
                let tool = self.merge(update, false, output);
                if tool["status"] == "completed" || tool["status"] == "failed" {
                    output.tool_result(&tool["toolCallId"], tool_output(tool), tool["status"] == "failed");
                    self.tools.remove(&text(&update["toolCallId"]));
                    self.finished.insert(text(&update["toolCallId"]));
                }
            }
            _ => {}
        }
    }

    fn has_finished(&self, update: &Value) -> bool {
        let id = text(&update["toolCallId"]);
        self.finished.contains(&id) && !self.tools.contains_key(&id)
    }

    /// Any mention of a tool call may be the first. One that is pending with an empty input waits for its input.
    fn merge(&mut self, update: &Value, is_asking: bool, output: &mut Output) -> &Value {
        let id = text(&update["toolCallId"]);
        let tool = self.tools.entry(id.clone()).or_insert_with(|| {
            self.unannounced.insert(id.clone());
            json!({})
        });
        for (field, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            tool[field] = value.clone();
        }
        let awaits_input = !is_asking && tool["status"] == "pending" && tool["rawInput"] == json!({});
        if !awaits_input && self.unannounced.remove(&id) {
            output.event(Event::PreToolUse {
                tool_use_id: id,
                tool_name: tool_name(tool),
                tool_input: tool_input(tool),
            });
        }
        tool
    }

    fn permission(&mut self, id: &Value, params: &Value, output: &mut Output) {
        let server = &params["toolCall"]["_meta"]["gemini-cli"]["mcp"]["server_name"];
        let is_own = self.setup.tools.as_ref().is_some_and(|tools| *server == tools.name);
        let tool = self.merge(&params["toolCall"], true, output);
        let places = items(&tool["locations"]).iter().chain(items(&tool["content"]));
        let paths = places.filter_map(|place| some_text(&place["path"])).map(PathBuf::from);
        let reach = match tool["kind"].as_str() {
            _ if is_own => Reach::OwnTool,
            Some("edit") => Reach::Edit(paths.collect()),
            _ => Reach::Tool,
        };
        let tool_use_id = some_text(&tool["toolCallId"]);
        let ask = Ask::Permission { tool_name: tool_name(tool), tool_input: tool_input(tool), tool_use_id };
        self.requests.insert(output.ask(ask, reach), (id.clone(), params["options"].clone()));
    }
}

/// Gemini reports a retry only as a thought that begins `[Retry 2/10]`.
fn gemini_retry(thought: &Value) -> Option<u64> {
    thought.as_str()?.strip_prefix("[Retry ")?.split_once('/')?.0.parse().ok()
}

/// ACP gives a tool a kind, such as `execute` or `edit`, and no name. Gemini names an MCP tool when it asks leave.
fn tool_name(tool: &Value) -> String {
    let mcp = &tool["_meta"]["gemini-cli"]["mcp"];
    if mcp.is_object() {
        return mcp_name(&mcp["server_name"], &mcp["tool_name"]);
    }
    some_text(&tool["kind"]).unwrap_or_else(|| "other".to_owned())
}

fn tool_input(tool: &Value) -> Value {
    let fields = [("title", "title"), ("arguments", "rawInput"), ("content", "content"), ("locations", "locations")];
    fields.into_iter().filter_map(|(name, field)| Some((name, tool.get(field)?.clone()))).collect()
}

fn tool_output(tool: &Value) -> String {
    let part = |part: &Value| some_text(&part["content"]["text"]).or_else(|| some_text(&part["path"]));
    let parts: Vec<_> = items(&tool["content"]).iter().filter_map(part).collect();
    match tool.get("rawOutput") {
        Some(raw) if parts.is_empty() => some_text(raw).unwrap_or_else(|| raw.to_string()),
        _ => parts.join("\n"),
    }
}
