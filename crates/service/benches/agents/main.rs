//! What each protocol costs the service, and what one agent can do to another's session. Linux only.
//!
//! `cargo bench -p purser-service [-- PART…]`. This program is also the service that it measures, and the agents. A
//! wrong result, such as a lost event, ends the run with a panic; a missed target is only marked.

mod agent;
mod service;

use std::{
    env, fs,
    io::{self, BufRead},
    thread,
    time::{Duration, Instant, SystemTime},
};

use service::Service;

const PROTOCOLS: [&str; 3] = ["acp", "claude", "codex"];
const PARTS: [(&str, fn()); 4] = [("drivers", drivers), ("floods", floods), ("lines", lines), ("tools", tools)];

const EVENTS: u32 = 200_000;
const RUNS: usize = 5;
const TARGET_EVENTS_A_SECOND: f64 = 250_000.0;
const PACED_EVENTS: u32 = 4000;
const SHORT_TURNS: usize = 300;
const TARGET_P99: Duration = Duration::from_millis(20);
/// The default of `max_line_bytes`.
const LINE_BYTES: usize = 32 << 20;
const TARGET_TIMES_THE_LINE: f64 = 4.0;

fn main() {
    agent::take_over_if_asked();
    service::take_over_if_asked();

    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {}", names.join(", "));
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!("{} cores, load average {}", thread::available_parallelism().unwrap(), load.split(' ').next().unwrap());
    for (_, part) in PARTS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        part();
    }
}

fn drivers() {
    header(&["Driver", "Events a second", "Processor time for each", "Of the busiest thread", "Target: 250k/s"]);
    for protocol in PROTOCOLS {
        let (mut walls, mut totals, mut busiest) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let service = Service::start();
            let start = Instant::now();
            read_chunks(service.execute("s", protocol, &format!("chunks {EVENTS}")), EVENTS, drop);
            walls.push(start.elapsed());
            let threads = service.processor_times();
            totals.push(threads.iter().sum());
            busiest.push(threads.into_iter().max().unwrap());
        }
        let rate = f64::from(EVENTS) / percentile(walls, 50).as_secs_f64();
        let [total, busiest] = [totals, busiest].map(|times| percentile(times, 50) / EVENTS);
        let verdict = verdict(rate >= TARGET_EVENTS_A_SECOND);
        println!("| {protocol} | {:.0}k/s | {total:.1?} | {busiest:.1?} | {verdict} |", rate / 1000.0);
    }
}

fn floods() {
    header(&[
        "Another agent writes",
        "An event's delay, p99",
        "A short turn, p99",
        "Its `/interrupt`",
        "Target: 20 ms",
    ]);
    for (what, protocol, flood) in [
        ("Nothing", "acp", "nothing"),
        ("Blank lines", "acp", "blank"),
        ("Broken JSON", "claude", "broken"),
        ("To standard error", "codex", "stderr"),
        ("Text (acp)", "acp", "text"),
        ("Text (claude)", "claude", "text"),
        ("Text (codex)", "codex", "text"),
        ("Tool uses and their results", "claude", "tools"),
        ("Lines of 32 MiB", "codex", "lines"),
    ] {
        let service = Service::start();
        read_chunks(service.execute("quiet", protocol, "chunks 1"), 1, drop);
        let mut loud = service.execute("loud", protocol, &format!("flood {flood}"));
        assert!((&mut loud).lines().any(|line| line.unwrap() == "event: text_delta"));
        let reader = thread::spawn(move || io::copy(&mut loud, &mut io::sink()).unwrap());

        let mut delays = Vec::new();
        let since = |sent| SystemTime::UNIX_EPOCH.elapsed().unwrap().saturating_sub(sent);
        let paced = service.execute("quiet", protocol, &format!("paced {PACED_EVENTS}"));
        read_chunks(paced, PACED_EVENTS, |sent| delays.push(since(sent)));
        let short_turn = |_| timed(|| read_chunks(service.execute("quiet", protocol, "chunks 1"), 1, drop));
        let [delay, turn] = [delays, (0..SHORT_TURNS).map(short_turn).collect()].map(|times| percentile(times, 99));
        let interrupt = timed(|| service.interrupt("loud"));
        reader.join().unwrap();
        let [delay_ms, turn_ms, interrupt_ms] = [delay, turn, interrupt].map(|time| time.as_secs_f64() * 1000.0);
        let verdict = verdict(delay.max(turn) < TARGET_P99);
        println!("| {what} | {delay_ms:.1} ms | {turn_ms:.1} ms | {interrupt_ms:.0} ms | {verdict} |");
    }
}

fn lines() {
    header(&["Three lines of 32 MiB, each", "acp", "claude", "codex", "Target: ×4"]);
    for (what, shape, event) in [
        ("Text with escapes", "text", "text_delta"),
        ("A tool's input of 16 million numbers", "input", "pre_tool_use"),
        ("The same, in a permission request", "request", "input_request"),
        ("A tool's result with escapes", "result", "post_tool_use"),
        ("An unknown message of 11 million objects", "unknown", ""),
    ] {
        let factors = PROTOCOLS.map(|protocol| {
            let service = Service::start();
            read_chunks(service.execute("s", protocol, "chunks 1"), 1, drop);
            let before = service.memory("VmRSS:");
            let stream = service.execute_denying("s", protocol, &format!("lines {shape} {LINE_BYTES}"));
            let whole = stream.iter().filter(|(name, bytes)| name == event && *bytes > LINE_BYTES - 1000).count();
            assert_eq!(whole, if event.is_empty() { 0 } else { 3 }, "{protocol}: {stream:?}");
            assert_eq!(stream.last().unwrap().0, "complete", "{protocol}: {stream:?}");
            (service.memory("VmHWM:") - before) as f64 / LINE_BYTES as f64
        });
        let [acp, claude, codex] = factors;
        let verdict = verdict(factors.iter().all(|factor| *factor <= TARGET_TIMES_THE_LINE));
        println!("| {what} | ×{acp:.1} | ×{claude:.1} | ×{codex:.1} | {verdict} |");
    }
}

fn tools() {
    header(&["A turn that leaves tools open", "acp", "claude", "codex"]);
    for count in [20_000, 200_000] {
        let [acp, claude, codex] = PROTOCOLS.map(|protocol| {
            let service = Service::start();
            let stream = service.execute_denying("s", protocol, &format!("tools {count}"));
            assert_eq!(stream.iter().filter(|(name, _)| name == "post_tool_use").count(), count as usize);
            service.processor_times().into_iter().sum::<Duration>() / count
        });
        println!("| Processor time for each of {count} | {acp:.1?} | {claude:.1?} | {codex:.1?} |");
    }
}

/// There must be exactly `count` chunks, in order, and then the turn's end. Shows `visit` when each was written.
fn read_chunks(mut stream: impl BufRead, count: u32, mut visit: impl FnMut(Duration)) {
    let (mut line, mut next, mut is_complete) = (String::new(), 0, false);
    while stream.read_line(&mut line).unwrap() > 0 {
        if let Some(text) = line.strip_prefix(r#"data: {"type":"text_delta","text":""#) {
            let mut numbers = text.split(' ').map(|word| word.parse::<u64>().unwrap());
            assert_eq!(numbers.next(), Some(next));
            visit(Duration::from_micros(numbers.next().unwrap()));
            next += 1;
        }
        is_complete |= line.starts_with(r#"data: {"type":"complete","status":"completed""#);
        line.clear();
    }
    assert_eq!((next, is_complete), (u64::from(count), true));
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[((times.len() - 1) * percent).div_ceil(100)]
}

fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
