//! The rules that need no turn, and the shape of events.

use serde_json::{Value, json};

use super::{
    CAPABILITIES, EXECUTE, Finding, INTERRUPT, NotPassed, RESPOND, Run, SESSION, STREAM,
    client::{Frame, Headers},
    given, require,
};
use crate::ids::SessionId;

/// The strings that each event must have, besides `type`, `session_id` and `turn_id`.
const FIELDS: [(&str, &[&str]); 12] = [
    ("init", &["agent"]),
    ("user_prompt_submit", &["prompt"]),
    ("text_delta", &["text"]),
    ("thinking", &["thinking"]),
    ("pre_tool_use", &["tool_use_id", "tool_name"]),
    ("post_tool_use", &["tool_use_id", "tool_name", "tool_response"]),
    ("input_request", &["request_id", "kind"]),
    ("input_request_responded", &["request_id"]),
    ("input_request_expired", &["request_id"]),
    ("thread_end", &["status"]),
    ("complete", &["status", "result"]),
    ("error", &["code", "message"]),
];

impl Run {
    pub(super) async fn everything(&mut self) {
        let reply = self.client.get(&["capabilities"]).await;
        // Otherwise a service that is not there would cost a wait for every rule.
        let up = self.rule(CAPABILITIES, "answers 200", reply.and_then(|reply| reply.expect(200)));
        let agent = given(&up).and_then(|listing| self.choose_agent(listing));
        let agent = self.rule(CAPABILITIES, "lists agents, each with a kind and a version", agent);

        self.unknown_session(&up).await;
        self.strangers(&up).await;
        self.refusals(&agent).await;
        self.plain_turns(&agent).await;
        self.interrupted_turn(&agent).await;
        self.asking_turn(&agent).await;

        // Deleting is not part of the contract, and a turn is still running only if a rule failed.
        for session in &self.sessions {
            let _ = self.client.request("POST", &["sessions", session, "interrupt"], &[], "").await;
            let _ = self.client.request("DELETE", &["sessions", session], &[], "").await;
        }
    }

    /// An id that the service has never seen, and that is cleaned up at the end.
    pub(super) fn new_session(&mut self, agent: &Finding<String>) -> String {
        let id = format!("conform-{}", SessionId::random());
        self.sessions.extend(agent.is_ok().then(|| id.clone()));
        id
    }

    fn choose_agent(&self, listing: &Value) -> Finding<String> {
        let is_sound = |agent: &Value| {
            agent["kind"].is_string() && agent.get("version").is_some_and(|it| it.is_string() || it.is_null())
        };
        let agents = listing["agents"].as_array().filter(|agents| agents.iter().all(is_sound));
        let agents = agents
            .ok_or_else(|| NotPassed::Failed(format!("expected {{agents: [{{kind, version}}]}}, got {listing}")))?;
        let chosen = agents.iter().find(|agent| match &self.options.agent {
            Some(wanted) => agent["kind"] == *wanted,
            // A kind with no protocol has no model either, and would not understand the prompts.
            None => agent["logged_in"] != false && agent.get("protocol") != Some(&Value::Null),
        });
        let kind = chosen.and_then(|agent| agent["kind"].as_str()).map(str::to_owned);
        kind.ok_or_else(|| NotPassed::Failed(format!("found no agent to run the turns with in {listing}")))
    }

    async fn unknown_session(&mut self, up: &Finding<Value>) {
        let id = format!("conform-{}", SessionId::random());
        let answer = json!({"request_id": "none", "decision": "deny"}).to_string();
        for (route, method, path, body) in [
            (STREAM, "GET", &["sessions", &id, "stream"][..], ""),
            (RESPOND, "POST", &["sessions", &id, "respond"], &answer),
            (SESSION, "GET", &["sessions", &id], ""),
            (INTERRUPT, "POST", &["sessions", &id, "interrupt"], ""),
        ] {
            let headers: Headers = if body.is_empty() { &[] } else { &[("content-type", "application/json")] };
            let found = async {
                given(up)?;
                self.client.request(method, path, headers, body).await?.refused(404)
            };
            let found = found.await;
            let _ = self.rule(route, "answers 404 for an unknown session", found);
        }
    }

    /// The refusal comes before anything else, so the session need not exist.
    async fn strangers(&mut self, up: &Finding<Value>) {
        let id = format!("conform-{}", SessionId::random());
        for (route, method, path) in [
            (CAPABILITIES, "GET", &["capabilities"][..]),
            (STREAM, "GET", &["sessions", &id, "stream"]),
            (RESPOND, "POST", &["sessions", &id, "respond"]),
            (SESSION, "GET", &["sessions", &id]),
            (INTERRUPT, "POST", &["sessions", &id, "interrupt"]),
        ] {
            let found = async {
                given(up)?;
                for header in [("host", "page.invalid"), ("origin", "http://page.invalid")] {
                    self.client.request(method, path, &[header], "").await?.refused(403)?;
                }
                Ok(())
            };
            let found = found.await;
            let _ = self.rule(route, "answers 403 to a web page", found);
        }
    }

