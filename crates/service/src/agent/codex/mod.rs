//! Codex's app-server protocol.
//!
//! A subagent has a thread of its own, and may work on after the main thread's `turn/completed`. So a turn ends when
//! the prompt's turn has completed and no thread is at work.

mod items;
mod requests;
mod subagents;

use std::mem;

use serde::Deserialize;
use serde_json::{Value, json};

use self::{items::Items, requests::Requests, subagents::Subagents};
use super::{
    driver::{Driver, Model, Output, Reply, Setup, Signal, Word, brief, count, some_word, word},
    rpc::{self, Incoming, Rpc},
    text::Piece,
};
use crate::{
    attachment::{Attachment, AttachmentKind},
    event::{Interruption, Outcome, Usage},
    ids::{NativeId, RequestId},
    json::{Json, object},
};

pub(super) const ATTACHMENTS: [AttachmentKind; 2] = [AttachmentKind::Image, AttachmentKind::Text];
const MAX_MODELS: usize = 1000;

pub(super) struct Codex {
    setup: Setup,
    rpc: Rpc<Call>,
    thread: String,
    /// Codex's id for the turn that the main thread is in. It can begin one by itself, as it does to pursue a goal.
    running: Option<String>,
    /// `None` between the service's turns.
    turn: Option<Turn>,
    /// The message whose text came as deltas.
    streamed: String,
    retries: u64,
    items: Items,
    subagents: Subagents,
    requests: Requests,
}

#[derive(Default)]
struct Turn {
    /// Codex's id for the turn that took the prompt, once it has said.
    id: Option<String>,
    /// The latest of codex's turns to have completed since the prompt.
    completed: Option<String>,
    is_answered: bool,
    is_interrupting: bool,
    usage: Usage,
}

enum Call {
    Initialize,
    /// With those of the pages before.
    Models(Vec<Model>),
    Account,
    Thread,
    Turn,
    /// One whose failure only means that the turn was already over.
    Aside,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    #[serde(borrow)]
    thread_id: Word<'a>,
    turn_id: Word<'a>,
    #[serde(default)]
    item_id: Word<'a>,
    summary_index: Option<u64>,
    delta: Piece,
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

    fn prompt(&mut self, prompt: &str, attachments: &[Attachment], output: &mut Output) {
        self.turn = Some(Turn::default());
        self.retries = 0;
        let input: Vec<_> = attachments.iter().map(attachment_input).chain([text_input(prompt)]).collect();
        self.rpc.call(Call::Turn, "turn/start", object! {threadId: &self.thread, input: input}, output);
        output.signal(Signal::Native(NativeId(self.thread.clone())));
    }

    fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) {
        let Some(answers) = self.requests.reply(request, reply, output) else { return };
        let mut params = json!({"threadId": self.thread, "input": [text_input(&answers)]});
        match (&self.running, &mut self.turn) {
            (Some(running), _) => {
                params["expectedTurnId"] = running.as_str().into();
                self.rpc.call(Call::Aside, "turn/steer", params, output);
            }
            // Only subagents are at work, so the main thread needs a new turn to hear the answers in.
            (None, Some(turn)) => {
                *turn = Turn { usage: turn.usage, ..Turn::default() };
                self.rpc.call(Call::Turn, "turn/start", params, output);
            }
            (None, None) => self.rpc.call(Call::Aside, "turn/start", params, output),
        }
    }

    fn interrupt(&mut self, output: &mut Output) {
        self.turn.iter_mut().for_each(|turn| turn.is_interrupting = true);
        let own = self.running.as_deref().map(|turn| (self.thread.as_str(), turn));
        for (thread, turn) in own.into_iter().chain(self.subagents.turns()) {
            self.rpc.call(Call::Aside, "turn/interrupt", object! {threadId: thread, turnId: turn}, output);
        }
    }

    fn receive_piece(&mut self, line: &[u8], output: &mut Output) -> bool {
        let Some((method, piece)) = rpc::notification::<Delta<'_>>(line) else { return false };
        // A subagent's text is meant for the main agent.
        if piece.thread_id.0 != self.thread || self.running.as_deref() != Some(&piece.turn_id.0) {
            return true;
        }
        let item = &*piece.item_id.0;
        match &*method.0 {
            "item/agentMessage/delta" => {
                item.clone_into(&mut self.streamed);
                output.text(item, piece.delta);
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                output.thinking(&format!("{item} {:?}", piece.summary_index), piece.delta);
            }
            _ => {}
        }
        true
    }

    fn receive(&mut self, message: &Json, output: &mut Output) {
        match self.rpc.classify(message) {
            Some(Incoming::Response(call, result)) => self.response(call, result, output),
            Some(Incoming::Request { id, method, params }) => {
                self.requests.receive(id, method, params, &self.items, output);
            }
            Some(Incoming::Notification { method, params }) if !self.thread.is_empty() => {
                self.notification(method, params, output);
            }
            _ => {}
        }
        self.end_if_done(output);
    }

    fn background_tools(&self) -> Vec<String> {
        self.items.background_tools().chain(self.subagents.background_tools()).collect()
    }
}

