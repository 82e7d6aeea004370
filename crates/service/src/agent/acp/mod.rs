//! The Agent Client Protocol, which gemini and configured agents speak.

mod settings;
mod tools;

use std::collections::HashMap;

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::{
    settings::{Setting, Settings},
    tools::Tools,
};
use super::{
    driver::{Driver, Output, Reach, Reply, Setup, Signal, Word, brief, count, some_word, word},
    rpc::{self, Incoming, Rpc},
    text::Piece,
};
use crate::{
    attachment::{Attachment, AttachmentKind},
    event::{Event, Interruption, NoticeCode, Outcome, Usage},
    ids::{NativeId, RequestId},
    json::{Json, object},
    relay::TOKEN_VARIABLE,
};

const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: &str = "-32000";

pub(super) struct Acp {
    setup: Setup,
    rpc: Rpc<Call>,
    capabilities: Json,
    is_gemini: bool,
    session: String,
    settings: Settings,
    /// What is still to be set before the session is ready, the next one last.
    unapplied: Vec<Setting>,
    /// The session is open, and is to take prompts.
    is_open: bool,
    /// Until the first prompt, updates are history that a resumed agent replays.
    was_prompted: bool,
    tools: Tools,
    /// The agent's id for each request, and its options.
    requests: HashMap<RequestId, (Json, Json)>,
}

enum Call {
    Initialize,
    Session,
    Setting(Setting),
    /// A setting that takes the agent back out of a loose mode.
    Correction(Setting),
    Prompt,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow)]
    session_id: Word<'a>,
    update: ChunkUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChunkUpdate<'a> {
    #[serde(borrow)]
    session_update: Word<'a>,
    message_id: Option<Word<'a>>,
    content: ChunkContent,
}

#[derive(Deserialize)]
struct ChunkContent {
    text: Piece,
}

impl Driver for Acp {
    fn arguments(&self) -> Vec<String> {
        Vec::new()
    }

    fn greet(&mut self, output: &mut Output) {
        let client = json!({"name": "purser", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client});
        self.rpc.call(Call::Initialize, "initialize", params, output);
    }

    fn open(&mut self, output: &mut Output) {
        let mut params = json!({"cwd": self.setup.cwd, "mcpServers": Vec::from_iter(self.tool_server())});
        match &self.setup.resume {
            None => self.rpc.call(Call::Session, "session/new", params, output),
            Some(session) if self.capabilities["loadSession"] == true => {
                params["sessionId"] = json!(session);
                self.rpc.call(Call::Session, "session/load", params, output);
            }
            Some(_) => output.fail(None, "it does not support resuming"),
        }
    }

    fn prompt(&mut self, prompt: &str, attachments: &[Attachment], output: &mut Output) {
        self.was_prompted = true;
        self.tools = Tools::default();
        let mut blocks = vec![text_block(prompt)];
        // Gemini silently drops the images of a prompt that also has a resource, but reads an image that is one.
        let embeds_images = self.is_gemini && attachments.iter().any(|it| it.kind != AttachmentKind::Image);
        for attachment in attachments {
            // Gemini joins the blocks with nothing between them.
            blocks.extend([text_block("\n"), self.attachment_block(attachment, embeds_images)]);
        }
        self.rpc.call(Call::Prompt, "session/prompt", object! {sessionId: &self.session, prompt: blocks}, output);
        output.signal(Signal::Native(NativeId(self.session.clone())));
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some((id, options)) = self.requests.remove(request) else { return };
        let kinds: &[_] = if reply.allows() { &["allow_once"] } else { &["reject_once", "reject_always"] };
        match kinds.iter().find_map(|kind| options.items().iter().find(|option| option["kind"] == *kind)) {
            Some(option) => {
                let outcome = object! {outcome: "selected", optionId: &option["optionId"]};
                rpc::respond(&id, object! {outcome: outcome}, output);
            }
            None => {
                if reply.allows() {
                    let message = "the agent offers no way to allow this only once, so it was not allowed".to_owned();
                    output.event(Event::Notice { code: NoticeCode::CannotAllowOnce, message });
                }
                cancel_request(&id, output);
            }
        }
    }

    fn interrupt(&mut self, output: &mut Output) {
        self.tools.is_cancelling = true;
        rpc::notify("session/cancel", json!({"sessionId": self.session}), output);
        // The turn cannot end while the agent waits for one of these.
        self.requests.drain().for_each(|(_, (id, _))| cancel_request(&id, output));
    }

