//! How `plan` and `ls` grow with the catalog and with the wallet's past.

use std::{sync::Arc, thread, time::Duration};

use purser_core::{Options, Policy, RiskKind, spec::AppSpec};
use purser_native::SqliteJournal;
use purser_protocol::Coin;
use purser_sandbox::{Fred, NewSku, PWR};
use serde_json::{Value, json};

use crate::{
    node::{Node, block_on, clients, write_app},
    process::{empty_memory, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
};

const LEASES: u32 = 100;
const SKUS: u32 = 1000;

pub(crate) fn rows() -> Vec<Row> {
    let [usual, large] = SCALES.map(measure);
    let row = |place: usize, measure: &str, unit| Row::new(measure, unit, [usual[place], large[place]]);
    vec![
        row(0, &format!("`plan` ({SKUS} SKUs, {LEASES} past leases)"), Unit::Milliseconds),
        row(1, "`ls`, the same", Unit::Milliseconds),
        row(2, "`ls --all`, the same", Unit::Milliseconds),
        row(3, "The peak of any of those", Unit::Mebibytes),
    ]
}

pub(crate) fn one_image(size: &str) -> AppSpec {
    AppSpec::from_value(json!({"image": "nginx", "port": 80, "size": size})).unwrap()
}

/// The past leases were deployed and closed through the same journal. One app runs.
fn measure(scale: u32) -> [Figure; 4] {
    let (node, home) = (Node::start(Duration::ZERO), new_home());
    let journal = Arc::new(SqliteJournal::open(home.path().join("journal.sqlite3")).unwrap());
    let client = clients(&node.sandbox, Arc::new(node.sandbox.clone()), journal);
    let (consent, options) = (Policy::approve().accept_risk(RiskKind::DataLoss), Options::default());
    let last = format!("size-{}", SKUS * scale);
    block_on(async {
        for _ in 0..LEASES * scale {
            let deployed = client().deploy_app(one_image("docker-nano"), &consent, &options).await.unwrap();
            client()
                .close_lease(
                    deployed.lease_uuid,
                    &consent.clone().accept_risk(purser_core::RiskKind::DataLoss),
                    &options,
                )
                .await
                .unwrap();
        }
        for number in 1..=SKUS * scale {
            let sku = NewSku::hourly(Fred::First, &format!("size-{number}"), Coin::new(3600, PWR));
            node.sandbox.add_sku(sku).unwrap();
        }
        client().up("running".parse().unwrap(), one_image(&last), &consent, &options).await.unwrap();
    });

    write_app(home.path(), 1);
    let mut peak = 0.0_f64;
    let mut time = |arguments: &[&str], is_whole: &dyn Fn(Value) -> bool| {
        Figure::median(7, || {
            // A token for an app's address is dated to the second, and the provider takes each once.
            thread::sleep(Duration::from_secs(1));
            let (ran, floor) = node.meter(purser(home.path()).args(arguments).arg("--json"));
            assert!(is_whole(ran.stdout.parse().unwrap()), "{}", ran.stdout);
            peak = peak.max(ran.peak_mib);
            Figure::of_times(ran.time, floor)
        })
    };
    let lists = |count: u32| move |apps: Value| apps.as_array().unwrap().len() == count as usize;
    [
        time(&["plan", "--size", &last], &|plan| plan.to_string().contains(&last)),
        time(&["ls"], &lists(1)),
        time(&["ls", "--all"], &lists(LEASES * scale + 1)),
        Figure { value: peak, floor: empty_memory() },
    ]
}
