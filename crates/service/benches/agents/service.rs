//! The service in a process of its own, on one thread as `purser serve` runs it, and a client of it.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use purser_service::Config;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::{PROTOCOLS, agent};

const FOLDER_VARIABLE: &str = "BENCHMARK_SERVICE_FOLDER";

pub(crate) fn take_over_if_asked() {
    let Some(folder) = env::var_os(FOLDER_VARIABLE).map(PathBuf::from) else { return };
    let command = [env::current_exe().unwrap()];
    let kind =
        |protocol| json!({"command": command, "protocol": protocol, "env": {agent::PROTOCOL_VARIABLE: protocol}});
    let agents: Value = PROTOCOLS.map(|protocol| (protocol, kind(protocol))).into_iter().collect();
    // The environment is empty, so the service finds no real agent.
    let mut config = Config::new(folder.join("data"), folder);
    config.settings = serde_json::from_value(json!({"agents": agents})).unwrap();
    config.port = 0;
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut terminate = signal(SignalKind::terminate()).unwrap();
        let service = purser_service::Service::start(config).await.unwrap();
        println!("{}", service.url());
        service.run(async { terminate.recv().await.unwrap() }).await;
    });
    process::exit(0);
}

pub(crate) struct Service {
    process: Child,
    url: String,
    http: ureq::Agent,
    _folder: TempDir,
}

impl Service {
    /// Returns once it has probed its agents.
    pub(crate) fn start() -> Self {
        // Under `target`, because the system's temporary folder may be in memory.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        let mut process = command.env(FOLDER_VARIABLE, folder.path()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let http = ureq::Agent::config_builder().proxy(None).build().into();
        let service = Self { process, url, http, _folder: folder };
        let capabilities = || service.http.get(format!("{}/capabilities", service.url)).call().unwrap();
        while capabilities().body_mut().read_to_string().unwrap().contains(r#""probing":true"#) {
            sleep(Duration::from_millis(20));
        }
        service
    }

    pub(crate) fn execute(&self, session: &str, protocol: &str, script: &str) -> impl BufRead + Send + use<> {
        let body = self.post("/execute", json!({"session_id": session, "agent": protocol, "prompt": script}));
        BufReader::with_capacity(64 << 10, body.into_reader())
    }

    /// Runs a turn and denies what it asks for. Returns each event's type and size.
    pub(crate) fn execute_denying(&self, session: &str, protocol: &str, script: &str) -> Vec<(String, usize)> {
        let lines = self.execute(session, protocol, script).lines().map(Result::unwrap);
        let event = |data: String| {
            // The type is the first field, and a request's id the second.
            let words: Vec<_> = data.split('"').take(8).collect();
            if words[3] == "input_request" {
                self.post(&format!("/sessions/{session}/respond"), json!({"request_id": words[7], "decision": "deny"}));
            }
            (words[3].to_owned(), data.len())
        };
        lines.filter(|line| line.starts_with("data: ")).map(event).collect()
    }

    pub(crate) fn interrupt(&self, session: &str) {
        self.post(&format!("/sessions/{session}/interrupt"), json!({}));
    }

    /// A line of `/proc/PID/status`, in bytes. The agents do not count.
    pub(crate) fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
    }

    /// How long each of its threads has been on a processor, in the kernel too.
    pub(crate) fn processor_times(&self) -> Vec<Duration> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let figures = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
        figures.map(|line| Duration::from_nanos(line.split(' ').next().unwrap().parse().unwrap())).collect()
    }

    fn post(&self, path: &str, body: Value) -> ureq::Body {
        let request = self.http.post(format!("{}{path}", self.url)).header("accept", "text/event-stream");
        request.content_type("application/json").send(body.to_string()).unwrap().into_body()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM).unwrap();
        self.process.wait().unwrap();
    }
}
