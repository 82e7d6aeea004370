//! A Docker or a Podman that belongs to one test, and a user who has it as their engine.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    os::unix::{fs::symlink, net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use nix::sched::{CloneFlags, setns, unshare};
use serde_json::Value;
use tempfile::TempDir;

use super::registry::Registry;
use crate::user::{Ran, User};

pub(super) struct Engine {
    /// `docker` or `podman`.
    pub(super) program: &'static str,
    child: Child,
    folder: TempDir,
}

impl Engine {
    pub(super) fn start(program: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut script = Command::new(repository().join("e2e/containers/engine.sh"));
        script.arg(program).arg(folder.path()).env_clear();
        script.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", folder.path());
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        assert!(line.is_some(), "{program} did not start: run e2e/containers/install.sh, and the tests as root");
        Self { program, child, folder }
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.folder.path().join(format!("{}.sock", self.program))
    }

    pub(super) fn registry(&self) -> Registry {
        Registry { folder: self.folder.path().join("registries") }
    }

    pub(super) fn user(&self) -> Tenant<'_> {
        self.user_at(self.socket())
    }

    /// One who reaches it through this socket.
    pub(super) fn user_at(&self, socket: PathBuf) -> Tenant<'_> {
        Tenant { user: User::new(), socket, mode: "on", checks_images: false, repository: None, engine: self }
    }

    /// One who has the engine's own command too, and so can build, and whose image check reaches the registries.
    pub(super) fn developer(&self) -> Tenant<'_> {
        let mut tenant = Tenant { checks_images: true, ..self.user() };
        let programs = repository().join("target/e2e/containers/bin");
        tenant.user.set("PATH", &format!("{}:/usr/bin", programs.display()));
        tenant.user.set("PURSER_BUILDER", self.program);
        tenant.user.set("CONTAINER_HOST", &format!("unix://{}", self.socket().display()));
        let plugins = tenant.user.path(".docker/cli-plugins");
        fs::create_dir_all(&plugins).unwrap();
        symlink(programs.join("docker-buildx"), plugins.join("docker-buildx")).unwrap();
        tenant
    }

    /// A program on the engine's machine, whose only network is loopback.
    pub(super) fn inside(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command.env_clear().args(["--net", "--mount", &format!("--target={}", self.child.id())]);
        command.arg(format!("--wdns={}", folder.display())).arg(program);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `work` on a thread on the engine's machine. What it starts, a thread or a process, is there too.
    pub(super) fn inside_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let entered = || {
            // A thread that shares its current folder with others cannot change its mounts.
            unshare(CloneFlags::CLONE_FS).unwrap();
            for namespace in ["net", "mnt"] {
                let namespace = File::open(format!("/proc/{}/ns/{namespace}", self.child.id())).unwrap();
                setns(namespace, CloneFlags::empty()).unwrap();
            }
            work()
        };
        thread::scope(|scope| scope.spawn(entered).join().unwrap())
    }

    /// The body of a reply from the engine's API.
    pub(super) fn ask(&self, method: &str, path: &str, body: &str) -> Value {
        let mut stream = UnixStream::connect(self.socket()).unwrap();
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        write!(stream, "{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 2"), "{reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    pub(super) fn containers(&self) -> Vec<Value> {
        serde_json::from_value(self.ask("GET", "/containers/json?all=true", "")).unwrap()
    }

    /// The id of a service's first container.
    pub(super) fn container_of(&self, service: &str) -> String {
        let is_its_own = |container: &Value| container["Names"].to_string().contains(&format!("-{service}-0"));
        self.containers().into_iter().find(is_its_own).unwrap()["Id"].as_str().unwrap().to_owned()
    }

    /// How many containers, volumes and networks it holds, whoever made them, beside its own default networks.
    pub(super) fn holdings(&self) -> [usize; 3] {
        let count = |list: &Value| list.as_array().map_or(0, Vec::len);
        let (volumes, networks) = (self.ask("GET", "/volumes", ""), self.ask("GET", "/networks", ""));
        let default_networks = if self.program == "docker" { 3 } else { 1 };
        [self.containers().len(), count(&volumes["Volumes"]), count(&networks) - default_networks]
    }

    /// The page at an address, as a browser on the engine's machine gets it.
    #[track_caller]
    pub(super) fn page(&self, url: &str) -> String {
        self.fetch(url).exits(0).stdout.trim().to_owned()
    }

    pub(super) fn fetch(&self, url: &str) -> Ran {
        Ran::from(self.inside("/bin/busybox", Path::new("/")).args(["wget", "-q", "-O-", url]).spawn().unwrap())
    }
}

pub(super) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Drop for Engine {
    /// Waiting closes the script's input, which ends it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

pub(super) struct Server(pub(super) Child);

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
    /// This and the next are not among `user`'s variables, since `user` alone runs outside the engine's machine, where
    /// docker.io and ghcr.io are the real ones.
    pub(super) checks_images: bool,
    /// For `PURSER_REGISTRY`.
    pub(super) repository: Option<&'static str>,
    engine: &'a Engine,
}

impl Tenant<'_> {
    /// purser runs on the engine's machine, where the apps and the registries are.
    pub(super) fn command(&self, line: &str) -> Command {
        let outside = self.user.command(line);
        let mut command = self.program(outside.get_program(), &self.user.path(""));
        command.args(outside.get_args());
        command
    }

    /// Any program on the engine's machine, with the variables that purser gets there.
    pub(super) fn program(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let outside = self.user.command("");
        let mut command = self.engine.inside(program, folder);
        command.envs(outside.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("DOCKER_HOST", format!("unix://{}", self.socket.display()));
        command.env("PURSER_SANDBOX_CONTAINERS", self.mode);
        command.env("SSL_CERT_FILE", self.engine.registry().authority());
        command.envs(self.repository.map(|repository| ("PURSER_REGISTRY", repository)));
        if self.checks_images {
            command.env("PURSER_IMAGE_CHECK", "on").env("PURSER_ALLOW_LOOPBACK", "1");
        }
        command
    }

    pub(super) fn start(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    /// Runs with the image check on, but with no leave to reach the registries on loopback.
    pub(super) fn run_checked(&self, line: &str) -> Ran {
        Ran::from(self.command(line).env("PURSER_IMAGE_CHECK", "on").spawn().unwrap())
    }

    /// Starts `sandbox serve`, and gives its variables.
    pub(super) fn serve(&self, flags: &str) -> (Server, BTreeMap<String, String>) {
        let mut server = self.start(&format!("sandbox serve --json --port 0 {flags}"));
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
