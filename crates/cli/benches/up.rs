//! How long a whole `purser up --yes` takes, and how much memory. Linux only.
//!
//! `cargo bench -p purser-cli --bench up`.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use nix::sys::resource::{UsageWho, getrusage};
use purser_native::SystemClock;
use purser_sandbox::{Options, Sandbox};
use serde_json::Value;
use tempfile::TempDir;

const RUNS: usize = 21;
const BLOCK: Duration = Duration::from_secs(6);

type Variables = BTreeMap<String, String>;

fn main() {
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!("{} cores, load average {}", thread::available_parallelism().unwrap(), load.split(' ').next().unwrap());

    report("embedded sandbox, first run", (0..RUNS).map(|run| up(&Variables::new(), run)));
    let nodes: Vec<_> = (0..RUNS).map(|_| Node::start(Duration::ZERO)).collect();
    report("served sandbox, a wallet with no apps", nodes.iter().map(|node| up(&node.variables, 0)));
    report("served sandbox, 1 to 21 apps from elsewhere", (1..=RUNS).map(|run| up(&nodes[0].variables, run)));
    // Only children that have ended count, so the servers do not.
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
    println!("peak resident memory of any run: {:.1} MiB", peak as f64 / 1024.0);
    drop(nodes);

    let slow = Node::start(BLOCK);
    report("6 s blocks, beyond the two blocks needed", (0..11).map(|run| beyond_two_blocks(&slow, run)));
}

/// From starting the process, with a new data folder, to its exit.
fn up(variables: &Variables, run: usize) -> Duration {
    let home = tempfile::tempdir().unwrap();
    let spec = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hello.json");
    let start = Instant::now();
    let output = purser(&home).envs(variables).args(["up", spec, "--yes", "--name", &format!("app-{run}")]).output();
    let (time, output) = (start.elapsed(), output.unwrap());
    assert!(output.status.success() && output.stdout.starts_with(b"https://"), "{output:?}");
    time
}

/// One block creates the lease and the next has the provider's acknowledgement. A missed block counts in full.
fn beyond_two_blocks(node: &Node, run: usize) -> Duration {
    let height = || node.sandbox.ledger().unwrap().height;
    let (before, mut block) = (height(), Instant::now());
    // The last moment at which the block was not yet there, so that the error is against us.
    loop {
        let now = Instant::now();
        if height() > before {
            break;
        }
        block = now;
        thread::sleep(Duration::from_millis(2));
    }
    thread::sleep(Duration::from_millis(530) * run as u32);
    let needed = 2 * BLOCK - block.elapsed();
    up(&node.variables, run).checked_sub(needed).expect("a deploy takes two blocks")
}

fn report(what: &str, times: impl Iterator<Item = Duration>) {
    let mut times: Vec<_> = times.map(|time| time.as_millis()).collect();
    times.sort_unstable();
    let (runs, median, worst) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    println!("{what}: median {median} ms, worst {worst} ms, of {runs} runs");
}

fn purser(home: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.env_clear().env("HOME", home.path()).env("PURSER_HOME", home.path());
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    command
}

struct Node {
    child: Child,
    variables: Variables,
    sandbox: Sandbox,
    _home: TempDir,
}

impl Node {
    fn start(block_time: Duration) -> Self {
        let (home, interval) = (tempfile::tempdir().unwrap(), format!("{}ms", block_time.as_millis()));
        let mut command = purser(&home);
        command.args(["sandbox", "serve", "--json", "--port", "0", "--block-time", &interval]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let variables = serde_json::from_value(serde_json::from_str::<Value>(&line).unwrap()["env"].take()).unwrap();
        let options = Options::default().block_time(block_time);
        let sandbox = Sandbox::open(home.path().join("sandbox"), Arc::new(SystemClock), options).unwrap();
        Self { child, variables, sandbox, _home: home }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
