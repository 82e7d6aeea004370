//! A whole `purser up --yes`, from spawn to exit, with a new data folder.

use std::{
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use purser_core::{MemoryJournal, Options, Policy};
use tempfile::TempDir;

use crate::{
    node::{Node, block_on, clients, write_app},
    past::one_image,
    process::{Metered, empty_memory, meter, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
};

const RUNS: usize = 21;
pub(crate) const BLOCK: Duration = Duration::from_secs(6);
const OTHER_APPS: u32 = 2;
/// What a provider allows a wallet: so many requests at once, and then one in each such time.
pub(crate) const BURST: u32 = 10;
pub(crate) const REFILL: Duration = Duration::from_millis(200);

pub(crate) fn up(services: u32) -> (Command, TempDir) {
    let home = new_home();
    let mut command = purser(home.path());
    command.arg("up").arg(write_app(home.path(), services)).arg("--yes");
    (command, home)
}

pub(crate) fn deployed(ran: &Metered) -> Duration {
    assert!(ran.stdout.contains("https://"), "{}", ran.stdout);
    ran.time
}

pub(crate) fn instant() -> Vec<Row> {
    let mut peaks = [0.0_f64; 2];
    let [served, embedded] = [false, true].map(|is_embedded| {
        [0, 1].map(|size| {
            Figure::median(RUNS, || {
                let (mut ran, floor) = Node::start(Duration::ZERO).meter(&mut up(SCALES[size]).0);
                if is_embedded {
                    ran = meter(&up(SCALES[size]).0);
                }
                peaks[size] = peaks[size].max(ran.peak_mib);
                Figure::of_times(deployed(&ran), floor)
            })
        })
    });
    let peaks = peaks.map(|value| Figure { value, floor: empty_memory() });
    let crowded = SCALES.map(|scale| Figure::median(5, || beside_other_apps(OTHER_APPS * scale)));
    vec![
        Row::new("`up`, served sandbox (1 service)", Unit::Milliseconds, served).target(250.0),
        Row::new("`up`, creating the built-in sandbox too", Unit::Milliseconds, embedded).target(250.0),
        Row::new("`up`, peak of any of those runs", Unit::Mebibytes, peaks).target(25.0),
        Row::new(format!("`up` beside apps from elsewhere ({OTHER_APPS})"), Unit::Milliseconds, crowded),
    ]
}

/// Deploys `other-0` and so on, through a journal of their own.
pub(crate) fn deploy_elsewhere(node: &Node, count: u32) {
    let client = clients(&node.sandbox, Arc::new(node.sandbox.clone()), Arc::new(MemoryJournal::default()));
    for number in 0..count {
        let (name, spec) = (format!("other-{number}").parse().unwrap(), one_image("docker-nano"));
        block_on(client().up(name, spec, &Policy::approve(), &Options::default())).unwrap();
    }
}

/// The provider is asked for each one's name, so the floor has the wait that its rate limit makes of that.
fn beside_other_apps(count: u32) -> Figure {
    let node = Node::start(Duration::ZERO);
    deploy_elsewhere(&node, count);
    let (ran, floor) = node.meter(&mut up(1).0);
    Figure::of_times(deployed(&ran), floor + REFILL * count.saturating_sub(BURST))
}

pub(crate) fn slow_blocks() -> Vec<Row> {
    let worst = |services| {
        let runs = thread::scope(|scope| {
            let runs: Vec<_> = (0..11).map(|run| scope.spawn(move || over_two_blocks(services, run))).collect();
            runs.into_iter().map(|run| run.join().unwrap()).collect::<Vec<_>>()
        });
        runs.into_iter().max_by(|one, other| one.value.total_cmp(&other.value)).unwrap()
    };
    let measure = "`up`, 6 s blocks: worst time beyond two blocks (1 service)";
    vec![Row::new(measure, Unit::Milliseconds, SCALES.map(worst)).target(500.0)]
}

/// One block creates the lease and the next has the provider's acknowledgement. A missed block counts in full.
///
/// The runs start at points spread over the interval between blocks. The floor is that of a deploy with no waiting.
fn over_two_blocks(services: u32, run: u32) -> Figure {
    thread::sleep(Duration::from_millis(130) * run);
    let (_, floor) = Node::start(Duration::ZERO).meter(&mut up(services).0);
    let (node, (mut command, _home)) = (Node::start(BLOCK), up(services));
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
    thread::sleep(Duration::from_millis(530) * run);
    deployed(&node.meter(&mut command).0);
    let value = block.elapsed().checked_sub(2 * BLOCK).expect("a deploy takes two blocks");
    Figure::of_times(value, floor)
}
