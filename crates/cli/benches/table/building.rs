//! What purser adds to an engine's own build and push, and what an unchanged project costs.
//!
//! The engine and its registries are those of the end-to-end suite. The sandbox only simulates the containers.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sched::{CloneFlags, setns, unshare},
    sys::wait::{Id, WaitPidFlag, WaitStatus, waitid},
    unistd::Pid,
};
use tempfile::TempDir;

use crate::{
    node::Node,
    process::{empty_memory, new_home, purser},
    report::{Figure, Row, SCALES, Unit, milliseconds, percentile},
};

const RUNS: usize = 5;
const FILES: u32 = 10_000;
const FILE_BYTES: usize = 2000;
/// The size of the stand-in for `python:3.11-slim`.
const BASE_MEGABYTES: u32 = 80;
const REPOSITORY: &str = "ghcr.io/me/shop";
const COMPOSE: &str = "name: shop\nservices: {web: {build: ., ports: ['80:80'], env_file: .env}}";
const VARIABLES: &str = "DATABASE_URL=postgres://app:made-up-db-pass@db/app\nSECRET_KEY=made-up-key\nPASSWORD=postgres";
/// Linux counts a process's time in these.
const TICK: Duration = Duration::from_millis(10);

pub(crate) fn with_docker() -> Vec<Row> {
    beside_engine("docker", edited_rows)
}

pub(crate) fn with_podman() -> Vec<Row> {
    beside_engine("podman", edited_rows)
}

pub(crate) fn unchanged() -> Vec<Row> {
    beside_engine("docker", unchanged_rows)
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// An engine, and a user who is logged in to its registry.
pub(crate) struct Machine {
    program: &'static str,
    folder: TempDir,
}

/// Runs `work` on a thread that has the engine's network.
pub(crate) fn beside_engine(program: &'static str, work: fn(&Machine) -> Vec<Row>) -> Vec<Row> {
    if !repository().join("target/e2e/containers/images/recipe").exists() {
        eprintln!("skipped: this part needs root and e2e/containers/install.sh");
        return Vec::new();
    }
    // A socket's path must be short.
    let machine = Machine { program, folder: tempfile::tempdir().unwrap() };
    let home = machine.folder.path();
    let mut script = Command::new(repository().join("e2e/containers/engine.sh"));
    script.arg(program).arg(home).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", home);
    let mut engine = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(engine.stdout.as_mut().unwrap()).lines().next().expect("the engine did not start").unwrap();
    let plugins = home.join(".docker/cli-plugins");
    fs::create_dir_all(&plugins).unwrap();
    symlink(repository().join("target/e2e/containers/bin/docker-buildx"), plugins.join("docker-buildx")).unwrap();
    let logins = r#"{"auths": {"ghcr.io": {"auth": "bWU6bWFkZS11cC1sb2dpbg=="}}}"#;
    fs::write(home.join(".docker/config.json"), logins).unwrap();
    let entered = || {
        unshare(CloneFlags::CLONE_FS).unwrap();
        for namespace in ["net", "mnt"] {
            setns(File::open(format!("/proc/{}/ns/{namespace}", engine.id())).unwrap(), CloneFlags::empty()).unwrap();
        }
        work(&machine)
    };
    let rows = thread::scope(|scope| scope.spawn(entered).join().unwrap());
    engine.wait().unwrap();
    rows
}

impl Machine {
    pub(crate) fn equip(&self, command: &mut Command, project: &Path) {
        let (home, programs) = (self.folder.path(), repository().join("target/e2e/containers/bin"));
        let socket = format!("unix://{}/{}.sock", home.display(), self.program);
        command.current_dir(project).env("HOME", home).env("PATH", format!("{}:/usr/bin", programs.display()));
        command.env("DOCKER_HOST", &socket).env("CONTAINER_HOST", &socket);
        command.env("SSL_CERT_FILE", home.join("registries/authority.pem"));
    }

    /// The time that the engine's own command takes.
    fn run(&self, project: &Path, line: &str) -> Duration {
        let mut command = Command::new(self.program);
        self.equip(command.env_clear().args(line.split(' ')).stdout(Stdio::null()), project);
        let start = Instant::now();
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed()
    }

    /// Runs `purser up`, which must say `outcome`.
    fn up(&self, node: &Node, project: &Path, data: &Path, outcome: &str) -> Usage {
        let mut command = purser(data);
        self.equip(command.args(["up", "--yes", "--accept-risk", "publish"]).envs(&node.variables), project);
        command.env("PURSER_REGISTRY", REPOSITORY).env("PURSER_BUILDER", self.program).env("PURSER_IMAGE_CHECK", "on");
        let log = data.join("log");
        let usage = Usage::of(command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()));
        let said = fs::read_to_string(log).unwrap();
        assert!(said.contains(outcome), "{said}");
        // A provider allows a wallet only so many requests a second.
        thread::sleep(Duration::from_secs(2));
        usage
    }
}

/// What one process used, without the programs that it ran.
struct Usage {
    time: Duration,
    processor_time: Duration,
    peak_mib: f64,
}

impl Usage {
    fn of(command: &mut Command) -> Self {
        let (start, mut child) = (Instant::now(), command.spawn().unwrap());
        let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT | WaitPidFlag::WNOHANG;
        let mut peak_kib = 0.0;
        while waitid(Id::Pid(Pid::from_raw(child.id() as i32)), flags).unwrap() == WaitStatus::StillAlive {
            if let Some((_, rest)) = read("status").split_once("VmHWM:") {
                peak_kib = rest.split_whitespace().next().unwrap().parse().unwrap();
            }
            thread::sleep(Duration::from_millis(3));
        }
        let time = start.elapsed();
        let ticks: u32 = read("stat").split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum();
        child.wait().unwrap();
        Self { time, processor_time: TICK * ticks, peak_mib: peak_kib / 1024.0 }
    }
}

