//! A Podman that belongs to one test, and a user who has it as their engine.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::user::{Ran, User};

pub(super) struct Podman {
    child: Child,
    folder: TempDir,
}

impl Podman {
    pub(super) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut script = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../e2e/containers/engine.sh"));
        script.arg(folder.path()).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", folder.path());
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        assert!(line.is_some(), "Podman did not start: run e2e/containers/install.sh, and the tests as root");
        Self { child, folder }
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.folder.path().join("podman.sock")
    }

    pub(super) fn user(&self) -> Tenant<'_> {
        self.user_at(self.socket())
    }

    /// One who reaches it through this socket.
    pub(super) fn user_at(&self, socket: PathBuf) -> Tenant<'_> {
        Tenant { user: User::new(), socket, mode: "on", podman: self }
    }

    /// A program on the engine's machine, whose only network is loopback.
    fn inside(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command.env_clear().arg(format!("--net=/proc/{}/ns/net", self.child.id())).arg(program);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `work` on a thread in the engine's network. What it starts, a thread or a process, is there too.
    #[cfg(target_os = "linux")]
    pub(super) fn inside_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let network = std::fs::File::open(format!("/proc/{}/ns/net", self.child.id())).unwrap();
        let entered = || nix::sched::setns(network, nix::sched::CloneFlags::CLONE_NEWNET).map(|()| work());
        std::thread::scope(|scope| scope.spawn(entered).join().unwrap().unwrap())
    }

    /// The body of a reply from the engine's API.
    pub(super) fn ask(&self, method: &str, path: &str, body: &str) -> Value {
        let mut stream = UnixStream::connect(self.socket()).unwrap();
        write!(stream, "{method} {path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 2"), "{reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    pub(super) fn containers(&self) -> Vec<Value> {
        serde_json::from_value(self.ask("GET", "/containers/json?all=true", "")).unwrap()
    }

    /// How many containers, volumes and networks it holds, whoever made them, beside its own default network.
    pub(super) fn holdings(&self) -> [usize; 3] {
        let count = |list: &Value| list.as_array().map_or(0, Vec::len);
        let (volumes, networks) = (self.ask("GET", "/volumes", ""), self.ask("GET", "/networks", ""));
        [self.containers().len(), count(&volumes["Volumes"]), count(&networks) - 1]
    }

    /// The page at an address, as a browser on the engine's machine gets it.
    #[track_caller]
    pub(super) fn page(&self, url: &str) -> String {
        self.fetch(url).exits(0).stdout.trim().to_owned()
    }

    pub(super) fn fetch(&self, url: &str) -> Ran {
        Ran::from(self.inside("/bin/busybox").args(["wget", "-q", "-O-", url]).spawn().unwrap())
    }
}

impl Drop for Podman {
    /// Waiting closes the script's input, which ends it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

pub(super) struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub(super) struct Tenant<'a> {
    pub(super) user: User,
    pub(super) socket: PathBuf,
    /// For `PURSER_SANDBOX_CONTAINERS`.
    pub(super) mode: &'static str,
    podman: &'a Podman,
}

impl Tenant<'_> {
    fn command(&self, line: &str) -> Command {
        let mut command = self.user.command(line);
        command.env("DOCKER_HOST", format!("unix://{}", self.socket.display()));
        command.env("PURSER_SANDBOX_CONTAINERS", self.mode);
        command
    }

    /// purser tries an app's address, which is on the loopback of the engine's machine. So it runs there.
    fn command_inside(&self, line: &str) -> Command {
        let outside = self.command(line);
        let mut command = self.podman.inside(outside.get_program());
        command.args(outside.get_args()).current_dir(self.user.path(""));
        command.envs(outside.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// A client of `sandbox serve` stays on this machine, where that listens.
    pub(super) fn start(&self, line: &str) -> Child {
        let mut outside = self.command(line);
        if outside.get_envs().any(|(name, value)| name == "COSMOS_RPC_URL" && value.is_some()) {
            return outside.spawn().unwrap();
        }
        self.start_inside(line)
    }

    pub(super) fn start_inside(&self, line: &str) -> Child {
        self.command_inside(line).spawn().unwrap()
    }

    /// Runs with the image check on, and so where no public registry can be reached.
    pub(super) fn run_checked(&self, line: &str) -> Ran {
        Ran::from(self.command_inside(line).env("PURSER_IMAGE_CHECK", "on").spawn().unwrap())
    }

    /// Starts `sandbox serve`, and gives its variables.
    pub(super) fn serve(&self, flags: &str) -> (Server, BTreeMap<String, String>) {
        Self::announced(self.command(&format!("sandbox serve --json --port 0 {flags}")).spawn().unwrap())
    }

    /// The same on the engine's machine, for clients that are there too.
    pub(super) fn serve_inside(&self, flags: &str) -> (Server, BTreeMap<String, String>) {
        Self::announced(self.start_inside(&format!("sandbox serve --json --port 0 {flags}")))
    }

    fn announced(mut server: Child) -> (Server, BTreeMap<String, String>) {
        let line = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().expect("no output").unwrap();
        (Server(server), serde_json::from_value(serde_json::from_str::<Value>(&line).unwrap()["env"].take()).unwrap())
    }

    pub(super) fn run(&self, line: &str) -> Ran {
        Ran::from(self.start(line))
    }

    #[track_caller]
    pub(super) fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).json()
    }

    /// Deploys a file, and gives the address that `up` prints.
    #[track_caller]
    pub(super) fn up(&self, arguments: &str) -> String {
        self.run(&format!("up --yes {arguments}")).exits(0).stdout.trim().to_owned()
    }
}
