//! A running `purser sandbox serve`.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use url::Url;

pub(crate) struct Served {
    child: Child,
    pub(crate) env: BTreeMap<String, String>,
}

pub(crate) fn purser(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.env_clear().env("PURSER_HOME", home).arg("sandbox").args(arguments).stdin(Stdio::null());
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    command
}

impl Served {
    pub(crate) fn start(home: &Path, arguments: &[&str]) -> Self {
        let mut command = purser(home, &["serve", "--json", "--port", "0"]);
        let child = command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut served = Self { child, env: BTreeMap::new() };
        let line = BufReader::new(served.child.stdout.as_mut().unwrap()).lines().next().expect("no output").unwrap();
        served.env = serde_json::from_value(serde_json::from_str::<Value>(&line).unwrap()["env"].take()).unwrap();
        served
    }

    pub(crate) fn port(&self) -> u16 {
        Url::parse(&self.env["COSMOS_RPC_URL"]).unwrap().port().unwrap()
    }

    /// The whole reply, or nothing if the connection closed without one. `headers` end in CRLF.
    pub(crate) fn ask(&self, method: &str, path: &str, headers: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port())).unwrap();
        let head = format!("{method} {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}");
        stream.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// Kills it, and gives what it wrote to standard error.
    pub(crate) fn stop(mut self) -> String {
        self.child.kill().unwrap();
        std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
