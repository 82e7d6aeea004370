//! Running purser, and the empty processes that it is set beside.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{self, Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::{
        resource::{UsageWho, getrusage},
        signal::{Signal, kill},
        time::TimeValLike,
    },
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

const METER: &str = "METER";

/// Under `target`, because the system's temporary folder may be in memory.
pub(crate) fn new_home() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// With no `PATH`, so that it finds no real agent.
pub(crate) fn purser(home: &Path) -> Command {
    let mut command = Command::new(env::var_os("PURSER_BINARY").unwrap_or(env!("CARGO_BIN_EXE_purser").into()));
    command.current_dir(home).env_clear().env("HOME", home).env("PURSER_HOME", home);
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    command
}

/// A command that has run and succeeded.
pub(crate) struct Metered {
    pub(crate) time: Duration,
    pub(crate) processor_time: Duration,
    pub(crate) peak_mib: f64,
    pub(crate) stdout: String,
}

/// A child's peak memory starts at its parent's, so a fresh copy of this program is the parent.
pub(crate) fn meter(command: &Command) -> Metered {
    let mut meter = Command::new(env::current_exe().unwrap());
    meter.arg(command.get_program()).args(command.get_args()).env_clear().env(METER, "1");
    meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = meter.current_dir(command.get_current_dir().unwrap_or(Path::new("."))).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    let (time, processor_time, peak_mib) = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
    Metered { time, processor_time, peak_mib, stdout }
}

pub(crate) fn meter_if_asked() {
    if env::var_os(METER).is_some() {
        let (mut words, start) = (env::args_os().skip(1), Instant::now());
        let status = Command::new(words.next().unwrap()).args(words).status().unwrap();
        let (time, usage) = (start.elapsed(), getrusage(UsageWho::RUSAGE_CHILDREN).unwrap());
        let processor_time = Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64);
        eprintln!("{}", serde_json::json!([time, processor_time, usage.max_rss() as f64 / 1024.0]));
        process::exit(i32::from(!status.success()));
    }
}

/// A process that is spoken to in lines, and is killed with this value.
pub(crate) struct Peer {
    child: Child,
    pub(crate) output: BufReader<ChildStdout>,
}

impl Peer {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { output: BufReader::with_capacity(64 << 10, child.stdout.take().unwrap()), child }
    }

    pub(crate) fn say(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn hear(&mut self) -> Value {
        let line = (&mut self.output).lines().next().expect("the process ended").unwrap();
        line.parse().expect(&line)
    }

    /// A line of `/proc/PID/status`, in MiB. Its children do not count.
    pub(crate) fn memory(&self, field: &str) -> f64 {
        let status = self.read_proc("status");
        status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// How long its main thread has been on a processor.
    pub(crate) fn busy(&self) -> Duration {
        Duration::from_nanos(self.read_proc("schedstat").split(' ').next().unwrap().parse().unwrap())
    }

    fn read_proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap()
    }

    pub(crate) fn end(&mut self, how: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), how).unwrap();
            self.child.wait().unwrap();
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.end(Signal::SIGTERM);
    }
}

/// From the spawn of a process that does nothing to its exit.
pub(crate) fn empty_time() -> Duration {
    meter(&Command::new("true")).time
}

/// So many `cat`s, started together, once each has echoed a line.
pub(crate) fn echoes(count: u32) -> (Vec<Peer>, Duration) {
    greet(count, || Command::new("cat"), "{}", drop)
}

/// The resident memory of a process that does nothing.
pub(crate) fn empty_memory() -> f64 {
    echoes(1).0[0].memory("VmHWM")
}

/// Starts so many processes together, and times them until each has answered a line.
pub(crate) fn greet(
    count: u32,
    command: impl Fn() -> Command,
    line: &str,
    check: impl Fn(Value),
) -> (Vec<Peer>, Duration) {
    let start = Instant::now();
    let mut peers: Vec<_> = (0..count).map(|_| Peer::start(&mut command())).collect();
    peers.iter_mut().for_each(|peer| peer.say(line));
    peers.iter_mut().for_each(|peer| check(peer.hear()));
    (peers, start.elapsed())
}
