//! The unattended host.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use purser_core::{ErrorKind, Limits, WatchEventKind, WatchEventKind::*, WatchHooks, WatchPolicy, WatchReport};
use purser_protocol::{Clock, Coin, LeaseUuid};
use purser_sandbox::{Fault, PWR, Target};
use tokio::sync::Notify;

use crate::support::*;

const HOUR: u64 = 3600;
/// Also what a day of `docker-nano` costs.
const DAY: u64 = 86_400;

struct Courier(bool);

#[async_trait]
impl WatchHooks for Courier {
    async fn on_news(&self, _: &WatchReport) -> bool {
        self.0
    }
}

fn days(count: u64) -> Duration {
    seconds(count * DAY)
}

fn topping_up() -> WatchPolicy {
    WatchPolicy::default().warn_below(days(2)).top_up(days(4), days(7))
}

fn credit_limit(most: u64) -> Limits {
    Limits::default().credit_per_day([pwr(most)])
}

/// Each pass is a new process.
async fn pass_with(world: &World, policy: &WatchPolicy, limits: &Limits) -> WatchReport {
    Box::pin(world.purser().with_limits(limits.clone()).watch_once(policy, &Courier(true), &world.options))
        .await
        .unwrap()
}

/// A pass that buys nothing, after so many seconds.
async fn pass(world: &World, after: u64) -> WatchReport {
    world.clock.sleep(seconds(after)).await;
    pass_with(world, &WatchPolicy::default(), &Limits::default()).await
}

fn news(report: &WatchReport) -> Vec<WatchEventKind> {
    report.news.iter().map(|event| event.kind).collect()
}

/// A wallet with the app `blog`, and credit for so many days.
async fn blog(world: World, days: u64) -> (World, LeaseUuid) {
    let world = world.wallet(&[pwr(100 * TOKEN)], &[pwr(days * DAY)]);
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    (world, lease)
}

