//! What a warm agent does after its turn has ended.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    client::{Event, Stream, ending, order, text, types, with},
    processes::identity,
    server::Server,
};

/// Runs a turn whose agent goes on with `script` once the turn has been read. Returns that turn, and what follows.
fn after_a_turn(server: &Server, script: &str) -> (Vec<Event>, Stream) {
    let body = order("s", &format!("whoami; finish; await go; {script}"));
    let turn: Vec<_> = server.execute(with(body, json!({"permission_mode": "allow_all"}))).collect();
    let stream = server.follow("s", turn.last().unwrap().id);
    server.go();
    (turn, stream)
}

#[test]
fn what_it_says_is_logged_and_stays_out_of_the_next_turn() {
    let server = Server::start("");
    let (first, mut stream) = after_a_turn(&server, "say later");
    let said = stream.until("between_turns");
    assert_eq!(
        (&said["event"], &said["turn_id"]),
        (&json!({"type": "text_delta", "text": "later"}), &first[0]["turn_id"])
    );
    assert_eq!(server.resume("s", 0).last().unwrap(), said);
    assert_eq!(server.snapshot("s")["status"], "completed");
    server.interrupt("s").refused(409, "SESSION_NOT_RUNNING");

    let second = server.turn("s", "whoami");
    assert_eq!(text(&second), text(&first), "it is the same process");
    assert_eq!(second.last().unwrap()["result"], text(&first));
}

#[test]
fn what_it_asks_goes_to_the_client_whatever_the_last_turn_allowed() {
    let server = Server::start("");
    let (_, mut stream) = after_a_turn(&server, "run");
    let request = stream.until_between_turns("input_request");
    let is_listed_as_asking = || server.get("/sessions").expect(200)["sessions"][0]["has_pending_requests"] == true;
    assert_eq!(server.snapshot("s")["pending_requests"][0]["request_id"], request["request_id"]);
    assert!(is_listed_as_asking());
    server.decide(&request, "allow").expect(200);
    assert_eq!(stream.until_between_turns("text_delta")["text"], "make allowed.");
    assert!(!is_listed_as_asking());
}

#[test]
fn the_next_prompt_declines_what_it_still_waits_for() {
    let server = Server::start("");
    let (first, mut stream) = after_a_turn(&server, "run");
    let request = stream.until_between_turns("input_request");
    let second = server.turn("s", "whoami");
    assert_eq!((ending(&second).as_str(), identity(&second)), ("completed", identity(&first)));
    assert_eq!(stream.until_between_turns("input_request_expired")["request_id"], request["request_id"]);
    assert!(!types(&second).contains("between_turns") && !text(&second).contains("allowed"), "{second:#?}");
}

#[test]
fn what_it_left_open_is_closed_after_a_kill() {
    let mut server = Server::start("");
    let request = after_a_turn(&server, "run").1.until_between_turns("input_request");
    for _ in 0..2 {
        server.restart(Signal::SIGKILL);
        let closing: Vec<_> = server.resume("s", request.id).map(|event| event["event"]["type"].clone()).collect();
        assert_eq!(closing, ["input_request_expired", "post_tool_use"]);
    }
    assert_eq!(server.snapshot("s")["status"], "completed");
}

#[test]
fn its_death_is_logged() {
    let server = Server::start("");
    let notice = after_a_turn(&server, "exit 3").1.until_between_turns("notice");
    assert!(notice["code"] == "AGENT_FAILED" && notice["message"].as_str().unwrap().contains('3'), "{notice:?}");
    assert_eq!(identity(&server.turn("s", "whoami"))["resumed"], true);
}
