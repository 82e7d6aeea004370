//! Limits on spending.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use async_trait::async_trait;
use purser_core::{Entry, Error, ErrorKind, FundResult, Journal, Limits, Lock, Scope, Selection, StorageError};
use purser_protocol::{Amount, Clock, Coin};
use purser_sandbox::{Fault, Fred, PWR};

use crate::support::*;

const HOUR: u64 = 3600;

fn credit_limit() -> Limits {
    Limits::default().credit_per_day([pwr(1000)])
}

/// Each call is a new process.
async fn buy(world: &World, limits: &Limits, amount: Coin) -> Result<FundResult, Error> {
    Box::pin(world.purser().with_limits(limits.clone()).fund_credit(amount, &Host::new(), &world.options)).await
}

async fn deploy(world: &World, limits: &Limits, spec: purser_core::spec::AppSpec) -> Result<(), Error> {
    Box::pin(world.purser().with_limits(limits.clone()).deploy_app(spec, &Host::new(), &world.options)).await.map(drop)
}

fn bought(world: &World) -> Amount {
    world.transactions().into_iter().flat_map(|tx| tx.credit_bought).map(|coin| coin.amount).sum()
}

#[tokio::test(start_paused = true)]
async fn credit_is_limited_over_any_24_hours_and_the_limit_is_said_before_asking() {
    let (world, limits, host) = (World::new(), credit_limit(), Host::new());
    buy(&world, &limits, pwr(600)).await.unwrap();
    world.clock.sleep(seconds(23 * HOUR)).await;
    let purser = world.purser().with_limits(limits.clone());
    let error = purser.fund_credit(pwr(401), &host, &world.options).await.unwrap_err();
    assert_fails(&error, "LIMIT_EXCEEDED", json!({"limit": "credit_per_day", "spent": pwr(600), "needed": pwr(401)}));
    assert_says(&error, &["`credit_per_day` is 0.001 PWR", "leaves 0.0004 PWR"]);
    assert_eq!(host.seen().asked, []);
    buy(&world, &limits, pwr(400)).await.unwrap();
    world.clock.sleep(seconds(HOUR + 1)).await;
    buy(&world, &limits, pwr(601)).await.unwrap_err();
    buy(&world, &limits, pwr(600)).await.unwrap();
    assert_says(buy(&world, &limits, mfx(1)).await.unwrap_err(), &["allows no MFX"]);
    assert_eq!(bought(&world), 1600.into());
}

#[tokio::test(start_paused = true)]
async fn what_was_bought_with_a_lease_or_without_the_limit_counts() {
    let (world, limits) = (World::new(), credit_limit());
    let funding = world.with_options(world.options.clone().fund(pwr(500)));
    funding.running(web()).await;
    assert_eq!(
        *deploy(&funding, &Limits::default().credit_per_day([pwr(999)]), web()).await.unwrap_err().kind(),
        ErrorKind::OverLimit
    );
    buy(&world, &limits, pwr(100)).await.unwrap();
    buy(&world, &Limits::default(), pwr(300)).await.unwrap();
    assert_fails(&buy(&world, &limits, pwr(101)).await.unwrap_err(), "LIMIT_EXCEEDED", json!({"spent": pwr(900)}));
}

#[tokio::test(start_paused = true)]
async fn processes_that_were_each_approved_cannot_pass_a_limit_together() {
    let (world, limits) = (World::with(purser_sandbox::Options::default().block_time(seconds(6))), credit_limit());
    let funding = world.with_options(world.options.clone().fund(pwr(600)));
    let specs = [80, 81, 82].map(|port| flat(json!({"port": port})));
    let outcomes = futures_util::future::join_all(specs.map(|spec| deploy(&funding, &limits, spec))).await;
    let refused =
        outcomes.iter().filter(|outcome| outcome.as_ref().is_err_and(|error| *error.kind() == ErrorKind::OverLimit));
    assert_eq!((refused.count(), bought(&world)), (2, 600.into()));
}

#[tokio::test(start_paused = true)]
async fn a_purchase_of_unknown_outcome_counts_until_it_is_known_to_have_cost_nothing() {
    for lands in [true, false] {
        let (world, limits) = (World::new(), credit_limit());
        world.sandbox.hold_mempool(!lands).unwrap();
        world.kill_after(BROADCAST, buy(&world, &limits, pwr(600))).await;
        assert_eq!(*buy(&world, &limits, pwr(500)).await.unwrap_err().kind(), ErrorKind::OverLimit);
        world.sandbox.evict_mempool().unwrap();
        world.sandbox.hold_mempool(false).unwrap();
        world.clock.sleep(seconds(60)).await;
        world.purser().resume(&Host::new(), &world.options).await.unwrap();
        assert_eq!(buy(&world, &limits, pwr(500)).await.is_ok(), !lands);
    }
}

