//! A turn lasts as long as its subagents, and what an agent does after it is logged.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::world::{World, long_commands};
use crate::{
    client::{Event, Stream, ending, only, text, types},
    server::eventually,
};

for_kinds! {
    a_turn_lasts_until_its_subagent_has_reported: claude codex;
    the_same_with_the_default_models_subagents: codex;
    a_subagent_does_not_outlast_its_tool: gemini;
    a_server_lives_as_long_as_its_agent: claude codex gemini;
    what_follows_a_background_command_is_logged: claude codex;
    an_emoji_that_the_model_cut_in_two: claude gemini;
    two_messages_are_parted: codex;
}

fn allowed(world: &World, prompt: &str) -> Vec<Event> {
    let events: Vec<_> = world.begin(prompt, json!({"permission_mode": "allow_all"})).collect();
    assert_eq!(ending(&events), "completed");
    events
}

/// Reads until the main agent has replied and its subagent has asked. Returns the request, and all that was read.
fn until_the_subagent_asks(stream: &mut Stream) -> (Event, Vec<Event>) {
    let mut events = Vec::new();
    while !(types(&events).contains("input_request") && text(&events).starts_with("Tool said")) {
        events.push(stream.next().unwrap_or_else(|| panic!("the turn ended first: {events:#?}")));
    }
    (only(&events, "input_request").clone(), events)
}

fn check_subagent(world: &World, prompt: &str) {
    let mut stream = world.begin(prompt, json!({}));
    let (request, mut events) = until_the_subagent_asks(&mut stream);
    // Time for the end of the main agent's reply to arrive.
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.server.decide(&request, "allow").expect(200);
    events.extend(stream);
    assert_eq!((ending(&events).as_str(), world.has("made.txt")), ("completed", true));

    let tools: Vec<_> = events.iter().filter(|event| event["type"] == "pre_tool_use").collect();
    let report = only(&events, "background_finished");
    assert_eq!((&report["tool_use_id"], &report["is_error"]), (&tools[0]["tool_use_id"], &json!(false)));
    assert!(report["message"].as_str().unwrap().contains("made") && tools[1]["subagent"] == true, "{events:#?}");
    assert!(only(&events, "complete")["result"].as_str().unwrap().starts_with("Tool said"), "{events:#?}");
    assert!(only(&events, "usage")["output_tokens"].as_u64().unwrap() >= 80, "the subagent's tokens count");
    if world.kind == "claude" {
        assert!(text(&events).contains("\n\n"), "its reply to the report is a message of its own: {events:#?}");
    }

    let mut stream = world.begin(prompt, json!({"session_id": "other"}));
    until_the_subagent_asks(&mut stream);
    world.server.interrupt("other").expect(200);
    assert_eq!(ending(&stream.collect::<Vec<_>>()), "interrupted: requested");
}

fn a_turn_lasts_until_its_subagent_has_reported(world: &mut World) {
    check_subagent(world, "mock:delegate");
}

fn the_same_with_the_default_models_subagents(world: &mut World) {
    world.name_no_model();
    check_subagent(world, "mock:entrust");
}

/// Gemini waits for a subagent, and over ACP it refuses to start one that needs leave.
fn a_subagent_does_not_outlast_its_tool(world: &mut World) {
    let events = allowed(world, "mock:delegate");
    assert!(types(&events).contains("pre_tool_use post_tool_use text_delta"), "{events:#?}");
    assert_eq!(world.turn("mock:text")[0].id, events.last().unwrap().id + 1);
}

fn a_server_lives_as_long_as_its_agent(world: &mut World) {
    let events = allowed(world, "mock:server");
    let started = only(&events, "post_tool_use");
    assert_eq!(started["is_error"], false);
    eventually("the server runs", || !long_commands().is_empty());
    let server = long_commands();
    let last = allowed(world, "mock:text").pop().unwrap();
    assert!(long_commands().iter().any(|pid| server.contains(pid)));

    world.server.restart(Signal::SIGTERM);
    assert!(long_commands().is_empty());
    // Gemini does not say what it leaves running.
    if world.kind != "gemini" {
        let stopped = world.server.resume("s", last.id).until_between_turns("background_finished");
        assert_eq!((&stopped["tool_use_id"], &stopped["is_error"]), (&started["tool_use_id"], &json!(true)));
    }
    // On resuming, claude first sends a result about the command that it lost.
    assert_eq!(text(&world.turn("mock:look")), "Saw: ");
}

fn what_follows_a_background_command_is_logged(world: &mut World) {
    fs::write(world.server.site.path("work/later.sh"), "until [ -e go ]; do sleep 0.1; done").unwrap();
    allowed(world, "mock:server");
    let events = allowed(world, "mock:later");
    let mut stream = world.server.follow("s", events.last().unwrap().id);
    world.server.go();
    let ended = stream.until_between_turns("background_finished");
    assert_eq!(
        (&ended["tool_use_id"], &ended["is_error"]),
        (&only(&events, "pre_tool_use")["tool_use_id"], &json!(false))
    );

    // Claude tells its model, which wants to run a command. The last turn's mode does not cover that.
    if world.kind == "claude" {
        let request = stream.until_between_turns("input_request");
        assert_eq!(world.server.snapshot("s")["status"], "completed");
        world.server.decide(&request, "allow").expect(200);
        assert_eq!(stream.until_between_turns("text_delta")["text"], "Tool said: ");
        assert!(world.has("made.txt"));
    }
    assert!(text(&world.turn("mock:look")).ends_with("Saw: "));
    assert!(!long_commands().is_empty());
}

/// Codex cannot read such a reply from its model at all.
fn an_emoji_that_the_model_cut_in_two(world: &mut World) {
    assert_eq!(text(&world.turn("mock:emoji")), "a😀b");
}

fn two_messages_are_parted(world: &mut World) {
    assert_eq!(only(&world.turn("mock:twice"), "complete")["result"], "One.\n\nTwo.");
}
