//! What holds of every driver, whatever its agent writes. The fuzzer searches for lines that break it.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    driver::{Driver, Output, Reply, Setup, Signal},
    driver_for, read_line,
};
use crate::{
    config::Protocol,
    event::{Answer, Ask, Decision, Event, InputRequest},
    job::ToolEndpoint,
};

/// Longer than the comparisons from which libFuzzer learns, so that no input comes to hold it.
const TOKEN: &str = "q7vk2mzx9hw4jt6bn3yd8rf5cl1gs0pe-the-token-for-the-tools-of-this-session";

/// Plays `lines` to the driver of `protocol`, and panics if it misbehaves. An empty line is an interrupt.
#[cfg_attr(not(fuzzing), expect(unreachable_pub))]
pub fn fuzz_agent(protocol: &str, lines: &[u8]) {
    let protocol = serde_json::from_value(protocol.into()).expect("a protocol's name");
    let relay = vec!["relay".into()];
    let tools = ToolEndpoint { name: "purser".into(), url: "http://127.0.0.1/".into(), token: TOKEN.into(), relay };
    let mut driver = driver_for(protocol, Setup { cwd: "/w".into(), model: None, resume: None, tools: Some(tools) });
    driver.greet(&mut Output::default());

    for line in lines.split(|byte| *byte == b'\n') {
        let mut output = Output::default();
        if line.is_empty() {
            driver.interrupt(&mut output);
        }
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        check_shortcut(driver.as_mut(), line, &message);
        read_line(driver.as_mut(), line, &mut output);
        let is_request = match protocol {
            Protocol::Claude => message["type"] == "control_request",
            Protocol::Acp | Protocol::Codex => message.get("id").is_some() && message["method"].is_string(),
        };
        let asked = output.signals.iter().filter(|signal| matches!(signal, Signal::Request(..))).count();
        assert!(!is_request || asked + output.messages.len() == 1, "the agent would wait for ever");

        while let Some(signal) = output.signals.pop_front() {
            let shown = format!("{signal:?}");
            assert!(!shown.contains(TOKEN), "{shown}");
            assert!(shown.len() < 1000 + 100 * lines.len(), "a signal is out of proportion to its lines");
            match signal {
                Signal::Hello { .. } => driver.open(&mut output),
                Signal::Ready | Signal::End(_) => driver.prompt("", &mut output),
                Signal::Request(request, _) => match line.len() % 3 {
                    0 => answer(driver.as_mut(), &request, Decision::Allow),
                    1 => answer(driver.as_mut(), &request, Decision::Deny),
                    _ => {}
                },
                Signal::Native(_) | Signal::Event(_) => {}
            }
        }
    }
}

/// A line that [`Driver::plain_text`] takes would have given that text, and nothing else.
fn check_shortcut(driver: &mut dyn Driver, line: &[u8], message: &Value) {
    // The shortcut skips fields unread, and so takes some lines that no `Value` can hold.
    let Some(text) = driver.plain_text(line).filter(|_| !message.is_null()) else { return };
    let mut output = Output::default();
    driver.receive(message, &mut output);
    let is_same =
        matches!(output.signals.make_contiguous(), [Signal::Event(Event::TextDelta { text: it })] if *it == text);
    assert!(is_same && output.messages.is_empty(), "the shortcut differs on {message}");
}

fn answer(driver: &mut dyn Driver, request: &InputRequest, decision: Decision) {
    let (mut reply, mut output) = (Reply::decided(decision), Output::default());
    if let Ask::Question { questions, message } = &request.ask {
        let keys: HashSet<_> = questions.iter().map(|asked| &asked.question).collect();
        assert!(message.is_none() || keys.len() == questions.len(), "two fields of a form would share an answer");
        reply.answers.extend(
            keys.into_iter().filter(|_| decision == Decision::Allow).map(|key| (key.clone(), Answer::One("1".into()))),
        );
    }
    driver.reply(&request.request_id, &reply, &mut output);
    driver.reply(&request.request_id, &reply, &mut output);
    assert!(output.messages.len() <= 1, "a request was answered twice");
    let places = ["/response/response/behavior", "/response/response/action", "/result/decision", "/result/action"];
    let verdicts = output.messages.iter().flat_map(|message| places.map(|place| message.pointer(place)));
    assert!(verdicts.flatten().all(|verdict| (verdict == "allow" || verdict == "accept") == reply.allows()));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn play(protocol: &str, messages: &[Value]) {
        fuzz_agent(protocol, messages.iter().map(|message| format!("{message}\n")).collect::<String>().as_bytes());
    }

    #[test]
    fn only_a_notification_takes_the_shortcut() {
        let opening = [json!({"id": 1, "result": {}}), json!({"id": 2, "result": {"sessionId": "s"}})];
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "a"}});
        let params = json!({"sessionId": "s", "update": update});
        for id in [json!(7), Value::Null] {
            let request = json!({"id": id, "method": "session/update", "params": params});
            play("acp", &[&opening[..], &[request]].concat());
        }
    }

    #[test]
    fn a_field_named_as_another_is_titled_has_an_answer_of_its_own() {
        // The length of a line decides whether it is answered.
        for message in ["", "a", "aa"] {
            let schema = json!({"properties": {"a": {"title": "b"}, "b": {}, "c": {"title": "b"}}});
            let request = json!({"subtype": "elicitation", "message": message, "requested_schema": schema});
            play("claude", &[json!({"type": "control_request", "request_id": "1", "request": request})]);
        }
    }
}
