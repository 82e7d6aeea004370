//! Codex's app-server protocol.

use std::{collections::HashMap, mem, path::PathBuf};

use serde_json::{Map, Value, json};

use super::{
    driver::{
        Driver, Output, Reach, Reply, Setup, Signal, content_text, count, items, mcp_name, questions, some_text, text,
    },
    form::Form,
    rpc::{self, Incoming, Rpc},
};
use crate::{
    event::{Answer, Ask, Event, Interruption, Outcome, Usage},
    ids::{NativeId, RequestId},
};

pub(super) struct Codex {
    setup: Setup,
    rpc: Rpc<Call>,
    thread: Value,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// Null until codex has named the turn, and between turns.
    id: Value,
    interrupting: bool,
    /// The message whose text came as deltas.
    streamed: Value,
    retries: u64,
    usage: Usage,
    /// An approval names its item without repeating the diff.
    changes: HashMap<String, Value>,
    requests: HashMap<RequestId, (Value, Pending)>,
}

enum Call {
    Initialize,
    Account,
    Thread,
    Turn,
    /// One whose failure only means that the turn was already over.
    Aside,
}

enum Pending {
    Approval,
    /// The sandbox permissions that were asked for.
    Permissions(Value),
    Questions(Value),
    /// Questions that codex does not wait for. Their answers are more input to the turn.
    Steer,
    Form(Form),
}

impl Driver for Codex {
    fn arguments(&self) -> Vec<String> {
        vec!["app-server".to_owned()]
    }

    fn greet(&mut self, output: &mut Output) {
        let params = json!({"clientInfo": {"name": "purser", "version": env!("CARGO_PKG_VERSION")}});
        self.rpc.call(Call::Initialize, "initialize", params, output);
    }

    fn open(&mut self, output: &mut Output) {
        // Under any other policy codex runs commands and edits files without asking. Some accounts have a model as
        // their default reviewer.
        let mut params = json!({
            "cwd": self.setup.cwd, "model": self.setup.model, "sandbox": "workspace-write",
            "approvalPolicy": "untrusted", "approvalsReviewer": "user",
            "config": {"features.default_mode_request_user_input": true},
        });
        if let Some(tools) = &self.setup.tools {
            params["config"][format!("mcp_servers.{}", tools.name)] = json!({
                "url": tools.url, "http_headers": {"Authorization": tools.authorization()},
                "default_tools_approval_mode": "approve",
            });
        }
        let Some(thread) = &self.setup.resume else {
            return self.rpc.call(Call::Thread, "thread/start", params, output);
        };
        params["threadId"] = json!(thread);
        params["excludeTurns"] = json!(true);
        self.rpc.call(Call::Thread, "thread/resume", params, output);
    }

    fn prompt(&mut self, prompt: &str, output: &mut Output) {
        self.turn = Turn::default();
        let params = json!({"threadId": self.thread, "input": [{"type": "text", "text": prompt}]});
        self.rpc.call(Call::Turn, "turn/start", params, output);
        output.signal(Signal::Native(NativeId(text(&self.thread))));
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some((id, pending)) = self.turn.requests.remove(request) else { return };
        let result = match pending {
            Pending::Approval => json!({"decision": if reply.allows() { "accept" } else { "decline" }}),
            Pending::Permissions(wanted) => json!({"permissions": if reply.allows() { wanted } else { json!({}) }}),
            Pending::Form(form) => form.result(reply),
            Pending::Questions(list) => {
                let answer = |question: &Value| {
                    let labels = reply.answers.get(&text(&question["question"]))?.labels();
                    Some((text(&question["id"]), json!({"answers": labels})))
                };
                json!({"answers": items(&list).iter().filter_map(answer).collect::<Map<_, _>>()})
            }
            Pending::Steer => return self.steer(reply, output),
        };
        rpc::respond(&id, result, output);
    }

    fn interrupt(&mut self, output: &mut Output) {
        self.turn.interrupting = true;
        if !self.turn.id.is_null() {
            let params = json!({"threadId": self.thread, "turnId": self.turn.id});
            self.rpc.call(Call::Aside, "turn/interrupt", params, output);
        }
    }

    fn receive(&mut self, message: &Value, output: &mut Output) {
        match self.rpc.classify(message) {
            Some(Incoming::Response(call, result)) => self.response(call, result, output),
            Some(Incoming::Request { id, method, params }) => self.request(id, method, params, output),
            Some(Incoming::Notification { method, params }) => self.notification(method, params, output),
            None => {}
        }
    }
}

impl Codex {
    pub(super) fn new(setup: Setup) -> Self {
        Self { setup, rpc: Rpc::new(), thread: Value::Null, turn: Turn::default() }
    }

