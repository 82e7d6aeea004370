//! What is asked of the network for a plan and for a deploy, by a wallet with no leases.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use purser_core::{MemoryJournal, Policy, spec::AppSpec};
use purser_sandbox::Options;
use serde_json::{Map, json};

use crate::{
    counted::{CountedSandbox, Tally},
    deploy::{BLOCK, deployed, up},
    node::{block_on, clients},
    process::{empty_time, meter},
    report::{Figure, Row, SCALES, Unit},
};

/// Long enough that requests which leave together all arrive before the first is answered.
const LATENCY: Duration = Duration::from_millis(250);
const START: Duration = Duration::from_secs(20);
/// The lease takes one block, and the fourth after that has its acknowledgement.
const BLOCKS: u32 = 5;
const RUNS: u32 = 7;

pub(crate) fn rows() -> Vec<Row> {
    let plans = SCALES.map(plan);
    // Nothing can be planned without asking once.
    let figures = |count: fn(Tally) -> u32| plans.map(|tally| Figure { value: count(tally).into(), floor: 1.0 });
    // The account must be read, the transaction sent and found, the manifest uploaded, and the app seen to run.
    let deploys = SCALES.map(|services| Figure { value: deploy(services).round_trips.into(), floor: 5.0 });
    vec![
        Row::new("Round trips to a plan (1 service)", Unit::Count, figures(|tally| tally.round_trips)).target(2.0),
        Row::new("Requests to a plan", Unit::Count, figures(|tally| tally.requests)).target(12.0),
        Row::new("Round trips in a whole `up --yes`, instant blocks", Unit::Count, deploys).target(8.0),
    ]
}

fn plan(services: u32) -> Tally {
    let counted = CountedSandbox::new(Options::default().latency(LATENCY));
    let client = clients(&counted.sandbox, counted.clone(), Arc::new(MemoryJournal::default()))();
    let service = |number| (format!("web-{number}"), json!({"image": "nginx", "ports": {"80/tcp": {}}}));
    let spec = json!({"size": "docker-nano", "services": Map::from_iter((0..services).map(service))});
    let (name, spec) = (Some("measured".parse().unwrap()), AppSpec::from_value(spec).unwrap());
    block_on(client.plan(name, spec, &Policy::approve(), &Default::default())).unwrap();
    counted.tally()
}

fn deploy(services: u32) -> Tally {
    let (command, _home) = up(services);
    let (counted, ran) = CountedSandbox::serve(Options::default().latency(LATENCY), command, |_, run| meter(run));
    deployed(&ran);
    counted.tally()
}

/// The worst of runs that start at points spread between two blocks.
pub(crate) fn slow_start() -> Vec<Row> {
    let runs = thread::scope(|scope| {
        let start = |services| Vec::from_iter((0..RUNS).map(|run| scope.spawn(move || start_slowly(services, run))));
        SCALES.map(start).map(|runs| Vec::from_iter(runs.into_iter().map(|run| run.join().unwrap())))
    });
    let worst = |place: usize| {
        runs.each_ref().map(|runs| {
            runs.iter().map(|figures| figures[place]).max_by(|one, other| one.value.total_cmp(&other.value)).unwrap()
        })
    };
    vec![
        Row::new("`up`, 6 s blocks and a 20 s start: most requests to the node", Unit::Count, worst(0)).target(45.0),
        Row::new("The same: worst time from the last block to the end", Unit::Milliseconds, worst(1)).target(500.0),
    ]
}

fn start_slowly(services: u32, run: u32) -> [Figure; 2] {
    // So that the sandboxes make their blocks at different moments of the second.
    thread::sleep(Duration::from_millis(430) * run + Duration::from_millis(21) * services);
    let (command, _home) = up(services);
    let options = Options::default().block_time(BLOCK).start_time(START);
    let (counted, ran) = CountedSandbox::serve(options, command, move |counted, command| {
        let start = counted.created_at + Duration::from_millis(710) * run;
        thread::sleep(start.saturating_duration_since(Instant::now()));
        meter(command)
    });
    let late = counted.created_at.elapsed().checked_sub(BLOCK * BLOCKS).expect("the deploy takes five blocks");
    deployed(&ran);
    // The account, the broadcast, and one look for each of the two blocks that matter.
    [Figure { value: counted.tally().requests_to_node.into(), floor: 4.0 }, Figure::of_times(late, empty_time())]
}