#[tokio::test(start_paused = true)]
async fn an_app_that_costs_too_much_has_no_plan() {
    let (world, limits) = (World::new(), Limits::default().app_cost_per_day([pwr(86_400)]));
    let purser = world.purser().with_limits(limits.clone());
    let error = purser.plan(None, stack(json!({})), &Host::new(), &world.options).await.unwrap_err();
    assert_says(error, &["a day of this app would cost 0.1728 PWR", "`app_cost_per_day` is 0.0864 PWR"]);
    world.assert_nothing_sent();
    deploy(&world, &limits, web()).await.unwrap();

    let (sandbox, nano) = (world.sandbox.clone(), world.sandbox.sku(Fred::First, "docker-nano").unwrap());
    let host = Host::new().during(Hook::Confirm, move || sandbox.set_price(nano, pwr(7200)).unwrap());
    let error = Box::pin(purser.deploy_app(web(), &host, &world.options)).await.unwrap_err();
    assert_eq!((error.kind(), world.leases().len()), (&ErrorKind::OverLimit, 1));
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_came_out_dearer_than_the_limit_is_not_started() {
    let (world, limits) = (World::new(), Limits::default().app_cost_per_day([pwr(86_400)]));
    let (sandbox, nano) = (world.sandbox.clone(), world.sandbox.sku(Fred::First, "docker-nano").unwrap());
    world.wire.before(BROADCAST, move |_| sandbox.set_price(nano, pwr(7200)).unwrap());
    assert_eq!(*deploy(&world, &limits, web()).await.unwrap_err().kind(), ErrorKind::PriceChanged);
    assert_eq!(*deploy(&world, &limits, web()).await.unwrap_err().kind(), ErrorKind::OverLimit);
    assert_eq!(world.only_lease().uploaded, None);
}

#[tokio::test(start_paused = true)]
async fn fees_are_paid_in_a_token_that_the_limit_names_and_closing_is_always_possible() {
    let world = World::new();
    deploy(&world, &Limits::default().fees_per_day([pwr(TOKEN)]), web()).await.unwrap();
    let fee = Coin::total(&world.transactions()[0].fee, &PWR.into()).saturating_u64();
    let limits = Limits::default().fees_per_day([pwr(fee * 5 / 2)]);
    let error = deploy(&world, &limits, flat(json!({"customDomain": DOMAIN}))).await.unwrap_err();
    assert_eq!((error.kind(), world.leases().len()), (&ErrorKind::OverLimit, 1), "no room for its second fee");
    deploy(&world, &limits, web()).await.unwrap();
    assert_fails(
        &deploy(&world, &limits, web()).await.unwrap_err(),
        "LIMIT_EXCEEDED",
        json!({"limit": "fees_per_day"}),
    );

    let nothing = Limits::default().fees_per_day([]).credit_per_day([]).app_cost_per_day([]);
    for lease in world.leases() {
        let purser = world.purser().with_limits(nothing.clone());
        purser.close_lease(lease.uuid, &Host::new(), &world.options).await.unwrap();
    }
    assert!(world.leases().iter().all(|lease| !lease.is_open()));
}

#[tokio::test(start_paused = true)]
async fn an_app_that_is_over_the_limits_can_be_updated_but_not_replaced() {
    let world = World::new();
    world.up("blog", web(), &Host::new()).await.unwrap();
    let up = async |limits: Limits, changes| {
        let (purser, name) = (world.purser().with_limits(limits), "blog".parse().unwrap());
        Box::pin(purser.up(name, flat(changes), &Host::new(), &world.options)).await
    };
    up(Limits::default().fees_per_day([]).app_cost_per_day([]), json!({"image": "nginx:1.28"})).await.unwrap();
    let error = up(Limits::default().app_cost_per_day([pwr(86_400)]), json!({"size": "docker-small"})).await;
    assert_eq!((error.unwrap_err().kind(), world.leases().len()), (&ErrorKind::OverLimit, 1));
}

#[tokio::test(start_paused = true)]
async fn a_refused_transaction_takes_nothing_from_a_limit() {
    let (world, limits) = (World::new(), credit_limit());
    world.sandbox.inject(Fault::ExpiresInBlock.times(3));
    buy(&world, &limits, pwr(1000)).await.unwrap_err();
    buy(&world, &limits, pwr(1000)).await.unwrap();
}

/// Counts the bytes that are read from a journal.
struct Metered(Arc<dyn Journal>, AtomicUsize);

#[async_trait]
impl Journal for Metered {
    async fn try_lock(&self, scope: &Scope, name: &str) -> Result<Option<Lock>, StorageError> {
        self.0.try_lock(scope, name).await
    }

    async fn write(&self, scope: &Scope, entry: &Entry) -> Result<(), StorageError> {
        self.0.write(scope, entry).await
    }

    async fn read(&self, scope: &Scope, selection: Selection) -> Result<Vec<Entry>, StorageError> {
        let entries = self.0.read(scope, selection).await?;
        self.1.fetch_add(entries.iter().map(|entry| entry.document.len()).sum(), Ordering::Relaxed);
        Ok(entries)
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_reads_no_more_of_a_long_journal_than_of_a_short_one() {
    let mut world = World::new();
    let journal = Arc::new(Metered(world.journal.clone(), AtomicUsize::new(0)));
    world.journal = journal.clone();
    let mut read = Vec::new();
    for _ in 0..40 {
        buy(&world, &credit_limit(), pwr(100)).await.unwrap();
        read.push(journal.1.swap(0, Ordering::Relaxed));
        world.clock.sleep(seconds(13 * HOUR)).await;
    }
    assert!(read[39] <= read[3] * 11 / 10, "{read:?}");
}