fn new_project(dockerfile: &str) -> TempDir {
    let project = new_home();
    for (name, text) in [("Dockerfile", dockerfile), ("compose.yaml", COMPOSE), (".env", VARIABLES)] {
        fs::write(project.path().join(name), text).unwrap();
    }
    project
}

fn median(usages: &[Usage], of: impl Fn(&Usage) -> Duration) -> f64 {
    percentile(usages.iter().map(|usage| milliseconds(of(usage))).collect(), 50)
}

fn peak(usages: &[Usage]) -> Figure {
    Figure { value: usages.iter().map(|usage| usage.peak_mib).fold(0.0, f64::max), floor: empty_memory() }
}

/// Each run edits one file and deploys that. Then it edits again, and has the engine alone build and push.
fn edited_rows(machine: &Machine) -> Vec<Row> {
    let build = if machine.program == "docker" { "buildx build --load" } else { "build --format=docker --layers" };
    let [usual, large] = SCALES.map(|scale| {
        // Copies of the base's own files make it larger.
        let copies = format!("RUN for n in $(seq {}); do cp -a /usr /copy-$n; done", scale - 1);
        let project = new_project(&format!("FROM python:3.11-slim\n{copies}\nCOPY app.py /\nEXPOSE 80"));
        let (project, data, node) = (project.path(), new_home(), Node::start(Duration::ZERO));
        let edit = |text: String| fs::write(project.join("app.py"), text).unwrap();
        edit(String::new());
        machine.up(&node, project, data.path(), "is running");
        let (mut usages, mut by_hand, mut empty_pushes) = (Vec::new(), Vec::new(), Vec::new());
        for run in 0..RUNS {
            edit(format!("# purser's run {run}"));
            usages.push(machine.up(&node, project, data.path(), "is updated"));
            edit(format!("# the engine's run {run}"));
            let built = machine.run(project, &format!("{build} --platform=linux/amd64 --tag={REPOSITORY}:by-hand ."));
            by_hand.push(milliseconds(built + machine.run(project, &format!("push {REPOSITORY}:by-hand"))));
            empty_pushes.push(milliseconds(machine.run(project, &format!("push {REPOSITORY}:by-hand"))));
        }
        let (time, by_hand) = (median(&usages, |usage| usage.time), percentile(by_hand, 50));
        let empty_push = percentile(empty_pushes, 50);

        // An empty data folder knows no layer to be clean.
        edit("# from an empty data folder".to_owned());
        let cold = machine.up(&node, project, new_home().path(), "is updated");
        let save = milliseconds(machine.run(project, &format!("save {REPOSITORY}:by-hand")));
        let cold_figure = Figure { value: milliseconds(cold.time) - by_hand, floor: save };
        let processor_time = median(&usages, |usage| usage.processor_time);
        usages.push(cold);
        [
            Figure { value: time, floor: by_hand },
            Figure { value: time - by_hand, floor: empty_push },
            Figure { value: processor_time, floor: empty_push },
            cold_figure,
            peak(&usages),
        ]
    });
    let figures = |index: usize| [usual[index], large[index]];
    let measure = format!("`up` after an edit, with {} (an image of {BASE_MEGABYTES} MB)", machine.program);
    vec![
        Row::new(measure, Unit::Milliseconds, figures(0)),
        Row::new("What that adds to the engine's build and push", Unit::Milliseconds, figures(1)).target(1000.0),
        Row::new("purser's processor time in that", Unit::Milliseconds, figures(2)),
        Row::new("What it adds when every layer must be searched", Unit::Milliseconds, figures(3)),
        Row::new("purser's peak in either", Unit::Mebibytes, figures(4)).target(64.0),
    ]
}

/// Each run has an empty data folder, as a CI job has. The floor is reading the files.
fn unchanged_rows(machine: &Machine) -> Vec<Row> {
    let [usual, large] = SCALES.map(|scale| {
        let project = new_project("FROM busybox:musl\nCOPY src /src\nEXPOSE 80");
        let (project, node) = (project.path(), Node::start(Duration::ZERO));
        let paths: Vec<_> = (0..FILES * scale).map(|n| project.join(format!("src/{}/{n}.txt", n / 100))).collect();
        for (number, path) in paths.iter().enumerate() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            File::create(path).unwrap().write_all(format!("{number:FILE_BYTES$}").as_bytes()).unwrap();
        }
        machine.up(&node, project, new_home().path(), "is running");
        let usages: Vec<_> = (0..RUNS).map(|_| machine.up(&node, project, new_home().path(), "unchanged")).collect();
        let start = Instant::now();
        paths.iter().for_each(|path| assert_eq!(fs::read(path).unwrap().len(), FILE_BYTES));
        let floor = milliseconds(start.elapsed());
        [
            Figure { value: median(&usages, |usage| usage.time), floor },
            Figure { value: median(&usages, |usage| usage.processor_time), floor },
            peak(&usages),
        ]
    });
    let figures = |index: usize| [usual[index], large[index]];
    vec![
        Row::new(format!("`up` of an unchanged project ({FILES} files)"), Unit::Milliseconds, figures(0)).target(500.0),
        Row::new("purser's processor time in that", Unit::Milliseconds, figures(1)),
        Row::new("purser's peak in that", Unit::Mebibytes, figures(2)).target(64.0),
    ]
}