fn purchases(world: &World) -> Vec<u64> {
    world.transactions().iter().flat_map(|tx| &tx.credit_bought).map(|coin| coin.amount.saturating_u64()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_alert_is_news_when_it_starts_each_day_and_when_it_ends() {
    let (world, _) = blog(World::new(), 4).await;
    let calm = pass(&world, 0).await;
    assert_eq!((news(&calm), calm.needs_person, calm.apps[0].running), (vec![], false, true));
    let low = pass(&world, DAY + HOUR).await;
    assert_says(&low.news[0].message, &["Credit in PWR is low", "lasts 3.0 days"]);
    let again = pass(&world, HOUR).await;
    assert_eq!((news(&again), again.needs_person, again.alerts[0].kind), (vec![], true, LowRunway));
    assert_eq!(news(&pass(&world, DAY).await), [LowRunway]);
    world.sandbox.give(world.address(), &[], &[pwr(9 * DAY)]).unwrap();
    let over = pass(&world, 60).await;
    assert_eq!((&*over.news[0].message, over.needs_person), ("No longer so: Credit in PWR is low.", false));
    assert_eq!(purchases(&world), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn failures_are_reported_even_if_they_came_and_went_between_passes() {
    let (world, lease) = blog(World::new(), 30).await;
    pass(&world, 0).await;
    world.sandbox.crash(lease).unwrap();
    let crashed = pass(&world, 900).await;
    assert_eq!((news(&crashed), crashed.needs_person), (vec![Crashed], true));
    assert!(!pass(&world, 60).await.needs_person);
    world.sandbox.drop_workload(lease).unwrap();
    assert_says(&pass(&world, 60).await.news[0].message, &["`blog` is billed, not running"]);
    world.sandbox.close(lease, "out of \u{1b}[2J order").unwrap();
    let ended = pass(&world, 60).await;
    assert_eq!((news(&ended), ended.needs_person, ended.news[0].lease_uuid), (vec![Ended], true, Some(lease)));
    assert_says(&ended.news[0].message, &["`blog` has ended", "closed: out of [2J order"]);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_its_owner_closed_needs_nobody() {
    let (world, lease) = blog(World::new(), 30).await;
    pass(&world, 0).await;
    world.on_another_machine().close(lease, &Host::new()).await.unwrap();
    let ended = pass(&world, 60).await;
    assert_eq!((news(&ended), ended.needs_person), (vec![Ended], false));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_news_only_if_it_lasts_and_hides_no_alert_for_good() {
    for fault in [Fault::ServerError, Fault::ProviderDown] {
        let (world, _) = blog(World::new(), 2).await;
        assert_eq!(news(&pass(&world, 0).await), [LowRunway]);
        world.sandbox.inject(fault);
        let brief = pass(&world, 300).await;
        assert_eq!((news(&brief), brief.alerts.last().unwrap().kind), (vec![], Unreachable));
        assert_eq!(news(&pass(&world, 900).await), [Unreachable]);
        world.sandbox.clear_faults();
        let back = pass(&world, 300).await;
        assert_eq!((news(&back), back.alerts[0].kind), (vec![Resolved], LowRunway));
    }
}

#[tokio::test(start_paused = true)]
async fn news_that_was_not_delivered_comes_again() {
    let (world, _) = blog(World::new(), 2).await;
    let first = world.purser().watch_once(&WatchPolicy::default(), &Courier(false), &world.options).await.unwrap();
    assert_eq!((news(&first), &pass(&world, 60).await.news), (vec![LowRunway], &first.news));
    assert_eq!(news(&pass(&world, 60).await), []);
}

#[tokio::test(start_paused = true)]
async fn open_work_is_resumed_unless_another_process_holds_it() {
    let (world, host) = (World::new(), Host::new());
    world.sandbox.hold_leases(true).unwrap();
    tokio::select! {
        _ = world.deploy(web(), &host) => panic!("the lease is held"),
        report = pass(&world, 30) => assert_eq!((news(&report), report.needs_person), (vec![], false)),
    }
    world.sandbox.hold_leases(false).unwrap();
    let report = pass(&world, 0).await;
    assert_eq!((news(&report), report.needs_person, world.only_lease().ready), (vec![Resumed], false, true));
}

#[tokio::test(start_paused = true)]
async fn a_top_up_needs_a_limit_and_a_goal_beyond_its_threshold() {
    let world = World::new();
    for (policy, limits) in
        [(topping_up(), Limits::default()), (topping_up().top_up(days(2), days(2)), credit_limit(1))]
    {
        let error = world.purser().with_limits(limits).watch_once(&policy, &Courier(true), &world.options).await;
        assert_eq!(*error.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[tokio::test(start_paused = true)]
async fn watchers_side_by_side_buy_once() {
    for shares_a_journal in [true, false] {
        let (world, _) = blog(World::with(purser_sandbox::Options::default().block_time(seconds(6))), 1).await;
        let watchers = [(); 3].map(|()| if shares_a_journal { world.clone() } else { world.on_another_machine() });
        let (policy, limits) = (topping_up(), credit_limit(TOKEN * 9));
        let reports = futures_util::future::join_all(watchers.iter().map(|one| pass_with(one, &policy, &limits))).await;
        assert_eq!(reports.iter().flat_map(news).collect::<Vec<_>>(), [CreditBought]);
        assert_eq!(purchases(&world).iter().map(|amount| amount / DAY).collect::<Vec<_>>(), [6]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watcher_that_is_killed_while_buying_does_not_buy_again() {
    for (request, after) in [("Simulate", 0), (BROADCAST, 0), (BROADCAST, 600), ("tx", 0)] {
        let (world, _) = blog(World::with(purser_sandbox::Options::default().block_time(seconds(6))), 1).await;
        let (policy, limits) = (topping_up(), credit_limit(TOKEN * 9));
        world.kill_after(request, pass_with(&world, &policy, &limits)).await;
        world.clock.sleep(seconds(after)).await;
        let report = pass_with(&world, &policy, &limits).await;
        assert_eq!((purchases(&world).len(), report.needs_person), (1, false), "{request}: {report:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_top_up_leaves_the_wallet_enough_to_close_its_apps() {
    let world = World::new().wallet(&[pwr(TOKEN)], &[pwr(DAY)]);
    let lease = world.running(web()).await;
    let (policy, limits) = (WatchPolicy::default().top_up(days(20), days(30)), credit_limit(TOKEN * 9));
    assert_eq!(news(&pass_with(&world, &policy, &limits).await), [CreditBought]);
    let dry = pass_with(&world, &policy, &limits).await;
    assert_says(&dry.news[0].message, &["Credit in PWR is not being kept up", "send tokens to"]);
    world.close(lease, &Host::new()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_only_slows_a_top_up_needs_nobody() {
    let (world, _) = blog(World::new(), 2).await;
    let (policy, limits) = (topping_up().warn_below(days(1)), credit_limit(DAY * 3 / 2));
    assert_eq!(news(&pass_with(&world, &policy, &limits).await), [CreditBought]);
    let report = pass_with(&world, &policy, &limits).await;
    assert_eq!((news(&report), report.needs_person, purchases(&world)), (vec![], false, vec![DAY * 3 / 2]));
}

#[tokio::test(start_paused = true)]
async fn a_purchase_that_fails_in_its_block_is_not_repeated_at_every_pass() {
    let (world, _) = blog(World::new(), 3).await;
    let (policy, limits) = (topping_up(), credit_limit(TOKEN));
    world.wire.edit_json("tx", |reply| reply["result"]["tx_result"]["code"] = json!(11));
    assert_eq!(news(&pass_with(&world, &policy, &limits).await), [TopUpFailed]);
    let policy = policy.top_up(days(9), days(10));
    world.wire.reset();
    for (hours, sent) in [(5, 0), (1, 1)] {
        world.clock.sleep(seconds(hours * HOUR)).await;
        pass_with(&world, &policy, &limits).await;
        assert_eq!(world.wire.count(BROADCAST), sent);
    }
}

/// Passes every twelve hours, some under a fault or killed while paying. Gives the news, and checks the limits against the ledger.
async fn ninety_days(credit_per_day: u64) -> (World, Vec<WatchEventKind>) {
    const FEES_PER_DAY: u64 = TOKEN / 4;
    let slow = purser_sandbox::Options::default().latency(Duration::from_millis(100));
    let (world, _) = blog(World::with(slow), 7).await;
    let (policy, limits) =
        (topping_up().warn_below(days(1)), credit_limit(credit_per_day).fees_per_day([pwr(FEES_PER_DAY)]));
    let (mut chance, mut told, mut paid) = (fastrand::Rng::with_seed(90), Vec::new(), Vec::new());
    let mut counted = 0;
    for _ in 0..90 * 2 {
        match chance.u8(..12) {
            0 => world.sandbox.inject(Fault::ServerError),
            1 => world.sandbox.inject(Fault::ProviderDown),
            2 => world.sandbox.inject(Fault::LaggingNode),
            3 | 4 => world.sandbox.inject(Fault::LostReply.on(Target::Broadcast).times(1)),
            _ => {}
        }
        let killed = Arc::new(Notify::new());
        if chance.u8(..5) == 0 {
            let killer = killed.clone();
            world.wire.after(BROADCAST, move |_| killer.notify_one());
        }
        tokio::select! {
            biased;
            () = killed.notified() => {}
            report = pass_with(&world, &policy, &limits) => told.extend(news(&report)),
        }
        if world.wire.count(BROADCAST) > 0 {
            let transactions = world.transactions();
            for tx in transactions[counted..].iter().filter(|tx| tx.fee_paid) {
                let total = |coins| Coin::total(coins, &PWR.into()).saturating_u64();
                paid.push((world.clock.elapsed(), total(&tx.credit_bought), total(&tx.fee)));
            }
            counted = transactions.len();
        }
        world.wire.reset();
        world.clock.sleep(seconds(12 * HOUR + 60)).await;
    }
    for (start, ..) in &paid {
        let day = paid.iter().filter(|(at, ..)| (*start..*start + days(1)).contains(at));
        let (credit, fees) = day.fold((0, 0), |(credit, fees), (_, bought, fee)| (credit + bought, fees + fee));
        assert!(credit <= credit_per_day && fees <= FEES_PER_DAY, "{credit} and {fees} in the day from {start:?}");
    }
    (world, told)
}

#[tokio::test(start_paused = true)]
async fn ninety_days_under_watch_keep_an_app_running_within_its_limits() {
    let (world, told) = ninety_days(2 * DAY).await;
    let lease = world.only_lease();
    assert!(lease.is_open() && lease.ready);
    assert!(told.contains(&Resumed) && !told.contains(&LowRunway) && !told.contains(&Ended), "{told:?}");
    // With the first week's credit, it never held more than a week's.
    assert!((86 * DAY..=91 * DAY).contains(&purchases(&world).iter().sum()));
}

#[tokio::test(start_paused = true)]
async fn a_limit_below_what_the_app_costs_holds_and_a_person_is_told_long_before_the_end() {
    let (world, told) = ninety_days(DAY / 2).await;
    assert_eq!(world.only_lease().reason, "credit exhausted");
    let first = |kind| told.iter().position(|told| *told == kind).unwrap();
    assert!(first(TopUpFailed) < first(LowRunway) && first(LowRunway) < first(Ended), "{told:?}");
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_a_replacement_left_behind_is_an_alert_until_one_of_the_two_ends() {
    let (world, old) = blog(World::new(), 100).await;
    let larger = || flat(json!({"size": "docker-small"}));
    // No record of this replacement is here to be resumed.
    world.kill_after(UPLOAD, world.on_another_machine().up("blog", larger(), &Host::new())).await;
    assert_eq!(pass(&world, 60).await.alerts, []);
    let report = pass(&world, HOUR).await;
    assert_eq!((news(&report), report.needs_person), (vec![SpareLease], true));
    assert_says(&report.news[0].message, &["`blog`", &old.to_string(), &world.leases()[1].uuid.to_string()]);
    world.up("blog", larger(), &Host::new()).await.unwrap();
    let over = pass(&world, 60).await;
    assert_eq!((news(&over), over.needs_person), (vec![Ended, Resolved], false));
}