    fn receive_piece(&mut self, line: &[u8], output: &mut Output) -> bool {
        let Some((method, Chunk { session_id, update })) = rpc::notification(line) else { return false };
        let ChunkUpdate { session_update, message_id, content: ChunkContent { text } } = update;
        let message = message_id.unwrap_or_default().0;
        // A subagent's text is meant for the main agent.
        let is_shown = self.was_prompted && session_id.0 == self.session;
        match (&*method.0, &*session_update.0) {
            ("session/update", "agent_message_chunk" | "agent_thought_chunk") if !is_shown => {}
            ("session/update", "agent_message_chunk") => output.text(&message, text),
            ("session/update", "agent_thought_chunk") => match gemini_retry(&text) {
                Some((attempt, thought)) => output.retry(thought.to_owned(), Some(attempt), None),
                None => output.thinking(&message, text),
            },
            _ => return false,
        }
        true
    }

    fn receive(&mut self, message: &Json, output: &mut Output) {
        match self.rpc.classify(message) {
            Some(Incoming::Notification { method: "session/update", params }) => self.update(params, output),
            Some(Incoming::Request { id, method: "session/request_permission", params }) => {
                self.permission(id, params, output)
            }
            Some(Incoming::Request { id, .. }) => rpc::refuse(id, output),
            Some(Incoming::Response(call, Ok(result))) => self.response(call, result, output),
            Some(Incoming::Response(call, Err(error))) => {
                output.is_unusable |= matches!(call, Call::Correction(_));
                let code = &error["code"];
                let status = if code.as_json_text() == AUTHENTICATION_REQUIRED { Some(401) } else { code.as_u64() };
                let details = brief(&error["data"]["details"]).map(|details| format!(": {details}"));
                output.fail(status, brief(&error["message"]).unwrap_or_default() + &details.unwrap_or_default());
            }
            _ => {}
        }
    }

    fn may_compare_files(&self, line: &[u8]) -> bool {
        self.tools.may_compare_files(line)
    }
}

impl Acp {
    pub(super) fn new(setup: Setup) -> Self {
        Self {
            session: setup.resume.clone().map(|session| session.0).unwrap_or_default(),
            setup,
            rpc: Rpc::new(),
            capabilities: Json::default(),
            is_gemini: false,
            settings: Settings::default(),
            unapplied: Vec::new(),
            is_open: false,
            was_prompted: false,
            tools: Tools::default(),
            requests: HashMap::new(),
        }
    }

    fn response(&mut self, call: Call, result: &Json, output: &mut Output) {
        match call {
            Call::Initialize => self.initialized(result, output),
            Call::Session => self.opened(result, output),
            Call::Setting(setting) => match setting.check(result) {
                Err(problem) => output.fail(None, problem),
                Ok(()) => self.apply_next_setting(output),
            },
            Call::Correction(setting) => setting.check(result).unwrap_or_else(|problem| stays_loose(problem, output)),
            Call::Prompt => end(result, output),
        }
    }

    fn initialized(&mut self, result: &Json, output: &mut Output) {
        let version = &result["protocolVersion"];
        if !version.is_null() && version.as_u64() != Some(PROTOCOL_VERSION) {
            let spoken = version.as_u64().map_or_else(|| format!("{:?}", version.word()), |number| number.to_string());
            let message = format!(
                "the agent speaks version {spoken} of ACP, and the service version {PROTOCOL_VERSION}; use a release \
                 of the agent that speaks version {PROTOCOL_VERSION}"
            );
            return output.fail(None, message);
        }
        self.capabilities = result["agentCapabilities"].clone();
        self.is_gemini = result["agentInfo"]["name"] == "gemini-cli";
        let mut attachments = Vec::new();
        if self.takes("image") {
            attachments.push(AttachmentKind::Image);
        }
        match self.takes("embeddedContext") {
            true => attachments.extend([AttachmentKind::Pdf, AttachmentKind::Text, AttachmentKind::Binary]),
            false => attachments.push(AttachmentKind::Text),
        }
        let version = some_word(&result["agentInfo"]["version"]);
        output.signal(Signal::Hello { version, logged_in: None, attachments });
    }

    fn opened(&mut self, result: &Json, output: &mut Output) {
        if self.session.is_empty() {
            self.session = word(&result["sessionId"]);
        }
        if self.session.is_empty() {
            return output.fail(None, "the agent opened a session and gave no `sessionId`");
        }
        self.settings = Settings::read(result, self.setup.asking_mode.clone());
        if self.setup.is_probe {
            output.signal(Signal::Models(self.settings.models()));
            return output.signal(Signal::Ready);
        }
        self.is_open = true;
        // The user's own settings may start it in a looser mode than the turn chose.
        match self.settings.to_make_it_ask() {
            Ok(modes) => self.unapplied = modes,
            Err(problem) => return output.fail(None, problem),
        }
        self.unapplied.extend(self.setup.model.as_deref().map(|model| self.settings.to_choose_model(model)));
        self.apply_next_setting(output);
    }

