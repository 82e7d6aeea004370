//! Claude Code's stream-json protocol.
//!
//! Claude sends a `result` each time its model stops, and runs the model again whenever a background task reports. So
//! a prompt can have several results, and a result need not belong to any prompt. A turn ends when the prompt has had
//! its result and claude says that it is idle, which it does once its subagents have reported.

mod edits;
mod tasks;

use std::{collections::HashMap, mem};

use indexmap::IndexMap;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use uuid::Uuid;

use self::{edits::Edits, tasks::Tasks};
use super::{
    driver::{
        Driver, MAX_QUESTIONS_BYTES, Model, Output, Reach, Reply, Setup, Signal, Word, brief, content_text, count,
        questions, some_word, word,
    },
    form::Form,
    text::Piece,
};
use crate::{
    attachment::{Attachment, AttachmentKind},
    event::{Ask, Event, Interruption, Outcome, Usage},
    ids::{NativeId, RequestId},
    json::{Json, object},
    relay::TOKEN_VARIABLE,
};

pub(super) const ATTACHMENTS: [AttachmentKind; 3] = [AttachmentKind::Image, AttachmentKind::Pdf, AttachmentKind::Text];
const ARGUMENTS: &str = "-p --input-format stream-json --output-format stream-json --verbose \
                         --include-partial-messages --permission-prompt-tool stdio --permission-mode manual";
