//! Who is kept out, and how much is let in.

use std::fs;

use serde_json::json;

use crate::{
    client::{ending, only, order, text, with},
    server::{Server, Site, eventually},
};

const JSON: (&str, &str) = ("content-type", "application/json");

#[test]
fn no_web_page_can_start_a_turn() {
    let server = Server::start("");
    let body = order("s", "touch spawned").to_string();
    let execute = |headers: &[(&str, &str)]| server.request("POST", "/execute", headers, &body);
    for headers in [
        &[("origin", "https://page.example")][..],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1:1")],
        &[("host", "page.example")],
        &[("host", "localhost.page.example")],
        &[("host", "page.example@localhost")],
        &[("host", "page.example:8790"), ("origin", "http://page.example:8790")],
        &[("sec-fetch-site", "cross-site")],
    ] {
        execute(&[headers, &[JSON]].concat()).refused(403, "FORBIDDEN");
        server.request("GET", "/sessions", headers, "").refused(403, "FORBIDDEN");
    }
    for media_type in ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"] {
        execute(&[("content-type", media_type)]).refused(415, "UNSUPPORTED_MEDIA_TYPE");
    }
    execute(&[]).refused(415, "UNSUPPORTED_MEDIA_TYPE");
    assert_eq!(server.get("/sessions").expect(200)["sessions"], json!([]));
    assert!(!server.site.path("work/spawned").exists());

    execute(&[("content-type", "Application/JSON; charset=utf-8"), ("origin", &server.url)]).expect(202);
    eventually("the same request from our own origin runs", || server.site.path("work/spawned").exists());
}

#[test]
fn an_empty_body_may_have_any_type_but_not_any_origin() {
    let server = Server::start("");
    server.post("/execute", order("s", "hang")).expect(202);
    let form = ("content-type", "application/x-www-form-urlencoded");
    let interrupt = |headers: &[(&str, &str)], body| server.request("POST", "/sessions/s/interrupt", headers, body);
    interrupt(&[form, ("origin", "https://page.example")], "").refused(403, "FORBIDDEN");
    interrupt(&[form], "a=b").refused(415, "UNSUPPORTED_MEDIA_TYPE");
    assert_eq!(interrupt(&[form], "").expect(200)["status"], "interrupted");
}

#[test]
fn a_token_closes_every_route() {
    let server = Site::with_stand_in("").variable("PURSER_SERVICE_TOKEN", "s3cret").serve();
    for path in ["/capabilities", "/sessions", "/sessions/s/stream", "/openapi.json", "/nowhere"] {
        server.get(path).refused(401, "UNAUTHORIZED");
    }
    server.post("/execute", order("s", "say hi")).refused(401, "UNAUTHORIZED");
    let offer = |value| server.request("GET", "/sessions", &[("authorization", value)], "").status;
    assert_eq!(["Bearer s3cre", "Bearer s3cret2", "s3cret", "Basic s3cret", "Bearer"].map(offer), [401; 5]);
    assert_eq!(["Bearer s3cret", "bearer s3cret"].map(offer), [200; 2]);
}

#[test]
fn agents_inherit_no_wallet_variable_and_no_token() {
    let names = ["PURSER_SERVICE_TOKEN", "COPY", "COSMOS_MNEMONIC", "MANIFEST_KEY_PASSWORD", "MANIFEST_KEY_FILE"];
    let site = names.iter().fold(Site::with_stand_in(""), |site, name| match *name {
        "PURSER_SERVICE_TOKEN" | "COPY" => site.variable(name, "s3cret-token"),
        _ => site.variable(name, "s3cret words"),
    });
    let server = site.variable("ANTHROPIC_API_KEY", "theirs").serve();
    let headers = [JSON, ("authorization", "Bearer s3cret-token")];
    server.request("POST", "/execute", &headers, &order("s", "env").to_string()).expect(202);
    let environment = text(&server.stream("/sessions/s/stream", &headers).collect::<Vec<_>>());
    assert!(environment.contains("ANTHROPIC_API_KEY=theirs"), "{environment}");
    for private in ["s3cret", "PURSER_HOME", &server.approval_key] {
        assert!(!environment.contains(private), "{environment}");
    }
}

