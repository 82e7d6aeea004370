//! Sending tokens, and buying credit for another tenant.

use purser_core::{Error, ErrorKind, FlowHooks, Limits, Policy, Receipt};
use purser_protocol::{Address, Amount, Clock};
use purser_sandbox::PWR;

use crate::support::*;

fn stranger() -> Address {
    "manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta".parse().unwrap()
}

async fn send(world: &World, to: &Address, amount: u64, hooks: &dyn FlowHooks<Receipt>) -> Result<Receipt, Error> {
    Box::pin(world.purser().send_tokens(to, &pwr(amount), hooks, &world.options)).await
}

#[tokio::test(start_paused = true)]
async fn a_policy_sends_only_the_amount_and_to_the_address_that_it_states() {
    let world = World::new();
    let other = world.wallet(&[], &[]).address().clone();
    let stating = |to: &Address, amount: u64| Policy::approve().send_up_to(to, &pwr(amount));
    for policy in [Policy::approve().fund_up_to(pwr(TOKEN)), stating(&other, TOKEN), stating(&stranger(), TOKEN - 1)] {
        assert_eq!(*send(&world, &stranger(), TOKEN, &policy).await.unwrap_err().kind(), ErrorKind::ApprovalNeeded);
    }
    world.assert_nothing_sent();
    send(&world, &stranger(), TOKEN, &stating(&stranger(), TOKEN)).await.unwrap();
    assert_eq!(world.sandbox.balance(&stranger(), PWR).unwrap(), Amount::from(TOKEN));
}

#[tokio::test(start_paused = true)]
async fn the_question_warns_of_the_same_transfer_in_the_last_day() {
    let world = World::new();
    let is_warned_of = async |amount: u64| {
        let host = Host::new();
        send(&world, &stranger(), amount, &host).await.unwrap();
        host.seen().prompts[0].summary.contains("already sent this amount")
    };
    assert_eq!([is_warned_of(1).await, is_warned_of(2).await, is_warned_of(1).await], [false, false, true]);
    world.clock.sleep(seconds(86_401)).await;
    assert!(!is_warned_of(1).await);
}

#[tokio::test(start_paused = true)]
async fn an_address_that_would_lose_the_tokens_is_refused() {
    let world = World::new();
    let (name, host) = ("ci".parse().unwrap(), Host::new());
    let account = world.purser().create_account(&name, &pwr(TOKEN), &pwr(TOKEN), &host, &world.options).await.unwrap();
    for (to, fault) in [
        ("cosmos19rl4cm2hmr8afy4kldpxz3fka4jguq0auqdal4".parse().unwrap(), "start with `manifest1`"),
        ("manifest1qqqsyqcyq5rqwzqfpg9scrgwpugpzyse09kzf".parse().unwrap(), "too long or too short"),
        (world.address().clone(), "own address"),
        (account.address, "the account ci"),
    ] {
        assert_says(send(&world, &to, 1, &Host::new()).await.unwrap_err(), &[fault]);
    }
    assert_eq!(world.messages().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wallet_keeps_the_fees_for_closing_its_accounts_leases_and_can_be_emptied_after_that() {
    let world = World::new().wallet(&[pwr(10 * TOKEN)], &[]);
    let (name, host) = ("ci".parse().unwrap(), Host::new());
    world.purser().create_account(&name, &pwr(TOKEN), &pwr(TOKEN), &host, &world.options).await.unwrap();
    let account = world.account("ci").await;
    let lease = account.running(web()).await;
    let nearly_all = || world.sandbox.balance(world.address(), PWR).unwrap().saturating_u64() - TOKEN / 10;
    assert_says(
        send(&world, &stranger(), nearly_all(), &host).await.unwrap_err(),
        &["keep the fees for closing leases"],
    );
    account.close(lease, &host).await.unwrap();
    send(&world, &stranger(), nearly_all(), &host).await.unwrap();
    assert_says(&host.seen().prompts.pop().unwrap().summary, &["cannot be undone", "never been used"]);
}

#[tokio::test(start_paused = true)]
async fn tokens_that_are_sent_and_credit_for_anyone_share_one_limit() {
    let (world, host) = (World::new(), Host::new());
    let limited = world.purser().with_limits(Limits::default().credit_per_day([pwr(3 * TOKEN)]));
    limited.send_tokens(&stranger(), &pwr(TOKEN), &host, &world.options).await.unwrap();
    limited.fund_credit_of(&stranger(), pwr(TOKEN), &host, &world.options).await.unwrap();
    assert_eq!(world.sandbox.credit(&stranger(), PWR).unwrap(), Amount::from(TOKEN));
    let error = limited.send_tokens(&stranger(), &pwr(TOKEN + 1), &host, &world.options).await.unwrap_err();
    assert_says(&error, &["the amount to send is", "leaves 1 PWR"]);
    let error = limited.fund_credit(pwr(TOKEN + 1), &host, &world.options).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::OverLimit);
}
