//! A running `purser sandbox serve`.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Stdio,
};

use url::Url;

use crate::common::{Helper, purser, serve_sandbox};

pub(crate) struct Served {
    process: Helper,
    pub(crate) env: BTreeMap<String, String>,
}

impl Served {
    pub(crate) fn start(home: &Path, arguments: &[&str]) -> Self {
        let (process, env) = serve_sandbox(purser(home).stderr(Stdio::piped()), arguments);
        Self { process, env }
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
        self.process.0.kill().unwrap();
        std::io::read_to_string(self.process.0.stderr.take().unwrap()).unwrap()
    }
}
