//! Credit, the catalog and the faucet.

use purser_core::{Error, ErrorKind, FlowHooks, FundResult, Policy};
use purser_protocol::{Clock, Coin};
use purser_sandbox::{Fault, Fred, Target};

use crate::support::*;

async fn fund(world: &World, amount: Coin, hooks: &dyn FlowHooks<FundResult>) -> Result<FundResult, Error> {
    world.purser().fund_credit(amount, hooks, &world.options).await
}

fn bought(world: &World) -> Vec<Coin> {
    world.transactions().into_iter().flat_map(|tx| tx.credit_bought).collect()
}

#[tokio::test(start_paused = true)]
async fn a_purchase_says_that_it_is_final_and_how_long_the_credit_will_last() {
    let (world, host) = (World::new().wallet(&[pwr(10 * TOKEN)], &[pwr(86_400)]), Host::new());
    world.running(web()).await;
    let result = fund(&world, pwr(777_600), &host).await.unwrap();
    assert_says(
        &host.seen().prompts[0].text,
        &["Buy 0.7776 PWR", "not refundable", "0.864 PWR, which lasts 10.0 days"],
    );
    assert_eq!((bought(&world), result.receipt.transaction_hash), (vec![pwr(777_600)], world.transactions()[1].hash));
}

#[tokio::test(start_paused = true)]
async fn a_purchase_that_is_empty_unapproved_or_would_empty_the_wallet_sends_nothing() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[]);
    assert_eq!(*fund(&world, pwr(0), &Host::new()).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(*fund(&world, pwr(1000), &Policy::approve()).await.unwrap_err().kind(), ErrorKind::ApprovalNeeded);
    assert_says(fund(&world, pwr(900_000), &Host::new()).await.unwrap_err(), &["closing leases", "holds 1 PWR"]);
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_purchase_whose_reply_is_lost_is_paid_once() {
    for fault in [Fault::LostReply, Fault::LostRequest, Fault::GatewayTimeout, Fault::WrongHash] {
        let world = World::new();
        world.sandbox.inject(fault.on(Target::Broadcast).times(1));
        let result = fund(&world, pwr(TOKEN), &Host::new()).await.unwrap();
        assert_eq!((bought(&world), result.receipt.transaction_hash), (vec![pwr(TOKEN)], world.transactions()[0].hash));
    }
}

#[tokio::test(start_paused = true)]
async fn running_a_purchase_again_after_a_timeout_or_a_crash_pays_once() {
    let (timed_out, crashed) = (World::new(), World::new());
    timed_out.wire.before(BROADCAST, |wire| wire.sandbox.inject(Fault::LostReply));
    assert_eq!(*fund(&timed_out, pwr(TOKEN), &Host::new()).await.unwrap_err().kind(), ErrorKind::TransactionUnknown);
    crashed.kill_after(BROADCAST, fund(&crashed, pwr(TOKEN), &Host::new())).await;
    for world in [timed_out, crashed] {
        world.wire.reset();
        let host = Host::new();
        fund(&world, pwr(TOKEN), &host).await.unwrap();
        assert_eq!((bought(&world), host.seen().asked), (vec![pwr(TOKEN)], vec![]));
        fund(&world, pwr(TOKEN), &host).await.unwrap();
        assert_eq!(bought(&world).len(), 2, "a purchase that was reported is over");
    }
}

#[tokio::test(start_paused = true)]
async fn the_report_counts_every_open_lease_and_what_it_owes() {
    let world = World::new().wallet(&[mfx(TOKEN)], &[pwr(864_000), mfx(5)]);
    world.running(stack(json!({}))).await;
    // The lease began just after a block, so this makes it 1,000 whole seconds old.
    world.clock.sleep(seconds(1001)).await;
    let report = world.purser().credit().await.unwrap();
    let lines: Vec<_> = report.credit.iter().map(|line| (line.left(), line.runway_seconds)).collect();
    assert_eq!((lines, report.open_leases), (vec![(pwr(862_000), Some(431_000)), (mfx(5), None)], 1));
}

#[tokio::test(start_paused = true)]
async fn the_catalog_needs_no_wallet_and_lists_only_what_can_be_leased() {
    let world = World::new();
    world.sandbox.set_provider_active(Fred::Second, false).unwrap();
    world.sandbox.set_sku_active(world.sandbox.sku(Fred::First, "docker-large").unwrap(), false).unwrap();
    let catalog = world.without_wallet().catalog().await.unwrap();
    let names: Vec<_> = catalog.skus.iter().map(|sku| sku.name.as_str()).collect();
    assert_eq!((names, catalog.providers.len()), (vec!["docker-nano", "docker-small", "docker-medium"], 1));
}

#[tokio::test(start_paused = true)]
async fn a_new_wallet_gets_from_the_faucet_to_a_running_app() {
    let world = World::with(purser_sandbox::Options::default().block_time(seconds(6))).wallet(&[], &[]);
    let given = world.purser().request_faucet().await.unwrap();
    assert_eq!((given.received.len(), given.problems), (2, vec![]));
    world.running(web()).await;
    assert_eq!(world.purser().request_faucet().await.unwrap().problems.len(), 2, "the faucet makes a wallet wait");
}
