//! A `purser serve` whose agent is the stand-in.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
};

use serde_json::json;
use tempfile::TempDir;

use crate::process::{Peer, new_home, purser};

pub(crate) fn service_home() -> TempDir {
    let (home, agent) = (new_home(), json!([env::current_exe().unwrap()]));
    let limits = "max_concurrent_turns = 2000\nmax_streams = 2000";
    let config = format!("[service]\n{limits}\n[agents.one]\ncommand = {agent}\nenv.STAND_IN = \"normal\"\n");
    fs::write(home.path().join("config.toml"), config).unwrap();
    home
}

pub(crate) struct Service {
    pub(crate) process: Peer,
    url: String,
    http: ureq::Agent,
}

impl Service {
    pub(crate) fn start(home: &Path) -> Self {
        let mut process = Peer::start(purser(home).args(["serve", "--port", "0", "--json"]));
        let url = process.hear()["url"].as_str().unwrap().to_owned();
        Self { process, url, http: ureq::Agent::config_builder().proxy(None).build().into() }
    }

    pub(crate) fn get(&self, path: &str) -> impl BufRead + use<> {
        BufReader::new(self.http.get(format!("{}{path}", self.url)).call().unwrap().into_body().into_reader())
    }

    pub(crate) fn execute(&self, session: &str, script: &str) -> impl BufRead + Send + use<> {
        let request = self.http.post(format!("{}/execute", self.url)).header("accept", "text/event-stream");
        let body = json!({"session_id": session, "agent": "one", "prompt": script}).to_string();
        let response = request.content_type("application/json").send(body).unwrap();
        BufReader::with_capacity(64 << 10, response.into_body().into_reader())
    }
}
