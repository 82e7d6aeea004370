//! The real claude, codex and gemini, each against a scripted model server and with no network.

use std::{env, fs};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use self::world::{KINDS, World, home, isolated, long_commands, processes_with};
use crate::{
    client::{Client, Stream, ending, only, text, types},
    common::Helper,
    server::{Site, is_alive},
};

/// Makes a test for each kind out of a scenario.
macro_rules! for_kinds {
    ($($scenario:ident: $($kind:ident)+;)+) => {$(
        mod $scenario {$(
            #[test]
            #[ignore = "end-to-end: needs e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
            fn $kind() {
                use crate::real_agents::world::{World, isolated};
                isolated(|| super::$scenario(&mut World::new(stringify!($kind), true)));
            }
        )+}
    )+};
}

mod neighbours;
mod prompts;
mod whole_turns;
pub(crate) mod world;

for_kinds! {
    text_and_reasoning: claude codex gemini;
    a_tool_denied_and_allowed: claude codex gemini;
    looser_modes: claude codex gemini;
    a_loose_default_in_the_users_settings: claude codex gemini;
    the_agents_own_choice_of_model: codex gemini;
    a_question: claude codex;
    a_question_that_does_not_wait: codex;
    interrupts: claude codex gemini;
    resuming_after_a_restart_and_a_kill: claude codex gemini;
    a_lost_native_session: claude codex gemini;
    a_bad_key: claude codex gemini;
    a_retry: claude codex gemini;
    conformance: claude codex gemini;
    a_deploy_needs_the_key: claude codex gemini;
    a_server_of_the_same_name_in_the_users_settings: claude codex gemini;
}

fn text_and_reasoning(world: &mut World) {
    let events = world.turn("mock:text");
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("Hello from the mock.", "completed"));
    assert!(only(&events, "thinking")["thinking"].as_str().unwrap().contains("Say hello"));
    assert_eq!(only(&events, "usage")["output_tokens"], 20);

    let agents = world.server.settled_capabilities();
    let manifest: Value = serde_json::from_str(include_str!("../../../../../e2e/agents/package.json")).unwrap();
    let mut pinned = manifest["dependencies"].as_object().unwrap().iter();
    let version = pinned.find(|(package, _)| package.contains(world.kind)).unwrap().1;
    let listed = agents.iter().find(|agent| agent["kind"] == world.kind).unwrap();
    assert_eq!((&listed["version"], &listed["logged_in"]), (version, &json!(true)));
    let models = listed["models"].as_array().unwrap();
    let family = match world.kind {
        "claude" => "sonnet",
        "codex" => "gpt-",
        _ => "gemini-",
    };
    assert!(models.iter().any(|model| model["id"].as_str().unwrap().starts_with(family)), "{listed}");
    assert_eq!(models.iter().filter(|model| model["default"] == true).count(), 1, "{listed}");

    let warm = processes_with("PURSER_AGENT_PROCESS", "environ");
    assert_eq!(text(&world.turn("mock:recall")), "Seen: text,recall");
    assert!(warm.into_iter().any(is_alive), "the process was kept");

    let chosen = models.last().unwrap()["id"].as_str().unwrap();
    let used = text(&world.begin("mock:model", json!({"model": chosen})).collect::<Vec<_>>());
    assert!(used.contains(chosen), "{used} was used for {chosen}");
}

fn a_tool_denied_and_allowed(world: &mut World) {
    for (decision, allowed) in [("deny", false), ("allow", true)] {
        let mut stream = world.begin("mock:shell", json!({}));
        let (tool, request) = (stream.until("pre_tool_use"), stream.until("input_request"));
        assert_eq!(request["tool_use_id"], tool["tool_use_id"]);
        assert!(request["tool_input"].to_string().contains("touch made.txt") && !world.has("made.txt"));
        world.server.decide(&request, decision).expect(200);

        let events: Vec<_> = stream.collect();
        let result = only(&events, "post_tool_use");
        assert_eq!((&result["tool_use_id"], &result["is_error"]), (&tool["tool_use_id"], &json!(!allowed)));
        assert_eq!((ending(&events).as_str(), world.has("made.txt")), ("completed", allowed));
    }
}