impl Codex {
    pub(super) fn new(setup: Setup) -> Self {
        Self {
            items: Items::new(setup.cwd.clone()),
            setup,
            rpc: Rpc::new(),
            thread: String::new(),
            running: None,
            turn: None,
            streamed: String::new(),
            retries: 0,
            subagents: Subagents::default(),
            requests: Requests::default(),
        }
    }

    fn response(&mut self, call: Call, result: Result<&Json, &Json>, output: &mut Output) {
        match (call, result) {
            (Call::Aside, _) => {}
            (Call::Models(models), Ok(page)) => self.models_listed(models, page, output),
            (Call::Models(_), Err(_)) => self.rpc.call(Call::Account, "account/read", json!({}), output),
            (Call::Account, account) => {
                let logged_in = |found: &Json| !found["account"].is_null() || found["requiresOpenaiAuth"] == false;
                let logged_in = account.ok().map(logged_in);
                output.signal(Signal::Hello { version: None, logged_in, attachments: ATTACHMENTS.into() });
            }
            (Call::Thread, Err(error)) if self.renames_tools_after(error) => self.open(output),
            (_, Err(error)) => output.fail(None, brief(&error["message"]).unwrap_or_default()),
            (Call::Initialize, Ok(_)) => {
                rpc::notify("initialized", (), output);
                match self.setup.is_probe {
                    true => self.rpc.call(Call::Models(Vec::new()), "model/list", json!({}), output),
                    false => self.rpc.call(Call::Account, "account/read", json!({}), output),
                }
            }
            (Call::Thread, Ok(result)) => {
                self.thread = word(&result["thread"]["id"]);
                match self.thread.is_empty() {
                    true => output.fail(None, "the agent opened a thread and gave no id"),
                    false => output.signal(Signal::Ready),
                }
            }
            (Call::Turn, Ok(result)) => {
                let Some(turn) = &mut self.turn else { return };
                turn.id = some_word(&result["turn"]["id"]);
                if turn.id.is_none() {
                    return output.fail(None, "the agent began a turn and gave no id");
                }
                turn.is_answered = turn.id == turn.completed;
                if !turn.is_answered {
                    self.running.clone_from(&turn.id);
                }
            }
        }
    }

    fn models_listed(&mut self, mut models: Vec<Model>, page: &Json, output: &mut Output) {
        let model = |offer: &Json| {
            Model::new(&offer["model"], &offer["displayName"], &offer["description"], offer["isDefault"] == true)
        };
        models.extend(page["data"].items().iter().filter_map(model));
        if page["nextCursor"].is_string() && models.len() < MAX_MODELS {
            return self.rpc.call(Call::Models(models), "model/list", object! {cursor: &page["nextCursor"]}, output);
        }
        output.signal(Signal::Models(models));
        self.rpc.call(Call::Account, "account/read", json!({}), output);
    }

    /// Codex merges our server into one of the same name in the user's settings, and then refuses the mixture.
    fn renames_tools_after(&mut self, error: &Json) -> bool {
        const SUFFIX: &str = "_service";
        let clashes =
            |name: &str| !name.ends_with(SUFFIX) && error["message"].text().contains(&format!("mcp_servers.{name}"));
        let Some(tools) = self.setup.tools.as_mut().filter(|tools| clashes(&tools.name)) else { return false };
        tools.name += SUFFIX;
        true
    }

