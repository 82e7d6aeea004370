//! The npm package, installed from its tarball in a project outside the checkout. The tests are in `e2e/js/tests`.

#![cfg(unix)]

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

#[test]
#[ignore = "end-to-end: needs node and e2e/js/install.sh"]
fn the_packed_package_passes_a_strict_tsc_and_runs_in_node_and_in_chromium() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let tarball = root.join("target/e2e/js/purser.tgz");
    assert!(tarball.is_file(), "the package is missing: run e2e/js/install.sh");

    // The project's only dependency is the package. The tests' tools are found one folder up.
    let outside = tempfile::tempdir().unwrap();
    symlink(root.join("target/e2e/js/node_modules"), outside.path().join("node_modules")).unwrap();
    let project = outside.path().join("project");
    fs::create_dir(&project).unwrap();
    fs::write(project.join("package.json"), r#"{"private": true, "type": "module"}"#).unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&project).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", outside.path()).env("PURSER_BINARY", env!("CARGO_BIN_EXE_purser"));
        command.env("PURSER_CHROMIUM_LAUNCHER", root.join("e2e/browser/chromium.mjs"));
        command
    };
    let sources = ["js/examples", "e2e/js/tests", "e2e/js/tsconfig.json"].map(|path| root.join(path));
    run(command("cp").arg("-R").args(sources).arg("."));
    run(command("npm").args(["install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"]).arg(tarball));
    run(command("node").arg("../node_modules/typescript/bin/tsc"));

    let files = fs::read_dir(project.join("tests")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with(".test.js")).collect();
    assert!(!files.is_empty());
    let flags = ["--test", "--test-reporter=spec", "--test-concurrency=2", "--test-timeout=900000"];
    println!("{}", run(command("node").args(flags).args(files)));
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}\n{stderr}");
    stdout.into_owned()
}