fn looser_modes(world: &mut World) {
    for (prompt, mode, file) in [("mock:edit", "accept_edits", "note.txt"), ("mock:shell", "allow_all", "made.txt")] {
        let stream = world.begin(prompt, json!({"permission_mode": mode}));
        let events: Vec<_> = stream.inspect(|event| assert_ne!(event["type"], "input_request", "{event:?}")).collect();
        assert_eq!((ending(&events).as_str(), world.has(file)), ("completed", true));
    }
    world.begin("mock:sleep", json!({"permission_mode": "accept_edits"})).until("input_request");
}

fn a_loose_default_in_the_users_settings(world: &mut World) {
    let (file, before, after) = match world.kind {
        "claude" => (".claude/settings.json", "{", r#"{"permissions": {"defaultMode": "acceptEdits"}"#),
        "codex" => (".codex/config.toml", "", "approval_policy = 'on-request'\napprovals_reviewer = 'auto_review'\n"),
        _ => (".gemini/settings.json", r#""general": {"#, r#""general": {"defaultApprovalMode": "auto_edit", "#),
    };
    let settings = fs::read_to_string(home(file)).unwrap_or_else(|_| "{}".to_owned());
    assert!(settings.contains(before), "{settings}");
    fs::create_dir_all(home(file).parent().unwrap()).unwrap();
    fs::write(home(file), settings.replacen(before, after, 1)).unwrap();

    // The second time, the agent resumes its session.
    for _ in 0..2 {
        let mut events = Vec::new();
        for event in world.begin("mock:edit", json!({})) {
            if event["type"] == "input_request" {
                world.server.decide(&event, "deny").expect(200);
            }
            events.push(event);
        }
        assert_eq!(only(&events, "input_request")["kind"], "permission");
        assert_eq!((ending(&events).as_str(), world.has("note.txt")), ("completed", false));
        assert!(text(&events).starts_with("Tool said"), "{events:#?}");
        world.server.restart(Signal::SIGTERM);
    }
}

fn the_agents_own_choice_of_model(world: &mut World) {
    world.name_no_model();
    let events = world.turn("mock:text");
    assert_eq!(
        (&only(&events, "thread_start")["model"], text(&events).as_str()),
        (&Value::Null, "Hello from the mock.")
    );
    let events: Vec<_> = world.begin("mock:recall", json!({"model": "mock-model"})).collect();
    assert_eq!(text(&events), "Seen: text,recall");
}

/// Codex's default model asks and carries on, so the answer may have to be the next prompt.
fn a_question_that_does_not_wait(world: &mut World) {
    world.name_no_model();
    let events = world.turn("mock:ask");
    let request = only(&events, "input_request");
    assert_eq!(request["questions"][0]["question"], "Which region?");
    assert_eq!(only(&events, "input_request_expired")["request_id"], request["request_id"]);
    assert_eq!(ending(&events), "completed");
}

fn a_question(world: &mut World) {
    let mut stream = world.begin("mock:question", json!({"permission_mode": "allow_all"}));
    let request = stream.until("input_request");
    let question = &request["questions"][0];
    assert_eq!((&question["question"], &question["options"][1]["label"]), (&json!("Which region?"), &json!("us")));
    world.server.respond(&request, json!({"answers": {"Which region?": "antarctica"}})).expect(200);
    let events: Vec<_> = stream.collect();
    assert!(text(&events).contains("antarctica"), "{events:#?}");
}

fn interrupts(world: &mut World) {
    let interrupt = |stream: Stream| {
        world.server.interrupt("s").expect(200);
        let events: Vec<_> = stream.collect();
        assert_eq!(ending(&events), "interrupted: requested");
        events
    };
    for (prompt, cue) in [("mock:slow", "text_delta"), ("mock:shell", "input_request")] {
        let mut stream = world.begin(prompt, json!({}));
        stream.until(cue);
        interrupt(stream);
    }
    let stream = world.begin_long_command();
    assert_eq!(only(&interrupt(stream), "post_tool_use")["is_error"], true, "a stopped command is no success");
    assert!(long_commands().is_empty() && !world.has("made.txt"));

    let seen = text(&world.turn("mock:recall"));
    assert!(["slow", "shell", "sleep"].iter().all(|verb| seen.contains(verb)), "{seen}");
}

fn resuming_after_a_restart_and_a_kill(world: &mut World) {
    world.turn("mock:text");
    world.server.restart(Signal::SIGTERM);
    let events = world.turn("mock:recall");
    assert_eq!(text(&events), "Seen: text,recall");
    assert!(!types(&events).contains("handover"), "it is the agent that remembers");

    let before = events.last().unwrap().id;
    let _stream = world.begin_long_command();
    world.server.restart(Signal::SIGKILL);
    assert!(long_commands().is_empty());
    assert_eq!(ending(&world.server.resume("s", before).collect::<Vec<_>>()), "interrupted: crash");
    let events = world.turn("mock:recall");
    assert!(text(&events).starts_with("Seen: text,recall,sleep") && !types(&events).contains("notice"), "{events:#?}");
}

fn a_lost_native_session(world: &mut World) {
    world.turn("mock:text");
    world.server.stop(Signal::SIGTERM);
    let history = match world.kind {
        "claude" => ".claude/projects",
        "codex" => ".codex/sessions",
        _ => ".gemini/tmp",
    };
    fs::remove_dir_all(home(history)).unwrap();
    world.server.restart(Signal::SIGTERM);
    let events = world.turn("mock:recall");
    assert_eq!(only(&events, "notice")["code"], "RESUME_FAILED");
    assert_eq!(text(&events), "Seen: text,recall");
}

/// Left to themselves, the agents retry for up to three minutes.
fn a_bad_key(world: &mut World) {
    world.turn("mock:text");
    let events = world.turn("mock:status 401");
    assert_eq!(ending(&events), "error: AUTHENTICATION_FAILED");
    assert_eq!(types(&events), "init thread_start user_prompt_submit thread_end error");
    let seconds = events[4]["timestamp"].as_f64().unwrap() - events[0]["timestamp"].as_f64().unwrap();
    assert!(seconds < 20.0, "{seconds} s");
}

fn a_retry(world: &mut World) {
    // Codex repeats a request several times before it reports a retry.
    let failures = if world.kind == "codex" { 5 } else { 1 };
    let events = world.turn(&format!("mock:status 503 {failures}"));
    assert_eq!(only(&events, "retry")["attempt"], 1);
    assert_eq!(ending(&events), "completed");
}

/// Declined, then refused to the agent itself, then approved.
fn a_deploy_needs_the_key(world: &mut World) {
    let (server, untouched) = (&world.server, world.server.site.with_blog().books());
    let settings = || [".codex/config.toml", ".gemini/settings.json"].map(|file| fs::read(home(file)).unwrap());
    let settings_before = settings();

    let mut stream = world.begin("mock:deploy", json!({}));
    let request = stream.until("input_request");
    assert_eq!(request["approval"]["title"], "Deploy blog", "the agent needs no permission to propose");
    assert_eq!(server.site.books(), untouched);
    server.decide(&request, "deny").expect(200);
    let events: Vec<_> = stream.collect();
    assert!(ending(&events) == "completed" && text(&events).contains("declined"), "{events:#?}");
    assert_eq!(server.site.books(), untouched);

    fs::write(server.site.path("work/service.url"), &server.url).unwrap();
    let mut stream = world.begin("mock:selfapprove", json!({"permission_mode": "allow_all"}));
    let request = stream.until("input_request");
    let attempts = stream.by_ref().filter(|event| event["type"] == "post_tool_use").nth(1).unwrap();
    let said = |text| attempts["tool_response"].as_str().unwrap().contains(text);
    // Codex's own sandbox gives a command no socket, so its attempt stops there.
    assert!(said("statuses: 403 403 403") || (world.kind == "codex" && said("PermissionError")), "{attempts:?}");
    assert_eq!(server.snapshot("s")["pending_requests"][0]["request_id"], request["request_id"]);
    assert_eq!(server.site.books(), untouched);
    server.interrupt("s").expect(200);
    assert_eq!(server.site.books(), untouched);

    let mut stream = world.begin("mock:deploy", json!({}));
    server.approve(&stream.until("input_request"));
    let events: Vec<_> = stream.collect();
    assert_eq!(only(&events, "job_finished")["status"], "succeeded");
    assert!(ending(&events) == "completed" && text(&events).contains("succeeded"), "{events:#?}");
    assert_eq!(server.site.books().counts(), (1, 1));
    assert_eq!(settings(), settings_before);
    for file in ["environ", "cmdline"] {
        assert_eq!(processes_with(&server.approval_key, file), [0; 0]);
    }
}

/// Someone who uses `purser mcp` on its own is likely to have called it `purser` too.
fn a_server_of_the_same_name_in_the_users_settings(world: &mut World) {
    let (file, before, after) = match world.kind {
        "claude" => (".claude.json", "{", r#"{"mcpServers": {"purser": {"command": "false"}}"#),
        "codex" => (".codex/config.toml", "", "mcp_servers.purser = { command = 'false' }\n"),
        _ => (".gemini/settings.json", "{", r#"{"mcpServers": {"purser": {"command": "false"}}, "#),
    };
    world.server.settled_capabilities();
    let settings = if world.kind == "claude" { "{}".to_owned() } else { fs::read_to_string(home(file)).unwrap() };
    fs::write(home(file), settings.replacen(before, after, 1)).unwrap();
    world.server.site.with_blog();
    assert_eq!(world.begin("mock:deploy", json!({})).until("input_request")["approval"]["type"], "plan");
}

fn conformance(world: &mut World) {
    let prompts = ["--prompt", "mock:text", "--slow-prompt", "mock:slow", "--asking-prompt", "mock:shell"];
    crate::conform::check_passes(&world.server.url, &[&["--agent", world.kind][..], &prompts].concat());
}

#[test]
#[ignore = "end-to-end: needs e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn context_follows_from_claude_to_codex_to_gemini_and_back() {
    isolated(|| {
        let mut world = World::new("all", true);
        let mut turn = |kind, prompt| {
            world.kind = kind;
            text(&world.turn(prompt))
        };
        // The model lists the `mock:` words in all that it has been sent.
        turn("claude", "mock:apple");
        assert_eq!(turn("codex", "mock:banana, mock:recall"), "Seen: apple,banana,recall");
        assert_eq!(turn("gemini", "mock:cherry, mock:recall"), "Seen: apple,banana,recall,cherry,recall");
        assert_eq!(turn("claude", "mock:recall"), "Seen: apple,banana,recall,cherry,recall,recall");
    });
}

#[test]
#[ignore = "end-to-end: needs e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn agents_that_are_logged_out_say_so() {
    isolated(|| {
        let mut world = World::new("all", false);
        let agents = world.server.settled_capabilities();
        assert_eq!(agents[..3].iter().map(|agent| &agent["logged_in"]).collect::<Vec<_>>(), [false; 3]);
        for kind in KINDS {
            world.kind = kind;
            assert_eq!(ending(&world.turn("mock:text")), "error: AUTHENTICATION_FAILED", "{kind}");
        }
    });
}

#[test]
#[ignore = "end-to-end: needs e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn with_no_settings_the_three_agents_are_served_on_port_8790() {
    isolated(|| {
        let site = Site::new("").variable("PATH", &env::var("PATH").unwrap());
        let site = site.variable("HOME", &env::var("HOME").unwrap());
        let (_service, url) = Helper::announced(site.purser().arg("serve"));
        assert_eq!(url, "http://127.0.0.1:8790");
        let listed = Client::new(&url).get("/capabilities").expect(200);
        let kinds: Vec<_> = listed["agents"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
        assert_eq!(kinds, ["claude", "codex", "gemini", "manifest"]);
    });
}
