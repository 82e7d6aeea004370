//! One agent cannot hurt another. The benchmark has the times.

use crate::{
    client::{ending, only, text},
    server::Server,
};

#[test]
fn a_flood_leaves_room_for_other_turns_and_for_its_interrupt() {
    let server = Server::start("");
    let floods = ["", "banner", "{\"", r#"{"method": "new"}"#];
    let mut streams = floods.map(|line| server.begin(&line.len().to_string(), &format!("say now; babble {line}")));
    streams.iter_mut().for_each(|stream| drop(stream.until("text_delta")));
    for _ in 0..10 {
        assert_eq!(text(&server.turn("quiet", "say hi")), "hi");
    }
    std::thread::scope(|scope| {
        for (line, stream) in floods.into_iter().zip(streams) {
            let server = &server;
            scope.spawn(move || {
                server.interrupt(&line.len().to_string()).expect(200);
                let events: Vec<_> = stream.collect();
                assert!(ending(&events) == "interrupted: requested" && events.len() <= 10, "{events:#?}");
            });
        }
    });
}

#[test]
fn an_agent_that_asks_and_never_reads_is_stopped() {
    let server = Server::start("");
    let events = server.turn("s", &format!(r#"babble {{"id": "{}", "method": "new"}}"#, "x".repeat(1000)));
    assert!(only(&events, "error")["message"].as_str().unwrap().contains("does not read"), "{events:#?}");
}

#[test]
fn requests_past_the_limit_are_denied() {
    let server = Server::start("");
    let mut stream = server.begin("s", "ask-many 257");
    assert_eq!(stream.until("notice")["code"], "TOO_MANY_REQUESTS");
    assert_eq!(stream.until("text_delta")["text"], "256 denied.");
    assert_eq!(server.snapshot("s")["pending_requests"].as_array().unwrap().len(), 256);
}

#[test]
fn a_line_of_small_values_takes_little_more_memory_than_its_size() {
    let server = Server::start("");
    server.turn("s", "say hi");
    let before = server.peak_kib();
    let events = server.turn("s", "numbers 1000000");
    assert_eq!(only(&events, "pre_tool_use")["tool_input"]["arguments"].as_array().unwrap().len(), 1_000_000);
    // Four times the line, and room for the cache of the database. As a tree, it would take 70 MiB.
    assert!(server.peak_kib() - before < 4 * 2000 + 4000, "grew by {} KiB", server.peak_kib() - before);
}

#[test]
fn each_of_many_open_tools_is_closed() {
    let events = Server::start("").turn("s", "open-tools 5000");
    let count = |kind| events.iter().filter(|event| event["type"] == kind).count();
    assert_eq!((count("pre_tool_use"), count("post_tool_use"), ending(&events).as_str()), (5000, 5000, "completed"));
}
