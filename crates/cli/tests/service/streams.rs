//! Nothing is lost between an agent and a client.

use std::{
    fs,
    io::{BufRead, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Command,
};

use nix::sys::signal::Signal;

use crate::{
    client::{Client, Event, ending, only, order, text, types},
    common::Helper,
    server::{Server, eventually, project_file},
};

fn chunk_numbers(events: impl IntoIterator<Item = Event>) -> impl Iterator<Item = u32> {
    events.into_iter().filter_map(|event| Some(event["text"].as_str()?.split(' ').next()?.parse().unwrap()))
}

#[test]
fn a_reader_resumes_exactly_after_a_drop_a_restart_and_a_kill() {
    let mut server = Server::start("");
    let mut events: Vec<_> = server.begin("s", "flood 5000").take(100).collect();
    let rest: Vec<_> = server.resume("s", 100).collect();
    assert_eq!(rest[0].id, 101);
    events.extend(rest.clone());
    assert!(events.iter().map(|event| event.id).eq(1..=5006));
    assert!(chunk_numbers(events).eq(0..5000));

    for how in [Signal::SIGTERM, Signal::SIGKILL] {
        server.restart(how);
        assert!(server.resume("s", 100).eq(rest.clone()), "after {how}");
    }
}

#[test]
fn every_id_is_a_place_to_resume() {
    let server = Server::start("");
    let mut events = server.turn("s", "flood 5; big 200000; flood 5");
    events.extend(server.turn("s", "say again"));
    for after in 0..=events.len() {
        assert!(server.resume("s", after as u64).eq(events[after..].iter().cloned()), "after {after}");
    }
    assert_eq!(server.stream("/sessions/s/stream?after=3", &[]).next().unwrap().id, 4);
    assert_eq!(server.stream("/sessions/s/stream?after=3", &[("last-event-id", "7")]).next().unwrap().id, 8);
}

#[test]
fn a_junk_or_future_id_is_refused() {
    let server = Server::start("");
    server.turn("s", "say hi");
    let resume = |id| server.request("GET", "/sessions/s/stream", &[("last-event-id", id)], "");
    for id in ["junk", "-1", "1.5", "8", "9223372036854775807", "99999999999999999999999"] {
        resume(id).refused(400, "INVALID_EVENT_ID");
    }
    assert_eq!(resume("8").body["error"]["details"]["last_event_id"], 7);
}

#[test]
fn whatever_was_sent_before_a_kill_is_there_afterwards() {
    let mut server = Server::start("");
    let mut stream = server.begin("s", "pace 1000000 5000");
    let seen: Vec<_> = stream.by_ref().take(1000).collect();
    server.restart(Signal::SIGKILL);

    let stored: Vec<_> = server.resume("s", 0).collect();
    assert_eq!(stored[..1000], seen);
    assert!(stored.iter().zip(1..).all(|(event, id)| event.id == id));
    assert_eq!(ending(&stored), "interrupted: crash");
    assert_eq!(stored.last().unwrap()["turn_id"], seen[0]["turn_id"]);
}

#[test]
fn a_log_that_cannot_be_written_cuts_the_stream_and_recovers() {
    let server = Server::start("");
    let mut stream = server.begin("s", "say stored; await go; say lost; hang");
    stream.until("text_delta");
    let db = rusqlite::Connection::open(server.site.path("home/service/sessions.sqlite")).unwrap();
    db.execute_batch("CREATE TRIGGER full BEFORE INSERT ON pieces BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
        .unwrap();
    fs::write(server.site.path("work/go"), "").unwrap();

    let mut rest = String::new();
    assert!(stream.0.read_to_string(&mut rest).is_err() && !rest.contains("lost"), "{rest}");
    assert!(server.post("/execute", order("new", "say hi")).refused(500, "STORAGE_FAILED").contains("disk is full"));

    assert_eq!(server.get("/sessions").expect(200)["sessions"][0]["status"], "interrupted");

    db.execute_batch("DROP TRIGGER full").unwrap();
    let running = || db.query_row("SELECT count(*) FROM sessions WHERE running", [], |row| row.get::<_, u32>(0));
    eventually("the turn is ended in the log, with nobody asking for it", || running() == Ok(0));
    let events: Vec<_> = server.resume("s", 0).collect();
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("stored", "interrupted: crash"));
    assert_eq!(ending(&server.turn("s", "say hi")), "completed");
}

#[test]
fn dead_and_stalled_readers_cost_little_and_are_freed() {
    let server = Server::start("");
    let proc = |name| format!("/proc/{}/{name}", server.pid());
    let sockets = || {
        let targets = fs::read_dir(proc("fd")).unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
    };
    let peak_kib = || server.peak_kib();
    let at_rest = sockets();
    let healthy = server.begin("s", "await go; flood 100000");
    let open = |_| {
        let mut socket = TcpStream::connect(server.address()).unwrap();
        socket.write_all(b"GET /sessions/s/stream?follow=true HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        socket.read_exact(&mut [0; 12]).unwrap();
        socket
    };
    let (half_closed, stalled): (Vec<_>, Vec<_>) = ((0..35).map(open).collect(), (0..35).map(open).collect());
    let mut paused = server.resume("s", 0);
    let before = peak_kib();
    fs::write(server.site.path("work/go"), "").unwrap();
    half_closed.iter().for_each(|socket| socket.shutdown(Shutdown::Write).unwrap());

    assert!(chunk_numbers(healthy).eq(0..100_000));
    // The log is over 30 MiB, so even one reader's backlog held in memory would show.
    assert!(peak_kib() - before < 24 << 10, "grew by {} KiB", peak_kib() - before);
    assert!(chunk_numbers(&mut paused).eq(0..100_000));
    drop(paused);
    drop((half_closed, stalled));
    eventually("closed sockets are freed", || sockets() <= at_rest);
}

#[test]
fn a_reader_that_half_closes_its_socket_gets_the_whole_stream() {
    let server = Server::start("");
    let executed = server.send_and_half_close("POST /execute", &order("s", "await go; flood 2000").to_string());
    let streamed = server.send_and_half_close("GET /sessions/s/stream", "");
    server.go();
    for response in [executed(), streamed()] {
        assert!(response.contains("event: complete") && response.ends_with("\r\n0\r\n\r\n"), "{response}");
    }
}

#[test]
fn following_spans_turns_and_ends_with_the_session() {
    let server = Server::start("");
    let mut events = server.turn("s", "say one");
    let follower = server.stream("/sessions/s/stream?follow=true", &[]);
    events.extend(server.turn("s", "say two"));
    let mut follower = follower;
    assert!(follower.by_ref().take(events.len()).eq(events));
    server.request("DELETE", "/sessions/s", &[], "").expect(204);
    assert_eq!(follower.next(), None);
}

/// With heartbeats ten minutes apart, only a greeting that was not held back can arrive.
fn check_idle_streams(route: impl Fn(&Server) -> (Client, Option<Helper>)) {
    for (seconds, expected) in [(600, &[": open"][..]), (1, &[": open", ": heartbeat", ": heartbeat"])] {
        let server = Server::start(&format!("service.heartbeat_seconds = {seconds}"));
        let last = server.turn("s", "say hi").len();
        let (client, _proxy) = route(&server);
        let stream = client.stream(&format!("/sessions/s/stream?follow=true&after={last}"), &[]);
        let comments = stream.0.lines().map(Result::unwrap).filter(|line| !line.is_empty());
        assert_eq!(comments.take(expected.len()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn an_idle_stream_greets_and_then_beats() {
    check_idle_streams(|server| (Client::new(&server.url), None));
}

#[test]
#[ignore = "end-to-end: needs nginx, from e2e/nginx/install.sh"]
fn an_idle_stream_gets_through_a_buffering_proxy() {
    let nginx = project_file("target/e2e/nginx/sbin/nginx", "run e2e/nginx/install.sh");
    check_idle_streams(|server| {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path .;"));
        // Started by root, nginx looks for a group `nobody` that Debian lacks. For anyone else it ignores `user`.
        let config = format!(
            "daemon off; master_process off; user root; pid nginx.pid; events {{}}
             http {{ access_log off; {} server {{ listen {address}; location / {{ proxy_pass {}; }} }} }}",
            temporary.concat(),
            server.url
        );
        let mut command = Command::new(&nginx);
        fs::write(server.site.path("work/nginx.conf"), config).unwrap();
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(server.site.path("work"));
        let proxy = Helper(command.spawn().unwrap());
        eventually("nginx listens", || TcpStream::connect(address).is_ok());
        (Client::new(&format!("http://{address}")), Some(proxy))
    });
}

#[test]
#[ignore = "end-to-end: needs 130 seconds"]
fn a_turn_outlasts_a_long_silence() {
    let server = Server::start("");
    server.post("/execute", order("s", "sleep 130; say done")).expect(202);
    assert_eq!(server.snapshot("s")["status"], "running");
    let events: Vec<_> = server.resume("s", 0).collect();
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("done", "completed"));
}

#[test]
fn text_survives_split_characters_banners_and_a_huge_line() {
    let server = Server::start("");
    let events =
        server.turn("s", "trickle 안녕하세요 👩‍👩‍👧; print Update available!; print 42; print [1]; big 10000000; say .");
    assert!(text(&events) == format!("안녕하세요 👩‍👩‍👧{}.", "x".repeat(10_000_000)), "{}", types(&events));
    assert_eq!(ending(&events), "completed");
    assert_eq!(only(&events, "complete")["result"].as_str().unwrap().len(), 32 << 10);
}

#[test]
fn a_broken_message_is_reported_and_the_turn_goes_on() {
    let server = Server::start("");
    let events = server.turn("s", r#"print {"method": "session/up; say on"#);
    assert_eq!(only(&events, "notice")["code"], "UNREADABLE_MESSAGE");
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("on", "completed"));
}
