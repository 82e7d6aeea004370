//! Finding agents, and changing between them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    client::{Event, ending, only, text},
    processes::identity,
    server::{Server, Site, eventually, is_alive, stand_in},
};

fn write_script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Those that have a program.
fn brief(agents: &[Value]) -> Value {
    agents
        .iter()
        .filter(|agent| agent["kind"] != "manifest")
        .map(|agent| json!([agent["kind"], agent["version"], agent["logged_in"]]))
        .collect()
}

fn turn(server: &Server, agent: &str, prompt: &str) -> Vec<Event> {
    server.execute(json!({"session_id": "s", "agent": agent, "prompt": prompt})).collect()
}

#[test]
fn an_agent_installed_in_any_way_after_the_start_is_listed() {
    let server = Site::new("").serve();
    assert_eq!(brief(&server.settled_capabilities()), json!([]));
    let refusal = server.post("/execute", json!({"agent": "claude", "prompt": "hi"})).refused(400, "UNKNOWN_AGENT");
    assert!(refusal.contains("not installed"), "{refusal}");

    let (claude, elsewhere) = (server.site.path("my programs/claude"), server.site.path("work/real claude"));
    write_script(&claude, r#"[ "$1" = auth ] && echo '{"loggedIn": true}' || echo '2.1.0 (Claude Code)'"#);
    assert_eq!(brief(&server.settled_capabilities()), json!([["claude", "2.1.0", true]]));

    fs::remove_file(&claude).unwrap();
    write_script(&elsewhere, r#"[ "$1" = auth ] && echo '{"loggedIn": false}' && exit 1; echo 2.2.0"#);
    symlink(&elsewhere, &claude).unwrap();
    assert_eq!(brief(&server.settled_capabilities()), json!([["claude", "2.2.0", false]]));

    // Any native program that knows `--version` will do.
    fs::remove_file(&claude).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_purser"), &claude).unwrap();
    assert_eq!(brief(&server.settled_capabilities()), json!([["claude", env!("CARGO_PKG_VERSION"), null]]));

    fs::remove_file(&claude).unwrap();
    assert_eq!(brief(&server.settled_capabilities()), json!([]));
}

#[test]
fn an_agent_that_hangs_holds_nothing_up() {
    let site = Site::with_stand_in("service.startup_seconds = 600");
    let pid_file = site.path("work/pid");
    write_script(&site.path("my programs/claude"), &format!("echo $$ >>'{}'; exec sleep 600", pid_file.display()));
    let mut server = site.serve();

    let listed = server.get("/capabilities").expect(200);
    assert_eq!(
        listed["agents"][0],
        json!({"kind": "claude", "version": null, "logged_in": null, "probing": true, "protocol": "claude"})
    );
    assert_eq!(ending(&server.turn("s", "say hi")), "completed");
    let pids = || fs::read_to_string(&pid_file).unwrap_or_default();
    eventually("the probe runs", || pids().contains('\n'));
    server.stop(Signal::SIGTERM);
    assert!(!pids().lines().any(|pid| is_alive(pid.parse().unwrap())));
}

#[test]
fn configured_kinds_report_their_version_and_login() {
    let server = Server::start(&(stand_in("out", "logged-out") + "[agents.absent]\ncommand = [\"absent\"]"));
    assert_eq!(brief(&server.settled_capabilities()), json!([["one", "1.2.3", true], ["out", "1.2.3", false]]));
    assert_eq!(ending(&turn(&server, "out", "say hi")), "error: AUTHENTICATION_FAILED");
}

#[test]
fn a_new_agent_is_told_what_it_missed_and_an_old_one_catches_up() {
    let mut server = Server::start(&stand_in("two", "normal"));
    let first = turn(&server, "one", "whoami; say apple");
    let told = text(&turn(&server, "two", "echo; say banana"));
    assert!(told.contains(r#"{"user":"whoami; say apple","agent":"one","reply":"#), "{told}");
    assert!(told.ends_with("</earlier_turns>\n\necho; say bananabanana"), "{told}");
    assert_eq!(text(&turn(&server, "two", "echo")), "echo");

    server.restart(Signal::SIGTERM);
    let back = turn(&server, "one", "whoami; echo");
    assert_eq!(identity(&back)["session"], identity(&first)["session"]);
    assert_eq!(only(&back, "handover")["turns"], 2);
    assert!(text(&back).contains(r#"{"user":"echo; say banana","agent":"two""#));
    assert!(!text(&back).contains(r#"{"user":"whoami; say apple""#));
}

#[test]
fn a_change_of_kind_waits_for_the_next_turn() {
    let server = Server::start(&stand_in("two", "normal"));
    let stream = server.begin("s", "await go; say apple");
    let other = json!({"session_id": "s", "agent": "two", "prompt": "echo"});
    server.post("/execute", other).refused(409, "SESSION_ALREADY_RUNNING");
    assert_eq!(server.snapshot("s")["agent"], "one");
    fs::write(server.site.path("work/go"), "").unwrap();
    assert_eq!(text(&stream.collect::<Vec<_>>()), "apple");

    assert_eq!(turn(&server, "two", "echo")[0]["agent"], "two");
    assert_eq!(server.snapshot("s")["agent"], "two");
}

#[test]
fn a_handover_keeps_the_newest_turns_within_its_size() {
    let server = Server::start(&stand_in("two", "normal"));
    for number in 1..=8 {
        turn(&server, "one", &format!("say start-{number}; big 100000; say end-{number}"));
    }
    let events = turn(&server, "two", "echo");
    let (handover, told) = (only(&events, "handover"), text(&events));
    assert_eq!((&handover["turns"], &handover["omitted_turns"]), (&json!(3), &json!(5)));
    assert!(told.len() <= (64 << 10) + "echo".len());
    assert!(told.contains("\"start-6xx") && told.contains("xxend-8\"") && !told.contains("start-5"));
}

#[test]
fn an_agent_that_cannot_resume_starts_afresh_from_the_transcript() {
    let server = Server::start(&stand_in("two", "forgetful"));
    turn(&server, "two", "say apple");
    server.execute(json!({"session_id": "s", "agent": "two", "prompt": "say pear; hang"})).until("text_delta");
    server.interrupt("s").expect(200);

    let events = turn(&server, "two", "echo");
    let notice = only(&events, "notice");
    assert_eq!(notice["code"], "RESUME_FAILED");
    assert!(notice["message"].as_str().unwrap().contains("No such session"));
    assert!(text(&events).contains(r#""reply":"apple","status":"completed""#));
    assert!(text(&events).contains(r#""reply":"pear","status":"interrupted""#));
    assert_eq!(ending(&events), "completed");
}

#[test]
fn a_mistyped_model_does_not_cost_the_agent_its_session() {
    let server = Server::start("");
    let whoami = || serde_json::from_str::<Value>(&text(&turn(&server, "one", "whoami"))).unwrap()["session"].take();
    let before = whoami();
    let order =
        json!({"session_id": "s", "agent_session_id": "s", "agent": "one", "prompt": "say hi", "model": "typo"});
    assert_eq!(ending(&server.execute(order).collect::<Vec<_>>()), "error: AGENT_FAILED");
    assert_eq!(whoami(), before);
}

#[test]
fn half_an_emoji_does_not_lose_its_message() {
    let script = r#"update {"sessionUpdate": "agent_message_chunk", "content": {"text": "cut \ud83d"}}"#;
    assert_eq!(text(&turn(&Server::start(""), "one", script)), "cut \u{fffd}");
}

#[test]
fn a_tool_is_told_once_with_its_input_however_its_updates_arrive() {
    let updates = [
        json!({"sessionUpdate": "tool_call", "toolCallId": "t", "status": "pending", "rawInput": {}}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "rawInput": {"command": "rm x"}}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed"}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "title": "late"}),
    ];
    let events = turn(&Server::start(""), "one", &updates.map(|update| format!("update {update}")).join("; "));
    assert_eq!(only(&events, "pre_tool_use")["tool_input"]["arguments"]["command"], "rm x");
    assert_eq!(only(&events, "post_tool_use")["is_error"], false);
}

#[test]
fn an_agent_is_kept_out_of_a_bypass_mode_that_is_set_through_an_option() {
    let server = Server::start(&stand_in("two", "rich"));
    assert_eq!(text(&turn(&server, "two", "mode; loosen")), "careful");
    assert_eq!(text(&turn(&server, "two", "mode")), "careful");
}

#[test]
fn a_turn_is_not_completed_by_an_agent_that_does_not_say_so() {
    let server = Server::start(&stand_in("two", "from-the-future"));
    for (agent, script, cause) in [("two", "say hi", "version 2 of ACP"), ("one", "finish {}", "no `stopReason`")] {
        let events = turn(&server, agent, script);
        assert_eq!(ending(&events), "error: AGENT_FAILED");
        assert!(only(&events, "error")["message"].as_str().unwrap().contains(cause), "{events:#?}");
    }
}

#[test]
fn an_agents_models_and_attachments_are_listed() {
    let agents = Server::start(&stand_in("two", "rich")).settled_capabilities();
    assert_eq!((&agents[0]["models"], &agents[0]["attachments"]), (&json!([]), &json!(["text"])));
    let small = json!({"id": "small", "name": "Small", "description": "Quick", "default": false});
    assert_eq!(
        agents[1]["models"],
        json!([small, {"id": "large", "name": "large", "description": "", "default": true}])
    );
    assert_eq!(agents[1]["attachments"], json!(["image", "pdf", "text", "binary"]));
}
