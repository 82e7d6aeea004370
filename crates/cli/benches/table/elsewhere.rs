//! `status` of one of many apps that another machine deployed.

use std::{thread, time::Duration};

use serde_json::Value;

use crate::{
    deploy::{BURST, REFILL, deploy_elsewhere},
    node::Node,
    process::{new_home, purser},
    report::{Figure, Row, Unit},
};

/// Ten times fifty is more than the chain lets a wallet have, so the sizes are a tenth of it and all of it.
const APPS: [u32; 2] = [5, 50];
const RUNS: usize = 3;

pub(crate) fn rows() -> Vec<Row> {
    let [few, many] = APPS.map(measure);
    vec![
        Row::new("`status` among apps from elsewhere (5), the first time", Unit::Milliseconds, [few[0], many[0]]),
        Row::new("The same, the second time", Unit::Milliseconds, [few[1], many[1]]).target_for_both(200.0),
    ]
}

/// The first time, the provider is asked for each app's name, so the floor has the wait that its rate limit makes of that.
fn measure(apps: u32) -> [Figure; 2] {
    let node = Node::start(Duration::ZERO);
    deploy_elsewhere(&node, apps);
    let runs = [(); RUNS].map(|()| {
        let home = new_home();
        [apps.saturating_sub(BURST), 0].map(|limited| {
            // The provider's allowance fills up again.
            thread::sleep(REFILL * BURST);
            let (ran, floor) = node.meter(purser(home.path()).args(["status", "other-0", "--json"]));
            assert_eq!(ran.stdout.parse::<Value>().unwrap()["running"], true);
            Figure::of_times(ran.time, floor + REFILL * limited)
        })
    });
    [0, 1].map(|time| {
        let mut figures = runs.iter().map(|figures| figures[time]);
        Figure::median(RUNS, || figures.next().unwrap())
    })
}
