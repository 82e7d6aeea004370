//! How soon `purser mcp` answers `initialize`, and in how much memory, with an encrypted keyfile. Linux only.
//!
//! `cargo bench -p purser-cli --bench mcp`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use purser_native::{Keyfile, generate_mnemonic};
use serde_json::{Value, json};

const RUNS: usize = 101;
const PASSWORD: &str = "a password to measure with";

struct Sample {
    initialized: Duration,
    listed: Duration,
    peak_kib: u32,
}

fn main() {
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!("{} cores, load average {}", thread::available_parallelism().unwrap(), load.split(' ').next().unwrap());
    let home = tempfile::tempdir().unwrap();
    Keyfile::create(
        home.path().join(".manifest/key.json"),
        &generate_mnemonic().unwrap(),
        &PASSWORD.into(),
        "manifest",
    )
    .unwrap();

    let samples: Vec<_> = (0..RUNS).map(|_| sample(home.path())).collect();
    report("start to the answer to initialize (target 10 ms)", samples.iter().map(|sample| sample.initialized));
    report("start to the list of tools", samples.iter().map(|sample| sample.listed));
    let peak = samples.iter().map(|sample| sample.peak_kib).max().unwrap();
    println!("peak resident memory of any run, tools listed (target 15 MiB): {:.1} MiB", f64::from(peak) / 1024.0);
}

fn sample(home: &Path) -> Sample {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.arg("mcp").current_dir(home).env_clear().env("HOME", home).env("PURSER_HOME", home);
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    // No tool is called, so nothing is sent to this address.
    command.env("COSMOS_CHAIN_ID", "measured").env("COSMOS_RPC_URL", "http://127.0.0.1:26657");
    command.env("MANIFEST_KEY_PASSWORD", PASSWORD).stdin(Stdio::piped()).stdout(Stdio::piped());
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string();
    let list = [
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}).to_string(),
    ];

    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut exchange = |request: &str, key: &str| {
        input.write_all(format!("{request}\n").as_bytes()).unwrap();
        let (line, time) = (lines.next().unwrap().unwrap(), start.elapsed());
        assert!(serde_json::from_str::<Value>(&line).unwrap()["result"].get(key).is_some(), "{line}");
        time
    };
    let (initialized, listed) = (exchange(&initialize, "serverInfo"), exchange(&list.join("\n"), "tools"));
    // A child's `ru_maxrss` would count this process too, which has just stretched a password.
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    drop(input);
    assert!(child.wait().unwrap().success());
    Sample { initialized, listed, peak_kib: peak.unwrap() }
}

fn report(what: &str, times: impl Iterator<Item = Duration>) {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    println!("{what}: median {:.1?}, worst {:.1?}, of {RUNS} runs", times[RUNS / 2], times[RUNS - 1]);
}
