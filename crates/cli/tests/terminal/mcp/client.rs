//! An MCP client on the bare wire.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::user::{Ran, User};

pub(crate) const OLDER: &str = "2025-06-18";
pub(crate) const CURRENT: &str = "2026-07-28";

pub(crate) struct Client {
    child: Option<Child>,
    messages: Receiver<Value>,
    revision: &'static str,
    capabilities: Value,
    id: u64,
    /// The parameters of the latest `tools/call`.
    call: Value,
    pub(crate) notifications: Vec<Value>,
}

/// What a call has come to.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// `handle` is the elicitation's id, or the `requestState`.
    Form {
        handle: Value,
        message: String,
        schema: Value,
    },
    Done(Value),
    Failed(Value),
}

pub(crate) fn spec() -> Value {
    json!({"spec": {"image": "nginx:1.27", "port": 80, "size": "docker-nano", "env": {"GREETING": "hunter2"}}})
}

pub(crate) fn verdict(word: &str) -> Value {
    json!({"verdict": word})
}

impl Client {
    pub(crate) fn start(user: &User, revision: &'static str) -> Self {
        Self::capable(user, revision, json!({"elicitation": {}}))
    }

    pub(crate) fn capable(user: &User, revision: &'static str, capabilities: Value) -> Self {
        let mut child = user.command("mcp").stdin(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        let (call, notifications) = (Value::Null, Vec::new());
        let mut client = Self { child: Some(child), messages, revision, capabilities, id: 0, call, notifications };
        if revision == CURRENT {
            let found = client.ask("server/discover", json!({}));
            assert!(found["supportedVersions"].as_array().unwrap().contains(&CURRENT.into()), "{found}");
        } else {
            let hello =
                json!({"protocolVersion": revision, "capabilities": client.capabilities, "clientInfo": identity()});
            assert_eq!(client.ask("initialize", hello)["protocolVersion"], revision);
            client.send(json!({"method": "notifications/initialized"}));
        }
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.as_mut().unwrap().stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, mut parameters: Value) {
        self.id += 1;
        if self.revision == CURRENT {
            parameters["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": CURRENT,
                "io.modelcontextprotocol/clientInfo": identity(),
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
                "io.modelcontextprotocol/logLevel": "info",
                "progressToken": self.id,
            });
        }
        self.send(json!({"id": self.id, "method": method, "params": parameters}));
    }

    pub(crate) fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.request(method, parameters);
        self.reply()["result"].take()
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(Duration::from_secs(120)).expect("the server says nothing");
        self.notifications.extend(message.get("id").is_none().then(|| message.clone()));
        message
    }

    /// The next request, or the response to the latest of ours.
    fn reply(&mut self) -> Value {
        loop {
            let message = self.receive();
            if message["method"] == "elicitation/create" || message.get("method").is_none() && message["id"] == self.id
            {
                return message;
            }
        }
    }

    /// The data of the first log notification that passes a test, waiting for it if need be.
    pub(crate) fn log(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            match self.notifications.iter().map(|message| &message["params"]["data"]).find(|data| is_wanted(data)) {
                Some(data) => return data.clone(),
                None => drop(self.receive()),
            }
        }
    }

    pub(crate) fn next(&mut self) -> Step {
        let form = |handle: &Value, request: &Value| Step::Form {
            handle: handle.clone(),
            message: request["params"]["message"].as_str().unwrap().to_owned(),
            schema: request["params"]["requestedSchema"].clone(),
        };
        let reply = self.reply();
        let result = &reply["result"];
        if reply.get("method").is_some() {
            return form(&reply["id"], &reply);
        }
        if result["resultType"] == "input_required" {
            return form(&result["requestState"], &result["inputRequests"]["form"]);
        }
        let text =
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"))).unwrap();
        if result["isError"] == true {
            return Step::Failed(text);
        }
        assert_eq!(text, result["structuredContent"]);
        Step::Done(text)
    }

    pub(crate) fn begin(&mut self, tool: &str, arguments: &Value) -> Step {
        self.call = json!({"name": tool, "arguments": arguments});
        self.request("tools/call", self.call.clone());
        self.next()
    }

    /// Fills a form in, or declines it for a null, and does not wait.
    pub(crate) fn submit(&mut self, form: &Step, content: Value) {
        let Step::Form { handle, .. } = form else { panic!("this is no form: {form:#?}") };
        let result = if content.is_null() {
            json!({"action": "decline"})
        } else {
            json!({"action": "accept", "content": content})
        };
        if self.revision == CURRENT {
            let mut retry = self.call.clone();
            (retry["requestState"], retry["inputResponses"]) = (handle.clone(), json!({"form": result}));
            self.request("tools/call", retry);
        } else {
            self.send(json!({"id": handle, "result": result}));
        }
    }

    pub(crate) fn answer(&mut self, form: &Step, content: Value) -> Step {
        self.submit(form, content);
        self.next()
    }

    pub(crate) fn call<const N: usize>(&mut self, tool: &str, arguments: &Value, answers: [Value; N]) -> Step {
        let first = self.begin(tool, arguments);
        answers.into_iter().fold(first, |form, content| self.answer(&form, content))
    }

    pub(crate) fn read(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, &arguments).done()
    }

    /// Calls a tool that deploys, and agrees to the plan and its recap.
    pub(crate) fn deploy(&mut self, tool: &str, arguments: &Value) -> Step {
        self.call(tool, arguments, [verdict("confirm"), verdict("yes")])
    }

    pub(crate) fn cancel(&mut self) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": self.id}}));
    }

    /// Closes the server's input, and waits for it to end.
    pub(crate) fn hang_up(mut self) -> Ran {
        Ran::from(self.child.take().unwrap())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

fn identity() -> Value {
    json!({"name": "test", "version": "1"})
}

impl Step {
    #[track_caller]
    pub(crate) fn done(self) -> Value {
        let Self::Done(content) = self else { panic!("it is not done: {self:#?}") };
        content
    }

    /// The envelope, which has this code, mentions `text` and holds no variable's value.
    #[track_caller]
    pub(crate) fn fails(self, code: &str, text: &str) -> Value {
        let Self::Failed(envelope) = self else { panic!("it has not failed: {self:#?}") };
        let whole = envelope.to_string();
        assert!(envelope["code"] == code && whole.contains(text) && !whole.contains("hunter2"), "{envelope:#}");
        envelope
    }

    /// A form that requires exactly these fields, mentions `text` and holds no variable's value.
    #[track_caller]
    pub(crate) fn asks(self, required: &[&str], text: &str) -> Self {
        let Self::Form { message, schema, .. } = &self else { panic!("this is no form: {self:#?}") };
        assert!(
            schema["required"] == json!(required) && message.contains(text) && !message.contains("hunter2"),
            "{self:#?}"
        );
        self
    }
}
