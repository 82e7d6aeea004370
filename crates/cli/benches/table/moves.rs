//! How long PostgreSQL takes no write during a move, beside plain restic's time to save and restore the same data.

use std::time::Duration;

use crate::{
    building::{Machine, beside_engine},
    report::{Figure, Row, SCALES, Unit},
    snapshots::{BackedUpApp, SUBJECTS, usual_megabytes},
};

/// A move takes so many releases while the app is down.
const RELEASES: u32 = 3;

pub(crate) fn rows() -> Vec<Row> {
    beside_engine("docker", |machine| {
        let [usual, large] = SCALES.map(|scale| measure(machine, usual_megabytes() * scale));
        let row = |measure: String, index: usize| Row::new(measure, Unit::Milliseconds, [usual[index], large[index]]);
        vec![
            row(format!("Downtime of a move of PostgreSQL ({} MB)", usual_megabytes()), 0),
            row("The same, less three of the provider's restarts".to_owned(), 1).target(1.5 * usual[1].floor),
        ]
    })
}

fn measure(machine: &Machine, megabytes: u32) -> [Figure; 2] {
    let postgres = &SUBJECTS[0];
    let app = BackedUpApp::start(machine, postgres, megabytes);
    let ask = |query: &str| app.inside(&["psql", "-Atc", query]).trim().to_owned();
    let downtime_of = |command: &str| {
        let before = ask("select max(at) from ticks");
        app.purser(command);
        let gaps = format!("select at - lag(at) over (order by at) as gap from ticks where at >= '{before}'");
        Duration::from_secs_f64(
            ask(&format!("select extract(epoch from max(gap)) from ({gaps}) gaps")).parse().unwrap(),
        )
    };
    let restart = downtime_of("restart --yes");
    let moving = downtime_of("move --yes");
    assert_eq!(ask("select count(*) from bulk"), megabytes.to_string());

    app.await_quiet();
    app.restic(&["init"]);
    let copy = format!("{}/copy", postgres.folder);
    let floor = app.restic(&["backup", postgres.folder]) + app.restic(&["restore", "latest", "--target", &copy]);
    eprintln!("  a restart is down for {restart:.1?}, and a move for {moving:.1?}; restic takes {floor:.1?}");
    app.end();
    [moving, moving.saturating_sub(restart * RELEASES)].map(|time| Figure::of_times(time, floor))
}