#[test]
fn a_bad_body_is_refused_with_its_cause() {
    let server = Server::start("");
    fs::write(server.site.path("work/file"), "").unwrap();
    let good = || order("s", "say hi");
    for (body, cause) in [
        (String::new(), "JSON object"),
        (r#"["say hi", "one"]"#.to_owned(), "JSON object"),
        (r#"{"prompt": "say hi", "agent": "one""#.to_owned(), "line 1"),
        (format!("{} {{}}", good()), "trailing"),
        (json!({"agent": "one"}).to_string(), "prompt"),
        (with(good(), json!({"prompt": " \n"})).to_string(), "`prompt` is empty"),
        (with(good(), json!({"prompt": 7})).to_string(), "prompt: invalid type"),
        (with(good(), json!({"session_id": "../up"})).to_string(), "a session id must be"),
        (with(good(), json!({"cwd": "file"})).to_string(), "not a folder"),
        (with(good(), json!({"cwd": "a\u{0}b"})).to_string(), "not a folder"),
        (with(good(), json!({"cwd": "~/project"})).to_string(), "`~` is not expanded"),
        (with(good(), json!({"model": "a\nb"})).to_string(), "`model`"),
        (with(good(), json!({"permission_mode": "yolo"})).to_string(), "allow_all"),
        (format!(r#"{{"extra": {}"#, "[".repeat(100_000)), "not valid"),
    ] {
        let message = server.request("POST", "/execute", &[JSON], &body).refused(400, "INVALID_REQUEST");
        assert!(message.contains(cause), "{message}");
    }
    let unknown = server.post("/execute", with(good(), json!({"agent": "other"})));
    assert_eq!(unknown.body["error"]["details"]["installed"], json!(["one", "manifest"]));
    assert_eq!(server.get("/sessions").expect(200)["sessions"], json!([]));
    server.request("POST", "/execute", &[JSON], &format!("\u{feff}{}\r\n", good())).expect(202);
}

#[test]
fn a_body_has_a_limit() {
    let server = Server::start("service.max_body_bytes = 1000");
    let padded = |length: usize| format!("{:length$}", order("s", "say hi").to_string());
    let refusal = server.request("POST", "/execute", &[JSON], &padded(1001)).refused(413, "BODY_TOO_LARGE");
    assert!(refusal.contains("1000 bytes"));
    server.request("POST", "/execute", &[JSON], &padded(1000)).expect(202);
}

#[test]
fn a_line_has_a_limit() {
    let server = Server::start("service.max_line_bytes = 100000");
    assert_eq!(ending(&server.turn("s", "big 99000")), "completed");
    let events = server.turn("s", "say before; big 100000");
    assert_eq!((text(&events).as_str(), ending(&events).as_str()), ("before", "error: LINE_TOO_LONG"));
    assert!(only(&events, "error")["message"].as_str().unwrap().contains("100000 bytes"));
}

#[test]
fn concurrent_turns_have_a_limit() {
    let server = Site::with_stand_in("").variable("MANIFOLDONE_MAX_CONCURRENT_THREADS", "2").serve();
    let execute = |session| server.post("/execute", order(session, "hang"));
    execute("a").expect(202);
    execute("b").expect(202);
    assert!(execute("c").refused(503, "TOO_MANY_TURNS").contains("limit of 2"));
    execute("a").refused(409, "SESSION_ALREADY_RUNNING");
    server.get("/sessions/c").refused(404, "SESSION_NOT_FOUND");
    server.interrupt("a").expect(200);
    execute("c").expect(202);
}

#[test]
fn open_streams_have_a_limit() {
    let server = Server::start("service.max_streams = 1\nservice.heartbeat_seconds = 600");
    let open = server.begin("s", "hang");
    server.get("/sessions/s/stream").refused(503, "TOO_MANY_STREAMS");
    drop(open);
    eventually("the place is free", || server.send("GET", "/sessions/s/stream", &[], "").status() == 200);
}
