//! What an earlier release wrote, and logs that a kill left half written.

mod first_release;

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    client::{ending, order, text, types},
    processes::identity,
    queue::queued,
    server::{Server, Site},
};

#[test]
fn a_log_of_format_1_opens_whole_and_takes_a_queue() {
    let site = Site::with_stand_in("service.keep_days = 100000");
    fs::create_dir(site.path("home/service")).unwrap();
    let db = rusqlite::Connection::open(site.path("home/service/sessions.sqlite")).unwrap();
    db.execute_batch(include_str!("format-1.sql")).unwrap();
    drop(db);
    let mut server = site.serve();

    let done: Vec<_> = server.resume("done", 0).collect();
    assert!(text(&done).ends_with("apple") && ending(&done) == "completed", "{done:#?}");
    let cut: Vec<_> = server.resume("cut", 0).collect();
    assert!(types(&cut).ends_with("input_request input_request_expired post_tool_use thread_end complete"), "{cut:#?}");
    assert_eq!((text(&cut).as_str(), ending(&cut).as_str()), ("pear", "interrupted: crash"));

    server.post("/execute", order("done", "hang")).expect(202);
    let mut body = queued("whoami");
    (body["session_id"], body["idempotency_key"]) = (json!("done"), json!("k"));
    server.post("/execute", body.clone()).expect(202);
    server.restart(Signal::SIGKILL);
    assert_eq!(identity(&server.execute(body).collect::<Vec<_>>())["session"], identity(&done)["session"]);
    assert_eq!(server.database().pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
}

#[test]
fn a_huge_event_that_was_stored_in_part_is_dropped() {
    let mut server = Server::start("");
    let mut stream = server.begin("s", "say kept; await go; big 1000000; hang");
    stream.until("text_delta");
    let refuse_last_part =
        "CREATE TRIGGER cut BEFORE INSERT ON pieces WHEN new.part = 0 BEGIN SELECT RAISE(FAIL, ''); END";
    server.database().execute_batch(refuse_last_part).unwrap();
    server.go();
    assert!(std::io::read_to_string(stream.0).is_err());
    server.stop(Signal::SIGKILL);
    // As if the kill had come between two of its transactions.
    let parts = "DROP TRIGGER cut; INSERT OR IGNORE INTO pieces VALUES ('s', 5, 15, 5, x'78')";
    server.database().execute_batch(parts).unwrap();

    server.restart(Signal::SIGKILL);
    let events: Vec<_> = server.resume("s", 0).collect();
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("kept", "interrupted: crash"));
    assert!(events.iter().map(|event| event.id).eq(1..=6));
}
