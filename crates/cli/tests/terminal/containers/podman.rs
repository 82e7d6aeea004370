//! A Podman that belongs to one test, and a user who has it as their engine.

use std::{
    env,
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
        Tenant { user: User::new(), podman: self }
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
        let mut wget = Command::new("nsenter");
        wget.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        wget.arg(format!("--net=/proc/{}/ns/net", self.child.id())).args(["busybox", "wget", "-q", "-O-", url]);
        let fetched = Ran::from(wget.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        fetched.exits(0).stdout.trim().to_owned()
    }
}

impl Drop for Podman {
    /// Waiting closes the script's input, which ends it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

pub(super) struct Tenant<'a> {
    pub(super) user: User,
    podman: &'a Podman,
}

impl Tenant<'_> {
    pub(super) fn start(&self, line: &str) -> Child {
        let mut command = self.user.command(line);
        command.env("DOCKER_HOST", format!("unix://{}", self.podman.socket().display()));
        command.env("PURSER_SANDBOX_CONTAINERS", "on").spawn().unwrap()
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
