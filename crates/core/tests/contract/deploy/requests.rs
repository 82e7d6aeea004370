//! How much a deploy asks of the network, and how soon. Time here is the sandbox's, so it is exact.

use std::{collections::BTreeSet, time::Duration};

use purser_protocol::{Clock, Trust};
use purser_sandbox::Options;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_plan_takes_two_round_trips_and_at_most_twelve_requests() {
    const ROUND_TRIP: Duration = Duration::from_millis(100);
    let funded = World::with(Options::default().latency(ROUND_TRIP).block_time(seconds(6)));
    let without_credit = funded.wallet(&[pwr(10 * TOKEN)], &[]);
    let mut with_known_prices = funded.clone();
    with_known_prices.network.gas_prices = purser_core::Network::mainnet().gas_prices;
    // It has sent a transaction, so the chain is asked whether it has accounts before it buys credit.
    let used = with_known_prices.wallet(&[pwr(10 * TOKEN), mfx(10 * TOKEN)], &[]);
    Box::pin(used.purser().send_tokens(funded.address(), &pwr(1), &Host::new(), &used.options)).await.unwrap();
    for (world, spec) in [
        (&used, web()),
        (&funded, web()),
        (&without_credit, web()),
        (&with_known_prices, stack(json!({"customDomain": DOMAIN, "serviceName": "web"}))),
    ] {
        world.wire.reset();
        let start = world.clock.elapsed();
        world.up("blog", spec, &Host::new().answering([purser_core::Verdict::Cancel])).await.unwrap_err();
        let sent = world.wire.sent();
        assert!(sent.len() <= 12, "{:?}", sent.iter().map(|sent| &sent.name).collect::<Vec<_>>());
        assert_eq!(sent.iter().map(|sent| sent.at).collect::<BTreeSet<_>>().len(), 2);
        assert_eq!(world.clock.elapsed() - start, 2 * ROUND_TRIP);
    }
}

#[tokio::test(start_paused = true)]
async fn with_instant_blocks_a_deploy_never_sleeps() {
    let world = World::new();
    world.up("blog", web(), &Host::new()).await.unwrap();
    assert_eq!(world.clock.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn with_six_second_blocks_a_deploy_ends_within_half_a_second_of_the_acknowledgement() {
    for offset in (50..6000).step_by(730).map(Duration::from_millis) {
        let world = World::with(Options::default().block_time(seconds(6)).start_time(seconds(5)));
        world.clock.sleep(offset).await;
        world.running(web()).await;
        // One block for the lease, and the next for its acknowledgement.
        let added = world.clock.elapsed() - seconds(12);
        assert!(added <= Duration::from_millis(500), "{added:?} when begun at {offset:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_start_is_polled_within_the_chains_and_the_providers_limits() {
    let world = World::with(Options::default().block_time(seconds(6)).start_time(seconds(60)));
    world.deploy(web(), &Host::new()).await.unwrap();
    for (trust, a_second) in [(Trust::Configured, 10), (Trust::Untrusted, 1)] {
        let count = world.wire.sent().iter().filter(|sent| sent.request.trust == trust).count();
        assert!(count as u64 <= a_second * world.clock.elapsed().as_secs(), "{count} {trust:?}");
    }
}
