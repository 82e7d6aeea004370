//! An agent that speaks any of the three protocols, with the fields that the real ones send. Its prompt says what to write.

use std::{
    env,
    io::{self, BufWriter, StdoutLock, Write},
    process,
    thread::{self, sleep},
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

use crate::LINE_BYTES;

pub(crate) const PROTOCOL_VARIABLE: &str = "BENCHMARK_AGENT_PROTOCOL";
const CHUNK_BYTES: usize = 180;
const PACE: Duration = Duration::from_millis(1);
/// Stands for every id, since real ones are as long.
const ID: &str = "01a2ca24-4cba-75e1-a732-dd77aac932ba";
/// Marks the value of a message that is filled in when it is written.
const GAP: &str = "@";

pub(crate) fn take_over_if_asked() {
    let Ok(protocol) = env::var(PROTOCOL_VARIABLE) else { return };
    if env::args().any(|argument| argument == "--version" || argument == "auth") {
        process::exit(0);
    }
    let mut agent = Agent { protocol, output: BufWriter::with_capacity(64 << 10, io::stdout().lock()) };
    loop {
        let message = receive();
        let (id, params) = (&message["id"], &message["params"]);
        let answer = |result: Value| json!({"id": id, "result": result});
        let last = match message["method"].as_str().or(message["type"].as_str()).unwrap_or_default() {
            "session/prompt" => {
                agent.perform(&params["prompt"][0]["text"]);
                answer(json!({"stopReason": "end_turn"}))
            }
            "user" => {
                agent.send(&json!({"type": "system", "subtype": "init", "session_id": ID}));
                agent.perform(&message["message"]["content"]);
                json!({"type": "result"})
            }
            "turn/start" => {
                agent.send(&answer(json!({"turn": {"id": ID}})));
                agent.perform(&params["input"][0]["text"]);
                json!({"method": "turn/completed", "params": {"threadId": ID, "turn": {"id": ID, "status": "completed"}}})
            }
            "control_request" => json!({"type": "control_response", "response": {"request_id": message["request_id"]}}),
            "initialized" => continue,
            _ => answer(json!({"protocolVersion": 1, "sessionId": ID, "thread": {"id": ID}, "account": {}})),
        };
        agent.send(&last);
    }
}

struct Agent {
    protocol: String,
    output: BufWriter<StdoutLock<'static>>,
}

impl Agent {
    fn perform(&mut self, script: &Value) {
        match script.as_str().unwrap().split(' ').collect::<Vec<_>>()[..] {
            ["chunks", count] => self.chunks(count.parse().unwrap(), false),
            ["paced", count] => self.chunks(count.parse().unwrap(), true),
            ["tools", count] => {
                (0..count.parse::<u32>().unwrap()).for_each(|id| self.send(&self.tool_use(&id.to_string())));
            }
            ["flood", what] => self.flood(what),
            ["lines", shape, bytes] => {
                for number in 0..3 {
                    self.long_line(shape, &format!("tool-{number}"), bytes.parse().unwrap());
                }
            }
            _ => panic!("unknown script {script}"),
        }
    }

    /// Each chunk begins with its number and, if paced, the microsecond at which it was written.
    fn chunks(&mut self, count: u32, is_paced: bool) {
        let (template, began, padding) = (self.text().to_string(), Instant::now(), "x".repeat(CHUNK_BYTES));
        let (before, after) = template.split_once(GAP).unwrap();
        for number in 0..count {
            let mut sent = 0;
            if is_paced {
                sleep((PACE * number).saturating_sub(began.elapsed()));
                sent = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
            }
            let label = format!("{number} {sent} ");
            writeln!(self.output, "{before}{label}{}{after}", &padding[label.len()..]).unwrap();
            if is_paced {
                self.output.flush().unwrap();
            }
        }
    }

    /// Until anything more is said to it, which is the interrupt.
    fn flood(&mut self, what: &str) {
        self.chunks(1, true);
        thread::spawn(|| {
            receive();
            process::exit(0)
        });
        let repeated = |text: &str| text.repeat((64 << 10) / text.len()).into_bytes();
        let block = match what {
            "blank" => repeated("\n"),
            "broken" | "stderr" => repeated("{\"\n"),
            "tools" => repeated(&format!("{}\n{}\n", self.tool_use("tool"), self.tool_result("tool"))),
            _ => Vec::new(),
        };
        loop {
            match what {
                "nothing" => thread::park(),
                "text" => self.chunks(u32::MAX, false),
                "lines" => self.long_line("text", "", LINE_BYTES),
                "stderr" => io::stderr().write_all(&block).unwrap(),
                _ => self.output.write_all(&block).unwrap(),
            }
        }
    }

    /// Writes a line of exactly `bytes`.
    fn long_line(&mut self, shape: &str, tool: &str, bytes: usize) {
        let text = ["\"", r#"a line with \"quotes\" in it\n"#, "\""];
        let (message, [open, unit, close]) = match shape {
            "text" => (self.text(), text),
            "input" => (self.tool_use(tool), ["[", "0,", "0]"]),
            "request" => (self.request(tool), ["[", "0,", "0]"]),
            "result" => {
                self.send(&self.tool_use(tool));
                (self.tool_result(tool), text)
            }
            _ => (json!({"type": "new", "method": "new", "params": GAP}), ["[", "{},", "{}]"]),
        };
        let template = message.to_string();
        let (before, after) = template.split_once(&format!("\"{GAP}\"")).unwrap();
        let room = bytes - before.len() - open.len() - close.len() - after.len();
        let (filling, spaces) = (unit.repeat(room / unit.len()), " ".repeat(room % unit.len()));
        writeln!(self.output, "{before}{open}{filling}{close}{spaces}{after}").unwrap();
        self.output.flush().unwrap();
        if shape == "request" {
            receive();
        }
        if shape == "input" || shape == "request" {
            self.send(&self.tool_result(tool));
        }
    }

    fn text(&self) -> Value {
        let delta = json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": GAP}});
        self.choose([
            update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": GAP}})),
            json!({
                "type": "stream_event", "event": delta, "session_id": ID, "parent_tool_use_id": null, "uuid": ID,
                "api_message_id": ID,
            }),
            json!({
                "method": "item/agentMessage/delta", "params": {"threadId": ID, "turnId": ID, "itemId": ID, "delta": GAP},
                "emittedAtMs": 1798687706599_u64,
            }),
        ])
    }

    fn tool_use(&self, id: &str) -> Value {
        self.choose([
            update(json!({"sessionUpdate": "tool_call", "toolCallId": id, "rawInput": GAP})),
            json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "input": GAP}]}}),
            item("item/started", json!({"type": "commandExecution", "id": id, "command": GAP})),
        ])
    }

    fn tool_result(&self, id: &str) -> Value {
        self.choose([
            update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": "completed", "rawOutput": GAP})),
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": GAP}]}}),
            item("item/completed", json!({"type": "commandExecution", "id": id, "aggregatedOutput": GAP})),
        ])
    }

    fn request(&self, id: &str) -> Value {
        let call = json!({"toolCallId": id, "rawInput": GAP});
        self.choose([
            json!({"id": id, "method": "session/request_permission", "params": {"sessionId": ID, "toolCall": call}}),
            json!({"type": "control_request", "request_id": id, "request": {"subtype": "can_use_tool", "input": GAP}}),
            json!({"id": id, "method": "item/commandExecution/requestApproval", "params": {"command": GAP}}),
        ])
    }

    fn choose(&self, [acp, claude, codex]: [Value; 3]) -> Value {
        match self.protocol.as_str() {
            "acp" => acp,
            "claude" => claude,
            _ => codex,
        }
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.output, "{message}").and_then(|()| self.output.flush()).unwrap();
    }
}

fn update(update: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": ID, "update": update}})
}

fn item(method: &str, item: Value) -> Value {
    json!({"method": method, "params": {"threadId": ID, "turnId": ID, "item": item}})
}

fn receive() -> Value {
    let Some(Ok(line)) = io::stdin().lines().next() else { process::exit(0) };
    line.parse().unwrap()
}
