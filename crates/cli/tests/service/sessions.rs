//! Looking at sessions, and ending their lives.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    client::{order, types, with},
    processes::identity,
    server::{Server, eventually, is_alive},
};

fn listed(server: &Server, query: &str) -> Value {
    let page = server.get(&format!("/sessions{query}")).expect(200);
    page["sessions"].as_array().unwrap().iter().map(|session| session["session_id"].clone()).collect()
}

#[test]
fn a_session_is_named_if_the_client_does_not_name_it() {
    let server = Server::start("");
    let accepted = server.post("/execute", json!({"agent": "one", "prompt": "say hi"})).expect(202);
    let id = accepted["session_id"].as_str().unwrap();
    let last = server.resume(id, 0).last().unwrap();
    let snapshot = server.snapshot(id);
    for (field, value) in [
        ("status", json!("completed")),
        ("turn_id", accepted["turn_id"].clone()),
        ("title", json!("say hi")),
        ("cwd", json!(server.site.path("work"))),
        ("result", json!("hi")),
        ("last_event_id", json!(last.id)),
    ] {
        assert_eq!(snapshot[field], value, "{field}");
    }
}

#[test]
fn other_clients_names_for_fields_work() {
    let server = Server::start("");
    for (session, agent) in [("sessionId", "agentKind"), ("agent_session_id", "agent_kind"), ("thread_id", "kind")] {
        let body = json!({session: session, agent: "one", "prompt": "say hi", "folder_id": 7});
        assert_eq!(server.post("/execute", body).expect(202)["session_id"], session);
    }
}

#[test]
fn of_simultaneous_prompts_one_is_taken() {
    let server = Server::start("");
    let mut statuses = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| server.post("/execute", order("s", "hang")).status))
            .map(|it| it.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409, 409, 409]);
}

#[test]
fn what_does_not_exist_is_refused_in_json() {
    let server = Server::start("");
    for path in ["/sessions/none", "/sessions/none/stream", "/sessions/%00", "/sessions/%ff"] {
        server.get(path).refused(404, "SESSION_NOT_FOUND");
    }
    server.interrupt("none").refused(404, "SESSION_NOT_FOUND");
    server.post("/sessions/none/respond", json!({"request_id": "r"})).refused(404, "SESSION_NOT_FOUND");
    server.get("/nowhere").refused(404, "ROUTE_NOT_FOUND");
    server.get("/execute").refused(405, "METHOD_NOT_ALLOWED");
    server.turn("s", "say hi");
    server.interrupt("s").refused(409, "SESSION_NOT_RUNNING");
}

#[test]
fn sessions_are_listed_by_last_use() {
    let server = Server::start("");
    for session in ["a", "b", "c", "a"] {
        server.turn(session, "say hi");
    }
    assert_eq!(listed(&server, ""), json!(["a", "c", "b"]));
    assert_eq!(listed(&server, "?limit=1&offset=1"), json!(["c"]));
    server.get("/sessions?limit=many").refused(400, "INVALID_REQUEST");
    server.get("/sessions?limit=1001").refused(400, "INVALID_REQUEST");
}

#[test]
fn sessions_that_wait_can_be_listed_first() {
    let server = Server::start("");
    server.execute(order("asking", "run")).until("input_request");
    for session in ["b", "c"] {
        server.turn(session, "say hi");
    }
    assert_eq!(listed(&server, "?limit=2"), json!(["c", "b"]));
    assert_eq!(listed(&server, "?limit=2&waiting_first=true"), json!(["asking", "c"]));
    assert_eq!(listed(&server, "?offset=1&waiting_first=true"), json!(["c", "b"]));
}

#[test]
fn a_prompt_for_a_session_that_must_exist_does_not_bring_it_back() {
    let server = Server::start("");
    let next = || server.post("/execute", with(order("s", "say hi"), json!({"must_exist": true})));
    server.turn("s", "say hi");
    next().expect(202);
    server.resume("s", 0).last();
    server.request("DELETE", "/sessions/s", &[], "").expect(204);
    next().refused(404, "SESSION_NOT_FOUND");
    assert_eq!(listed(&server, ""), json!([]));
}

#[test]
fn deleting_forgets_everything_but_not_during_a_turn() {
    let server = Server::start("");
    let delete = |session| server.request("DELETE", &format!("/sessions/{session}"), &[], "");
    server.post("/execute", order("busy", "hang")).expect(202);
    delete("busy").refused(409, "SESSION_ALREADY_RUNNING");

    let first = server.turn("s", "whoami");
    delete("s").expect(204);
    assert!(!is_alive(identity(&first)["pid"].as_u64().unwrap() as u32));
    delete("s").refused(404, "SESSION_NOT_FOUND");
    let again = server.turn("s", "whoami");
    assert_eq!((again[0].id, types(&again), &identity(&again)["resumed"]), (1, types(&first), &json!(false)));
}

#[test]
fn sessions_are_pruned_by_count_and_by_age() {
    let mut server = Server::start("service.keep_sessions = 2");
    for session in ["a", "b", "c"] {
        server.turn(session, "say hi");
    }
    server.restart(Signal::SIGTERM);
    eventually("the third newest is pruned", || listed(&server, "") == json!(["c", "b"]));

    server.stop(Signal::SIGTERM);
    let db = rusqlite::Connection::open(server.site.path("home/service/sessions.sqlite")).unwrap();
    let age = "UPDATE sessions SET updated = updated - ? * 86400000000 WHERE id = ?";
    assert_eq!([(31, "b"), (29, "c")].map(|days| db.execute(age, days).unwrap()), [1, 1]);
    server.restart(Signal::SIGTERM);
    eventually("the old one is pruned", || listed(&server, "") == json!(["c"]));
    assert_eq!(db.query_row("SELECT count(*) FROM pieces WHERE session != 'c'", [], |row| row.get(0)), Ok(0));
}

#[test]
fn the_openapi_document_has_every_route_and_event() {
    let server = Server::start("");
    let document = server.get("/openapi.json").expect(200);
    let mut operations = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in ["GET", "POST", "DELETE"] {
            let code = server
                .request(method, &path.replace("{id}", "s").replace("{turn_id}", "t").replace("{path}", "new"), &[], "")
                .body["error"]["code"]
                .clone();
            let served = code != "ROUTE_NOT_FOUND" && code != "METHOD_NOT_ALLOWED";
            assert_eq!(served, item.get(method.to_lowercase()).is_some(), "{method} {path}");
            operations += usize::from(served);
        }
    }
    assert_eq!(operations, 13);
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }

    let variants = document["components"]["schemas"]["Event"]["oneOf"].as_array().unwrap();
    let names: Vec<_> =
        variants.iter().map(|variant| variant["properties"]["type"]["const"].as_str().unwrap()).collect();
    assert_eq!(names.len(), 23);
    let contract = include_str!("../../../../docs/reference/agent-contract.md");
    for name in names {
        assert!(contract.contains(&format!("| `{name}` |")), "the contract's table lacks {name}");
    }
}