    fn apply_next_setting(&mut self, output: &mut Output) {
        match self.unapplied.pop() {
            Some(setting) => self.apply(Call::Setting, setting, output),
            None => output.signal(Signal::Ready),
        }
    }

    fn apply(&mut self, call: fn(Setting) -> Call, setting: Setting, output: &mut Output) {
        let (method, params) = setting.request(&self.session);
        self.rpc.call(call(setting), method, params, output);
    }

    fn takes(&self, content: &str) -> bool {
        self.capabilities["promptCapabilities"][content] == true
    }

    fn attachment_block(&self, attachment: &Attachment, embeds_images: bool) -> Value {
        let media_type = &attachment.label.media_type;
        let mut uri = Url::parse("attachment:/").expect("it has a scheme");
        uri.set_path(&attachment.label.name);
        let resource = |field: &str, content: String| json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, field: content}});
        match attachment.kind {
            AttachmentKind::Image if !embeds_images => {
                json!({"type": "image", "mimeType": media_type, "data": attachment.base64()})
            }
            AttachmentKind::Text if !self.takes("embeddedContext") => text_block(&attachment.quoted()),
            AttachmentKind::Text => resource("text", attachment.text().to_owned()),
            AttachmentKind::Image | AttachmentKind::Pdf | AttachmentKind::Binary => {
                resource("blob", attachment.base64())
            }
        }
    }

    /// Every ACP agent can start a server, and only some can call one.
    fn tool_server(&self) -> Option<Value> {
        let tools = self.setup.tools.as_ref()?;
        if self.capabilities["mcpCapabilities"]["http"] == true {
            let headers = [json!({"name": "Authorization", "value": tools.authorization()})];
            return Some(json!({"type": "http", "name": tools.name, "url": tools.url, "headers": headers}));
        }
        let (command, arguments) = tools.relay.split_first()?;
        let arguments: Vec<_> = arguments.iter().chain([&tools.url]).collect();
        let env = [json!({"name": TOKEN_VARIABLE, "value": tools.token.expose_secret()})];
        Some(json!({"name": tools.name, "command": command, "args": arguments, "env": env}))
    }

    fn update(&mut self, params: &Json, output: &mut Output) {
        let (update, is_subagent) = (&params["update"], self.is_subagent(params));
        match update["sessionUpdate"].word() {
            "tool_call" | "tool_call_update" if self.was_prompted => {
                self.tools.update(update, is_subagent, &self.setup.cwd, output)
            }
            // An agent can change its own mode, as when it leaves planning. Only a turn may loosen what is asked.
            "current_mode_update" | "config_option_update" if self.is_open && !is_subagent => {
                match self.settings.to_undo(update) {
                    Ok(modes) => modes.into_iter().for_each(|mode| self.apply(Call::Correction, mode, output)),
                    Err(problem) => stays_loose(problem, output),
                }
            }
            _ => {}
        }
    }

    fn is_subagent(&self, params: &Json) -> bool {
        params["sessionId"].word() != self.session
    }

    fn permission(&mut self, id: &Json, params: &Json, output: &mut Output) {
        let server = params["toolCall"]["_meta"]["gemini-cli"]["mcp"]["server_name"].word();
        let is_own = self.setup.tools.as_ref().is_some_and(|tools| server == tools.name);
        let (ask, reach) = self.tools.permission(&params["toolCall"], self.is_subagent(params), output);
        let request = output.ask(ask, if is_own { Reach::OwnTool } else { reach });
        self.requests.insert(request, (id.clone(), params["options"].clone()));
    }
}

fn end(result: &Json, output: &mut Output) {
    let usage = &result["usage"];
    output.usage(Usage {
        input_tokens: count(&usage["inputTokens"]),
        cached_input_tokens: count(&usage["cachedReadTokens"]),
        output_tokens: count(&usage["outputTokens"]),
    });
    match result["stopReason"].word() {
        "end_turn" => output.end(Outcome::Completed),
        "cancelled" => output.end(Outcome::Interrupted(Interruption::Agent)),
        "" => output.fail(None, "the agent answered the prompt with no `stopReason`, so its work may be unfinished"),
        reason => output.fail(None, format!("the agent stopped early: {reason}")),
    }
}

fn stays_loose(problem: String, output: &mut Output) {
    output.is_unusable = true;
    output.fail(None, problem);
}

fn cancel_request(id: &Json, output: &mut Output) {
    rpc::respond(id, json!({"outcome": {"outcome": "cancelled"}}), output);
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Gemini reports a retry only as a short thought that begins `[Retry 2/10]`.
fn gemini_retry(thought: &Piece) -> Option<(u64, &str)> {
    let thought = thought.as_short_text()?;
    Some((thought.strip_prefix("[Retry ")?.split_once('/')?.0.parse().ok()?, thought))
}