    fn response(&mut self, call: Call, result: Result<&Value, &Value>, output: &mut Output) {
        match (call, result) {
            (Call::Aside, _) => {}
            (Call::Account, account) => {
                let logged_in = |found: &Value| !found["account"].is_null() || found["requiresOpenaiAuth"] == false;
                output.signal(Signal::Hello { version: None, logged_in: account.ok().map(logged_in) });
            }
            (Call::Thread, Err(error)) if self.renames_tools_after(error) => self.open(output),
            (_, Err(error)) => output.fail(None, text(&error["message"])),
            (Call::Initialize, Ok(_)) => {
                rpc::notify("initialized", Value::Null, output);
                self.rpc.call(Call::Account, "account/read", json!({}), output);
            }
            (Call::Thread, Ok(result)) => {
                self.thread = result["thread"]["id"].clone();
                output.signal(Signal::Ready);
            }
            (Call::Turn, Ok(result)) => self.turn.id = result["turn"]["id"].clone(),
        }
    }

    /// Codex merges our server into one of the same name in the user's settings, and then refuses the mixture.
    fn renames_tools_after(&mut self, error: &Value) -> bool {
        const SUFFIX: &str = "_service";
        let clashes =
            |name: &str| !name.ends_with(SUFFIX) && text(&error["message"]).contains(&format!("mcp_servers.{name}"));
        let Some(tools) = self.setup.tools.as_mut().filter(|tools| clashes(&tools.name)) else { return false };
        tools.name += SUFFIX;
        true
    }

    fn notification(&mut self, method: &str, params: &Value, output: &mut Output) {
        let own_thread = params["threadId"] == self.thread;
        // An item can complete after its turn has, and a subagent has a thread of its own.
        let this_turn = own_thread && !self.turn.id.is_null() && params["turnId"] == self.turn.id;
        let shown = this_turn || (!own_thread && !self.turn.id.is_null());
        match method {
            "item/agentMessage/delta" if this_turn => {
                self.turn.streamed.clone_from(&params["itemId"]);
                output.text(&params["delta"]);
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" if this_turn => {
                output.thinking(&params["delta"])
            }
            "item/completed" if this_turn && params["item"]["type"] == "agentMessage" => {
                self.message(&params["item"], output)
            }
            "item/started" if shown => self.tool_started(&params["item"], output),
            "item/completed" if shown => tool_completed(&params["item"], output),
            "thread/tokenUsage/updated" if this_turn => {
                let (last, usage) = (&params["tokenUsage"]["last"], &mut self.turn.usage);
                usage.input_tokens = usage.input_tokens.saturating_add(count(&last["inputTokens"]));
                usage.cached_input_tokens = usage.cached_input_tokens.saturating_add(count(&last["cachedInputTokens"]));
                usage.output_tokens = usage.output_tokens.saturating_add(count(&last["outputTokens"]));
            }
            "error" if this_turn && params["willRetry"] == true => {
                self.turn.retries += 1;
                let (status, message) = describe(&params["error"]);
                output.retry(message, Some(self.turn.retries), status);
            }
            "serverRequest/resolved" => {
                for (request_id, _) in self.turn.requests.extract_if(|_, (id, _)| *id == params["requestId"]) {
                    output.event(Event::InputRequestExpired { request_id });
                }
            }
            "turn/started" if own_thread => {
                self.turn.id = params["turn"]["id"].clone();
                if self.turn.interrupting {
                    self.interrupt(output);
                }
            }
            "turn/completed" if own_thread && params["turn"]["id"] == self.turn.id => self.end(&params["turn"], output),
            _ => {}
        }
    }

    fn message(&mut self, item: &Value, output: &mut Output) {
        if item["id"] != self.turn.streamed {
            output.text(&item["text"]);
        }
        if !items(&item["questions"]).is_empty() {
            let request = output.ask(questions(&item["questions"]), Reach::Person);
            self.turn.requests.insert(request, (item["id"].clone(), Pending::Steer));
        }
    }

    fn steer(&mut self, reply: &Reply, output: &mut Output) {
        if reply.allows() {
            let line = |(question, answer): (&String, &Answer)| format!("{question} {}", answer.labels().join(", "));
            let input =
                json!([{"type": "text", "text": reply.answers.iter().map(line).collect::<Vec<_>>().join("\n")}]);
            let params = json!({"threadId": self.thread, "expectedTurnId": self.turn.id, "input": input});
            self.rpc.call(Call::Aside, "turn/steer", params, output);
        }
    }

