//! `purser mcp`, as clients of each revision find it.

pub(crate) mod client;
mod consent;
mod files;
mod interruptions;
mod lines;
mod operations;
mod secrets;
mod settings;
mod tools;
mod upstream;
mod waiting;

use std::{env, path::Path, process::Command};

#[test]
#[ignore = "end-to-end: needs node, e2e/mcp/install.sh and PURSER_CONFORMANCE_DIR"]
fn the_official_sdks_run_every_flow_within_the_typescript_servers_schemas() {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    assert!(root.join("target/e2e/mcp/node_modules").is_dir(), "the SDKs are missing: run e2e/mcp/install.sh");
    let mut node = Command::new("node");
    node.arg(root.join("e2e/mcp/clients.mjs")).arg(env!("CARGO_BIN_EXE_purser"));
    let output = node.arg(Path::new(&folder).join("cases/mcp-tool-schemas.json")).output().expect("cannot run node");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}\n{stderr}");
}