    fn notification(&mut self, method: &str, params: &Json, output: &mut Output) {
        let (thread, item) = (params["threadId"].word(), &params["item"]);
        let is_subagent = thread != self.thread;
        // An item can complete after its turn has, and a resumed thread repeats its last turn's usage.
        let is_current = !is_subagent && self.running.as_deref() == Some(params["turnId"].word());
        match method {
            "item/started" => self.items.started(item, is_subagent, output),
            "item/completed" if item["type"] == "agentMessage" && is_current => self.message(item, output),
            "item/completed" => {
                self.items.completed(item, output);
                self.subagents.mentioned(item);
            }
            "thread/tokenUsage/updated" if is_current || self.subagents.is_working(thread) => {
                let last = &params["tokenUsage"]["last"];
                let [input_tokens, cached_input_tokens, output_tokens] =
                    ["inputTokens", "cachedInputTokens", "outputTokens"].map(|field| count(&last[field]));
                if let Some(turn) = &mut self.turn {
                    turn.usage.add(Usage { input_tokens, cached_input_tokens, output_tokens });
                }
            }
            "error" if is_current && params["willRetry"] == true => {
                self.retries += 1;
                let (status, message) = describe(&params["error"]);
                output.retry(message, Some(self.retries), status);
            }
            "serverRequest/resolved" => self.requests.withdraw(&params["requestId"], output),
            "turn/started" => {
                match is_subagent {
                    true => self.subagents.started(thread, word(&params["turn"]["id"])),
                    false => self.running = Some(word(&params["turn"]["id"])),
                }
                if self.turn.as_ref().is_some_and(|turn| turn.is_interrupting) {
                    let params = object! {threadId: thread, turnId: &params["turn"]["id"]};
                    self.rpc.call(Call::Aside, "turn/interrupt", params, output);
                }
            }
            "turn/completed" if !is_subagent => self.completed(&params["turn"], output),
            "turn/completed" | "thread/closed" if is_subagent => self.subagents.ended(thread, &params["turn"], output),
            _ => {}
        }
    }

    fn message(&mut self, item: &Json, output: &mut Output) {
        if item["id"].word() != self.streamed {
            output.text(item["id"].word(), item["text"].text());
        }
        self.requests.ask_without_waiting(item, output);
    }

    fn completed(&mut self, ended: &Json, output: &mut Output) {
        let Some(id) = self.running.take_if(|running| ended["id"] == running.as_str()) else { return };
        if let Some(turn) = &mut self.turn {
            turn.is_answered |= turn.id.as_ref() == Some(&id);
            turn.completed = Some(id);
        }
        if ended["status"] == "completed" {
            if self.turn.is_none() {
                self.items.leave_running(output);
            }
            return;
        }
        output.usage(mem::take(&mut self.turn).unwrap_or_default().usage);
        if ended["status"] == "interrupted" {
            return output.end(Outcome::Interrupted(Interruption::Agent));
        }
        let (status, message) = describe(&ended["error"]);
        output.fail(status, message);
    }

    fn end_if_done(&mut self, output: &mut Output) {
        let is_idle = self.running.is_none() && self.subagents.are_idle();
        if let Some(turn) = self.turn.take_if(|turn| turn.is_answered && is_idle) {
            if !turn.is_interrupting {
                self.items.leave_running(output);
            }
            output.usage(turn.usage);
            output.end(Outcome::Completed);
        }
    }
}

fn text_input(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn attachment_input(attachment: &Attachment) -> Value {
    match attachment.kind {
        AttachmentKind::Image => {
            json!({"type": "image", "url": format!("data:{};base64,{}", attachment.label.media_type, attachment.base64())})
        }
        _ => text_input(&attachment.quoted()),
    }
}

/// The HTTP status behind an error, and its fullest description.
fn describe(error: &Json) -> (Option<u64>, String) {
    let cause = &error["codexErrorInfo"];
    let status = match cause.word() {
        "unauthorized" => Some(401),
        "rateLimitExceeded" | "usageLimitExceeded" => Some(429),
        _ => cause.fields().find_map(|(_, details)| details["httpStatusCode"].as_u64()),
    };
    let message = brief(&error["additionalDetails"]).or_else(|| brief(&error["message"]));
    (status, message.unwrap_or_else(|| "the agent's turn did not complete, and it gave no reason".to_owned()))
}