    fn tool_started(&mut self, item: &Value, output: &mut Output) {
        let tool_use_id = text(&item["id"]);
        let (tool_name, tool_input) = match item["type"].as_str().unwrap_or_default() {
            "commandExecution" => ("shell".to_owned(), json!({"command": item["command"], "cwd": item["cwd"]})),
            "fileChange" => {
                self.turn.changes.insert(tool_use_id.clone(), item["changes"].clone());
                ("apply_patch".to_owned(), json!({"changes": item["changes"]}))
            }
            "mcpToolCall" => (mcp_name(&item["server"], &item["tool"]), item["arguments"].clone()),
            "collabAgentToolCall" => (text(&item["tool"]), json!({"prompt": item["prompt"]})),
            "webSearch" => ("web_search".to_owned(), json!({"query": item["query"]})),
            _ => return,
        };
        output.event(Event::PreToolUse { tool_use_id, tool_name, tool_input });
    }

    fn end(&mut self, turn: &Value, output: &mut Output) {
        let usage = mem::take(&mut self.turn).usage;
        if usage != Usage::default() {
            output.event(Event::Usage(usage));
        }
        match turn["status"].as_str() {
            Some("completed") => output.signal(Signal::End(Outcome::Completed)),
            Some("interrupted") => output.signal(Signal::End(Outcome::Interrupted(Interruption::Agent))),
            _ => {
                let (status, message) = describe(&turn["error"]);
                output.fail(status, message);
            }
        }
    }

    fn request(&mut self, id: &Value, method: &str, params: &Value, output: &mut Output) {
        let permission = |tool_name: &str, tool_input| Ask::Permission {
            tool_name: tool_name.to_owned(),
            tool_input,
            tool_use_id: some_text(&params["itemId"]),
        };
        let (pending, ask, reach) = match method {
            "item/commandExecution/requestApproval" => {
                let input = json!({"command": params["command"], "cwd": params["cwd"], "reason": params["reason"]});
                (Pending::Approval, permission("shell", input), Reach::Tool)
            }
            "item/fileChange/requestApproval" => {
                let changes = self.turn.changes.remove(&text(&params["itemId"])).unwrap_or_default();
                let paths = items(&changes).iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
                let paths = paths.chain([&params["grantRoot"]]).filter_map(some_text).map(PathBuf::from).collect();
                let input = json!({"changes": changes, "reason": params["reason"], "grant_root": params["grantRoot"]});
                (Pending::Approval, permission("apply_patch", input), Reach::Edit(paths))
            }
            "item/permissions/requestApproval" => {
                let input = json!({"permissions": params["permissions"], "reason": params["reason"]});
                (
                    Pending::Permissions(params["permissions"].clone()),
                    permission("request_permissions", input),
                    Reach::Tool,
                )
            }
            "item/tool/requestUserInput" => {
                (Pending::Questions(params["questions"].clone()), questions(&params["questions"]), Reach::Person)
            }
            "mcpServer/elicitation/request" => {
                let (server, meta) = (&params["serverName"], &params["_meta"]);
                let (form, ask) = Form::read(server, &params["message"], &params["requestedSchema"], &params["url"]);
                // Codex asks leave to call a tool through the same method as the tool's server asks a person.
                if meta["codex_approval_kind"] == "mcp_tool_call" && matches!(ask, Ask::Permission { .. }) {
                    let ask = permission(&mcp_name(server, &meta["tool_name"]), meta["tool_params"].clone());
                    (Pending::Form(form), ask, Reach::Tool)
                } else {
                    (Pending::Form(form), ask, Reach::Person)
                }
            }
            _ => return rpc::refuse(id, output),
        };
        self.turn.requests.insert(output.ask(ask, reach), (id.clone(), pending));
    }
}

fn tool_completed(item: &Value, output: &mut Output) {
    let status = item["status"].as_str().unwrap_or("completed");
    let response = match item["type"].as_str().unwrap_or_default() {
        "commandExecution" => some_text(&item["aggregatedOutput"]),
        "mcpToolCall" => {
            some_text(&item["error"]["message"]).or_else(|| Some(content_text(&item["result"]["content"])))
        }
        "fileChange" | "collabAgentToolCall" | "webSearch" => None,
        _ => return,
    };
    output.tool_result(&item["id"], response.unwrap_or_else(|| status.to_owned()), status != "completed");
}

/// The HTTP status behind an error, and its fullest description.
fn describe(error: &Value) -> (Option<u64>, String) {
    let status = match &error["codexErrorInfo"] {
        Value::Object(cause) => cause.values().find_map(|details| details["httpStatusCode"].as_u64()),
        name if name == "unauthorized" => Some(401),
        name if name == "rateLimitExceeded" || name == "usageLimitExceeded" => Some(429),
        _ => None,
    };
    (status, some_text(&error["additionalDetails"]).unwrap_or_else(|| text(&error["message"])))
}
