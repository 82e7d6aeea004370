//! Permission requests and their answers.

use serde_json::json;

use crate::{
    client::{ending, only, order, text, types, with},
    server::Server,
};

#[test]
fn a_permission_goes_to_the_client() {
    let server = Server::start("");
    for (decision, said, failed) in [("allow", "make allowed.", false), ("deny", "make denied.", true)] {
        let mut stream = server.begin("s", "run");
        let request = stream.until("input_request");
        assert_eq!((&request["kind"], &request["tool_use_id"]), (&json!("permission"), &json!("make")));
        assert_eq!(server.decide(&request, decision).expect(200)["delivered"], true);
        let events: Vec<_> = stream.collect();
        assert_eq!(types(&events), "input_request_responded post_tool_use text_delta usage thread_end complete");
        assert_eq!((text(&events).as_str(), &events[1]["is_error"]), (said, &json!(failed)));
    }
}

#[test]
fn a_new_prompt_does_not_disturb_an_open_request() {
    let server = Server::start("");
    let mut stream = server.begin("s", "run; hang");
    let request = stream.until("input_request");
    server.post("/execute", order("s", "say hi")).refused(409, "SESSION_ALREADY_RUNNING");
    server.decide(&request, "allow").expect(200);
    server.decide(&request, "deny").refused(409, "REQUEST_NOT_PENDING");
    assert_eq!(stream.until("text_delta")["text"], "make allowed.");
}

#[test]
fn an_interrupt_withdraws_an_open_request() {
    let server = Server::start("");
    let mut stream = server.begin("s", "run");
    let request = stream.until("input_request");
    assert_eq!(server.interrupt("s").expect(200)["pending_requests"], json!([]));
    server.decide(&request, "allow").refused(409, "REQUEST_NOT_PENDING");
    let events: Vec<_> = stream.collect();
    assert_eq!(only(&events, "input_request_expired")["request_id"], request["request_id"]);
    assert_eq!(ending(&events), "interrupted: requested");
}

#[test]
fn a_subagent_can_ask_too_and_answers_come_in_any_order() {
    let server = Server::start("");
    let mut stream = server.begin("s", "run-two");
    let (main, sub) = (stream.until("input_request"), stream.until("input_request"));
    let snapshot = server.snapshot("s");
    let pending: Vec<_> = snapshot["pending_requests"].as_array().unwrap().iter().map(|it| &it["request_id"]).collect();
    assert_eq!(pending, [&main["request_id"], &sub["request_id"]]);
    assert_eq!(snapshot["last_event_id"], sub.id);

    server.decide(&sub, "allow").expect(200);
    server.decide(&main, "deny").expect(200);
    assert_eq!(text(&stream.collect::<Vec<_>>()), "sub allowed.main denied.");
}

#[test]
fn a_malformed_answer_leaves_the_request_open() {
    let server = Server::start("");
    let request = server.begin("s", "run").until("input_request");
    server.respond(&request, json!({})).refused(400, "INVALID_REQUEST");
    server.respond(&request, json!({"answers": {"Why?": "so"}})).refused(400, "INVALID_REQUEST");
    server.decide(&request, "maybe").refused(400, "INVALID_REQUEST");
    server.respond(&request, json!({"decision": "allow", "approval_key": "guess"})).refused(403, "FORBIDDEN");
    server.respond(&request, json!({"decision": "allow", "approval_key": server.approval_key})).expect(200);
}

#[test]
fn a_looser_mode_covers_what_it_names_for_one_turn() {
    let server = Server::start("");
    let asked = |mode: Option<&str>| {
        let body = with(order("s", "edit notes.txt; edit ../outside.txt; run"), json!({"permission_mode": mode}));
        let requests = server.execute(body).filter(|event| event["type"] == "input_request");
        let deny = |request| (server.decide(&request, "deny").expect(200), request).1;
        requests.map(|request| deny(request)["tool_use_id"].clone()).collect::<serde_json::Value>()
    };
    assert_eq!(asked(Some("allow_all")), json!([]));
    assert_eq!(asked(None), json!(["notes.txt", "../outside.txt", "make"]));
    assert_eq!(asked(Some("accept_edits")), json!(["../outside.txt", "make"]));
}
