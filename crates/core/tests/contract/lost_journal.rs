//! The money rule and the limits, after a journal was set aside.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::prelude::*;
use jiff::Timestamp;
use prost::Message;
use purser_core::{
    Entry, Error, FundResult, Journal, Limits, Lock, MemoryJournal, Options, Policy, Purser, Scope, Selection,
    StorageError,
};
use purser_protocol::{
    Clock, Http, Request,
    proto::cosmos::tx::v1beta1::{TxBody, TxRaw},
};
use purser_sandbox::Fault;
use serde_json::Value;

use crate::support::*;

/// An empty journal in the place of one that was lost.
struct Successor {
    entries: MemoryJournal,
    lost_at: Timestamp,
}

#[async_trait]
impl Journal for Successor {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        self.entries.try_lock(scope, name).await
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        self.entries.write(scope, entry).await
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        self.entries.read(scope, selection).await
    }

    async fn last_loss(&self) -> Result<Option<Timestamp>, StorageError> {
        Ok(Some(self.lost_at))
    }
}

fn lose_journal(world: &mut World) {
    world.journal = Arc::new(Successor { entries: MemoryJournal::default(), lost_at: world.clock.now() });
}

async fn buy(world: &World, limits: Limits) -> Result<FundResult, Error> {
    Box::pin(world.purser().with_limits(limits).fund_credit(pwr(1), &Host::new(), &world.options)).await
}

/// Kills a flow whose transaction the node has lost, and gives the broadcast, which could still arrive.
async fn strand<T>(world: &World, flow: impl Future<Output = T>) -> Request {
    world.sandbox.inject(Fault::EvictedTransaction.times(1));
    world.kill_after(BROADCAST, flow).await;
    let broadcast = world.wire.sent().pop().unwrap().request;
    world.wire.reset();
    world.sandbox.inject(Fault::NodeRestart.times(1));
    drop(world.purser().catalog().await);
    broadcast
}

#[tokio::test(start_paused = true)]
async fn nothing_is_signed_until_a_lost_transaction_has_expired_even_by_a_node_that_lags() {
    for is_lagging in [false, true] {
        let mut world = World::with(purser_sandbox::Options::default().block_time(seconds(6)));
        world.clock.sleep(seconds(60)).await;
        let lost = strand(&world, buy(&world, Limits::default())).await;
        lose_journal(&mut world);
        if is_lagging {
            world.sandbox.inject(Fault::LaggingNode.times(3));
        }
        let receipt = buy(&world, Limits::default()).await.unwrap().receipt;

        let call: Value = serde_json::from_slice(&lost.body).unwrap();
        let bytes = BASE64_STANDARD.decode(call["params"]["tx"].as_str().unwrap()).unwrap();
        let lost = TxBody::decode(&*TxRaw::decode(&*bytes).unwrap().body_bytes).unwrap();
        assert!(receipt.height > lost.timeout_height + 1, "{}", receipt.height);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_deploy_that_lands_during_the_wait_is_not_paid_for_again() {
    let mut world = World::new();
    let lost = strand(&world, world.up("blog", web(), &Host::new())).await;
    lose_journal(&mut world);
    let late = async {
        world.clock.sleep(seconds(5)).await;
        assert_eq!(world.wire.count(BROADCAST), 0);
        world.sandbox.send(lost).await.unwrap();
        assert_eq!(world.leases().len(), 1, "the lost transaction landed");
    };
    let host = Host::new();
    let (up, ()) = tokio::join!(world.up("blog", web(), &host), late);
    assert_eq!(up.unwrap().result.lease_uuid, world.only_lease().uuid);
}

#[tokio::test(start_paused = true)]
async fn a_later_command_finishes_the_wait_and_the_next_has_none() {
    let mut world = World::with(purser_sandbox::Options::default().block_time(seconds(6)));
    let lease = world.running(web()).await;
    lose_journal(&mut world);
    let start = world.clock.elapsed();
    let hurried = Options::default().timeout(seconds(40));
    let error = world.purser().wait_out_lost_journal(&Policy::approve(), &hurried).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"sent": false}));

    world.close(lease, &Host::new()).await.unwrap();
    let signed_at = world.wire.sent().into_iter().find(|sent| sent.name == BROADCAST).unwrap().at;
    assert!((seconds(60)..seconds(80)).contains(&(signed_at - start)), "{:?}", signed_at - start);
    world.wire.reset();
    world.purser().wait_out_lost_journal(&Policy::approve(), &hurried).await.unwrap();
    assert!(world.wire.sent().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_far_behind_or_stands_still_proves_nothing() {
    // A node that is further behind than this is refused for every read.
    let earlier = World::new().clock.now() - seconds(400);
    let changes = [
        ("latest_block_time", earlier.to_string(), "is older than"),
        ("latest_block_height", "1".to_owned(), "shows no new block"),
    ];
    for (key, value, complaint) in changes {
        let mut world = World::new();
        lose_journal(&mut world);
        world.wire.edit_json("status", move |body| body["result"]["sync_info"][key] = json!(value));
        let error = world.purser().wait_out_lost_journal(&Policy::approve(), &world.options).await.unwrap_err();
        assert_says(error, &["could still land", complaint]);
        buy(&world, Limits::default()).await.unwrap_err();
        world.assert_nothing_sent();
    }
}

struct TwoHoursFast(Arc<dyn Clock>);

#[async_trait]
impl Clock for TwoHoursFast {
    fn now(&self) -> Timestamp {
        self.0.now() + seconds(7200)
    }

    fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        self.0.sleep(duration).await;
    }

    fn random(&self) -> u64 {
        self.0.random()
    }
}

#[tokio::test(start_paused = true)]
async fn a_fast_clock_makes_the_wait_no_longer() {
    let world = World::new();
    let lease = world.running(web()).await;
    let clock = Arc::new(TwoHoursFast(world.clock.clone()));
    let journal = Arc::new(Successor { entries: MemoryJournal::default(), lost_at: clock.now() });
    let purser = Purser::new(world.network.clone(), world.wire.clone(), clock, journal).with_signer(world.signer());
    let start = world.clock.elapsed();
    purser.close_lease(lease, &Host::new(), &world.options).await.unwrap();
    assert!((seconds(10)..seconds(20)).contains(&(world.clock.elapsed() - start)));
}

#[tokio::test(start_paused = true)]
async fn daily_limits_count_as_used_up_for_a_day_but_never_stop_a_close() {
    let mut world = World::new();
    let lease = world.running(web()).await;
    lose_journal(&mut world);
    let credit = Limits::default().credit_per_day([pwr(TOKEN)]);
    let fees = Limits::default().fees_per_day([pwr(TOKEN), mfx(TOKEN)]);
    for (limits, name) in [(&credit, "credit_per_day"), (&fees, "fees_per_day")] {
        let error = buy(&world, limits.clone()).await.unwrap_err();
        assert_fails(&error, "LIMIT_EXCEEDED", json!({"limit": name}));
        assert_says(error, &["set aside"]);
    }
    let host = Host::new();
    world.purser().with_limits(fees.clone()).close_lease(lease, &host, &world.options).await.unwrap();
    Box::pin(world.purser().with_limits(credit.clone()).deploy_app(web(), &host, &world.options)).await.unwrap();

    world.clock.sleep(seconds(24 * 3600)).await;
    buy(&world, credit).await.unwrap();
    buy(&world, fees).await.unwrap();
}
