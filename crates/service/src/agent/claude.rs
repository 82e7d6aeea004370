//! Claude Code's stream-json protocol.

use std::collections::HashMap;

use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};

use super::{
    driver::{Driver, Output, Reach, Reply, Setup, Signal, content_text, count, items, questions, some_text, text},
    form::Form,
};
use crate::{
    event::{Ask, Event, Interruption, Outcome, Usage},
    ids::{NativeId, RequestId},
    relay::TOKEN_VARIABLE,
};

const ARGUMENTS: &str = "-p --input-format stream-json --output-format stream-json --verbose \
                         --include-partial-messages --permission-prompt-tool stdio --permission-mode manual";

pub(super) struct Claude {
    setup: Setup,
    /// The message whose text came as deltas. It is repeated whole afterwards.
    streamed: Value,
    /// Whether the turn has shown any text.
    spoke: bool,
    requests: HashMap<RequestId, (Value, Pending)>,
}

enum Pending {
    /// A permission or a question, with the tool's input.
    Tool(Map<String, Value>),
    Form(Form),
}

impl Driver for Claude {
    fn arguments(&self) -> Vec<String> {
        let model = self.setup.model.iter().map(|model| format!("--model={model}"));
        let resume = self.setup.resume.iter().map(|session| format!("--resume={}", session.0));
        let tools = self.setup.tools.iter().flat_map(|tools| {
            // Any user can read a command line, so claude is left to fill in the token.
            let headers = json!({"Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}")});
            let servers = json!({"mcpServers": {&tools.name: {"type": "http", "url": tools.url, "headers": headers}}});
            [format!("--mcp-config={servers}"), format!("--allowedTools=mcp__{}", tools.name)]
        });
        ARGUMENTS.split_whitespace().map(str::to_owned).chain(model).chain(resume).chain(tools).collect()
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        self.setup.tools.iter().map(|tools| (TOKEN_VARIABLE, tools.token.expose_secret().to_owned())).collect()
    }

    fn greet(&mut self, output: &mut Output) {
        control("initialize", output);
    }

    fn open(&mut self, output: &mut Output) {
        output.signal(Signal::Ready);
    }

    fn prompt(&mut self, text: &str, output: &mut Output) {
        self.spoke = false;
        self.requests.clear();
        output.messages.push(json!({"type": "user", "message": {"role": "user", "content": text}}));
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some((id, pending)) = self.requests.remove(request) else { return };
        let response = match pending {
            Pending::Form(form) => form.result(reply),
            Pending::Tool(_) if !reply.allows() => json!({"behavior": "deny", "message": "The user declined."}),
            Pending::Tool(mut input) => {
                if !reply.answers.is_empty() {
                    let answers = reply.answers.iter().map(|(question, answer)| (question, answer.labels().join(", ")));
                    input.insert("answers".into(), answers.collect());
                }
                json!({"behavior": "allow", "updatedInput": input})
            }
        };
        let response = json!({"subtype": "success", "request_id": id, "response": response});
        output.messages.push(json!({"type": "control_response", "response": response}));
    }

    fn interrupt(&mut self, output: &mut Output) {
        control("interrupt", output);
    }

    fn receive(&mut self, message: &Value, output: &mut Output) {
        // A subagent's tools and requests are shown. Its text is meant for the main agent.
        let main = message["parent_tool_use_id"].is_null();
        match message["type"].as_str().unwrap_or_default() {
            "stream_event" if main => self.stream(&message["event"], output),
            "assistant" => self.assistant(&message["message"], main, output),
            "user" => {
                for block in items(&message["message"]["content"]).iter().filter(|block| block["type"] == "tool_result")
                {
                    output.tool_result(
                        &block["tool_use_id"],
                        content_text(&block["content"]),
                        block["is_error"] == true,
                    );
                }
            }
            "system" => system(message, output),
            "result" => self.result(message, output),
            "control_request" => self.request(&message["request_id"], &message["request"], output),
            "control_cancel_request" => {
                for (request_id, _) in self.requests.extract_if(|_, (id, _)| *id == message["request_id"]) {
                    output.event(Event::InputRequestExpired { request_id });
                }
            }
            "control_response" if message["response"]["request_id"] == "initialize" => {
                let response = &message["response"];
                match some_text(&response["error"]) {
                    Some(error) => output.fail(None, error),
                    None => output.signal(Signal::Hello {
                        version: some_text(&response["response"]["claude_code_version"]),
                        logged_in: None,
                    }),
                }
            }
            _ => {}
        }
    }
}