    async fn refusals(&mut self, agent: &Finding<String>) {
        let json = ("content-type", "application/json");
        let (host, origin) = (("host", "page.invalid"), ("origin", "http://page.invalid"));
        let cases: [(_, Headers, _, _); 8] = [
            ("answers 400 without a prompt", &[json], Some(("prompt", Value::Null)), 400),
            ("answers 400 for an unknown agent", &[json], Some(("agent", json!("no-such-agent"))), 400),
            ("answers 400 for a prompt that is not text", &[json], Some(("prompt", json!(7))), 400),
            ("answers 403 for a foreign Origin", &[json, origin], None, 403),
            ("answers 403 for Origin: null", &[json, ("origin", "null")], None, 403),
            ("answers 403 for a foreign Host", &[json, host], None, 403),
            ("answers 403 for a foreign Host with a matching Origin", &[json, host, origin], None, 403),
            ("answers 415 for a text/plain body", &[("content-type", "text/plain")], None, 415),
        ];
        for (rule, headers, change, status) in cases {
            let id = self.new_session(agent);
            let found = async {
                let mut body = json!({"session_id": id, "agent": given(agent)?, "prompt": self.options.prompt});
                if let Some((field, value)) = change {
                    body[field] = value;
                }
                self.client.request("POST", &["execute"], headers, &body.to_string()).await?.refused(status)?;
                let made = self.client.get(&["sessions", &id]).await?.status != 404;
                require(!made, || "the request was refused, but its session exists".to_owned())
            };
            let found = found.await;
            let _ = self.rule(EXECUTE, rule, found);
        }
    }
}

pub(super) fn numbered(frames: &[Frame], first: usize) -> Finding {
    frames.iter().zip(first..).try_for_each(|(frame, wanted)| {
        require(frame.id == wanted.to_string(), || format!("expected id {wanted}, got {:?}", frame.id))
    })
}

pub(super) fn well_formed(frames: &[Frame], accepted: &Value) -> Finding {
    frames.iter().try_for_each(|Frame { name, data, .. }| {
        require(data["type"] == *name, || format!("`event` is {name:?}, but `data` is {data}"))?;
        for field in ["session_id", "turn_id"] {
            require(data[field] == accepted[field], || format!("expected {field} {} in {data}", accepted[field]))?;
        }
        require(data["timestamp"].is_number(), || format!("expected a number `timestamp` in {data}"))?;
        let mut fields = FIELDS.iter().filter(|(event, _)| event == name).flat_map(|(_, fields)| *fields);
        fields
            .try_for_each(|field| require(data[field].is_string(), || format!("expected a string `{field}` in {data}")))
    })
}

pub(super) fn in_order(frames: &[Frame]) -> Finding {
    let mut names: Vec<_> = frames.iter().map(|frame| frame.name.as_str()).collect();
    names.dedup_by(|next, name| next == name && ["text_delta", "thinking"].contains(name));
    let is_frame =
        |name| ["init", "thread_start", "user_prompt_submit", "thread_end", "complete", "error"].contains(name);
    let sound = matches!(
        &names[..],
        ["init", "thread_start", "user_prompt_submit", work @ .., "thread_end", "complete" | "error"]
            if !work.iter().any(is_frame)
    );
    require(sound, || {
        format!("expected init thread_start user_prompt_submit … thread_end and one end, got {}", names.join(" "))
    })
}

/// Each tool use has one result, and each request one answer or expiry.
pub(super) fn paired(frames: &[Frame]) -> Finding {
    let ids = |names: &[&str], field: &str| {
        let named = frames.iter().filter(|frame| names.contains(&frame.name.as_str()));
        let mut ids: Vec<_> = named.map(|frame| frame.data[field].to_string()).collect();
        ids.sort();
        ids
    };
    let tools = ids(&["pre_tool_use"], "tool_use_id") == ids(&["post_tool_use"], "tool_use_id");
    require(tools, || "pre_tool_use and post_tool_use do not pair up".to_owned())?;
    let closed = ids(&["input_request_responded", "input_request_expired"], "request_id");
    require(ids(&["input_request"], "request_id") == closed, || "a request was not closed exactly once".to_owned())
}

pub(super) fn ended(frames: &[Frame], status: &str) -> Finding {
    let last = frames.last().map_or(&Value::Null, |frame| &frame.data);
    require(last["type"] == "complete" && last["status"] == status, || {
        format!("expected `complete` with status {status}, got {last}")
    })
}