/// Asking for the models must not start the user's MCP servers or hooks.
const PROBE_ARGUMENTS: [&str; 2] = ["--strict-mcp-config", r#"--settings={"disableAllHooks":true}"#];
/// Makes claude say when it is running and when it is idle.
const STATE_VARIABLE: &str = "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS";

pub(super) struct Claude {
    setup: Setup,
    /// `None` between turns.
    turn: Option<Turn>,
    /// `None` for a release that does not say.
    is_idle: Option<bool>,
    /// The message whose text comes as deltas. It is repeated whole afterwards.
    streamed: String,
    /// Whether any text was shown since the last result.
    spoke: bool,
    tasks: Tasks,
    edits: Edits,
    requests: HashMap<RequestId, (Json, Pending)>,
}

struct Turn {
    prompt_id: String,
    is_answered: bool,
    usage: Usage,
}

enum Pending {
    /// A permission or a question, with the tool's input.
    Tool(Json),
    Form(Form),
}

#[derive(Deserialize)]
struct StreamLine<'a> {
    #[serde(borrow)]
    r#type: Word<'a>,
    event: StreamEvent,
    parent_tool_use_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StreamEvent {
    delta: Delta,
}

/// Other deltas, such as those of a tool's input, have neither field.
#[derive(Deserialize)]
struct Delta {
    text: Option<Piece>,
    thinking: Option<Piece>,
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
        let for_probe: &[&str] = if self.setup.is_probe { &PROBE_ARGUMENTS } else { &[] };
        let fixed = ARGUMENTS.split_whitespace().chain(for_probe.iter().copied());
        fixed.map(str::to_owned).chain(model).chain(resume).chain(tools).collect()
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        let token = self.setup.tools.iter().map(|tools| (TOKEN_VARIABLE, tools.token.expose_secret().to_owned()));
        token.chain([(STATE_VARIABLE, "1".to_owned())]).collect()
    }

    fn greet(&mut self, output: &mut Output) {
        control("initialize", output);
    }

    fn open(&mut self, output: &mut Output) {
        output.signal(Signal::Ready);
    }

    fn prompt(&mut self, text: &str, attachments: &[Attachment], output: &mut Output) {
        // Claude looks for a slash command only in the last block.
        let blocks = attachments.iter().map(attachment_block).chain([json!({"type": "text", "text": text})]);
        let content = if attachments.is_empty() { text.into() } else { blocks.collect::<Value>() };
        let prompt_id = Uuid::new_v4().to_string();
        output.send(object! {r#type: "user", uuid: &prompt_id, message: object! {role: "user", content: content}});
        self.turn = Some(Turn { prompt_id, is_answered: false, usage: Usage::default() });
        self.spoke = false;
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some((id, pending)) = self.requests.remove(request) else { return };
        match pending {
            Pending::Form(form) => respond(&id, form.result(reply), output),
            Pending::Tool(_) if !reply.allows() => {
                respond(&id, json!({"behavior": "deny", "message": "The user declined."}), output);
            }
            Pending::Tool(input) if reply.answers.is_empty() => {
                respond(&id, object! {behavior: "allow", updatedInput: input}, output);
            }
            Pending::Tool(input) => {
                let answers = reply.answers.iter().map(|(question, answer)| (question, answer.labels().join(", ")));
                let answers = Json::of(answers.collect::<IndexMap<_, _>>());
                let answered: IndexMap<_, _> = input.fields().chain([("answers", &answers)]).collect();
                respond(&id, object! {behavior: "allow", updatedInput: answered}, output);
            }
        }
    }

    fn interrupt(&mut self, output: &mut Output) {
        control("interrupt", output);
    }

    fn receive_piece(&mut self, line: &[u8], output: &mut Output) -> bool {
        let Ok(StreamLine { r#type, event, parent_tool_use_id }) = serde_json::from_slice(line) else { return false };
        match event.delta {
            _ if r#type.0 != "stream_event" => return false,
            // A subagent's tools and requests are shown. Its text is meant for the main agent.
            _ if parent_tool_use_id.is_some() => {}
            Delta { text: Some(text), .. } => {
                self.spoke = true;
                output.text(&self.streamed, text);
            }
            Delta { thinking: Some(thinking), .. } => output.thinking(&self.streamed, thinking),
            Delta { .. } => {}
        }
        true
    }

    fn receive(&mut self, message: &Json, output: &mut Output) {
        let is_subagent = !message["parent_tool_use_id"].is_null();
        match message["type"].word() {
            "stream_event" if !is_subagent && message["event"]["type"] == "message_start" => {
                self.streamed = word(&message["event"]["message"]["id"]);
            }
            "assistant" => self.assistant(&message["message"], is_subagent, output),
            "user" => self.tool_results(message, output),
            "system" => self.system(message, output),
            "result" => self.result(message, output),
            "control_request" => self.request(&message["request_id"], &message["request"], output),
            "control_cancel_request" => {
                for (request_id, _) in self.requests.extract_if(|_, (id, _)| *id == message["request_id"]) {
                    output.event(Event::InputRequestExpired { request_id });
                }
            }
            "control_response" if message["response"]["request_id"] == "initialize" => {
                self.initialized(&message["response"], output);
            }
            _ => {}
        }
    }

    fn may_compare_files(&self, line: &[u8]) -> bool {
        self.edits.may_compare_files(line)
    }

    fn background_tools(&self) -> Vec<String> {
        self.tasks.background_tools()
    }
}

impl Claude {
    pub(super) fn new(setup: Setup) -> Self {
        Self {
            edits: Edits::new(setup.cwd.clone()),
            setup,
            turn: None,
            is_idle: None,
            streamed: String::new(),
            spoke: false,
            tasks: Tasks::default(),
            requests: HashMap::new(),
        }
    }

    fn initialized(&self, response: &Json, output: &mut Output) {
        if let Some(error) = brief(&response["error"]) {
            return output.fail(None, error);
        }
        let about = &response["response"];
        if self.setup.is_probe {
            let model = |offer: &Json| {
                Model::new(&offer["value"], &offer["displayName"], &offer["description"], offer["value"] == "default")
            };
            output.signal(Signal::Models(about["models"].items().iter().filter_map(model).collect()));
        }
        let version = some_word(&about["claude_code_version"]);
        output.signal(Signal::Hello { version, logged_in: None, attachments: ATTACHMENTS.into() });
    }

    fn assistant(&mut self, message: &Json, is_subagent: bool, output: &mut Output) {
        // A synthetic message is an error or a slash command's output, and the result repeats it.
        let is_unseen = !is_subagent && message["id"].word() != self.streamed && message["model"] != "<synthetic>";
        for block in message["content"].items() {
            if block["type"] == "tool_use" {
                self.edits.begin(block["id"].word(), block["name"].word(), &block["input"]);
                output.tool_use(block["id"].word(), word(&block["name"]), block["input"].clone(), is_subagent);
            } else if block["type"] == "text" && is_unseen {
                self.spoke = true;
                output.text(message["id"].word(), block["text"].text());
            }
        }
    }

    fn tool_results(&mut self, message: &Json, output: &mut Output) {
        for block in message["message"]["content"].items().iter().filter(|block| block["type"] == "tool_result") {
            let (id, is_error) = (block["tool_use_id"].word(), block["is_error"] == true);
            if let Some(edit) = self.edits.finish(id, is_error, message) {
                output.event(edit);
            }
            output.tool_result(id, content_text(&block["content"]), is_error);
        }
    }

    fn system(&mut self, message: &Json, output: &mut Output) {
        match message["subtype"].word() {
            "init" => output.signals.extend(some_word(&message["session_id"]).map(|id| Signal::Native(NativeId(id)))),
            "api_retry" => {
                let reason = format!("the model server failed: {}", brief(&message["error"]).unwrap_or_default());
                output.retry(reason, message["attempt"].as_u64(), message["error_status"].as_u64());
            }
            "session_state_changed" => {
                self.is_idle = Some(message["state"] == "idle");
                self.end_if_done(output);
            }
            _ => self.tasks.receive(message, output),
        }
    }

    fn result(&mut self, message: &Json, output: &mut Output) {
        let has_failed = message["is_error"] == true || message["subtype"].word().starts_with("error");
        if !mem::take(&mut self.spoke) && !has_failed {
            output.text(message["uuid"].word(), message["result"].text());
        }
        if let Some(turn) = &mut self.turn {
            turn.usage.add(usage_of(message));
            turn.is_answered |= answers(message, &turn.prompt_id);
            // The prompt still waits behind something that claude began by itself.
            if !turn.is_answered {
                return;
            }
        }
        if !has_failed {
            return self.end_if_done(output);
        }
        output.usage(self.turn.take().map(|turn| turn.usage).unwrap_or_default());
        if message["terminal_reason"].word().starts_with("aborted") {
            return output.end(Outcome::Interrupted(Interruption::Agent));
        }
        let reason = brief(&message["result"]).or_else(|| brief(message["errors"].items().first()?));
        let reason = reason.unwrap_or_else(|| word(&message["subtype"]));
        // Without a credential no request is made, so there is no status to go by.
        let logged_out = reason.starts_with("Not logged in").then_some(401);
        output.fail(message["api_error_status"].as_u64().or(logged_out), reason);
    }

    fn end_if_done(&mut self, output: &mut Output) {
        let is_idle = self.is_idle.unwrap_or_else(|| !self.tasks.has_subagents());
        if let Some(turn) = self.turn.take_if(|turn| turn.is_answered && is_idle) {
            output.usage(turn.usage);
            output.end(Outcome::Completed);
        }
    }

    fn request(&mut self, id: &Json, request: &Json, output: &mut Output) {
        let is_small = request.size() <= MAX_QUESTIONS_BYTES;
        let (input, tool_name) = (&request["input"], word(&request["tool_name"]));
        let (pending, ask, reach) = match (request["subtype"].word(), tool_name.as_str()) {
            ("can_use_tool", "AskUserQuestion") if is_small => {
                (Pending::Tool(input.clone()), questions(&input["questions"]), Reach::Person)
            }
            ("can_use_tool", name) if name != "AskUserQuestion" => {
                let tool_use_id = some_word(&request["tool_use_id"]);
                let edited = self.edits.ask(request["tool_use_id"].word(), name, input);
                let reach = edited.map_or(Reach::Tool, |path| Reach::Edit(vec![path]));
                (
                    Pending::Tool(input.clone()),
                    Ask::Permission { tool_name, tool_input: input.clone(), tool_use_id },
                    reach,
                )
            }
            ("elicitation", _) if is_small => {
                let schema = &request["requested_schema"];
                let (form, ask) = Form::read(&request["mcp_server_name"], &request["message"], schema, &request["url"]);
                (Pending::Form(form), ask, Reach::Person)
            }
            _ => {
                let response = object! {subtype: "error", request_id: id, error: "Unsupported request"};
                return output.send(object! {r#type: "control_response", response: response});
            }
        };
        self.requests.insert(output.ask(ask, reach), (id.clone(), pending));
    }
}

/// A result that has an `origin` is of work that claude began by itself, though it may have taken in the prompt meanwhile.
fn answers(result: &Json, prompt_id: &str) -> bool {
    let origin = &result["origin"]["kind"];
    origin.is_null()
        || *origin == "human"
        || result["user_message_uuid"] == prompt_id
        || result["user_message_uuids"].items().iter().any(|id| *id == prompt_id)
}

/// `usage` leaves out subagents, so it serves only for a release that lacks the other field.
fn usage_of(result: &Json) -> Usage {
    let read = |counts: &Json, fields: [&str; 4]| {
        let [fresh, written, cached_input_tokens, output_tokens] = fields.map(|field| count(&counts[field]));
        let input_tokens = fresh.saturating_add(written).saturating_add(cached_input_tokens);
        Usage { input_tokens, cached_input_tokens, output_tokens }
    };
    let Some(models) = result.get("model_usage_since_last_result") else {
        let fields = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        return read(&result["usage"], fields);
    };
    let mut usage = Usage::default();
    for (_, counts) in models.fields() {
        usage.add(read(counts, ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"]));
    }
    usage
}

fn attachment_block(attachment: &Attachment) -> Value {
    let label = &attachment.label;
    let source = match attachment.kind {
        AttachmentKind::Text => json!({"type": "text", "media_type": "text/plain", "data": attachment.text()}),
        _ => json!({"type": "base64", "media_type": label.media_type, "data": attachment.base64()}),
    };
    match attachment.kind {
        AttachmentKind::Image => json!({"type": "image", "source": source}),
        _ => json!({"type": "document", "title": label.name, "source": source}),
    }
}

fn respond(id: &Json, response: impl Serialize, output: &mut Output) {
    let response = object! {subtype: "success", request_id: id, response: response};
    output.send(object! {r#type: "control_response", response: response});
}

/// A process gets each of our requests once, so the subtype serves as the id.
fn control(subtype: &str, output: &mut Output) {
    output.send(json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}));
}
