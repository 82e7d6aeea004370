//! The stand-in agent's 180-byte chunks, through the Agent Service and piped straight to the same reader.

use std::{
    env,
    fs::File,
    io::BufRead,
    process::Command,
    thread,
    time::{Duration, Instant, SystemTime},
};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    process::{Peer, empty_memory},
    report::{Figure, Row, SCALES, Unit, milliseconds, percentile},
    service::{Service, service_home},
};

const FLOOD: u32 = 200_000;
const PACE: u32 = 1000;
const SESSIONS: u32 = 200;

pub(crate) fn throughput() -> Vec<Row> {
    let rates = |scale| {
        let (count, script) = (FLOOD * scale, format!("flood {}", FLOOD * scale));
        let rate = |read: &dyn Fn()| {
            let start = Instant::now();
            read();
            f64::from(count) / start.elapsed().as_secs_f64()
        };
        Figure::median(5, || {
            let home = service_home();
            let mut service = Service::start(home.path());
            let value = rate(&|| read_served(service.execute("s", &script), count, drop));
            service.process.end(Signal::SIGKILL);
            read_served(Service::start(home.path()).get("/sessions/s/stream"), count, drop);
            Figure { value, floor: rate(&|| read_piped(&script, count, drop)) }
        })
    };
    let paused = |scale| {
        let home = service_home();
        let service = Service::start(home.path());
        let stream = service.execute("s", &format!("flood {}", FLOOD * scale));
        thread::sleep(Duration::from_secs(5));
        read_served(stream, FLOOD * scale, drop);
        Figure { value: service.process.memory("VmHWM"), floor: empty_memory() }
    };
    vec![
        Row::new(format!("Events stored and delivered ({FLOOD})"), Unit::PerSecond, SCALES.map(rates))
            .target(150_000.0),
        Row::new("`serve`, peak while their reader pauses 5 s", Unit::Mebibytes, SCALES.map(paused)),
    ]
}

/// From the agent's write to the client's read.
pub(crate) fn latency() -> Vec<Row> {
    let delays = SCALES.map(|scale| {
        let (count, home) = (10 * PACE * scale, service_home());
        let (script, service) = (format!("pace {count} {}", PACE * scale), Service::start(home.path()));
        let since = |sent| milliseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap().saturating_sub(sent));
        let (mut served, mut piped) = (Vec::new(), Vec::new());
        read_served(service.execute("s", &script), count, |sent| served.push(since(sent)));
        read_piped(&script, count, |sent| piped.push(since(sent)));
        (served, piped)
    });
    let at = |percent| {
        let figure = |(served, piped)| Figure { value: percentile(served, percent), floor: percentile(piped, percent) };
        delays.clone().map(figure)
    };
    vec![
        Row::new(format!("An event's delay, median ({PACE} a second)"), Unit::Milliseconds, at(50)),
        Row::new("An event's delay, p99", Unit::Milliseconds, at(99)).target(5.0),
    ]
}

pub(crate) fn sessions() -> Vec<Row> {
    let peaks = |script: &str, events| SCALES.map(|scale| peak(SESSIONS * scale, script, events));
    let row = |what, peaks| Row::new(format!("`serve`, peak ({SESSIONS} sessions, {what})"), Unit::Mebibytes, peaks);
    vec![
        row("50 events a second each", peaks("pace 250 50", 250)).target(64.0),
        row("each at full speed", peaks("flood 2000", 2000)).target(64.0),
    ]
}

/// The agents queue for a lock, so that all stream at once.
fn peak(sessions: u32, script: &str, events: u32) -> Figure {
    let home = service_home();
    let (service, gate) = (Service::start(home.path()), File::create(home.path().join("gate")).unwrap());
    gate.lock().unwrap();
    thread::scope(|scope| {
        for session in 0..sessions {
            let mut stream = service.execute(&session.to_string(), &format!("think ready; queue gate; {script}"));
            assert!((&mut stream).lines().any(|line| line.unwrap() == "event: thinking"));
            scope.spawn(move || read_served(stream, events, drop));
        }
        gate.unlock().unwrap();
    });
    Figure { value: service.process.memory("VmHWM"), floor: empty_memory() }
}

/// Reads a stream to its end.
pub(crate) fn read_served(stream: impl BufRead, count: u32, visit: impl FnMut(Duration)) {
    read_chunks(stream, r#"data: {"type":"text_delta","text":""#, count, visit);
}

fn read_piped(script: &str, count: u32, visit: impl FnMut(Duration)) {
    const PREFIX: &str = concat!(
        r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"","update":"#,
        r#"{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":""#
    );
    let mut agent = Peer::start(Command::new(env::current_exe().unwrap()).env("STAND_IN", "normal"));
    // What it prints is flushed before it exits.
    let prompt = json!([{"text": format!("{script}; print; exit 0")}]);
    agent.say(&json!({"id": 1, "method": "session/prompt", "params": {"prompt": prompt}}).to_string());
    read_chunks(&mut agent.output, PREFIX, count, visit);
}

/// There must be exactly `count` chunks, in order. Shows `visit` when each was written.
fn read_chunks(mut stream: impl BufRead, prefix: &str, count: u32, mut visit: impl FnMut(Duration)) {
    let (mut line, mut next) = (String::new(), 0);
    while stream.read_line(&mut line).unwrap() > 0 {
        if let Some(text) = line.strip_prefix(prefix) {
            let mut numbers = text.split(' ').map(|word| word.parse::<u64>().unwrap());
            assert_eq!(numbers.next(), Some(next));
            visit(Duration::from_micros(numbers.next().unwrap()));
            next += 1;
        }
        line.clear();
    }
    assert_eq!(next, u64::from(count));
}
