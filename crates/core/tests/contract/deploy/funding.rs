//! Buying credit with a lease.

use purser_core::{ErrorKind, Options, Policy, Verdict};
use purser_protocol::chain::LeaseState;

use crate::support::*;

/// Seven days of `docker-nano`, rounded up to two digits.
const A_WEEK: u64 = 610_000;

#[tokio::test(start_paused = true)]
async fn missing_credit_is_bought_in_the_same_transaction_as_the_lease() {
    let (world, host) = (World::new().wallet(&[pwr(10 * TOKEN)], &[]), Host::new());
    world.deploy(web(), &host).await.unwrap();
    assert_eq!(world.messages(), ["FundCredit+CreateLease"]);
    assert_eq!(world.transactions()[0].credit_bought, [pwr(A_WEEK)]);
    let (plan, recap) = (&host.seen().plans[0], &host.seen().prompts[0]);
    assert_eq!((&plan.funding, &recap.funding), (&vec![pwr(A_WEEK)], &vec![pwr(A_WEEK)]));
    assert_says(&plan.text, &["0.61 PWR of credit, in the same transaction", "not refundable", "7.1 days"]);
    assert_says(&recap.text, &["0.61 PWR", "not refundable"]);
}

#[tokio::test(start_paused = true)]
async fn credit_too_low_for_the_chain_is_topped_up_rather_than_failing_in_simulation() {
    let world = World::new().wallet(&[pwr(10 * TOKEN)], &[pwr(3599)]);
    let plan = world.plan(web()).await.unwrap();
    assert_eq!(plan.funding, [pwr(A_WEEK)]);
    assert_says(plan.text, &["too little for a new lease"]);
}

#[tokio::test(start_paused = true)]
async fn credit_that_is_only_short_is_offered_and_bought_when_the_host_takes_the_offer() {
    let world = World::new().wallet(&[pwr(10 * TOKEN)], &[pwr(7200)]);
    let plan = world.plan(web()).await.unwrap();
    assert_eq!((&plan.funding, &plan.funding_offer), (&vec![], &vec![pwr(600_000)]));
    assert_says(&plan.text, &["add 0.6 PWR of credit", "not refundable"]);

    let host = Host::new().answering([Verdict::Fund(plan.funding_offer)]);
    world.deploy(web(), &host).await.unwrap();
    assert_eq!(host.seen().plans[1].funding_offer, []);
    assert_eq!(world.messages(), ["FundCredit+CreateLease"]);
    assert_eq!(world.transactions()[0].credit_bought, [pwr(600_000)]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_buys_credit_only_up_to_its_written_limit() {
    let world = World::new().wallet(&[pwr(10 * TOKEN)], &[]);
    for policy in [Policy::approve(), Policy::approve().fund_up_to(pwr(A_WEEK - 1)).fund_up_to(mfx(TOKEN))] {
        let error = world.deploy(web(), &policy).await.unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::ApprovalNeeded);
        assert_fails(&error, "OPERATION_CANCELLED", json!({"funding": [pwr(A_WEEK)]}));
    }
    world.assert_nothing_sent();
    world.deploy(web(), &Policy::approve().fund_up_to(pwr(A_WEEK))).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stated_amount_is_bought_exactly_or_refused_with_the_reason() {
    let world = World::new().wallet(&[pwr(10 * TOKEN)], &[]);
    let fund = |coin| world.with_options(Options::default().fund(coin));
    for (amount, cause) in
        [(mfx(TOKEN), "not charged in MFX"), (pwr(3599), "too little"), (pwr(10 * TOKEN), "the wallet holds 10 PWR")]
    {
        let error = fund(amount).deploy(web(), &Host::new()).await.unwrap_err();
        assert_fails(&error, "INVALID_CONFIG", json!({}));
        assert_says(error, &[cause]);
    }
    world.assert_nothing_sent();
    fund(pwr(1_234_567)).running(web()).await;
    assert_eq!(world.transactions()[0].credit_bought, [pwr(1_234_567)]);
}

#[tokio::test(start_paused = true)]
async fn a_purchase_leaves_enough_in_the_wallet_to_close_the_lease() {
    let world = World::new().wallet(&[pwr(400_000)], &[]);
    let lease = world.running(web()).await;
    assert!(world.transactions()[0].credit_bought[0].amount < A_WEEK.into());
    assert_eq!(world.close(lease, &Host::new()).await.unwrap().final_state, LeaseState::Closed);
}

#[tokio::test(start_paused = true)]
async fn an_unaffordable_plan_gives_the_amounts_and_sends_nothing() {
    for (balances, credit) in [(vec![mfx(TOKEN)], vec![]), (vec![pwr(1000)], vec![pwr(TOKEN)])] {
        let (world, host) = (World::new().wallet(&balances, &credit), Host::new());
        let error = world.deploy(web(), &host).await.unwrap_err();
        let ErrorKind::NotReady { shortfalls, .. } = error.kind() else { panic!("{error}") };
        assert!(shortfalls[0].needed.amount > shortfalls[0].held.amount);
        assert_says(error.next_step().unwrap(), &[world.address().as_str()]);
        assert_eq!(host.seen().asked, []);
        world.assert_nothing_sent();
    }
}

#[tokio::test(start_paused = true)]
async fn a_purchase_leaves_enough_to_close_every_open_lease() {
    let world = World::new().wallet(&[pwr(2 * TOKEN)], &[pwr(TOKEN)]);
    let mut leases = Vec::new();
    for _ in 0..5 {
        leases.push(world.running(web()).await);
    }
    let (purser, host, options) = (world.purser(), Host::new(), purser_core::Options::default());
    let mut amounts = (1..=20).rev().map(|tenths| pwr(tenths * TOKEN / 10));
    while purser.fund_credit(amounts.next().unwrap(), &host, &options).await.is_err() {}
    for lease in leases {
        world.close(lease, &host).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_credit_proposed_is_at_most_half_the_wallet_and_the_least_is_named() {
    let world = World::new().wallet(&[pwr(20 * TOKEN), mfx(10 * TOKEN)], &[]);
    let plan = world.plan(flat(json!({"size": "docker-large"}))).await.unwrap();
    assert_eq!(plan.funding, [pwr(10 * TOKEN)]);
    assert_says(plan.text, &["The least that starts the app is 0.216 PWR"]);
}
