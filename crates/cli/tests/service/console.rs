//! The console's files, and the scenarios in `e2e/browser` that use it in Chromium.

use std::{fs, path::Path, process::Command};

use crate::server::{Site, program, project_file, stand_in};

const TOKEN: (&str, &str) = ("PURSER_SERVICE_TOKEN", "s3cret");

#[test]
fn every_file_is_served_without_the_token_and_under_the_policy() {
    let server = Site::new("").variable(TOKEN.0, TOKEN.1).serve();
    let client = ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build());
    let check = |route: &str, file: &Path, media_type: &str| {
        let mut response = client.get(format!("{}{route}", server.url)).call().expect(route);
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert!(header("content-type").starts_with(media_type), "{route}");
        let policy = header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"), "{policy}");
        assert!(!policy.contains("unsafe"), "{policy}");
        let served = response.body_mut().read_to_string().unwrap();
        assert!(served.contains(&fs::read_to_string(file).unwrap()), "{}", file.display());
    };

    let root = project_file("crates/console/page", "restore it");
    let mut paths = vec![root.clone()];
    while let Some(path) = paths.pop() {
        let route = format!("/console/{}", path.strip_prefix(&root).unwrap().display());
        match path.extension().and_then(|it| it.to_str()) {
            _ if path.is_dir() => paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path())),
            Some("html") => check("/", &path, "text/html"),
            Some("js") => check(&route, &path, "text/javascript"),
            Some("css") => check("/console/styles.css", &path, "text/css"),
            Some("svg") => check(&route, &path, "image/svg+xml"),
            _ => drop(server.get(&route).refused(401, "UNAUTHORIZED")),
        }
    }
}

#[test]
fn the_console_is_closed_to_other_sites_and_opens_no_other_route() {
    let server = Site::new("").variable(TOKEN.0, TOKEN.1).serve();
    for header in [("host", "page.example"), ("origin", "https://page.example"), ("sec-fetch-site", "cross-site")] {
        server.request("GET", "/", &[header], "").refused(403, "FORBIDDEN");
    }
    server.get("/console/../sessions").refused(401, "UNAUTHORIZED");
    server.request("POST", "/", &[], "").refused(405, "METHOD_NOT_ALLOWED");
}

#[test]
#[ignore = "end-to-end: needs node and e2e/browser/install.sh"]
fn chromium_drives_the_console() {
    run_in_chromium("console.test.mjs", &[]);
}

#[test]
#[ignore = "end-to-end: needs node and e2e/browser/install.sh"]
fn chromium_drives_the_chat() {
    run_in_chromium("chat.test.mjs", &[]);
}

#[test]
#[ignore = "end-to-end: needs node and e2e/browser/install.sh"]
fn chromium_looks_after_apps() {
    run_in_chromium("apps.test.mjs", &[]);
}

/// Runs one file of scenarios from `e2e/browser`.
pub(crate) fn run_in_chromium(file: &str, variables: &[(&str, &str)]) {
    project_file("target/e2e/browser/chromium", "run e2e/browser/install.sh");
    let output = Command::new(program("node"))
        .args(["--test-reporter=spec", file])
        .current_dir(project_file("e2e/browser", "restore it"))
        .env("PURSER_BINARY", env!("CARGO_BIN_EXE_purser"))
        .env("STAND_IN_CONFIG", stand_in("one", "normal") + &stand_in("two", "normal"))
        .env("RICH_STAND_IN_CONFIG", stand_in("rich", "rich"))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{report}{errors}");
}
