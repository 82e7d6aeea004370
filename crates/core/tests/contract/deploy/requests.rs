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
async fn with_instant_blocks_a_deploy_takes_eight_round_trips_and_knows_how_long_its_credit_lasts() {
    const ROUND_TRIP: Duration = Duration::from_millis(100);
    let world = World::with(Options::default().latency(ROUND_TRIP));
    let up = world.up("blog", web(), &Host::new()).await.unwrap();
    assert_eq!((world.clock.elapsed(), world.wire.count("Simulate")), (8 * ROUND_TRIP, 2));
    let read = world.purser().credit_runs_out_at(up.result.lease_uuid).await.unwrap();
    assert!(read.duration_since(up.credit_runs_out_at.unwrap()).abs().as_secs() <= 2);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_is_simulated_anew_if_its_sequence_was_spent_while_the_user_was_asked() {
    let world = World::new();
    let (sandbox, wire, address) = (world.sandbox.clone(), world.wire.clone(), world.address().clone());
    let host = Host::new().during(Hook::Confirm, move || {
        let purchase = purser_protocol::chain::Message::FundCredit(pwr(1)).encode(&address);
        sandbox.send_as_other_client(&address, vec![purchase], 0).unwrap();
        wire.reset();
    });
    world.up("blog", web(), &host).await.unwrap();
    assert_eq!((world.wire.count("Simulate"), world.wire.count(BROADCAST)), (2, 1));
}

/// One block for the lease, and the fourth after it for the acknowledgement.
async fn deploy_with_a_slow_start(offset: Duration, prepare: impl Fn(&World)) -> usize {
    let world = World::with(Options::default().block_time(seconds(6)).start_time(seconds(20)));
    prepare(&world);
    world.clock.sleep(offset).await;
    world.up("blog", web(), &Host::new()).await.unwrap();
    let added = world.clock.elapsed() - seconds(30);
    assert!(added <= Duration::from_millis(200), "{added:?} when begun at {offset:?}");
    world.wire.sent().iter().filter(|sent| sent.request.trust == Trust::Configured).count()
}

#[tokio::test(start_paused = true)]
async fn the_node_is_asked_only_when_a_block_is_due() {
    for offset in [50, 1990, 3500, 5010, 5900].map(Duration::from_millis) {
        let requests = deploy_with_a_slow_start(offset, |_| {}).await;
        assert!(requests <= 45, "{requests} when begun at {offset:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_does_not_list_its_blocks_is_asked_all_the_time() {
    deploy_with_a_slow_start(seconds(1), |world| world.wire.refuse("blockchain", 403)).await;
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
