//! Settings, and the ways in which a start can fail.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use nix::sys::signal::Signal;

use crate::{
    client::{Client, ending, order},
    common::Helper,
    server::{Server, Site},
};

#[track_caller]
fn check_failure(site: &Site, port: &str, status: i32, words: &str) {
    let output = site.purser().args(["serve", "--port", port]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && message.contains(words), "{}: {message}", output.status);
}

#[test]
fn the_port_comes_from_the_environment() {
    let site = Site::new("").variable("MANIFOLDONE_AGENT_SERVICE_PORT", "0");
    let (_service, url) = Helper::announced(site.purser().arg("serve"));
    assert!(url.starts_with("http://127.0.0.1:") && !url.ends_with(":8790"), "{url}");
    Client::new(&url).get("/capabilities").expect(200);
}

#[test]
fn the_settings_of_other_commands_are_ignored_and_no_wallet_is_needed() {
    let config =
        "\u{feff}network = 'mainnet'\r\nkey_file = '~/absent.json'\r\n\r\n[service]\r\nmax_body_bytes = 99\r\n";
    let server = Site::with_stand_in(config).variable("COSMOS_MNEMONIC", "not a mnemonic").serve();
    assert_eq!(ending(&server.turn("s", "say hi")), "completed");
    server.post("/execute", order("s", &"x".repeat(99))).refused(413, "BODY_TOO_LARGE");
}

#[test]
fn bad_settings_are_named() {
    check_failure(&Site::new("[agent.mine]\ncommand = [\"prog\"]"), "0", 2, "did you mean `agents`?");
    check_failure(&Site::new("[Service]\nidle_seconds = 5"), "0", 2, "did you mean `service`?");
    check_failure(&Site::new("[agents.mine]"), "0", 2, "[agents.mine] needs a program");
    check_failure(
        &Site::new("[agents.mine]\ncommand = \"prog --acp\""),
        "0",
        2,
        "config.toml:2: this value must be a list",
    );
    check_failure(&Site::new("[agents.mine]\ncomand = [\"prog\"]"), "0", 2, "unknown field `comand`");
    check_failure(&Site::new("[agents.\"a b\"]"), "0", 2, "an agent kind must be");
    check_failure(&Site::new("service.idle_seconds = 0"), "0", 2, "config.toml:1");
    check_failure(&Site::new("").variable("MANIFOLDONE_MAX_CONCURRENT_THREADS", "0"), "0", 2, "above 0");
    check_failure(&Site::new("").variable("PURSER_SERVICE_TOKEN", ""), "0", 2, "not empty");
}

#[test]
fn a_taken_port_or_folder_is_reported() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    check_failure(&Site::new(""), &taken.local_addr().unwrap().port().to_string(), 1, "choose another port");

    let server = Server::start("");
    let mut stream = server.begin("s", "run");
    let request = stream.until("input_request");
    check_failure(&server.site, "0", 1, "another Agent Service is using");
    server.decide(&request, "allow").expect(200);
    assert_eq!(stream.until("complete")["status"], "completed");
}

#[test]
fn the_log_is_private_and_a_newer_or_damaged_one_is_left_alone() {
    let mut server = Server::start("");
    server.stop(Signal::SIGTERM);
    assert_eq!(fs::metadata(server.site.path("home/service")).unwrap().permissions().mode() & 0o777, 0o700);

    let path = server.site.path("home/service/sessions.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 1000).unwrap();
    check_failure(&server.site, "0", 1, "needs a newer version");
    fs::write(&path, "not a database, but someone's data").unwrap();
    check_failure(&server.site, "0", 1, "cannot keep sessions in");
    assert_eq!(fs::read_to_string(&path).unwrap(), "not a database, but someone's data");
}

#[test]
fn an_agents_program_may_be_in_the_home_folder() {
    let site = Site::new("[agents.mine]\ncommand = ['~/my programs/sleep']");
    let home = site.path("").to_string_lossy().into_owned();
    let kinds = site.variable("HOME", &home).serve().settled_capabilities();
    assert!(kinds.iter().any(|agent| agent["kind"] == "mine"), "{kinds:?}");
}
