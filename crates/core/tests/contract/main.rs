//! The flows, run against the sandbox and judged by its ledger.

use std::sync::Arc;

use purser_core::{MemoryJournal, Network, Options, Policy, Purser, spec::AppSpec};
use purser_protocol::KeySigner;
use purser_sandbox::{Sandbox, VirtualClock};

#[tokio::test(start_paused = true)]
async fn a_deploy_runs_its_app() {
    let clock = Arc::new(VirtualClock::new(1));
    let sandbox = Sandbox::in_memory(clock.clone(), Default::default());
    let network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
    let purser = Purser::new(network, Arc::new(sandbox.clone()), clock, Arc::new(MemoryJournal::default()))
        .with_signer(Arc::new(KeySigner::from_mnemonic(&sandbox.mnemonic(), "manifest").unwrap()));
    let spec = AppSpec::single("nginx:1.27", 80, "docker-nano").unwrap();
    let result = purser.deploy_app(spec, &Policy::approve(), &Options::default()).await.unwrap();
    assert_eq!(result.urls.len(), 1);
    assert!(sandbox.ledger().unwrap().leases[0].ready);
}
