//! A whole data folder, as the first release left it when it was killed.
//!
//! That release's binary made `first-release` on the sandbox, with its clock set to 1 January 2025. It deployed and
//! updated `blog` and gave it a domain, deployed and closed `gone`, and ran the watch under limits. Its service
//! deployed `wiki` in the session `deployed`, and was killed while the session `asking` waited for an approval. Then
//! `up` was killed twice: once `shop`'s manifest was uploaded, and once `late`'s transaction was signed. The credit
//! lasts until 2039.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    client::{ending, only, types},
    server::Site,
};

#[test]
fn its_interrupted_deploys_are_finished_and_nothing_is_paid_twice() {
    let site = first_release();
    let outcomes = |command| column(&run(&site, command), "outcome");
    assert_eq!(outcomes("history"), json!(["done", "done", "done", "done", "done", "done", "done", null, null]));
    let before = site.books();

    assert_eq!(outcomes("resume"), json!(["done", "dropped"]));
    assert_eq!(run(&site, "resume"), json!([]));
    let apps = run(&site, "ls --all");
    assert_eq!(column(&apps, "name"), json!(["blog", "gone", "wiki", "shop"]));
    assert_eq!(apps[0]["services"][0]["domain"], "www.example.com");
    for app in ["blog", "wiki", "shop"] {
        assert_eq!(run(&site, &format!("up {app}.yaml"))["action"], "unchanged");
    }
    run(&site, "watch --once");
    assert_eq!(site.books(), before);

    assert_eq!(run(&site, "up late.yaml --yes")["action"], "created");
    assert_eq!(site.books().counts(), (before.counts().0 + 1, 5));
}

#[test]
fn its_app_with_data_is_updated_in_place() {
    let site = first_release();
    let file = site.path("work/blog.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("    ports:", "    environment: {A: b}\n    ports:"))
        .unwrap();
    assert_eq!(run(&site, "up blog.yaml --yes")["action"], "updated");
    let blog = &site.sandbox().ledger().unwrap().leases[0];
    assert!(blog.is_alive() && blog.holds_data() && blog.losses.is_empty(), "{blog:#?}");
}

#[test]
fn its_sessions_are_replayed_and_take_new_turns() {
    let server = first_release().serve();
    let deployed: Vec<_> = server.resume("deployed", 0).collect();
    assert_eq!((deployed.len(), &only(&deployed, "job_finished")["status"]), (15, &json!("succeeded")));
    let asking: Vec<_> = server.resume("asking", 0).collect();
    assert!(types(&asking).contains("input_request input_request_expired"), "{asking:#?}");
    assert_eq!(ending(&asking), "interrupted: crash");

    let turn = json!({"session_id": "asking", "agent": "manifest", "prompt": "ls", "cwd": server.site.path("work")});
    let last = server.execute(turn).last().unwrap();
    assert!(last["result"].as_str().unwrap().contains("https://wiki-"), "{last:?}");
}

fn first_release() -> Site {
    let site = Site::new("");
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/service/stored/first-release");
    for folder in ["work", "home", "home/manifests", "home/sandbox", "home/service"] {
        fs::create_dir_all(site.path(folder)).unwrap();
        for entry in fs::read_dir(stored.join(folder)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), site.path(folder).join(entry.file_name())).unwrap();
            }
        }
    }
    site
}

#[track_caller]
fn run(site: &Site, command: &str) -> Value {
    let output = site.purser().args(command.split(' ')).arg("--json").output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}
