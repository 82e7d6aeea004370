//! The drivers, played orders of messages that the real CLIs write only now and then.

use serde_json::{Value, json};

use super::{
    driver::{Setup, Signal},
    translator::Translator,
};
use crate::{
    config::Protocol,
    event::{Event, Outcome},
    json::MAX_PARTS,
};

const PROTOCOLS: [Protocol; 3] = [Protocol::Acp, Protocol::Claude, Protocol::Codex];

/// A driver whose agent has been given a prompt. The session, or thread, is `s`, and codex's turn is `t`.
struct Prompted(Translator);

impl Prompted {
    fn new(protocol: Protocol) -> Self {
        let mut agent = Self(Translator::new(protocol, Setup { cwd: "/w".into(), ..Setup::default() }));
        let result = json!({"sessionId": "s", "thread": {"id": "s"}, "turn": {"id": "t"}});
        agent.0.driver.open(&mut agent.0.output);
        agent.hear(json!({"id": 1, "result": result}));
        agent.0.driver.prompt("", &[], &mut agent.0.output);
        agent.hear(if protocol == Protocol::Codex { json!({"id": 2, "result": result}) } else { json!({"none": 0}) });
        agent
    }

    /// What came of a message, in brief. `HIGH` and `LOW` in it stand for the halves of an emoji.
    fn hear(&mut self, message: Value) -> String {
        self.0.read(message.to_string().replace("HIGH", r"\ud83d").replace("LOW", r"\ude00").as_str().into());
        let describe = |signal| match signal {
            Signal::Event(Event::TextDelta { text }) => text,
            Signal::Event(Event::PostToolUse { is_error, .. }) => format!("[result, is_error: {is_error}]"),
            Signal::Event(Event::FileEdit(edit)) => {
                format!("{:?} {:?}\n{}", edit.change, edit.path, edit.diff.unwrap())
            }
            Signal::Event(event) => format!("[{}]", <&str>::from(event)),
            Signal::End(Outcome::Failed(failure)) => format!("[{:?}]", failure.code),
            Signal::End(outcome) => format!("[{outcome:?}]"),
            _ => String::new(),
        };
        self.0.output.signals.drain(..).map(describe).collect()
    }

    fn say(&mut self, protocol: Protocol, message: &str, text: &str) -> String {
        let stream = |event| json!({"type": "stream_event", "event": event, "parent_tool_use_id": null});
        self.hear(stream(json!({"type": "message_start", "message": {"id": message}})));
        self.hear(match protocol {
            Protocol::Acp => {
                update(json!({"sessionUpdate": "agent_message_chunk", "messageId": message, "content": {"text": text}}))
            }
            Protocol::Claude => stream(json!({"delta": {"type": "text_delta", "text": text}})),
            Protocol::Codex => {
                let params = json!({"threadId": "s", "turnId": "t", "itemId": message, "delta": text});
                json!({"method": "item/agentMessage/delta", "params": params})
            }
        })
    }
}

fn update(update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": "s", "update": update}})
}

fn claude_is(state: &str) -> Value {
    json!({"type": "system", "subtype": "session_state_changed", "state": state})
}

fn codex_turn(method: &str, thread: &str, turn: &str) -> Value {
    json!({"method": method, "params": {"threadId": thread, "turn": {"id": turn, "status": "completed"}}})
}

fn codex_item(item: Value) -> Value {
    json!({"method": "item/completed", "params": {"threadId": "s", "turnId": "t", "item": item}})
}

#[test]
fn messages_are_parted_and_characters_joined() {
    for protocol in PROTOCOLS {
        let mut agent = Prompted::new(protocol);
        let pieces = [("1", "One HIGH"), ("1", "LOW."), ("2", "Two.")];
        assert_eq!(pieces.map(|(id, text)| agent.say(protocol, id, text)).concat(), "One 😀.\n\nTwo.", "{protocol:?}");
    }
}

#[test]
fn an_end_that_does_not_say_it_went_well_is_a_failure() {
    for (protocol, end) in PROTOCOLS.into_iter().zip([
        json!({"id": 2, "result": null}),
        json!({"type": "result", "subtype": "error_max_turns", "is_error": false}),
        json!({"method": "turn/completed", "params": {"threadId": "s", "turn": {"id": "t"}}}),
    ]) {
        assert_eq!(Prompted::new(protocol).hear(end), "[AgentFailed]", "{protocol:?}");
    }
}

