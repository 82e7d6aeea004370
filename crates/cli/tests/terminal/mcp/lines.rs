//! Lines that are malformed, or that a client has shaped in its own way.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Stdio},
};

use serde_json::{Value, json};

use super::client::{CURRENT, Client, OLDER, spec};
use crate::{common::Helper, user::User};

struct Wire {
    server: Helper,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Wire {
    fn start(user: &User) -> Self {
        let mut server = Helper(user.command("mcp").stdin(Stdio::piped()).spawn().unwrap());
        Self { lines: BufReader::new(server.0.stdout.take().unwrap()).lines(), server }
    }

    /// Sends a line, and gives all that comes up to the first message that has an `id`, which is last.
    fn exchange(&mut self, line: &[u8]) -> Vec<Value> {
        self.server.0.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let mut messages: Vec<Value> = Vec::new();
        while messages.last().is_none_or(|message| message.get("id").is_none()) {
            messages.push(self.lines.next().expect("the server has ended").unwrap().parse().unwrap());
        }
        messages
    }

    fn request(&mut self, method: &str, parameters: Value) -> Vec<Value> {
        self.exchange(
            json!({"jsonrpc": "2.0", "id": method, "method": method, "params": parameters}).to_string().as_bytes(),
        )
    }

    fn initialize(&mut self) {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": OLDER, "capabilities": {"elicitation": {}}, "clientInfo": client});
        assert_eq!(self.request("initialize", hello)[0]["result"]["protocolVersion"], OLDER);
    }
}

#[test]
fn every_bad_line_gets_an_error_and_the_server_goes_on() {
    let user = User::new();
    let mut wire = Wire::start(&user);
    let stray_response = br#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
    assert_eq!(wire.exchange(&[&stray_response[..], b"\nhello"].concat())[0]["error"]["code"], -32700);
    wire.initialize();
    let too_long = vec![b'x'; (32 << 20) + 5];
    let cases: [(&[u8], i32, Value); 14] = [
        (b"hunter2", -32700, Value::Null),
        (b"\xff\xfe", -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"method":"pi"#, -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","method":"ping","params":{"a":"\ud800"},"id":2}"#, -32700, json!(2)),
        (b"42", -32600, Value::Null),
        (br#"[{"jsonrpc":"2.0","id":3,"method":"ping"}]"#, -32600, Value::Null),
        (br#"{"id":4,"method":"ping"}"#, -32600, json!(4)),
        (br#"{"jsonrpc":"2.0","id":"five"}"#, -32600, json!("five")),
        (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":6,"method":"tools/call","params":"hunter2"}"#, -32600, json!(6)),
        (br#"{"id":7,"result":{}}"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"arguments":"hunter2"}}"#, -32602, json!(8)),
        (br#"{"jsonrpc":"2.0","id":9,"method":"other"}"#, -32601, json!(9)),
        (&too_long, -32600, Value::Null),
    ];
    for (line, code, id) in cases {
        let [answer] = wire.exchange(line).try_into().unwrap();
        assert!(answer["error"]["code"] == code && answer["id"] == id, "{code}, {id}: {answer}");
        assert!(!answer.to_string().contains("hunter2"), "{answer}");
    }

    // Neither a blank line, a notification nor an echo of an error is answered.
    let unanswered = [
        "\r",
        r#"{"jsonrpc":"2.0","method":"notifications/other","params":1}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"a"}}"#,
        r#"{"jsonrpc":"2.0","id":10,"method":"ping"}"#,
    ];
    assert_eq!(wire.exchange(unanswered.join("\n").as_bytes()), [json!({"jsonrpc": "2.0", "id": 10, "result": {}})]);
}

#[test]
fn the_only_progress_token_that_is_sent_is_the_clients() {
    let user = User::new();
    let mut wire = Wire::start(&user);
    wire.initialize();
    let asked = wire.request("tools/call", json!({"name": "plan", "arguments": spec(), "_meta": {"progressToken": 7}}));
    let steps: Vec<_> = asked.iter().filter(|message| message["method"] == "notifications/progress").collect();
    assert!(!steps.is_empty() && steps.iter().all(|step| step["params"]["progressToken"] == 7), "{asked:?}");

    let unasked = wire.request("tools/call", json!({"name": "up", "arguments": spec()}));
    assert_eq!(unasked.last().unwrap()["method"], "elicitation/create");
    assert!(!json!(unasked).to_string().contains("progressToken"), "{unasked:?}");
}

#[test]
fn an_argument_that_arrives_as_json_text_counts_as_what_it_spells() {
    let as_text = json!({"spec": spec()["spec"].to_string(), "profiles": "[]"});
    for (revision, arguments) in [(OLDER, as_text.clone()), (CURRENT, as_text), (OLDER, json!(spec().to_string()))] {
        let user = User::new();
        let mut client = Client::start(&user, revision);
        client.deploy("up", &arguments).done();
        assert_eq!(client.read("up", spec())["action"], "unchanged");
        let cut_short = json!({"spec": r#"{"env": {"A": "hunter2""#});
        client.begin("plan", &cut_short).fails("INVALID_CONFIG", "`spec` must be an object");
    }
}
