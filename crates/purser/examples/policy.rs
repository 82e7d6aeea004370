//! A host with nobody at the keyboard: written rules answer every question.
//!
//! `cargo run -p purser --example policy` deploys on a sandbox in memory. With `-- --fail-upload` the
//! provider refuses the manifest, and the policy cancels the lease before it is billed.

use std::{env, error::Error, sync::Arc};

use purser::{
    DenomMap, ErrorKind, MemoryJournal, Network, Options, Policy, Purser, Recovery, native::SystemClock,
    protocol::KeySigner, spec::AppSpec,
};
use purser_sandbox::{Fault, Sandbox};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let clock = Arc::new(SystemClock);
    let sandbox = Sandbox::in_memory(clock.clone(), Default::default());
    if env::args().any(|argument| argument == "--fail-upload") {
        sandbox.inject(Fault::UploadUnavailable);
    }
    let denoms = DenomMap::manifest();
    // This wallet has no credit, so the plan buys some.
    let wallet = sandbox.add_wallet(&[denoms.parse("10PWR")?], &[])?;
    let network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
    let purser = Purser::new(network, Arc::new(sandbox), clock, Arc::new(MemoryJournal::default()))
        .with_signer(Arc::new(KeySigner::from_mnemonic(&wallet, "manifest")?));

    let policy = Policy::approve()
        .fund_up_to(denoms.parse("1PWR")?)
        .recover_by([Recovery::RetrySetDomain, Recovery::CancelLease]);
    let spec = AppSpec::single("nginxinc/nginx-unprivileged:1.27", 8080, "docker-nano")?;
    println!("This is the sandbox: the money is play money, and no container really runs.");
    match purser.up("hello".parse()?, spec, &policy, &Options::default()).await {
        Ok(up) => println!("{} runs at {}", up.name, up.result.urls.join(", ")),
        Err(error) if matches!(error.kind(), ErrorKind::Recovered(_)) => println!("The policy stepped in: {error}"),
        Err(error) => return Err(error.into()),
    }
    for transaction in purser.history().await?.into_iter().flat_map(|operation| operation.transactions) {
        println!("transaction {} cost {}", transaction.transaction_hash, denoms.format_all(&transaction.fee));
    }
    Ok(())
}
