//! Starting the binary and its servers, for every suite.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::Value;

/// The binary, with its data in `home` and none of this process's variables. It asks no registry and no engine.
pub(crate) fn purser(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.env_clear().env("PURSER_HOME", home).stdin(Stdio::null());
    command.env("PURSER_IMAGE_CHECK", "off").env("PURSER_SANDBOX_CONTAINERS", "off");
    command
}

/// Runs `sandbox serve` on a free port, and gives the variables that point a client at it.
pub(crate) fn serve_sandbox(purser: &mut Command, arguments: &[&str]) -> (Helper, BTreeMap<String, String>) {
    let (helper, line) = Helper::announced(purser.args(["sandbox", "serve", "--json", "--port", "0"]).args(arguments));
    (helper, serde_json::from_value(line.parse::<Value>().unwrap()["env"].take()).unwrap())
}

/// A process that a test started, and that ends with it.
pub(crate) struct Helper(pub(crate) Child);

impl Helper {
    /// Starts a server that announces itself in one line.
    pub(crate) fn announced(command: &mut Command) -> (Self, String) {
        let mut helper = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(helper.0.stdout.as_mut().unwrap()).lines().next().expect("no output").unwrap();
        (helper, line)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
