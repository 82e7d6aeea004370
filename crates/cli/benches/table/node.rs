//! A `purser sandbox serve`, and the app that is deployed on it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use purser_core::{Journal, Network, Purser};
use purser_native::SystemClock;
use purser_protocol::{Http, KeySigner};
use purser_sandbox::{Options, Sandbox};
use tempfile::TempDir;

use crate::process::{Metered, Peer, empty_time, meter, new_home, purser};

pub(crate) struct Node {
    server: Peer,
    pub(crate) variables: BTreeMap<String, String>,
    /// The same state, with no rate limits.
    pub(crate) sandbox: Sandbox,
    _home: TempDir,
}

impl Node {
    pub(crate) fn start(block_time: Duration) -> Self {
        let (home, interval) = (new_home(), format!("{}ms", block_time.as_millis()));
        let arguments = ["sandbox", "serve", "--json", "--port", "0", "--block-time", &interval];
        let mut server = Peer::start(purser(home.path()).args(arguments));
        let variables = serde_json::from_value(server.hear()["env"].take()).unwrap();
        let options = Options::default().block_time(block_time).without_rate_limits();
        let sandbox = Sandbox::open(home.path().join("sandbox"), Arc::new(SystemClock), options).unwrap();
        Self { server, variables, sandbox, _home: home }
    }

    /// Runs a command against it. The floor is an empty process and the time that this server worked meanwhile.
    pub(crate) fn meter(&self, command: &mut Command) -> (Metered, Duration) {
        let before = self.server.busy();
        let ran = meter(command.envs(&self.variables));
        (ran, self.server.busy() - before + empty_time())
    }
}

/// A Compose file of so many services.
pub(crate) fn write_app(folder: &Path, services: u32) -> PathBuf {
    let service = |number| {
        format!("  web-{number}:\n    image: nginxinc/nginx-unprivileged:1.27\n    ports: ['{}:8080']\n", 8000 + number)
    };
    let path = folder.join("compose.yaml");
    fs::write(&path, format!("name: measured\nservices:\n{}", String::from_iter((0..services).map(service)))).unwrap();
    path
}

/// Makes clients of the sandbox's wallet, each with its own allowance of requests, as a new process has.
pub(crate) fn clients(
    sandbox: &Sandbox,
    http: Arc<dyn Http>,
    journal: Arc<dyn Journal>,
) -> impl Fn() -> Purser + use<> {
    let signer = Arc::new(KeySigner::from_mnemonic(&sandbox.mnemonic(), "manifest").unwrap());
    let network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
    move || {
        Purser::new(network.clone(), http.clone(), Arc::new(SystemClock), journal.clone()).with_signer(signer.clone())
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
