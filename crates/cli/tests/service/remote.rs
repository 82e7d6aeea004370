//! The commands of remote access, and the scenarios in `e2e/remote`, which run them in three network namespaces.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    client::Client,
    common::Helper,
    real_agents::world::{isolated, python},
    server::{Site, program, project_file, stand_in},
};

fn start(site: &Site, arguments: &[&str]) -> (Helper, Value) {
    let (helper, line) = Helper::announced(site.purser().args(arguments).args(["--port", "0", "--json"]));
    (helper, line.parse().unwrap())
}

/// The exit status, and all that was printed.
fn run(site: &Site, arguments: &[&str]) -> (i32, String) {
    let output = site.purser().args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_computer_pairs_runs_a_turn_and_is_revoked() {
    let (machine, computer) = (Site::with_stand_in(""), Site::new(""));
    let (_relay, relay) = start(&Site::new(""), &["relay"]);
    let (_service, service) = start(&machine, &["serve", "--relay", relay["url"].as_str().unwrap()]);
    let link = service["pair_link"].as_str().unwrap();
    let (_connect, hello) = start(&computer, &["connect", link, "--name", "lap\u{1b}top"]);
    let port = Client::new(hello["url"].as_str().unwrap());
    port.post("/execute", json!({"session_id": "s", "agent": "one", "prompt": "say hi"})).expect(202);
    assert_eq!(port.resume("s", 0).last().unwrap()["result"], "hi");
    port.request("GET", "/roster", &[("origin", "https://page.example")], "").refused(403, "FORBIDDEN");

    let (_, table) = run(&machine, &["devices"]);
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((row[1], row[row.len() - 1]), ("approve", "laptop"), "{table}");
    assert_eq!(run(&machine, &["devices", "revoke", row[0]]).0, 0);
    port.get("/capabilities").refused(403, "DEVICE_REVOKED");
    assert_eq!(run(&machine, &["devices", "revoke", row[0]]).0, 2);
}

#[test]
fn mistakes_are_explained_and_no_link_is_repeated() {
    let site = Site::new("");
    let adapter = "adapter --relay http://127.0.0.1:1 --service";
    for (line, explanation) in [
        ("connect".to_owned(), "not paired"),
        ("connect purser:#pair=1.s3cret".to_owned(), "cut short"),
        ("serve --pair drive".to_owned(), "--relay"),
        ("serve --relay relay.example.com".to_owned(), "https://relay.example.com"),
        ("serve --port 0 --relay http://127.0.0.1:1 --pair approve".to_owned(), "not written to a log"),
        (format!("{adapter} http://service.invalid"), "on this machine"),
        (format!("{adapter} http://127.0.0.1:1 --pair approve"), "PURSER_APPROVAL_KEY"),
        (format!("{adapter} http://127.0.0.1:1 --console http://console.invalid"), "https"),
    ] {
        let (status, said) = run(&site, &line.split(' ').collect::<Vec<_>>());
        assert!(status == 2 && said.contains(explanation) && !said.contains("s3cret"), "{line}: {said}");
    }
}

#[test]
fn a_damaged_device_is_named_and_stops_no_command() {
    let site = Site::new("");
    fs::create_dir_all(site.path("home/remote/devices")).unwrap();
    fs::write(site.path("home/remote/devices/0123456789abcdef.json"), "").unwrap();
    let (status, said) = run(&site, &["devices"]);
    assert!(status == 0 && said.contains("0123456789abcdef.json") && said.contains("is damaged"), "{said}");
    let (_relay, relay) = start(&Site::new(""), &["relay"]);
    let (_service, service) = start(&site, &["serve", "--relay", relay["url"].as_str().unwrap()]);
    assert!(service["pair_link"].is_string());
    assert_eq!(run(&site, &["devices", "revoke", "0123456789abcdef"]).0, 0);
    assert!(!run(&site, &["devices"]).1.contains("damaged"));
}

#[test]
fn the_relays_token_needs_https_beyond_loopback() {
    let (_relay, relay) = start(&Site::new(""), &["relay"]);
    let url = relay["url"].as_str().unwrap().replace("127.0.0.1", "0.0.0.0");
    let site = Site::new("").variable("PURSER_RELAY_TOKEN", "s3cret");
    let (status, said) = run(&site, &["serve", "--port", "0", "--relay", &url]);
    assert!(status == 2 && said.contains("in clear") && !said.contains("s3cret"), "{said}");
}

#[test]
fn an_export_replaces_an_earlier_one_and_no_other_site() {
    let site = Site::new("");
    let page = site.path("work/site/index.html");
    for _ in 0..2 {
        assert_eq!(run(&site, &["console", "export", "site"]).0, 0);
    }
    assert!(fs::read_to_string(&page).unwrap().contains("Content-Security-Policy"));
    fs::write(&page, "my blog").unwrap();
    assert_eq!(run(&site, &["console", "export", "site"]).0, 2);
    assert_eq!(fs::read_to_string(&page).unwrap(), "my blog");
}

fn scenarios(file: &str) {
    isolated(|| {
        let output = Command::new(program("node"))
            .args(["--test-reporter=spec", file])
            .current_dir(project_file("e2e/remote", "restore it"))
            .env("PURSER_BINARY", env!("CARGO_BIN_EXE_purser"))
            .env("PYTHON", python().get_program())
            .env("STAND_IN_CONFIG", stand_in("nightingale", "normal"))
            .output()
            .unwrap();
        let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{report}{errors}");
    });
}

#[test]
#[ignore = "end-to-end: needs node, python3 and network namespaces"]
fn the_contract_holds_through_connect() {
    scenarios("contract.test.mjs");
}

#[test]
#[ignore = "end-to-end: needs e2e/remote/install.sh and network namespaces"]
fn nothing_hostile_gets_through() {
    project_file("target/e2e/remote/node_modules/ws", "run e2e/remote/install.sh");
    scenarios("hostile.test.mjs");
}

#[test]
#[ignore = "end-to-end: needs e2e/nginx/install.sh, openssl and network namespaces"]
fn outages_lose_nothing() {
    project_file("target/e2e/nginx/sbin/nginx", "run e2e/nginx/install.sh");
    scenarios("outages.test.mjs");
}

#[test]
#[ignore = "end-to-end: needs e2e/browser/install.sh, e2e/agents/install.sh and network namespaces"]
fn a_phone_uses_the_exported_console() {
    scenarios("phone.test.mjs");
}
