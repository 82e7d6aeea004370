//! A service with the real agents and their model, cut off from the machine.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    client::{Event, Stream, with},
    common::Helper,
    server::{Server, Site, eventually, program, project_file, stand_in},
};

pub(super) const KINDS: [&str; 3] = ["claude", "codex", "gemini"];
const ISOLATED: &str = "PURSER_TEST_ISOLATED";

pub(super) struct World {
    pub(super) kind: &'static str,
    pub(super) server: Server,
    _model: Helper,
}

impl World {
    /// Only `kind` is installed, unless it is `all`.
    pub(super) fn new(kind: &'static str, logged_in: bool) -> Self {
        let mut python = python();
        let script = project_file("e2e/agents/model.py", "restore it");
        let (model, variables) = Helper::announced(python.arg(script).arg(mocks()).arg(logged_in.to_string()));
        let config = |name: &str| match name == kind || kind == "all" {
            true if name == "claude" => String::new(),
            true => format!("agents.{name}.model = \"mock-model\"\n"),
            false => format!("agents.{name}.command = [\"not-installed\"]\n"),
        };
        // On a busy machine, gemini can take most of a minute to start.
        let mut site =
            Site::new(&(KINDS.map(config).concat() + "service.startup_seconds = 150\n" + &stand_in("one", "normal")));
        site.variables.extend(["PATH", "HOME", "TMPDIR"].map(|name| (name.to_owned(), env::var(name).unwrap())));
        site.variables.extend(serde_json::from_str::<std::collections::BTreeMap<_, _>>(&variables).unwrap());
        Self { kind, server: site.serve(), _model: model }
    }

    pub(super) fn name_no_model(&mut self) {
        let path = self.server.site.path("home/config.toml");
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, config.split_inclusive('\n').filter(|line| !line.contains(".model")).collect::<String>())
            .unwrap();
        self.server.restart(Signal::SIGTERM);
    }

    pub(super) fn begin(&self, prompt: &str, more: Value) -> Stream {
        self.server.execute(with(json!({"session_id": "s", "agent": self.kind, "prompt": prompt}), more))
    }

    pub(super) fn turn(&self, prompt: &str) -> Vec<Event> {
        self.begin(prompt, json!({})).collect()
    }

    pub(super) fn begin_long_command(&self) -> Stream {
        let stream = self.begin("mock:sleep", json!({"permission_mode": "allow_all"}));
        eventually("the command runs", || !long_commands().is_empty());
        stream
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.server.site.path("work").join(file).exists()
    }
}

pub(crate) fn python() -> Command {
    Command::new(env::var_os(ISOLATED).expect("real agents run only in isolation"))
}

/// A path in the throw-away home that the agents have.
pub(super) fn home(relative: &str) -> PathBuf {
    Path::new(&env::var_os("HOME").unwrap()).join(relative)
}

pub(super) fn long_commands() -> Vec<u32> {
    processes_with("sleep\u{0}600", "cmdline")
}

/// In isolation, every process is one that the test started.
pub(super) fn processes_with(text: &str, file: &str) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|pid| fs::read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|it| it.contains(text))).collect()
}

fn mocks() -> PathBuf {
    let shared = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    Path::new(&shared)
        .join("tools/agent-mocks")
        .canonicalize()
        .expect("PURSER_CONFORMANCE_DIR has no tools/agent-mocks")
}

/// Runs the current test again with an empty environment, a throw-away home, its own processes and only loopback.
pub(crate) fn isolated(test: impl FnOnce()) {
    if env::var_os(ISOLATED).is_some() {
        return test();
    }
    let installed = KINDS.map(|kind| format!("target/e2e/agents/node_modules/.bin/{kind}"));
    let tools = tempfile::tempdir().unwrap();
    let programs =
        installed.iter().map(|path| project_file(path, "run e2e/agents/install.sh")).chain([program("node")]);
    for (target, name) in programs.zip(KINDS.into_iter().chain(["node"])) {
        std::os::unix::fs::symlink(target, tools.path().join(name)).unwrap();
    }
    // What is on PATH may be a shim that needs the environment.
    let python =
        Command::new(program("python3")).args(["-c", "import sys; print(sys.executable, end='')"]).output().unwrap();
    let output = Command::new(mocks().join("isolate.sh"))
        .arg(format!("{}:/usr/bin:/bin", tools.path().display()))
        .arg(format!("{ISOLATED}={}", String::from_utf8(python.stdout).unwrap()))
        .arg(format!("PURSER_CONFORMANCE_DIR={}", mocks().join("../..").display()))
        .arg(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--ignored"])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}
