//! `purser conform`, against our service, the Python example and broken copies of it.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    common::Helper,
    server::{Server, Site, program, project_file},
};

const SCRIPTS: [&str; 6] = ["--prompt", "say ready", "--slow-prompt", "pace 100000 50", "--asking-prompt", "run"];

/// The exit status, and what was printed.
fn conform(site: &Site, url: &str, arguments: &[&str]) -> (i32, Value) {
    let output = site.purser().args(["conform", url, "--json"]).args(arguments).output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn checks(report: &Value, verdict: &str) -> Vec<String> {
    let all = report["checks"].as_array().unwrap();
    let found = all.iter().filter(|check| check["verdict"] == verdict);
    found.map(|check| format!("{} {}", check["route"].as_str().unwrap(), check["rule"].as_str().unwrap())).collect()
}

pub(crate) fn check_passes(url: &str, arguments: &[&str]) {
    let (status, report) = conform(&Site::new(""), url, arguments);
    assert!(status == 0 && checks(&report, "skipped").is_empty(), "{report:#}");
    assert!(checks(&report, "passed").len() >= 20);
}

#[test]
fn our_service_passes_and_is_left_clean() {
    let server = Server::start("");
    check_passes(&server.url, &SCRIPTS);
    assert_eq!(server.get("/sessions").expect(200)["sessions"], json!([]));
}

#[test]
fn what_could_not_be_tried_is_skipped_and_not_passed() {
    let server = Server::start("");
    let quick = ["--prompt", "say ready", "--slow-prompt", "pace 100000 50", "--asking-prompt", "say no"];
    let (status, report) = conform(&server.site, &server.url, &quick);
    assert_eq!(status, 0);
    let skipped = checks(&report, "skipped");
    assert!(!skipped.is_empty() && skipped.iter().all(|check| check.contains("request")), "{skipped:#?}");
}

#[test]
fn the_token_is_sent_and_its_absence_fails() {
    let server = Site::with_stand_in("").variable("PURSER_SERVICE_TOKEN", "s3cret").serve();
    assert_eq!(conform(&server.site, &server.url, &SCRIPTS).0, 0);
    let (status, report) = conform(&Site::new(""), &server.url, &SCRIPTS);
    assert!(status == 1 && report.to_string().contains("401"), "{report:#}");
}

#[test]
fn a_silent_server_fails_and_a_bad_url_is_refused() {
    let (site, silent) = (Site::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let (status, report) = conform(&site, &format!("http://{}", silent.local_addr().unwrap()), &["--timeout", "1"]);
    assert!(status == 1 && report.to_string().contains("within 1 s"), "{report:#}");
    assert_eq!(conform(&site, "ftp://127.0.0.1", &[]).0, 2);
}

fn example(name: &str) -> PathBuf {
    project_file(&format!("examples/agent-service/{name}"), "check out the examples")
}

fn serve_python(script: &Path) -> (Helper, String) {
    Helper::announced(Command::new(program("python3")).arg("-B").arg(script).env("MANIFOLDONE_AGENT_SERVICE_PORT", "0"))
}

#[test]
#[ignore = "end-to-end: needs python3"]
fn the_python_example_passes() {
    let (_service, url) = serve_python(&example("service.py"));
    check_passes(&url, &[]);
}

#[test]
#[ignore = "end-to-end: needs python3"]
fn the_broken_example_fails_for_its_two_faults_and_no_other() {
    let (_service, url) = serve_python(&example("broken.py"));
    let (status, report) = conform(&Site::new(""), &url, &[]);
    let expected = [
        "GET /capabilities answers 403 to a web page",
        "POST /execute answers 403 for a foreign Origin",
        "POST /execute answers 403 for Origin: null",
        "POST /execute answers 403 for a foreign Host",
        "POST /execute answers 403 for a foreign Host with a matching Origin",
        "GET /sessions/:id/stream answers 403 to a web page",
        "GET /sessions/:id/stream resumes after Last-Event-ID",
        "POST /sessions/:id/respond answers 403 to a web page",
        "GET /sessions/:id answers 403 to a web page",
        "POST /sessions/:id/interrupt answers 403 to a web page",
    ];
    assert_eq!(checks(&report, "failed"), expected);
    assert_eq!(status, 1);
}

#[test]
#[ignore = "end-to-end: needs python3"]
fn each_broken_copy_of_the_example_fails_where_it_is_broken() {
    let source = fs::read_to_string(example("service.py")).unwrap();
    for (sound, broken, failure) in [
        ("\"version\": \"1.0\"", "\"release\": \"1.0\"", "GET /capabilities"),
        ("self.stream(session, int(after))", "self.stream(session, 0)", "resumes after Last-Event-ID"),
        ("id: {sent}", "id: {sent * 2}", "numbers events"),
        ("self.emit(\"thread_end\", status=status)", "pass", "order"),
        ("if session.status == \"running\":", "if False:", "409 during a turn"),
        ("session.interrupted = True", "pass", "ends the turn as interrupted"),
        ("session.decisions[request_id] = decision", "pass", "ends a turn that had a request"),
        (
            "self.emit(\"thread_end\"",
            "self.emit(\"pre_tool_use\", tool_use_id=\"t\", tool_name=\"x\"); self.emit(\"thread_end\"",
            "nothing left open",
        ),
        ("self.check_source()", "self.path == \"/execute\" and self.check_source()", "403 to a web page"),
        ("del session.pending[request_id]", "pass", "second answer"),
        ("\"status\": self.status", "\"status\": \"running\"", "GET /sessions/:id reports"),
        ("origin not in (None, f\"http://{host}\")", "False", "foreign Origin"),
        ("host.partition(\":\")[0] not in LOOPBACK", "False", "foreign Host"),
        ("self.headers.get_content_type() != \"application/json\"", "False", "text/plain"),
    ] {
        let site = Site::new("");
        assert!(source.contains(sound), "the example no longer has {sound}");
        fs::write(site.path("work/service.py"), source.replace(sound, broken)).unwrap();
        let (_service, url) = serve_python(&site.path("work/service.py"));
        let (status, report) = conform(&site, &url, &["--timeout", "3"]);
        let failed = checks(&report, "failed");
        assert!(status == 1 && failed.iter().any(|check| check.contains(failure)), "{broken}: {failed:#?}");
    }
}
