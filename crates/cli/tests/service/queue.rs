//! Prompts that wait for their turn.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    attachments::{NOTES, attachment},
    client::{Event, Reply, ending, only, order, text, with},
    server::{Server, eventually},
};

pub(crate) fn queued(script: &str) -> Value {
    with(order("s", script), json!({"queue": true}))
}

pub(crate) fn withdraw(server: &Server, accepted: &Value) -> Reply {
    server.request("DELETE", &format!("/sessions/s/queue/{}", accepted["turn_id"].as_str().unwrap()), &[], "")
}

fn prompts(server: &Server) -> Vec<Value> {
    let listed = server.get("/sessions/s/queue").expect(200);
    listed["queue"].as_array().unwrap().iter().map(|it| it["prompt"].clone()).collect()
}

fn endings(events: &[Event]) -> Vec<String> {
    events.chunk_by(|one, next| one["turn_id"] == next["turn_id"]).map(ending).collect()
}

#[test]
fn queued_prompts_run_in_order_unless_they_are_withdrawn() {
    let server = Server::start("");
    assert_eq!(server.post("/execute", queued("await go; say a")).expect(202)["queued"], Value::Null);
    let [second, third, fourth] =
        ["say b; fail 7", "say c", "say d"].map(|it| server.post("/execute", queued(it)).expect(202));
    assert_eq!(second["queued"], true);
    server.post("/execute", order("s", "say e")).refused(409, "SESSION_ALREADY_RUNNING");
    server.post("/execute", with(queued("say e"), json!({"agent": "none"}))).refused(400, "UNKNOWN_AGENT");
    server.post("/execute", with(queued("say e"), json!({"cwd": "none"}))).refused(400, "INVALID_REQUEST");

    withdraw(&server, &third).expect(204);
    withdraw(&server, &third).refused(404, "PROMPT_NOT_QUEUED");
    assert_eq!(prompts(&server), ["say b; fail 7", "say d"]);
    assert_eq!(server.snapshot("s")["queued_turns"], json!([second["turn_id"], fourth["turn_id"]]));

    let stream = server.resume("s", 0);
    server.go();
    let events: Vec<_> = stream.collect();
    assert_eq!((text(&events).as_str(), &events.last().unwrap()["turn_id"]), ("abd", &fourth["turn_id"]));
    assert_eq!(endings(&events), ["completed", "error: AGENT_FAILED", "completed"]);
    withdraw(&server, &fourth).refused(404, "PROMPT_NOT_QUEUED");
    assert!(prompts(&server).is_empty());
}

#[test]
fn each_prompt_that_asked_for_a_stream_gets_its_own_turn() {
    let server = Server::start("");
    let streams = ["await go; say a", "flood 500", "say c", "say d"].map(|script| server.execute(queued(script)));
    withdraw(&server, &server.get("/sessions/s/queue").expect(200)["queue"][1]).expect(204);
    server.go();
    let [first, second, third, fourth] = streams.map(Vec::from_iter);
    assert_eq!((text(&first).as_str(), second.len(), third.len(), text(&fourth).as_str()), ("a", 506, 0, "d"));
    assert!(server.resume("s", 0).eq([first, second, fourth].concat()));
}

#[test]
fn an_interrupt_ends_one_turn_and_the_next_begins() {
    let server = Server::start("");
    let first = server.post("/execute", order("s", "hang")).expect(202);
    let second = server.execute(queued("say next"));
    assert_eq!(server.interrupt("s").expect(200)["turn_id"], first["turn_id"]);
    assert_eq!(text(&second.collect::<Vec<_>>()), "next");
}

#[test]
fn a_queue_outlasts_a_stop_and_a_kill_and_goes_on_by_itself() {
    let mut server = Server::start("");
    server.begin("s", "say a; hang").until("text_delta");
    server.post("/execute", queued("say b; touch second; hang")).expect(202);
    server
        .post("/execute", with(queued("touch third; blocks"), json!({"attachments": [attachment(NOTES)]})))
        .expect(202);
    let orphan = server.site.path("home/service/attachments/orphan");
    fs::create_dir(&orphan).unwrap();

    for (how, file) in [(Signal::SIGTERM, "work/second"), (Signal::SIGKILL, "work/third")] {
        server.restart(how);
        eventually("the next turn runs with nobody asking", || server.site.path(file).exists());
    }
    let events: Vec<_> = server.resume("s", 0).collect();
    assert_eq!(endings(&events), ["interrupted: shutdown", "interrupted: crash", "completed"]);
    assert!(text(&events).contains("The secret word") && !orphan.exists());
}

#[test]
fn a_queued_prompt_waits_for_room_among_the_turns() {
    let mut server = Server::start("");
    let waiting = ["s", "t"].map(|session| {
        server.post("/execute", order(session, "hang")).expect(202);
        server.post("/execute", with(queued("await go; say done"), json!({"session_id": session}))).expect(202)
    });
    server.site.variables.push(("MANIFOLDONE_MAX_CONCURRENT_THREADS".into(), "1".into()));
    server.restart(Signal::SIGTERM);
    let later = server.snapshot("t");
    assert_eq!((&later["status"], &later["queued_turns"]), (&json!("interrupted"), &json!([waiting[1]["turn_id"]])));
    server.post("/execute", order("t", "say hi")).refused(409, "SESSION_ALREADY_RUNNING");
    let stream = server.resume("t", 0);
    server.go();
    assert_eq!(text(&stream.collect::<Vec<_>>()), "done");
}

#[test]
fn a_queued_prompt_that_can_no_longer_run_fails_its_turn() {
    let server = Server::start("");
    fs::create_dir(server.site.path("work/project")).unwrap();
    server.post("/execute", order("s", "await go")).expect(202);
    let stream = server.execute(with(queued("say hi"), json!({"cwd": "project"})));
    fs::remove_dir(server.site.path("work/project")).unwrap();
    server.go();
    let events: Vec<_> = stream.collect();
    assert_eq!(ending(&events), "error: WORKING_FOLDER_GONE");
    assert_eq!(only(&events, "user_prompt_submit")["prompt"], "say hi");
}

#[test]
fn a_queue_has_a_limit_and_a_prompt_that_cannot_be_stored_spares_the_turn() {
    let server = Server::start("service.max_queued_prompts = 1");
    let stream = server.begin("s", "await go; say a");
    let db = server.database();
    db.execute_batch("CREATE TRIGGER full BEFORE INSERT ON prompts BEGIN SELECT RAISE(FAIL, 'full'); END").unwrap();
    server.post("/execute", queued("say b")).refused(500, "STORAGE_FAILED");
    db.execute_batch("DROP TRIGGER full").unwrap();
    server.post("/execute", queued("say c")).expect(202);
    server.post("/execute", queued("say d")).refused(503, "TOO_MANY_QUEUED_PROMPTS");
    server.go();
    assert_eq!(ending(&stream.collect::<Vec<_>>()), "completed");
    assert_eq!(text(&server.resume("s", 0).collect::<Vec<_>>()), "ac");
}