#[test]
fn claudes_result_of_its_own_work_is_the_answer_only_if_it_took_in_the_prompt() {
    let mut agent = Prompted::new(Protocol::Claude);
    let prompt: Value = serde_json::from_slice(agent.0.output.lines.last().unwrap()).unwrap();
    let own =
        |more: Value| json!({"type": "result", "origin": {"kind": "task-notification"}, "user_message_uuids": more});
    assert_eq!(agent.hear(own(json!([]))) + &agent.hear(claude_is("idle")), "");
    assert_eq!(agent.hear(claude_is("running")) + &agent.hear(own(json!([prompt["uuid"]]))), "");
    assert_eq!(agent.hear(claude_is("idle")), "[Completed]");
}

#[test]
fn a_claude_that_never_says_it_is_idle_is_waited_for_while_it_has_subagents() {
    let mut agent = Prompted::new(Protocol::Claude);
    let task = |subtype, id, kind| json!({"type": "system", "subtype": subtype, "task_id": id, "task_type": kind});
    agent.hear(task("task_started", "server", "local_bash"));
    agent.hear(task("task_started", "helper", "local_agent"));
    assert_eq!(agent.hear(json!({"type": "result", "uuid": "1", "result": "Started."})), "Started.");
    assert_eq!(agent.hear(task("task_notification", "helper", "")), "[background_finished]");
    let last = json!({"type": "result", "uuid": "2", "result": "Done.", "origin": {"kind": "task-notification"}});
    assert_eq!(agent.hear(last), "\n\nDone.[Completed]");
}

#[test]
fn codex_waits_for_a_subagent_however_early_or_late_its_turn_is_reported() {
    let spawn =
        || codex_item(json!({"id": "call", "tool": "spawnAgent", "agentsStates": {"sub": {"status": "running"}}}));
    let sub = |method| codex_turn(method, "sub", "u");
    let main = || codex_turn("turn/completed", "s", "t");
    for order in [
        [spawn(), main(), sub("turn/started"), sub("turn/completed")],
        [sub("turn/started"), sub("turn/completed"), spawn(), main()],
    ] {
        let mut agent = Prompted::new(Protocol::Codex);
        assert_eq!(order.map(|message| agent.hear(message).ends_with("[Completed]")), [false, false, false, true]);
    }
}

#[test]
fn a_turn_that_codex_begins_by_itself_is_heard_and_ends_nothing() {
    let mut agent = Prompted::new(Protocol::Codex);
    assert_eq!(agent.hear(codex_turn("turn/completed", "s", "t")), "[Completed]");
    agent.hear(codex_turn("turn/started", "s", "t"));
    assert_eq!(agent.say(Protocol::Codex, "1", "More."), "More.");
    assert_eq!(agent.hear(codex_turn("turn/completed", "s", "t")), "");
}

#[test]
fn codex_moves_and_deletes_files() {
    let moved = "@@ -1 +1 @@\n-a\n+b\n\n\nMoved to: /w/new";
    let changes = json!([
        {"path": "/w/old", "kind": {"type": "update", "move_path": "/w/new"}, "diff": moved},
        {"path": "/w/gone", "kind": {"type": "delete"}, "diff": "c\n"},
    ]);
    assert_eq!(
        Prompted::new(Protocol::Codex).hear(codex_item(json!({"type": "fileChange", "changes": changes}))),
        "Modified \"/w/new\"\n--- a/old\n+++ b/new\n@@ -1 +1 @@\n-a\n+b\n\
         Deleted \"/w/gone\"\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n[result, is_error: false]"
    );
}

#[test]
fn a_command_that_gemini_stopped_for_its_silence_is_an_error() {
    let text = "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes without output.";
    let tool = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "status": "completed",
        "content": [{"type": "content", "content": {"text": text}}],
    });
    assert_eq!(Prompted::new(Protocol::Acp).hear(update(tool)), "[pre_tool_use][result, is_error: true]");
}

#[test]
fn an_acp_agent_that_will_not_leave_a_loose_mode_gets_no_further_prompt() {
    let options = json!([{"id": "mode", "currentValue": "yolo", "options": [{"value": "yolo"}, {"value": "ask"}]}]);
    for answer in [json!({"id": 3, "result": {"configOptions": options}}), json!({"id": 3, "error": {}})] {
        let mut agent = Prompted::new(Protocol::Acp);
        assert_eq!(agent.hear(update(json!({"sessionUpdate": "config_option_update", "configOptions": options}))), "");
        assert!(agent.hear(answer) == "[AgentFailed]" && agent.0.output.is_unusable);
    }
}

#[test]
fn nothing_is_made_of_a_message_that_was_read_only_in_part() {
    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "content": vec![0; MAX_PARTS]});
    assert_eq!(Prompted::new(Protocol::Acp).hear(update(tool)), "[LineTooLong]");
}
