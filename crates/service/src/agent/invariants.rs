//! What holds of every driver, whatever its agent writes. The fuzzer searches for lines that break it.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    driver::{Driver, Output, Reply, Setup, Signal},
    translator::Translator,
};
use crate::{
    config::Protocol,
    event::{Answer, Ask, Decision, InputRequest},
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
    let mut translator = Translator::new(protocol, Setup { cwd: "/w".into(), tools: Some(tools), ..Setup::default() });
    translator.driver.greet(&mut Output::default());

    for line in lines.split(|byte| *byte == b'\n') {
        match line.first() {
            None => translator.driver.interrupt(&mut translator.output),
            Some(b'{') => translator.read(line.into()),
            Some(_) => continue,
        }
        let Translator { driver, output, .. } = &mut translator;
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let is_request = match protocol {
            Protocol::Claude => message["type"] == "control_request",
            Protocol::Acp | Protocol::Codex => message.get("id").is_some() && message["method"].is_string(),
        };
        let asked = output.signals.iter().filter(|signal| matches!(signal, Signal::Request(..))).count();
        assert!(!is_request || asked + output.lines.len() == 1, "the agent would wait for ever");

        while let Some(signal) = output.signals.pop_front() {
            let shown = format!("{signal:?}");
            assert!(!shown.contains(TOKEN), "{shown}");
            assert!(shown.len() < 1000 + 100 * lines.len(), "a signal is out of proportion to its lines");
            match signal {
                Signal::Hello { .. } => driver.open(output),
                Signal::Ready | Signal::End(_) => driver.prompt("", &[], output),
                Signal::Request(request, _) => match line.len() % 3 {
                    0 => answer(driver.as_mut(), &request, Decision::Allow),
                    1 => answer(driver.as_mut(), &request, Decision::Deny),
                    _ => {}
                },
                Signal::Event(event) => {
                    let json = serde_json::to_vec(&event).expect("an event can be written");
                    assert!(!json.contains(&b'\n') && !json.contains(&b'\r'), "an event would break its frame");
                }
                Signal::Native(_) | Signal::Models(_) => {}
            }
        }
        output.lines.clear();
    }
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
    assert!(output.lines.len() <= 1, "a request was answered twice");
    let places = ["/response/response/behavior", "/response/response/action", "/result/decision", "/result/action"];
    let messages: Vec<Value> = output.lines.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect();
    let verdicts = messages.iter().flat_map(|message| places.map(|place| message.pointer(place)));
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
    fn a_request_that_looks_like_a_piece_of_text_is_answered() {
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
