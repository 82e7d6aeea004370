//! Every turn ends exactly once, and nothing that an agent started is left behind.

use std::{fs, thread::sleep, time::Duration};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    client::{Event, Stream, ending, only, order, text, types, with},
    server::{Server, eventually, is_alive, signal, stand_in},
};

/// What the stand-in's `whoami` step said.
pub(crate) fn identity(events: &[Event]) -> Value {
    events.iter().find_map(|event| serde_json::from_str(event["text"].as_str()?).ok()).unwrap()
}

fn pid(events: &[Event]) -> u32 {
    identity(events)["pid"].as_u64().unwrap() as u32
}

/// Begins a turn that starts stubborn children and then goes on with `script`. Returns the pids of all three.
fn begin_with_children(server: &Server, script: &str) -> (Stream, Vec<u32>) {
    let mut stream = server.begin("s", &format!("children; whoami; {script}"));
    let mut pids = vec![pid(&[stream.until("text_delta")])];
    pids.extend(
        fs::read_to_string(server.site.path("work/children")).unwrap().lines().map(|pid| pid.parse::<u32>().unwrap()),
    );
    assert_eq!(alive(&pids), 3);
    (stream, pids)
}

fn alive(pids: &[u32]) -> usize {
    pids.iter().filter(|&&pid| is_alive(pid)).count()
}

fn rest(stream: Stream) -> String {
    ending(&stream.collect::<Vec<_>>())
}

#[test]
fn children_do_not_outlive_an_agent_that_exits() {
    let server = Server::start("");
    let (stream, pids) = begin_with_children(&server, "await go; exit 0");
    fs::write(server.site.path("work/go"), "").unwrap();
    assert_eq!((rest(stream).as_str(), alive(&pids)), ("error: AGENT_EXITED", 0));
}

#[test]
fn children_do_not_outlive_an_agent_that_dies_while_idle() {
    let server = Server::start("");
    let (stream, pids) = begin_with_children(&server, "say done");
    assert_eq!((rest(stream).as_str(), alive(&pids)), ("completed", 3));
    signal(pids[0], Signal::SIGKILL);
    eventually("the children are gone", || alive(&pids) == 0);
    assert_eq!(identity(&server.turn("s", "whoami"))["resumed"], true);
}

#[test]
fn an_interrupt_stops_children_even_if_the_agent_ignores_it() {
    for script in ["hang", "sleep 600"] {
        let server = Server::start("");
        let (stream, pids) = begin_with_children(&server, script);
        let bystander = pid(&server.turn("other", "whoami"));
        assert_eq!(server.interrupt("s").expect(200)["status"], "interrupted");
        assert_eq!((alive(&pids), rest(stream).as_str()), (0, "interrupted: requested"));
        assert!(is_alive(bystander));
    }
}

#[test]
fn a_shutdown_ends_the_turn_and_its_children() {
    let mut server = Server::start("");
    let (stream, mut pids) = begin_with_children(&server, "hang");
    pids.push(pid(&server.turn("idle", "whoami")));
    assert!(server.stop(Signal::SIGINT).success());
    assert_eq!((alive(&pids), rest(stream).as_str()), (0, "interrupted: shutdown"));
}

#[test]
fn a_restart_cleans_up_after_a_kill_and_spares_other_services() {
    let (mut server, neighbour) = (Server::start(""), Server::start(""));
    let bystander = pid(&neighbour.turn("s", "whoami"));
    let (mut stream, pids) = begin_with_children(&server, "run");
    let request = stream.until("input_request");
    server.stop(Signal::SIGKILL);
    assert_eq!(alive(&pids[1..]), 2);
    server.restart(Signal::SIGKILL);

    assert_eq!((alive(&pids), is_alive(bystander)), (0, true));
    assert_eq!(server.get("/sessions").expect(200)["sessions"][0]["status"], "interrupted");
    let events: Vec<_> = server.resume("s", request.id).collect();
    assert_eq!(types(&events), "input_request_expired post_tool_use thread_end complete");
    assert_eq!(ending(&events), "interrupted: crash");
    server.decide(&request, "allow").refused(409, "REQUEST_NOT_PENDING");
    assert_eq!(identity(&server.turn("s", "whoami"))["session"], format!("native-{}", pids[0]));
}

#[test]
fn a_killed_agent_ends_its_turn() {
    let server = Server::start("");
    let mut stream = server.begin("s", "whoami; hang");
    signal(pid(&[stream.until("text_delta")]), Signal::SIGKILL);
    assert_eq!(rest(stream), "error: AGENT_EXITED");
    let snapshot = server.snapshot("s");
    assert_eq!(snapshot["status"], "error");
    assert!(snapshot["error"]["message"].as_str().unwrap().contains("SIGKILL"), "{snapshot}");
}

