//! The sandbox as clients that share no code with it find it.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

use crate::served::Served;

/// Runs a program against a new sandbox with one-second blocks, and gives its output.
fn run(mut command: Command) -> String {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &["--block-time", "1s"]);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).envs(&served.env);
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}\n{stderr}");
    stdout.into_owned()
}

#[test]
#[ignore = "end-to-end: needs python3 and PURSER_CONFORMANCE_DIR"]
fn it_answers_the_wire_probe_as_the_real_network_did() {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    // A node prints an unknown signer's address as raw bytes, and the probe reads a log only up to a line feed.
    // One run in seven draws such a key, on a real node too, so here its keys come from a seed.
    let seeded = "import os, random; os.urandom = random.Random(1).randbytes; import probe; probe.main()";
    let mut probe = Command::new("python3");
    probe.args(["-B", "-c", seeded]).current_dir(PathBuf::from(folder).join("tools/wire-probe"));
    assert_eq!(run(probe), "131 of 131 cases match\n");
}

#[test]
#[ignore = "end-to-end: needs node and e2e/cosmjs/install.sh"]
fn stock_cosmjs_queries_simulates_broadcasts_and_finds_its_transaction() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let installed = root.join("target/e2e/cosmjs");
    assert!(installed.join("node_modules").is_dir(), "CosmJS is missing: run e2e/cosmjs/install.sh");
    let mut node = Command::new("node");
    node.arg("--input-type=module")
        .current_dir(installed)
        .stdin(File::open(root.join("e2e/cosmjs/client.mjs")).unwrap());
    run(node).trim().parse::<purser_protocol::TxHash>().unwrap();
}
