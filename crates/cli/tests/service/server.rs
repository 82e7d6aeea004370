//! A `purser serve` with a home, a working folder and a `PATH` of its own.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    ops::Deref,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{STAND_IN_ARGUMENTS, client::Client, common::purser};

pub(crate) struct Server {
    pub(crate) site: Site,
    pub(crate) approval_key: String,
    process: Child,
    client: Client,
}

/// What outlasts a restart.
pub(crate) struct Site {
    root: TempDir,
    pub(crate) variables: Vec<(String, String)>,
}

impl Site {
    /// `PATH` holds a few shell tools and nothing else, so no agent that is on this machine can be found.
    pub(crate) fn new(config: &str) -> Self {
        let site = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        for folder in ["home", "work", "my programs"] {
            fs::create_dir(site.path(folder)).unwrap();
        }
        for tool in ["sh", "sleep", "setsid", "wc"] {
            symlink(program(tool), site.path("my programs").join(tool)).unwrap();
        }
        fs::write(site.path("home/config.toml"), config).unwrap();
        site
    }

    /// With the stand-in agent as the kind `one`.
    pub(crate) fn with_stand_in(config: &str) -> Self {
        Self::new(&format!("{config}\n{}", stand_in("one", "normal")))
    }

    pub(crate) fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(relative)
    }

    pub(crate) fn purser(&self) -> Command {
        let mut command = purser(&self.path("home"));
        command.env("PATH", self.path("my programs")).envs(self.variables.iter().cloned());
        command.current_dir(self.path("work"));
        command
    }

    pub(crate) fn serve(self) -> Server {
        let (process, client, approval_key) = self.launch();
        Server { site: self, approval_key, process, client }
    }

    fn launch(&self) -> (Child, Client, String) {
        let mut process =
            self.purser().args(["serve", "--port", "0", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let hello: Value = serde_json::from_str(&line).unwrap();
        let field = |name| hello[name].as_str().unwrap_or_else(|| panic!("{hello}"));
        (process, Client::new(field("url")), field("approval_key").to_owned())
    }
}

impl Server {
    pub(crate) fn start(config: &str) -> Self {
        Site::with_stand_in(config).serve()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The most memory that it has had so far.
    pub(crate) fn peak_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Lets the stand-in's step `await go` pass.
    pub(crate) fn go(&self) {
        fs::write(self.site.path("work/go"), "").unwrap();
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.site.path("home/service/sessions.sqlite")).unwrap()
    }

    pub(crate) fn address(&self) -> &str {
        self.url.strip_prefix("http://").unwrap()
    }

    pub(crate) fn stop(&mut self, how: Signal) -> ExitStatus {
        if self.process.try_wait().unwrap().is_none() {
            signal(self.pid(), how);
        }
        self.process.wait().unwrap()
    }

    pub(crate) fn restart(&mut self, how: Signal) {
        self.stop(how);
        (self.process, self.client, self.approval_key) = self.site.launch();
    }

    /// What `/capabilities` lists once no agent is still being asked.
    pub(crate) fn settled_capabilities(&self) -> Vec<Value> {
        let mut agents = Vec::new();
        eventually("the probes end", || {
            agents = self.get("/capabilities").expect(200)["agents"].as_array().unwrap().clone();
            agents.iter().all(|agent| agent["probing"] == false)
        });
        agents
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

/// The table of `config.toml` that adds the stand-in agent.
pub(crate) fn stand_in(kind: &str, temper: &str) -> String {
    let mut command = vec![json!(env::current_exe().unwrap())];
    command.extend(STAND_IN_ARGUMENTS.map(Value::from));
    format!("[agents.{kind}]\ncommand = {}\nenv.STAND_IN = \"{temper}\"\n", json!(command))
}

pub(crate) fn program(name: &str) -> PathBuf {
    let mut candidates =
        env::split_paths(&env::var_os("PATH").unwrap()).map(|folder| folder.join(name)).collect::<Vec<_>>();
    candidates.retain(|path| path.is_file());
    candidates.into_iter().next().unwrap_or_else(|| panic!("this test needs `{name}` on PATH"))
}

/// A path under the repository's root, which must exist.
pub(crate) fn project_file(relative: &str, remedy: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative);
    path.canonicalize().unwrap_or_else(|_| panic!("{relative} is missing: {remedy}"))
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// A zombie is dead, however long its new parent takes to notice.
pub(crate) fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(150);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}
