//! Someone with a home folder of their own, who runs `purser`.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use purser_native::SystemClock;
use purser_sandbox::{Ledger, Options, Sandbox};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Helper, purser, serve_sandbox};

pub(crate) const HELLO: &str = include_str!("../../../../examples/hello.json");

pub(crate) struct User {
    home: TempDir,
    env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl User {
    /// Their folder has `hello.json`, and nothing else.
    pub(crate) fn new() -> Self {
        let user = Self { home: tempfile::tempdir().unwrap(), env: BTreeMap::new() };
        user.write("hello.json", HELLO);
        user
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = purser(&self.path("data"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.home).env("HOME", self.home.path());
        command.envs(&self.env).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn start(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        Ran::from(self.start(line))
    }

    pub(crate) fn pipe(&self, input: &str, line: &str) -> Ran {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        // A command that fails early does not read it.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        Ran::from(child)
    }

    /// The document of a command that succeeds.
    pub(crate) fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).json()
    }

    /// The embedded sandbox, to control or to judge by.
    pub(crate) fn sandbox(&self) -> Sandbox {
        open(&self.path("data"), Duration::ZERO)
    }

    pub(crate) fn ledger(&self) -> Ledger {
        self.sandbox().ledger().unwrap()
    }
}

fn open(data: &Path, block_time: Duration) -> Sandbox {
    Sandbox::open(data.join("sandbox"), Arc::new(SystemClock), Options::default().block_time(block_time)).unwrap()
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "standard output lacks {text:?}:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn hides(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} is shown: {self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A running `purser sandbox serve`.
pub(crate) struct Node {
    _process: Helper,
    env: BTreeMap<String, String>,
    pub(crate) sandbox: Sandbox,
    _owner: User,
}

impl Node {
    pub(crate) fn start(block_time: Duration, flags: &str) -> Self {
        let owner = User::new();
        let line = format!("--block-time {}ms {flags}", block_time.as_millis());
        let (process, env) = serve_sandbox(&mut owner.command(""), &line.split_whitespace().collect::<Vec<_>>());
        Self { _process: process, env, sandbox: open(&owner.path("data"), block_time), _owner: owner }
    }

    /// A user of this node's wallet, with a data folder of their own.
    pub(crate) fn user(&self) -> User {
        User { env: self.env.clone(), ..User::new() }
    }

    pub(crate) fn ledger(&self) -> Ledger {
        self.sandbox.ledger().unwrap()
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "this never happened: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