#[test]
fn removing_the_working_folder_ends_the_turn() {
    let server = Server::start("");
    let folder = server.site.path("work/project");
    fs::create_dir(&folder).unwrap();
    let mut stream = server.execute(with(order("s", "say hi; hang"), json!({"cwd": "project"})));
    stream.until("text_delta");
    fs::remove_dir(&folder).unwrap();

    assert_eq!(rest(stream), "error: WORKING_FOLDER_GONE");
    assert_eq!(server.snapshot("s")["status"], "error");
    assert!(server.post("/execute", order("s", "say hi")).refused(400, "INVALID_REQUEST").contains("not a folder"));
    assert_eq!(rest(server.execute(with(order("s", "say hi"), json!({"cwd": "."})))), "completed");
}

#[test]
fn a_login_prompt_fails_the_turn_and_is_shown() {
    let server = Server::start(&format!("service.startup_seconds = 2\n{}", stand_in("shy", "wants-login")));
    let events: Vec<_> = server.execute(json!({"agent": "shy", "prompt": "say hi"})).collect();
    assert_eq!(ending(&events), "error: STARTUP_TIMEOUT");
    assert!(only(&events, "error")["message"].as_str().unwrap().contains("Open the link to log in"), "{events:#?}");
}

#[test]
fn an_interrupt_right_after_the_prompt_ends_the_turn_once() {
    let server = Server::start("");
    std::thread::scope(|scope| {
        for session in ["a", "b", "c", "d"] {
            let server = &server;
            scope.spawn(move || {
                for delay in 0..50 {
                    let stream = server.begin(session, "hang");
                    sleep(Duration::from_millis(delay));
                    server.interrupt(session).expect(200);
                    assert_eq!(rest(stream), "interrupted: requested", "after {delay} ms");
                    // So that the next interrupt meets a warm agent and a starting one in turn.
                    if delay % 2 == 1 {
                        assert_eq!(text(&server.turn(session, "say fine")), "fine");
                    }
                }
            });
        }
    });
}

#[test]
fn what_an_interrupted_agent_says_late_reaches_no_turn() {
    let server = Server::start("");
    server.begin("s", "say early; hang-then-babble").until("text_delta");
    server.interrupt("s").expect(200);
    let second = server.turn("s", "say second");
    assert_eq!((text(&second).as_str(), ending(&second).as_str()), ("second", "completed"));

    let first: Vec<_> = server.resume("s", 0).take_while(|event| event.id < second[0].id).collect();
    assert_eq!((text(&first).as_str(), ending(&first).as_str()), ("early", "interrupted: requested"));
}

#[test]
fn an_agent_stays_warm_between_turns_unless_the_model_changes() {
    let server = Server::start("");
    let first = server.turn("s", "whoami");
    assert_eq!(identity(&server.turn("s", "whoami")), identity(&first));

    let changed: Vec<_> = server.execute(with(order("s", "whoami"), json!({"model": "other"}))).collect();
    assert_eq!(identity(&changed)["session"], identity(&first)["session"]);
    assert!(!is_alive(pid(&first)));
}

#[test]
fn an_idle_agent_is_retired_and_resumes_natively() {
    let server = Server::start("service.idle_seconds = 1");
    let first = server.turn("s", "whoami");
    eventually("the agent is retired", || !is_alive(pid(&first)));
    let second = server.turn("s", "whoami");
    assert_eq!(identity(&second)["session"], identity(&first)["session"]);
    assert_eq!(types(&second), types(&first), "history is neither replayed nor handed over");
}

#[test]
fn the_oldest_idle_agent_makes_room() {
    let server = Server::start("service.max_idle_agents = 2");
    let pids = ["a", "b", "c"].map(|session| pid(&server.turn(session, "whoami")));
    eventually("the oldest is retired", || !is_alive(pids[0]));
    assert_eq!(alive(&pids), 2);
}

#[test]
fn failures_have_codes_and_leave_the_session_usable() {
    let server = Server::start("");
    for (status, code) in [(401, "AUTHENTICATION_FAILED"), (429, "RATE_LIMITED"), (500, "AGENT_FAILED")] {
        assert_eq!(rest(server.begin("s", &format!("fail {status}"))), format!("error: {code}"));
    }
    assert_eq!(rest(server.begin("s", "say hi")), "completed");
    assert_eq!(server.snapshot("s")["error"], Value::Null);
}
