//! Sending a prompt again when its reply was lost.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    attachments::{NOTES, attachment},
    client::{order, text, with},
    queue::{queued, withdraw},
    server::Server,
};

fn keyed(body: Value, key: &str) -> Value {
    with(body, json!({"idempotency_key": key}))
}

#[test]
fn a_retry_gets_the_first_answer_during_the_turn_after_it_and_after_a_kill() {
    let mut server = Server::start("");
    let body = keyed(order("s", "await go; say once"), "k");
    let first = server.post("/execute", body.clone()).expect(202);
    let headers = [("content-type", "application/json"), ("idempotency-key", "k")];
    let by_header = server.request("POST", "/execute", &headers, &order("s", "await go; say once").to_string());
    assert_eq!(by_header.expect(202), first);
    server.go();
    let turn: Vec<_> = server.resume("s", 0).collect();
    server.turn("s", "say other");

    server.restart(Signal::SIGKILL);
    assert_eq!(server.post("/execute", body.clone()).expect(202), first);
    assert!(server.execute(body).eq(turn));
    assert_eq!(text(&server.resume("s", 0).collect::<Vec<_>>()), "onceother");
}

#[test]
fn simultaneous_retries_that_name_no_session_make_one() {
    let server = Server::start("");
    let body = |key| keyed(json!({"agent": "one", "prompt": "say hi"}), key);
    let answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| server.post("/execute", body("k")).expect(202))).map(|it| it.join().unwrap())
    });
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    assert_ne!(server.post("/execute", body("other")).expect(202)["session_id"], answers[0]["session_id"]);
    assert_eq!(server.get("/sessions").expect(200)["sessions"].as_array().unwrap().len(), 2);
}

#[test]
fn a_key_names_one_request_of_one_session() {
    let server = Server::start("");
    let body = keyed(order("s", "hang"), "k");
    server.post("/execute", with(body.clone(), json!({"cwd": "absent"}))).refused(400, "INVALID_REQUEST");
    server.post("/execute", body.clone()).expect(202);
    for change in [
        json!({"prompt": "hang "}),
        json!({"permission_mode": "allow_all"}),
        json!({"attachments": [attachment(NOTES)]}),
    ] {
        server.post("/execute", with(body.clone(), change)).refused(422, "IDEMPOTENCY_KEY_REUSED");
    }
    server.post("/execute", keyed(order("other", "say hi"), "k")).expect(202);
    for key in [String::new(), "k".repeat(257)] {
        server.post("/execute", keyed(order("s", "say hi"), &key)).refused(400, "INVALID_REQUEST");
    }
}

#[test]
fn a_retry_neither_queues_twice_nor_brings_back_what_was_withdrawn() {
    let server = Server::start("");
    server.post("/execute", order("s", "hang")).expect(202);
    let body = keyed(queued("say hi"), "k");
    let first = server.post("/execute", body.clone()).expect(202);
    assert_eq!(server.post("/execute", body.clone()).expect(202), first);
    withdraw(&server, &first).expect(204);
    server.post("/execute", body).refused(409, "PROMPT_WITHDRAWN");
    assert_eq!(server.snapshot("s")["queued_turns"], json!([]));
}
