//! The drivers, played what the real CLIs once wrote.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{
    driver::{Reply, Setup, Signal},
    translator::Translator,
};
use crate::{
    config::Protocol,
    event::{Answer, Ask, Decision, Event, Outcome},
    ids::NativeId,
};

/// Every request is allowed, as it was in the recording, and our answers must be the recorded ones.
#[track_caller]
fn check(recording: &str, expected: &str) {
    let protocol = match recording.split('/').next() {
        Some("claude") => Protocol::Claude,
        Some("codex") => Protocol::Codex,
        _ => Protocol::Acp,
    };
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/transcripts/{recording}.jsonl"));
    let lines: Vec<Value> = fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let (mut story, mut native, mut sent) = (Vec::new(), None::<NativeId>, Vec::<Value>::new());

    for run in lines.split(|line| line["direction"] == "spawn").skip(1) {
        let setup = Setup { cwd: "/workspace".into(), resume: native.clone(), ..Setup::default() };
        let mut translator = Translator::new(protocol, setup);
        translator.driver.greet(&mut translator.output);
        for line in run.iter().filter(|line| line["direction"] == "from_cli") {
            let message = line["message"].to_string().replace(r#""req-1""#, r#""initialize""#);
            translator.read(message.as_str().into());
            let Translator { driver, output, .. } = &mut translator;
            while let Some(signal) = output.signals.pop_front() {
                match signal {
                    Signal::Hello { .. } => driver.open(output),
                    Signal::Ready => driver.prompt("", &[], output),
                    Signal::Models(_) => {}
                    Signal::Native(id) => assert_eq!(*native.get_or_insert(id.clone()), id),
                    Signal::Event(event) => story.push(describe(&event)),
                    Signal::End(Outcome::Failed(failure)) => story.push(format!("{:?}", failure.code)),
                    Signal::End(outcome) => story.push(format!("{:?}", outcome.status())),
                    Signal::Request(request, _) => {
                        let (description, reply) = answer(&request.ask);
                        story.push(description);
                        driver.reply(&request.request_id, &reply, output);
                    }
                }
            }
        }
        sent.extend(translator.output.lines.iter().map(|line| serde_json::from_slice::<Value>(line).unwrap()));
    }
    story.dedup();
    assert_eq!(story.join(" | "), expected);

    let recorded = lines.iter().filter(|line| line["direction"] == "to_cli").map(|line| &line["message"]);
    let answer = |message: &Value| Some(json!([message["id"], message.get("result").or(message.get("response"))?]));
    assert_eq!(sent.iter().filter_map(answer).collect::<Value>(), recorded.filter_map(answer).collect::<Value>());
}

fn describe(event: &Event) -> String {
    match event {
        Event::TextDelta { text } if text == "\n\n" => "blank line".to_owned(),
        Event::TextDelta { text } => text.chars().take(17).collect::<String>().trim_end().to_owned(),
        Event::PreToolUse { tool_name, .. } => format!("use {tool_name}"),
        Event::PostToolUse { is_error, .. } => if *is_error { "tool failed" } else { "tool done" }.to_owned(),
        Event::Usage(usage) => format!("{}+{} tokens", usage.input_tokens, usage.output_tokens),
        other => <&str>::from(other).to_owned(),
    }
}

fn answer(ask: &Ask) -> (String, Reply) {
    let mut reply = Reply::decided(Decision::Allow);
    match ask {
        Ask::Permission { tool_name, .. } => (format!("may {tool_name}"), reply),
        Ask::Question { questions, .. } => {
            let asked = &questions[0];
            reply.answers.insert(asked.question.clone(), Answer::One(asked.options[0].label.clone()));
            (format!("ask {}", asked.question), reply)
        }
    }
}

#[test]
fn text_is_shown_once() {
    for kind in ["claude", "codex", "gemini"] {
        check(&format!("{kind}/text"), "thinking | Hello | from the | mock. | 100+20 tokens | Completed");
    }
}

#[test]
fn a_resumed_agent_replays_nothing() {
    let first = "thinking | Hello | from the | mock. | 100+20 tokens | Completed";
    for kind in ["claude", "codex", "gemini"] {
        check(&format!("{kind}/resume"), &format!("{first} | Seen: text,recall | 100+20 tokens | Completed"));
    }
}

#[test]
fn a_tool_asks_before_it_runs() {
    for (kind, tool, said) in [
        ("claude", "Bash", r#""made""#),
        ("codex", "shell", r#""Chunk ID: 8909af"#),
        ("gemini", "execute", r#"{"output": "<untr"#),
    ] {
        let story = format!("use {tool} | may {tool} | tool done | Tool said: | {said} | 200+40 tokens | Completed");
        check(&format!("{kind}/tool-permission"), &story);
    }
}

#[test]
fn questions_are_answered() {
    let end = "200+40 tokens | Completed";
    let story = r#"use AskUserQuestion | ask Which region? | tool done | Tool said: | "Your questions h"#;
    check("claude/question", &format!("{story} | {end}"));
    check("codex/question", &format!(r#"ask Which region? | Tool said: | "{{\"answers\":{{\" | {end}"#));
}

#[test]
fn a_question_that_does_not_wait_is_text_as_well() {
    let said = r#"Tool said: | "{\"accepted\":tr"#;
    check(
        "codex/question-async",
        &format!("Which region?\n- e | ask Which region? | blank line | {said} | 200+40 tokens | Completed"),
    );
}

#[test]
fn a_tool_servers_form_is_a_question_apart_from_the_permission() {
    for (kind, tool, form, said) in [
        ("claude", "mcp__purser__spend", "ask approve | ", r#"[{"type": "text","#),
        ("codex", "mcp__purser__spend", "ask approve | ", r#"[{"type": "input_"#),
        // Gemini refuses forms itself.
        ("gemini", "other", "", r#"{"output": "<untr"#),
    ] {
        let asked = format!("use {tool} | may mcp__purser__spend | {form}tool done");
        check(
            &format!("{kind}/mcp-elicitation"),
            &format!("{asked} | Tool said: | {said} | 200+40 tokens | Completed"),
        );
    }
}

#[test]
fn an_interrupt_is_not_a_failure() {
    for (kind, usage) in [("claude", "100+2 tokens | "), ("codex", ""), ("gemini", "")] {
        check(&format!("{kind}/interrupt"), &format!("tick0 | {usage}Interrupted"));
    }
}

#[test]
fn a_refused_key_is_neither_a_retry_nor_text() {
    for kind in ["claude", "codex", "gemini"] {
        check(&format!("{kind}/auth-error"), "AuthenticationFailed");
    }
}
