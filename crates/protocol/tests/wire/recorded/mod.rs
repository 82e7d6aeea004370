//! Every reply that a real chain and a real provider gave, fed to the clients.

mod chain;
mod provider;

use std::{env, fs, path::PathBuf};

use purser_protocol::Response;
use serde_json::Value;

use crate::net::{Reply, list, text};

/// One request and its reply.
struct Exchange {
    /// The file's stem and the case's name.
    case: String,
    /// What the recording's own client made of the whole case.
    seen: Value,
    path: String,
    body: Value,
    status: u16,
    reply: Value,
}

impl Exchange {
    fn all() -> Vec<Self> {
        let folder =
            env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
        let files =
            fs::read_dir(PathBuf::from(folder).join("cases/recorded")).unwrap().map(|file| file.unwrap().path());
        let mut all = Vec::new();
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "jsonl")) {
            for line in fs::read_to_string(&file).unwrap().lines() {
                let case: Value = line.parse().unwrap();
                all.extend(list(&case["exchanges"]).iter().map(|exchange| Self {
                    case: format!("{}: {}", file.file_stem().unwrap().display(), text(&case["case"])),
                    seen: case["seen"].clone(),
                    path: text(&exchange["path"]).to_owned(),
                    body: exchange["body"].clone(),
                    status: serde_json::from_value(exchange["status"].clone()).unwrap(),
                    reply: exchange["reply"].clone(),
                }));
            }
        }
        all
    }

    fn is_with_node(&self) -> bool {
        self.body.get("jsonrpc").is_some() || self.body.is_array()
    }

    /// A body that was not JSON is recorded as a string.
    fn response(&self) -> Reply {
        Ok(Response::new(self.status, self.reply.as_str().map_or_else(|| self.reply.to_string(), str::to_owned)))
    }
}
