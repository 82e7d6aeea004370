//! A real agent's turn beside another user, a flood, a reader that half-closes and a full disk.

use std::{fs, io::Read, os::unix::process::CommandExt, process::Command};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::world::{World, isolated, python};
use crate::{
    client::{Client, ending, text},
    common::Helper,
    server::{Server, Site, project_file},
};

const NOBODY: u32 = 65534;

for_kinds! {
    a_turn_among_bad_neighbours: claude codex gemini;
}

/// The status that the user `nobody` gets. Becoming that user takes root.
fn status_for_nobody(server: &Server, path: &str, token: &str, body: &Value) -> String {
    let script =
        r#"exec 3<>"/dev/tcp/${1%:*}/${1#*:}"; printf %s "$2" >&3; read -r _ status _ <&3; printf %s "$status""#;
    let (method, body) = if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json");
    let request = format!("{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let mut bash = Command::new("bash");
    bash.args(["-c", script, "client", server.address(), &request]).uid(NOBODY).gid(NOBODY).current_dir("/");
    String::from_utf8(bash.output().expect("this test must run as root").stdout).unwrap()
}

fn a_turn_among_bad_neighbours(world: &mut World) {
    // In isolation, this mount ends with the test.
    world.server.stop(Signal::SIGTERM);
    let disk = world.server.site.path("home/service");
    assert!(
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "none"]).arg(&disk).status().unwrap().success()
    );
    world.server.restart(Signal::SIGTERM);
    let order =
        |prompt| json!({"session_id": "s", "agent": world.kind, "prompt": prompt, "permission_mode": "allow_all"});
    let server = &world.server;

    assert_eq!(status_for_nobody(server, "/execute", "guess", &order("mock:shell")), "403");
    assert_eq!(server.get("/sessions").expect(200)["sessions"], json!([]));

    server.settled_capabilities();
    let response = server.send_and_half_close("POST /execute", &order("mock:text").to_string())();
    assert!(response.contains(r#""result":"Hello from the mock.""#), "{response}");

    server.begin("loud", "say now; babble").until("text_delta");
    assert_eq!(text(&world.turn("mock:recall")), "Seen: text,recall");
    assert_eq!(server.interrupt("loud").expect(200)["status"], "interrupted");

    let mut stream = world.begin("mock:slow", json!({}));
    let before = stream.until("text_delta").id;
    assert!(fs::write(disk.join("filler"), vec![0; 8 << 20]).is_err());
    assert!(stream.0.read_to_end(&mut Vec::new()).is_err());
    assert_eq!(server.get("/sessions").expect(200)["sessions"][0]["status"], "interrupted");
    fs::remove_file(disk.join("filler")).unwrap();
    assert_eq!(ending(&server.resume("s", before).collect::<Vec<_>>()), "interrupted: crash");
    assert_eq!(ending(&world.turn("mock:text")), "completed");
    assert!(Command::new("umount").arg("--lazy").arg(&disk).status().unwrap().success());
}

#[test]
#[ignore = "end-to-end: needs root, e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn another_user_gets_in_only_with_the_token() {
    isolated(|| {
        let server = Server::start("");
        for path in ["/capabilities", "/sessions", "/sessions/s/stream", "/", "/nowhere"] {
            assert_eq!(status_for_nobody(&server, path, "guess", &Value::Null), "403", "{path}");
        }
        assert_eq!(status_for_nobody(&server, "/mcp", "guess", &json!({})), "401");

        let server = Site::new("").variable("PURSER_SERVICE_TOKEN", "s3cret").serve();
        let statuses = ["guess", "s3cret"].map(|token| status_for_nobody(&server, "/sessions", token, &Value::Null));
        assert_eq!(statuses, ["401", "200"]);
    });
}

#[test]
#[ignore = "end-to-end: needs e2e/agents/install.sh, python3 and PURSER_CONFORMANCE_DIR"]
fn a_token_is_made_where_the_owner_cannot_be_told() {
    isolated(|| {
        let (site, mut command) = (Site::new(""), python());
        command.arg(project_file("e2e/agents/without_netlink.py", "restore it")).env("PURSER_HOME", site.path("home"));
        command.env("PATH", "").args([env!("CARGO_BIN_EXE_purser"), "serve", "--port", "0", "--json"]);
        let (_service, hello) = Helper::announced(&mut command);
        let hello: Value = hello.parse().unwrap();
        let client = Client::new(hello["url"].as_str().unwrap());
        client.get("/sessions").refused(401, "UNAUTHORIZED");
        let authorization = format!("Bearer {}", hello["token"].as_str().unwrap());
        client.request("GET", "/sessions", &[("authorization", &authorization)], "").expect(200);
    });
}
