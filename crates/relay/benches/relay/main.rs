//! The relay's three targets: events a second, added delay, and memory for idle machines. It needs Linux.
//!
//! The relay is a process of its own. The service, the adapter and the device have a thread each in this one, and
//! every event is sealed, relayed and opened.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/remote/service.rs"]
mod service;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/remote/world.rs"]
mod world;

use std::{
    env, fs,
    future::pending,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, ExitCode, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use futures_util::{SinkExt, StreamExt};
use purser_relay::{Scope, Secret, relay::Settings, wire::registration::RegistrationKey};
use tokio::runtime::{Builder, Runtime};
use tokio_tungstenite::tungstenite::Message as Frame;

use self::{
    service::{EPOCH, StandIn},
    world::{Paired, World, dialler, read_in_order, start_relay},
};

const AS_RELAY: &str = "PURSER_BENCH_AS_RELAY";
const EVENTS: u64 = 1_000_000;
const PACED_EVENTS: usize = 2000;
const IDLE_MACHINES: usize = 5000;
const RUNS: usize = 5;

fn main() -> ExitCode {
    if env::var_os(AS_RELAY).is_some() {
        println!("{}", on_own_thread(async || start_relay(Settings::default())));
        // It ends with the benchmark, which holds the other end.
        _ = io::stdin().read(&mut [0]);
        return ExitCode::SUCCESS;
    }
    let (_relay, url) = relay_process();
    let service = on_own_thread(StandIn::start);
    let direct = service.url.clone();
    let world = on_own_thread(async move || World::with_service(service, url, |_| {}).await);
    let runtime = runtime();
    let phone = runtime.block_on(world.pair(Scope::Watch));

    let speeds = [(); RUNS].map(|()| runtime.block_on(events_a_second(&phone)));
    let added = [(); RUNS].map(|()| p99(runtime.block_on(relayed_delays(&phone))) - p99(direct_delays(&direct)));
    let memory = runtime.block_on(mebibytes_for_idle_machines());
    let verdicts = [
        report("events a second", speeds, |median| median >= 100_000.0),
        report("ms added at p99", added, |median| median < 2.0),
        report("MiB for 5,000 idle machines", [memory], |median| median < 150.0),
    ];
    if verdicts.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn report<const COUNT: usize>(what: &str, mut runs: [f64; COUNT], is_met: fn(f64) -> bool) -> bool {
    runs.sort_by(f64::total_cmp);
    let (median, least, most) = (runs[COUNT / 2], runs[0], runs[COUNT - 1]);
    let verdict = if is_met(median) { "met" } else { "MISSED" };
    println!("{median:12.2} {what} ({least:.2} to {most:.2}): {verdict}");
    is_met(median)
}

async fn events_a_second(phone: &Paired) -> f64 {
    let began = Instant::now();
    assert_eq!(read_in_order(&mut phone.events(&format!("flood-{EVENTS}")).await, 0).await, EVENTS);
    EVENTS as f64 / began.elapsed().as_secs_f64()
}

async fn relayed_delays(phone: &Paired) -> Vec<f64> {
    let mut events = phone.events(&format!("paced-{PACED_EVENTS}")).await;
    let mut delays = Vec::new();
    while let Some(bytes) = events.next().await.unwrap() {
        delays.extend(str::from_utf8(&bytes).unwrap().lines().filter_map(delay_of));
    }
    delays
}

fn direct_delays(service: &str) -> Vec<f64> {
    let mut socket = TcpStream::connect(service.trim_start_matches("http://")).unwrap();
    write!(socket, "GET /sessions/paced-{PACED_EVENTS}/stream HTTP/1.0\r\n\r\n").unwrap();
    BufReader::new(socket).lines().filter_map(|line| delay_of(&line.unwrap())).collect()
}

/// In milliseconds.
fn delay_of(line: &str) -> Option<f64> {
    let sent = line.rsplit_once("\"timestamp\":")?.1.trim_end_matches('}').parse().unwrap();
    Some((EPOCH.elapsed() - Duration::from_micros(sent)).as_secs_f64() * 1000.0)
}

fn p99(mut delays: Vec<f64>) -> f64 {
    assert_eq!(delays.len(), PACED_EVENTS);
    delays.sort_by(f64::total_cmp);
    delays[PACED_EVENTS * 99 / 100]
}

/// The relay's peak resident memory, once each machine has registered and had some pings answered.
async fn mebibytes_for_idle_machines() -> f64 {
    // Binding a relay is what raises this process's own limit on open files.
    start_relay(Settings::default());
    let (relay, url) = relay_process();
    let (url, dialler) = (url.parse().unwrap(), dialler());
    let mut sockets = Vec::new();
    for _ in 0..IDLE_MACHINES {
        let key = RegistrationKey::new(&Secret::random());
        sockets.push(key.register(key.machine(), &dialler, &url, None).await.unwrap());
    }
    for _ in 0..20 {
        for socket in &mut sockets {
            socket.send(Frame::Ping(Default::default())).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap().is_pong());
        }
    }
    let status = fs::read_to_string(format!("/proc/{}/status", relay.id())).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn relay_process() -> (Child, String) {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut relay = command.env(AS_RELAY, "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(relay.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (relay, url)
}

/// What `start` spawns goes on running there.
fn on_own_thread<T: Send + 'static>(start: impl AsyncFnOnce() -> T + Send + 'static) -> T {
    let (sender, started) = mpsc::channel();
    thread::spawn(move || {
        runtime().block_on(async {
            sender.send(start().await).unwrap();
            pending::<()>().await;
        });
    });
    started.recv().unwrap()
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}
