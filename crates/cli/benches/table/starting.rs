//! How soon a command that needs no network ends, and how soon the Agent Service listens.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    events::read_served,
    node::write_app,
    process::{echoes, empty_time, meter, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
    service::{Service, service_home},
};

const RUNS: usize = 51;
const SESSIONS: u32 = 20;
const EVENTS: u32 = 1000;

pub(crate) fn rows() -> Vec<Row> {
    let check = |services| {
        let home = new_home();
        let file = write_app(home.path(), services);
        let run = || meter(purser(home.path()).arg("check").arg(&file)).time;
        Figure::median(RUNS, || Figure::of_times(run(), empty_time()))
    };
    let [usual, large] = SCALES.map(|scale| serve(SESSIONS * scale));
    let served = |place: usize| [usual[place], large[place]];
    vec![
        Row::new("`check` of a Compose file (1 service)", Unit::Milliseconds, SCALES.map(check)),
        Row::new(format!("`serve` answers ({SESSIONS} stored sessions)"), Unit::Milliseconds, served(0)).target(20.0),
        Row::new("`serve`, idle", Unit::Mebibytes, served(1)),
        Row::new("`serve`, idle, without mapped files", Unit::Mebibytes, served(2)).target(3.0),
    ]
}

fn serve(sessions: u32) -> [Figure; 3] {
    let home = service_home();
    let service = Service::start(home.path());
    for session in 0..sessions {
        read_served(service.execute(&session.to_string(), &format!("flood {EVENTS}")), EVENTS, drop);
    }
    drop(service);

    let time = Figure::median(RUNS, || {
        let start = Instant::now();
        let service = Service::start(home.path());
        service.get("/sessions");
        Figure::of_times(start.elapsed(), echoes(1).1)
    });
    let service = Service::start(home.path());
    service.get("/sessions");
    service.get("/capabilities");
    sleep(Duration::from_secs(2));
    let memory = |field| Figure { value: service.process.memory(field), floor: echoes(1).0[0].memory(field) };
    [time, memory("VmRSS"), memory("RssAnon")]
}
