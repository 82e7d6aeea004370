//! The Agent Service's speed and memory, with a stand-in agent that writes 180-byte chunks. Linux only.
//!
//! `cargo bench -p purser-cli --bench service [-- PART]`. A lost, repeated or misplaced chunk ends the run with a panic.

#[path = "../tests/service/stand_in.rs"]
mod stand_in;

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const STARTS: usize = 21;
const FLOODS: usize = 5;
const FLOOD_EVENTS: u32 = 500_000;
const PACED_EVENTS: u32 = 20_000;
const SESSIONS: usize = 200;

fn main() {
    stand_in::take_over_if_asked();
    let parts: [(&str, fn()); 5] = [
        ("starting", starting),
        ("throughput", throughput),
        ("pause", paused_reader),
        ("latency", latency),
        ("sessions", || {
            many_sessions("50 events a second each", "pace 500 50", 500);
            many_sessions("each as fast as it can", "flood 5000", 5000);
        }),
    ];
    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, part) in parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        let (cores, load) = (thread::available_parallelism().unwrap(), fs::read_to_string("/proc/loadavg").unwrap());
        println!("== {name} ({cores} cores, load average {})", load.split(' ').next().unwrap());
        part();
    }
}

fn starting() {
    let home = new_home();
    for (what, fresh) in [("a new folder", true), ("an existing log", false)] {
        let start = |_| {
            let other = fresh.then(new_home);
            Service::start(other.as_ref().unwrap_or(&home).path()).startup.as_secs_f64() * 1000.0
        };
        let times = Sample::new((0..STARTS).map(start));
        println!("spawn to first answer, {what}: median {:.1} ms, worst {:.1} ms", times.at(50), times.at(100));
    }
    let service = Service::start(home.path());
    service.get("/capabilities");
    thread::sleep(Duration::from_secs(2));
    println!("idle: {:.1} MiB resident", service.memory("VmRSS"));
}

fn throughput() {
    let flood = |_| {
        let home = new_home();
        let mut service = Service::start(home.path());
        let began = Instant::now();
        read_chunks(service.execute("s", &format!("flood {FLOOD_EVENTS}")), FLOOD_EVENTS, drop);
        let rate = f64::from(FLOOD_EVENTS) / began.elapsed().as_secs_f64();

        service.stop(Signal::SIGKILL);
        read_chunks(Service::start(home.path()).get("/sessions/s/stream"), FLOOD_EVENTS, drop);
        rate
    };
    let rates = Sample::new((0..FLOODS).map(flood));
    println!(
        "stored and delivered: median {:.0} events a second, worst {:.0}; all {FLOOD_EVENTS} there after each kill -9",
        rates.at(50),
        rates.at(0)
    );
}

fn paused_reader() {
    let home = new_home();
    let service = Service::start(home.path());
    let stream = service.execute("s", &format!("flood {FLOOD_EVENTS}"));
    thread::sleep(Duration::from_secs(5));
    read_chunks(stream, FLOOD_EVENTS, drop);
    println!("a reader that pauses 5 s: gets all {FLOOD_EVENTS}, peak {:.1} MiB", service.memory("VmHWM"));
}

/// From the agent's write to the client's read, so the pipe and the socket count as the service's.
fn latency() {
    let home = new_home();
    let (service, mut delays) = (Service::start(home.path()), Vec::new());
    read_chunks(service.execute("s", &format!("pace {PACED_EVENTS} 1000")), PACED_EVENTS, |sent| {
        delays.push(SystemTime::UNIX_EPOCH.elapsed().unwrap().saturating_sub(sent).as_secs_f64() * 1000.0);
    });
    let delays = Sample::new(delays);
    let [median, p99, worst] = [50, 99, 100].map(|percent| delays.at(percent));
    println!("delay at 1,000 events a second: median {median:.2} ms, p99 {p99:.2} ms, worst {worst:.2} ms");
}

fn many_sessions(what: &str, script: &str, events: u32) {
    let home = new_home();
    let service = Service::start(home.path());
    thread::scope(|scope| {
        for session in 0..SESSIONS {
            let mut stream = service.execute(&session.to_string(), &format!("think ready; await go; {script}"));
            assert!((&mut stream).lines().any(|line| line.unwrap() == "event: thinking"));
            scope.spawn(move || read_chunks(stream, events, drop));
        }
        fs::write(home.path().join("go"), "").unwrap();
    });
    println!("{SESSIONS} sessions streaming at once, {what}: peak {:.1} MiB", service.memory("VmHWM"));
}

/// Reads a stream to its end, which must have exactly `count` chunks in order. Shows `visit` when each was written.
fn read_chunks(mut stream: impl BufRead, count: u32, mut visit: impl FnMut(Duration)) {
    let (mut line, mut next) = (String::new(), 0);
    while stream.read_line(&mut line).unwrap() > 0 {
        if let Some(text) = line.strip_prefix(r#"data: {"type":"text_delta","text":""#) {
            let mut numbers = text.split(' ').map(|word| word.parse::<u64>().unwrap());
            assert_eq!(numbers.next(), Some(next));
            visit(Duration::from_micros(numbers.next().unwrap()));
            next += 1;
        }
        line.clear();
    }
    assert_eq!(next, u64::from(count));
}

/// Under `target`, because the system's temporary folder may be in memory.
fn new_home() -> TempDir {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let config = format!(
        "[service]\nmax_concurrent_turns = {SESSIONS}\n[agents.one]\ncommand = {}\nenv.STAND_IN = \"normal\"\n",
        json!([env::current_exe().unwrap()])
    );
    fs::write(home.path().join("config.toml"), config).unwrap();
    home
}

struct Service {
    process: Child,
    url: String,
    http: ureq::Agent,
    startup: Duration,
}

impl Service {
    /// With an empty `PATH`, so that it finds no real agent.
    fn start(home: &Path) -> Self {
        let http = ureq::Agent::config_builder().proxy(None).build().into();
        let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
        command.args(["serve", "--port", "0", "--json"]).current_dir(home).stdout(Stdio::piped());
        command.env_clear().env("PURSER_HOME", home);
        command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");

        let began = Instant::now();
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = line.parse::<Value>().unwrap()["url"].as_str().unwrap().to_owned();
        let mut service = Self { process, url, http, startup: Duration::ZERO };
        service.get("/sessions");
        service.startup = began.elapsed();
        service
    }

    fn get(&self, path: &str) -> impl BufRead + use<> {
        BufReader::new(self.http.get(format!("{}{path}", self.url)).call().unwrap().into_body().into_reader())
    }

    fn execute(&self, session: &str, script: &str) -> impl BufRead + Send + use<> {
        let request = self.http.post(format!("{}/execute", self.url)).header("accept", "text/event-stream");
        let body = json!({"session_id": session, "agent": "one", "prompt": script}).to_string();
        let response = request.content_type("application/json").send(body).unwrap();
        BufReader::with_capacity(64 << 10, response.into_body().into_reader())
    }

    /// A line of `/proc/PID/status`, in MiB. Agents are other processes, and do not count.
    fn memory(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    fn stop(&mut self, how: Signal) {
        if self.process.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.process.id() as i32), how).unwrap();
            self.process.wait().unwrap();
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

struct Sample(Vec<f64>);

impl Sample {
    fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    fn at(&self, percent: usize) -> f64 {
        self.0[((self.0.len() - 1) * percent).div_ceil(100)]
    }
}
