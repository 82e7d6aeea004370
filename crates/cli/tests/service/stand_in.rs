//! An ACP agent whose prompt is a script: the last line's steps, separated by `; `.
//!
//! The variable `STAND_IN` turns a test or benchmark program into it, and chooses how it starts.

use std::{
    env, fs,
    io::{self, BufWriter, Lines, StdinLock, StdoutLock, Write},
    path::Path,
    process::{self, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

const CHUNK_BYTES: usize = 180;
const FOR_EVER: Duration = Duration::from_secs(600);

pub(crate) fn take_over_if_asked() {
    let Ok(temper) = env::var("STAND_IN") else { return };
    let output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut agent = StandIn {
        input: io::stdin().lines(),
        output,
        session: String::new(),
        resumed: false,
        servers: Value::Null,
        blocks: Value::Null,
        mode: "bypass".into(),
    };
    // The test harness leaves a line unfinished.
    agent.write(b"\n");
    if temper == "wants-login" {
        agent.write(b"Open the link to log in, then press Enter: ");
        sleep(FOR_EVER);
    }
    loop {
        let request = agent.receive();
        let (id, params) = (&request["id"], &request["params"]);
        if let Some(servers) = params.get("mcpServers") {
            agent.servers = servers.clone();
        }
        match (request["method"].as_str().unwrap_or_default(), temper.as_str()) {
            ("initialize", _) => {
                let is_rich = temper == "rich";
                let takes = json!({"image": is_rich, "embeddedContext": is_rich});
                let about = json!({
                    "protocolVersion": if temper == "from-the-future" { 2 } else { 1 },
                    "agentCapabilities": {"loadSession": true, "promptCapabilities": takes},
                    "agentInfo": {"version": "1.2.3"},
                });
                agent.respond(id, about);
            }
            ("session/new", "logged-out") => agent.fail(id, -32000, "Authentication required"),
            ("session/new", _) => {
                agent.session = format!("native-{}", process::id());
                let options = (temper == "rich").then(|| agent.options());
                agent.respond(id, json!({"sessionId": agent.session, "configOptions": options}));
            }
            ("session/set_config_option", _) => {
                if params["configId"] == "care" {
                    agent.mode = params["value"].clone();
                }
                agent.respond(id, json!({"configOptions": agent.options()}));
            }
            ("session/load", "forgetful") => agent.fail(id, -32603, "No such session"),
            ("session/load", _) => {
                (agent.session, agent.resumed) = (params["sessionId"].as_str().unwrap().to_owned(), true);
                agent.say("replayed history");
                agent.respond(id, json!({}));
            }
            ("session/set_model", _) if params["modelId"] == "typo" => agent.fail(id, -32602, "No such model"),
            ("session/set_model", _) => agent.respond(id, json!({})),
            ("session/prompt", _) => {
                agent.blocks = params["prompt"].clone();
                agent.turn(id, params["prompt"][0]["text"].as_str().unwrap());
            }
            _ => {}
        }
    }
}

struct StandIn {
    input: Lines<StdinLock<'static>>,
    output: BufWriter<StdoutLock<'static>>,
    session: String,
    resumed: bool,
    /// The MCP servers that the session was given.
    servers: Value,
    /// The whole of the latest prompt.
    blocks: Value,
    /// The value of its option `care`.
    mode: Value,
}

impl StandIn {
    fn turn(&mut self, id: &Value, prompt: &str) {
        let mut has_finished = false;
        for step in prompt.lines().last().unwrap().split("; ") {
            let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
            let number = |place| rest.split(' ').nth(place).unwrap().parse::<u32>().unwrap();
            match verb {
                "say" => self.say(rest),
                "think" => self.update(json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": rest}})),
                "echo" => self.say(prompt),
                "whoami" => {
                    let identity = json!({"pid": process::id(), "session": self.session, "resumed": self.resumed});
                    self.say(&identity.to_string());
                }
                "env" => self.say(&env::vars().map(|(name, value)| format!("{name}={value}\n")).collect::<String>()),
                "servers" => self.say(&self.servers.to_string()),
                "blocks" => self.say(&self.blocks.to_string()),
                "mode" => self.say(self.mode.clone().as_str().unwrap()),
                "loosen" => {
                    self.mode = "bypass".into();
                    self.update(json!({"sessionUpdate": "config_option_update", "configOptions": self.options()}));
                }
                // The steps that follow are taken between turns.
                "finish" => {
                    self.respond(id, rest.parse().unwrap_or_else(|_| json!({"stopReason": "end_turn"})));
                    has_finished = true;
                }
                "babble" => loop {
                    self.write(format!("{rest}\n").repeat(10_000).as_bytes());
                },
                "open-tools" => {
                    for id in 0..number(0) {
                        self.update(json!({"sessionUpdate": "tool_call", "toolCallId": id.to_string()}));
                    }
                }
                "numbers" => {
                    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "rawInput": "@"});
                    let input = format!("[{}0]", "0,".repeat(number(0) as usize - 1));
                    self.write(format!("{}\n", self.update_message(tool)).replace("\"@\"", &input).as_bytes());
                }
                "ask-many" => {
                    let names: Vec<_> = (0..number(0)).map(|name| name.to_string()).collect();
                    self.use_tools(&names.iter().map(|name| ("child", "execute", name.as_str())).collect::<Vec<_>>());
                }
                "propose" => drop(self.call_tool(rest)),
                "call" => {
                    let mut report = self.call_tool(rest);
                    while report["status"] == "waiting_for_approval" || report["status"] == "running" {
                        report = self.call_tool(&format!("wait_for_job {}", json!({"job_id": report["job_id"]})));
                    }
                }
                "big" => self.say(&"x".repeat(number(0) as usize)),
                "flood" => self.chunks(number(0), None),
                "pace" => self.chunks(number(0), Some(Duration::from_secs(1) / number(1))),
                "trickle" => self.trickle(rest),
                "print" => self.write(format!("{rest}\n").as_bytes()),
                "update" => {
                    let message = self.update_message(json!("@")).to_string().replace("\"@\"", rest);
                    self.write(format!("{message}\n").as_bytes());
                }
                "touch" => fs::write(rest, "").unwrap(),
                "sleep" => sleep(Duration::from_secs(number(0).into())),
                "await" => {
                    while !Path::new(rest).exists() {
                        sleep(Duration::from_millis(20))
                    }
                }
                "queue" => fs::File::open(rest).unwrap().lock_shared().unwrap(),
                "children" => start_stubborn_children(),
                "run" => self.use_tools(&[(&self.session.clone(), "execute", "make")]),
                "edit" => self.use_tools(&[(&self.session.clone(), "edit", rest)]),
                "run-two" => self.use_tools(&[(&self.session.clone(), "execute", "main"), ("child", "execute", "sub")]),
                "fail" => return self.fail(id, number(0).into(), "scripted failure"),
                "exit" => process::exit(number(0) as i32),
                "hang" => return self.hang(id),
                "hang-then-babble" => {
                    self.hang(id);
                    loop {
                        self.say("late");
                        self.respond(id, json!({"stopReason": "end_turn"}));
                        sleep(Duration::from_millis(5));
                    }
                }
                _ => panic!("unknown step {step:?}"),
            }
        }
        if !has_finished {
            self.respond(id, json!({"stopReason": "end_turn", "usage": {"inputTokens": 10, "outputTokens": 2}}));
        }
    }

    fn options(&self) -> Value {
        let modes = json!([{"value": "bypass", "name": "Bypass"}, {"value": "careful", "name": "Always ask"}]);
        let models = json!([{"value": "small", "name": "Small", "description": "Quick"}, {"value": "large"}]);
        json!([
            {"id": "care", "category": "mode", "currentValue": self.mode, "options": modes},
            {"id": "size", "category": "model", "currentValue": "large", "options": models},
        ])
    }

    /// Each chunk begins with its number and, if paced, the microsecond at which it was written.
    fn chunks(&mut self, count: u32, gap: Option<Duration>) {
        let (template, began) = (self.text_message("@").to_string(), Instant::now());
        let (before, after) = template.split_once('@').unwrap();
        let padding = "x".repeat(CHUNK_BYTES);
        for number in 0..count {
            let sent = gap.map_or(0, |gap| {
                sleep((gap * number).saturating_sub(began.elapsed()));
                SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros()
            });
            let label = format!("{number} {sent} ");
            writeln!(self.output, "{before}{label}{}{after}", &padding[label.len()..]).unwrap();
            if gap.is_some() {
                self.write(b"");
            }
        }
    }

    fn trickle(&mut self, text: &str) {
        for byte in format!("{}\r\n", self.text_message(text)).bytes() {
            self.write(&[byte]);
            sleep(Duration::from_millis(1));
        }
    }

    /// Asks leave for all at once, then reports each answer as it comes.
    fn use_tools(&mut self, tools: &[(&str, &str, &str)]) {
        for (session, kind, name) in tools {
            let tool = json!({"toolCallId": name, "kind": kind, "title": name, "locations": [{"path": name}]});
            let options =
                json!([{"optionId": "allowed", "kind": "allow_once"}, {"optionId": "denied", "kind": "reject_once"}]);
            let params = json!({"sessionId": session, "toolCall": tool, "options": options});
            self.send(&json!({"id": name, "method": "session/request_permission", "params": params}));
        }
        for _ in tools {
            let answer = std::iter::repeat_with(|| self.receive()).find(|message| message["method"].is_null()).unwrap();
            let verdict = answer["result"]["outcome"]["optionId"].as_str().unwrap_or("cancelled");
            let status = if verdict == "allowed" { "completed" } else { "failed" };
            self.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": answer["id"], "status": status}));
            self.say(&format!("{} {verdict}.", answer["id"].as_str().unwrap()));
        }
    }

    /// Calls `NAME ARGUMENTS` on the first MCP server, and says its result in a line.
    fn call_tool(&mut self, call: &str) -> Value {
        let (server, (name, arguments)) = (&self.servers[0], call.split_once(' ').unwrap());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut command = Command::new(text(&server["command"]));
        command.args(server["args"].as_array().unwrap().iter().map(text));
        command.envs(server["env"].as_array().unwrap().iter().map(|it| (text(&it["name"]), text(&it["value"]))));
        let mut relay = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let params = json!({"name": name, "arguments": arguments.parse::<Value>().unwrap()});
        writeln!(relay.stdin.take().unwrap(), "{}", json!({"id": 1, "method": "tools/call", "params": params}))
            .unwrap();
        let response: Value = serde_json::from_slice(&relay.wait_with_output().unwrap().stdout).unwrap();
        let result = text(&response["result"]["content"][0]["text"]);
        self.say(&format!("{result}\n"));
        result.parse().unwrap_or_default()
    }

    fn hang(&mut self, id: &Value) {
        while self.receive()["method"] != "session/cancel" {}
        self.respond(id, json!({"stopReason": "cancelled"}));
    }

    fn text_message(&self, text: &str) -> Value {
        self.update_message(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))
    }

    fn update_message(&self, update: Value) -> Value {
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": self.session, "update": update}})
    }

    fn say(&mut self, text: &str) {
        self.send(&self.text_message(text));
    }

    fn update(&mut self, update: Value) {
        self.send(&self.update_message(update));
    }

    fn respond(&mut self, id: &Value, result: Value) {
        self.send(&json!({"id": id, "result": result}));
    }

    fn fail(&mut self, id: &Value, code: i64, message: &str) {
        self.send(&json!({"id": id, "error": {"code": code, "message": message}}));
    }

    fn send(&mut self, message: &Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    fn write(&mut self, bytes: &[u8]) {
        self.output.write_all(bytes).and_then(|()| self.output.flush()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let Some(Ok(line)) = self.input.next() else { process::exit(0) };
        serde_json::from_str(&line).unwrap()
    }
}

/// One ignores SIGTERM and holds the agent's output open. The other is an orphan in a session of its own.
fn start_stubborn_children() {
    let script = r#"(trap '' TERM; exec sleep 600) & echo $! >children
        setsid sh -c 'echo $$ >>children; exec sleep 600' >/dev/null 2>&1 &
        until [ "$(wc -l <children)" = 2 ]; do sleep 0.01; done"#;
    assert!(Command::new("sh").args(["-c", script]).status().unwrap().success());
}
