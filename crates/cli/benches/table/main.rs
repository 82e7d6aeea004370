//! Every benchmark, each at two sizes and beside its floor, as one table. Linux only.
//!
//! `cargo bench -p purser-cli [-- PART…]`. `PURSER_BINARY` names another build to measure. A wrong result, such as a
//! lost event, ends the run with a panic; a missed target is only marked.

mod building;
mod counted;
mod deploy;
mod elsewhere;
mod events;
mod journal;
mod mcp;
mod moves;
mod node;
mod past;
mod process;
mod report;
mod round_trips;
mod service;
mod snapshots;
#[path = "../../tests/service/stand_in.rs"]
mod stand_in;
mod starting;

use std::{env, fs, thread};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use report::Row;

type Part = fn() -> Vec<Row>;

const PARTS: [(&str, Part); 17] = [
    ("start", starting::rows),
    ("mcp", mcp::rows),
    ("plan", round_trips::rows),
    ("deploy", deploy::instant),
    ("blocks", deploy::slow_blocks),
    ("waiting", round_trips::slow_start),
    ("past", past::rows),
    ("elsewhere", elsewhere::rows),
    ("journal", journal::rows),
    ("docker", building::with_docker),
    ("podman", building::with_podman),
    ("unchanged", building::unchanged),
    ("snapshots", snapshots::rows),
    ("moves", moves::rows),
    ("throughput", events::throughput),
    ("latency", events::latency),
    ("sessions", events::sessions),
];

fn main() {
    stand_in::take_over_if_asked();
    process::meter_if_asked();
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();

    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {}", names.join(", "));
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!("{} cores, load average {}", thread::available_parallelism().unwrap(), load.split(' ').next().unwrap());

    let mut rows = Vec::new();
    for (name, part) in PARTS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        eprintln!("measuring: {name}");
        rows.extend(part());
    }
    report::print(&rows);
}
