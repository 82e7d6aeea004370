//! Runs the npm package's tests, which are in `e2e/js/tests`.

#![cfg(unix)]

use std::fs;

use crate::npm_project::{Project, run};

#[test]
#[ignore = "end-to-end: needs node, e2e/js/install.sh and e2e/containers/install.sh"]
fn the_packed_package_passes_a_strict_tsc_and_runs_in_node_and_in_chromium() {
    let project = Project::install();
    let files = fs::read_dir(project.folder().join("tests")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with(".test.js")).collect();
    assert!(!files.is_empty());
    let flags = ["--test", "--test-reporter=spec", "--test-concurrency=2", "--test-timeout=900000"];
    println!("{}", run(project.command("node").args(flags).args(files)));
}
