//! Whether the wallet and its credit are up to a plan.

use purser_core::{ErrorKind, Plan, ReadinessStatus, SuggestedAction::*};
use purser_protocol::{Clock, Coin};
use purser_sandbox::{Fred, NewSku};

use crate::support::*;

/// `docker-nano` costs one of these a second.
const DAY: u64 = 86_400;

fn with_credit(credit: &[Coin]) -> World {
    World::new().wallet(&[mfx(100 * TOKEN), pwr(100 * TOKEN)], credit)
}

fn runways(plan: &Plan) -> Vec<u64> {
    plan.credit.iter().map(|line| line.runway_seconds.unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn the_runway_follows_the_plans_total_and_period() {
    let world = with_credit(&[pwr(3 * DAY)]);
    world.sandbox.add_sku(NewSku::daily(Fred::First, "disk", pwr(4 * DAY))).unwrap();
    let plan = world.plan(stack(json!({"storage": "disk"}))).await.unwrap();
    assert_eq!((&plan.cost.totals, runways(&plan)), (&vec![pwr(6 * DAY)], vec![DAY / 2]));
    assert_says(&plan.readiness.reasons[0], &["12.0 hours", "0.5184 PWR/day"]);
}

#[tokio::test(start_paused = true)]
async fn each_charged_denom_warns_below_a_day_and_not_at_exactly_one() {
    let spec = flat(json!({"size": "vault-small", "storage": "storage-10g"}));
    for (credit, low) in [
        ([mfx(10 * DAY), pwr(DAY)], vec![]),
        ([mfx(10 * DAY - 1), pwr(DAY)], vec!["MFX"]),
        ([mfx(10 * DAY), pwr(DAY - 1)], vec!["PWR"]),
        ([mfx(10 * DAY - 1), pwr(DAY - 1)], vec!["MFX", "PWR"]),
    ] {
        let readiness = with_credit(&credit).plan(spec.clone()).await.unwrap().readiness;
        let warned: Vec<_> = readiness.reasons.iter().map(|reason| reason.split(' ').nth(1).unwrap()).collect();
        assert_eq!(warned, low, "{:?}", readiness.reasons);
        let expected =
            if low.is_empty() { (ReadinessStatus::Ok, vec![]) } else { (ReadinessStatus::Warn, vec![FundCredit]) };
        assert_eq!((readiness.status, readiness.suggested_actions), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wallet_without_gas_is_stopped_before_the_plan_is_shown() {
    let (world, host) = (World::new().wallet(&[], &[pwr(TOKEN)]), Host::new());
    let error = world.deploy(web(), &host).await.unwrap_err();
    assert_fails(&error, "INVALID_CONFIG", json!({"suggestedActions": ["request_faucet", "topup_wallet"]}));
    assert!(matches!(error.kind(), ErrorKind::NotReady { shortfalls, .. } if shortfalls[0].held.amount.is_zero()));
    assert_says(error.next_step().unwrap(), &[world.address().as_str()]);
    assert_eq!(host.events("readiness_evaluated")[0]["readiness"]["status"], "block");
    assert_eq!((host.seen().asked, host.kinds().len()), (vec![], 1));
    world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn a_wallet_under_fifty_thousand_of_gas_is_warned() {
    for (held, actions) in [(49_999, vec![TopupWallet]), (50_000, vec![])] {
        let mut world = World::new().wallet(&[mfx(held)], &[pwr(TOKEN)]);
        world.network.gas_prices = vec!["0.01umfx".parse().unwrap()];
        let readiness = world.plan(web()).await.unwrap().readiness;
        assert_eq!(readiness.status == ReadinessStatus::Warn, !actions.is_empty());
        assert_eq!(readiness.suggested_actions, actions);
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_credit_account_or_denom_suggests_buying_credit() {
    let readiness = with_credit(&[]).plan(web()).await.unwrap().readiness;
    assert_eq!((readiness.status, &readiness.suggested_actions), (ReadinessStatus::Warn, &vec![FundCredit]));
    assert_eq!(json!(readiness).get("credits"), Some(&json!(null)));
    assert_says(&readiness.reasons[0], &["no credit account"]);

    let readiness = with_credit(&[mfx(TOKEN)]).plan(web()).await.unwrap().readiness;
    assert_eq!(readiness.suggested_actions, [FundCredit]);
    assert_eq!(readiness.reasons, ["There is no credit in PWR, only in MFX."]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_takes_no_leases_blocks_the_plan() {
    let world = World::new();
    world.wire.edit_sku("docker-nano", |sku| sku.active = true);
    world.sandbox.set_provider_active(Fred::First, false).unwrap();
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    assert_fails(&error, "INVALID_CONFIG", json!({"suggestedActions": ["pick_different_sku"]}));
}

#[tokio::test(start_paused = true)]
async fn ten_days_of_credit_and_an_app_at_nine_times_the_rate_stop_everything_in_a_day() {
    let world = with_credit(&[pwr(10 * DAY)]);
    world.running(web()).await;
    world.clock.sleep(seconds(60)).await;
    let plan = world.plan(flat(json!({"image": "caddy", "replicas": 9}))).await.unwrap();
    assert!((DAY - 10..DAY).contains(&runways(&plan)[0]), "{:?}", plan.credit);
    assert_says(
        plan.text,
        &[
            "lasts 24.0 hours for your 2 apps",
            "warning: The PWR credit",
            "the leases close and their data is destroyed",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn charges_that_are_not_yet_settled_count_against_the_credit() {
    let world = with_credit(&[pwr(2 * DAY + 1000)]);
    world.running(web()).await;
    assert_eq!(world.plan(flat(json!({"image": "caddy"}))).await.unwrap().readiness.status, ReadinessStatus::Ok);
    // The lease began just after a block, so this makes it 1,500 whole seconds old.
    world.clock.sleep(seconds(1501)).await;
    let plan = world.plan(flat(json!({"image": "caddy"}))).await.unwrap();
    assert_eq!(plan.credit[0].balance, (2 * DAY + 1000).into(), "the chain has not taken the charge");
    assert_eq!((&plan.credit[0].unsettled, runways(&plan)), (&1500.into(), vec![DAY - 250]));
    assert_eq!(plan.readiness.status, ReadinessStatus::Warn);
}

#[tokio::test(start_paused = true)]
async fn a_pending_lease_counts_against_the_runway_and_its_reservation_is_not_available() {
    let world = with_credit(&[pwr(4 * DAY)]);
    world.pending().await;
    let plan = world.plan(flat(json!({"image": "caddy"}))).await.unwrap();
    assert_eq!(runways(&plan), [2 * DAY]);
    assert_eq!(plan.readiness.credits.unwrap().available_balances, [pwr(4 * DAY - 3600)]);
}
