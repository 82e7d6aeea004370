//! How `plan` and `ls` grow with the catalog and the wallet's past, the in-memory sandbox's own work included.
//!
//! `cargo bench -p purser-core --bench scale`. A number after `--` replaces the 1,000 past leases of the larger run.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use purser_core::{MemoryJournal, Network, Options, Policy, Purser, RiskKind, spec::AppSpec};
use purser_protocol::{Coin, KeySigner};
use purser_sandbox::{Fred, NewSku, PWR, Sandbox, VirtualClock};

const RUNS: usize = 11;
const SKUS_PER_LEASE: usize = 10;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    let most = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1000);
    let (small, large) = (measure(most / 10).await, measure(most).await);
    println!("median of {RUNS} runs, with {} SKUs and {} past leases, then with ten times as many", most, most / 10);
    for (name, (small, large)) in ["plan", "ls", "ls --all"].into_iter().zip(small.into_iter().zip(large)) {
        println!("{name}: {small:.1?}, then {large:.1?}: {:.1} times as long", large.div_duration_f64(small));
    }
}

/// The past leases were deployed and closed through the same journal. One app runs.
async fn measure(past_leases: usize) -> [Duration; 3] {
    let clock = Arc::new(VirtualClock::new(1));
    let sandbox = Sandbox::in_memory(clock.clone(), purser_sandbox::Options::default());
    let wealth = [Coin::new(1_000_000_000, PWR)];
    let signer =
        Arc::new(KeySigner::from_mnemonic(&sandbox.add_wallet(&wealth, &wealth).unwrap(), "manifest").unwrap());
    let (network, journal) = (Network::new(sandbox.chain_id(), sandbox.rpc_url()), Arc::new(MemoryJournal::default()));
    let process = || {
        Purser::new(network.clone(), Arc::new(sandbox.clone()), clock.clone(), journal.clone())
            .with_signer(signer.clone())
    };
    let spec =
        |size: &str| AppSpec::from_value(serde_json::json!({"image": "nginx", "port": 80, "size": size})).unwrap();
    let (consent, options) = (Policy::approve().accept_risk(RiskKind::DataLoss), Options::default());

    for _ in 0..past_leases {
        let deployed = process().deploy_app(spec("docker-nano"), &consent, &options).await.unwrap();
        process().close_lease(deployed.lease_uuid, &consent, &options).await.unwrap();
    }
    for index in 1..=past_leases * SKUS_PER_LEASE {
        sandbox.add_sku(NewSku::hourly(Fred::First, &format!("size-{index}"), Coin::new(3600, PWR))).unwrap();
    }
    let last = spec(&format!("size-{}", past_leases * SKUS_PER_LEASE));
    process().up("running".parse().unwrap(), last.clone(), &consent, &options).await.unwrap();

    let plan =
        async || _ = process().plan(Some("new".parse().unwrap()), last.clone(), &consent, &options).await.unwrap();
    [
        median(plan).await,
        median(async || assert_eq!(process().statuses().await.unwrap().len(), 1)).await,
        median(async || assert_eq!(process().all_statuses().await.unwrap().len(), past_leases + 1)).await,
    ]
}

async fn median(run: impl AsyncFn()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        run().await;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    times[RUNS / 2]
}
