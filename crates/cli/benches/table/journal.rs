//! How commands grow with the operations in the journal. The floor of each is the same command with no such past.

use std::{sync::Arc, thread, time::Duration};

use purser_core::{Options, Policy, Purser, RiskKind};
use purser_native::SqliteJournal;
use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    node::{Node, block_on, clients, write_app},
    past::one_image,
    process::{Metered, new_home, purser},
    report::{Figure, Row, SCALES, Unit, milliseconds, percentile},
};

const OPERATIONS: u32 = 10_000;
const RUNS: usize = 5;
const COMMANDS: [&str; 5] = ["`up`", "`status`", "`status` of an app that has ended", "`ls`", "`resume` of a deploy"];

/// The processor time of a command, and its peak memory.
type Cost = [f64; 2];

struct Machine {
    node: Node,
    home: TempDir,
}

pub(crate) fn rows() -> Vec<Row> {
    let (first_floor, floors) = measure(0);
    let measured = SCALES.map(|scale| measure(OPERATIONS * scale));
    let mut rows = Vec::new();
    for (place, command) in COMMANDS.into_iter().enumerate() {
        let past = if place == 0 { format!(" ({OPERATIONS} past operations)") } else { ", the same".to_owned() };
        let figures = measured.map(|(_, costs)| Figure { value: costs[place][0], floor: floors[place][0] });
        rows.push(Row::new(format!("Processor time of {command}{past}"), Unit::Milliseconds, figures));
    }
    let peak = |costs: [Cost; 5]| costs.into_iter().map(|cost| cost[1]).fold(0.0, f64::max);
    let peaks = measured.map(|(_, costs)| Figure { value: peak(costs), floor: peak(floors) });
    rows.push(Row::new("The peak of any of those", Unit::Mebibytes, peaks).target_for_both(25.0));
    let first = |place: usize| measured.map(|(cost, _)| Figure { value: cost[place], floor: first_floor[place] });
    rows.push(Row::new("Processor time to index an earlier release's journal, once", Unit::Milliseconds, first(0)));
    rows.push(Row::new("Its peak", Unit::Mebibytes, first(1)));
    rows
}

/// The cost of the first command, and then that of each of [`COMMANDS`].
fn measure(operations: u32) -> (Cost, [Cost; 5]) {
    let machine = Machine { node: Node::start(Duration::ZERO), home: new_home() };
    write_app(machine.home.path(), 1);
    machine.make_past(operations);
    let is_listed = |apps: &Value| apps.as_array().unwrap().len() == 1;
    let first = machine.run(&["ls"], is_listed);
    let runs = [(); RUNS].map(|()| {
        // A token for an app's address is dated to the second, and the provider allows five requests in one.
        thread::sleep(Duration::from_secs(1));
        let up = machine.run(&["up", "--yes"], |up| up["action"] == "created");
        let status = machine.run(&["status", "running"], |status| status["running"] == true);
        thread::sleep(Duration::from_secs(1));
        machine.reopen_last_deploy();
        let resume = machine.run(&["resume", "--yes"], |resumed| resumed[0]["outcome"] == "done");
        machine.close_measured_app();
        let ended = machine.run(&["status", "measured"], |status| status["status"] == "closed");
        [up, status, ended, machine.run(&["ls"], is_listed), resume]
    });
    let median = |place: usize, part: usize| percentile(runs.iter().map(|costs| costs[place][part]).collect(), 50);
    (first, std::array::from_fn(|place| [median(place, 0), median(place, 1)]))
}

impl Machine {
    fn run(&self, arguments: &[&str], is_right: impl Fn(&Value) -> bool) -> Cost {
        let (Metered { processor_time, peak_mib, stdout, .. }, _) =
            self.node.meter(purser(self.home.path()).args(arguments).arg("--json"));
        assert!(is_right(&stdout.parse().unwrap()), "{stdout}");
        [milliseconds(processor_time), peak_mib]
    }

    fn client(&self) -> Purser {
        let journal = SqliteJournal::open(self.home.path().join("journal.sqlite3")).unwrap();
        clients(&self.node.sandbox, Arc::new(self.node.sandbox.clone()), Arc::new(journal))()
    }

    fn database(&self) -> Connection {
        Connection::open(self.home.path().join("journal.sqlite3")).unwrap()
    }

    fn close_measured_app(&self) {
        let consent = Policy::approve().accept_risk(RiskKind::DataLoss);
        block_on(self.client().close_app("measured", &consent, &Options::default())).unwrap();
    }

    /// Real operations are copied. Half of the copies deploy and close the app that is measured, each time on a lease of
    /// its own, and half restart the app that runs. The file is left as an earlier release has it, without indexes.
    fn make_past(&self, operations: u32) {
        let (consent, options) = (Policy::approve(), Options::default());
        let up = |name: &str| {
            let up = block_on(self.client().up(name.parse().unwrap(), one_image("docker-nano"), &consent, &options));
            up.unwrap().result.lease_uuid
        };
        let running = up("running");
        let ended = up("measured");
        self.close_measured_app();
        let restarting = self.client();
        for _ in 0..2 {
            block_on(restarting.restart(running, &consent, &options)).unwrap();
        }
        drop(restarting);

        let database = self.database();
        let mut query = database.prepare("SELECT name FROM sqlite_schema WHERE name GLOB '*_by_*'").unwrap();
        let indexes: Vec<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        indexes.iter().for_each(|name| database.execute_batch(&format!("DROP INDEX {name}")).unwrap());
        let copies = operations / 4;
        let copy = format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;
             WITH RECURSIVE
                 numbers(number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < {copies}),
                 originals AS MATERIALIZED (
                     SELECT *, coalesce(document ->> '$.operation.id', document ->> '$.transaction.operation') AS operation
                     FROM entries WHERE instr(chain_id, '#') = 0 AND position > 2
                 )
             INSERT INTO entries (chain_id, signer, id, open, document)
             SELECT chain_id, signer, id || number, open, replace(
                 replace(document, operation, operation || number), '{ended}', printf('%08x', number) || substr('{ended}', 9)
             ) FROM numbers CROSS JOIN originals WHERE number <= {copies};"
        );
        database.execute_batch(&copy).unwrap();
        let count = "SELECT count(*) FROM entries WHERE id LIKE 'operation:%'";
        assert_eq!(database.query_row(count, [], |row| row.get::<_, u32>(0)).unwrap(), operations + 5);
    }

    /// As if its process had died just before its last write.
    fn reopen_last_deploy(&self) {
        let sql = "UPDATE entries SET open = 1, document = json_set(document, '$.operation.outcome', NULL)
                   WHERE position = (SELECT position FROM entries WHERE id LIKE 'operation:%' ORDER BY position DESC LIMIT 1)";
        assert_eq!(self.database().execute(sql, []).unwrap(), 1);
    }
}