impl Claude {
    pub(super) fn new(setup: Setup) -> Self {
        Self { setup, streamed: Value::Null, spoke: false, requests: HashMap::new() }
    }

    fn stream(&mut self, event: &Value, output: &mut Output) {
        let delta = &event["delta"];
        if delta["type"] == "text_delta" {
            self.spoke = true;
            output.text(&delta["text"]);
        } else if delta["type"] == "thinking_delta" {
            output.thinking(&delta["thinking"]);
        } else if event["type"] == "message_start" {
            self.streamed = event["message"]["id"].clone();
        }
    }

    fn assistant(&mut self, message: &Value, main: bool, output: &mut Output) {
        // A synthetic message is an error or a slash command's output, and the result repeats it.
        let unseen = main && message["id"] != self.streamed && message["model"] != "<synthetic>";
        for block in items(&message["content"]) {
            if block["type"] == "tool_use" {
                let (tool_use_id, tool_name) = (text(&block["id"]), text(&block["name"]));
                output.event(Event::PreToolUse { tool_use_id, tool_name, tool_input: block["input"].clone() });
            } else if block["type"] == "text" && unseen {
                self.spoke = true;
                output.text(&block["text"]);
            }
        }
    }

    fn result(&mut self, message: &Value, output: &mut Output) {
        let failed = message["is_error"] == true;
        if !failed && !self.spoke {
            output.text(&message["result"]);
        }
        let usage = &message["usage"];
        let cached_input_tokens = count(&usage["cache_read_input_tokens"]);
        let fresh = count(&usage["input_tokens"]).saturating_add(count(&usage["cache_creation_input_tokens"]));
        let input_tokens = fresh.saturating_add(cached_input_tokens);
        if input_tokens > 0 {
            let output_tokens = count(&usage["output_tokens"]);
            output.event(Event::Usage(Usage { input_tokens, cached_input_tokens, output_tokens }));
        }
        if !failed {
            return output.signal(Signal::End(Outcome::Completed));
        }
        if text(&message["terminal_reason"]).starts_with("aborted") {
            return output.signal(Signal::End(Outcome::Interrupted(Interruption::Agent)));
        }
        let reason = some_text(&message["result"]).or_else(|| some_text(&message["errors"][0]));
        let reason = reason.unwrap_or_else(|| text(&message["subtype"]));
        // Without a credential no request is made, so there is no status to go by.
        let logged_out = reason.starts_with("Not logged in").then_some(401);
        output.fail(message["api_error_status"].as_u64().or(logged_out), reason);
    }

    fn request(&mut self, id: &Value, request: &Value, output: &mut Output) {
        let (pending, ask, reach) = if request["subtype"] == "can_use_tool" {
            let (ask, reach) = tool_request(request);
            (Pending::Tool(request["input"].as_object().cloned().unwrap_or_default()), ask, reach)
        } else if request["subtype"] == "elicitation" {
            let schema = &request["requested_schema"];
            let (form, ask) = Form::read(&request["mcp_server_name"], &request["message"], schema, &request["url"]);
            (Pending::Form(form), ask, Reach::Person)
        } else {
            let response = json!({"subtype": "error", "request_id": id, "error": "Unsupported request"});
            return output.messages.push(json!({"type": "control_response", "response": response}));
        };
        self.requests.insert(output.ask(ask, reach), (id.clone(), pending));
    }
}

fn tool_request(request: &Value) -> (Ask, Reach) {
    let (tool_name, input) = (text(&request["tool_name"]), &request["input"]);
    let reach = match tool_name.as_str() {
        "AskUserQuestion" => return (questions(&input["questions"]), Reach::Person),
        "Edit" | "Write" => Reach::Edit(vec![text(&input["file_path"]).into()]),
        "NotebookEdit" => Reach::Edit(vec![text(&input["notebook_path"]).into()]),
        _ => Reach::Tool,
    };
    (Ask::Permission { tool_name, tool_input: input.clone(), tool_use_id: some_text(&request["tool_use_id"]) }, reach)
}

fn system(message: &Value, output: &mut Output) {
    if message["subtype"] == "init" {
        output.signals.extend(some_text(&message["session_id"]).map(|id| Signal::Native(NativeId(id))));
    } else if message["subtype"] == "api_retry" {
        let reason = format!("the model server failed: {}", text(&message["error"]));
        output.retry(reason, message["attempt"].as_u64(), message["error_status"].as_u64());
    }
}

/// A process gets each of our requests once, so the subtype serves as the id.
fn control(subtype: &str, output: &mut Output) {
    output.messages.push(json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}));
}
