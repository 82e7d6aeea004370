//! What a plan says that the items cost.

use purser_core::{Cost, ReadinessStatus};
use purser_protocol::{Coin, chain::BillingUnit, proto::sku::Sku};
use purser_sandbox::{Fred, NewSku, PWR};

use crate::support::*;

const HOURLY: u64 = 3600;
const DAILY: u64 = 86_400;

/// The cost of three services on one SKU and storage on another.
async fn cost(compute: NewSku, storage: NewSku) -> Cost {
    let world = World::new();
    let [compute, _] = [compute, storage].map(|sku| world.sandbox.add_sku(sku).unwrap());
    let services = json!({"a": {"image": "nginx"}, "b": {"image": "nginx"}, "c": {"image": "nginx"}});
    world.plan(stack(json!({"skuUuid": compute, "storage": "disk", "services": services}))).await.unwrap().cost
}

fn hourly(name: &str, price: Coin) -> NewSku {
    NewSku::hourly(Fred::Second, name, price)
}

fn daily(name: &str, price: Coin) -> NewSku {
    NewSku::daily(Fred::Second, name, price)
}

#[tokio::test(start_paused = true)]
async fn totals_are_exact_beyond_what_a_float_or_a_u64_holds() {
    let coin = |amount: u128| Coin::new(amount.to_string().parse::<purser_protocol::Amount>().unwrap(), PWR);
    let price = (2u128.pow(53) + 1) * 3600;
    let world = World::new().wallet(&[mfx(TOKEN)], &[coin(price * 1000)]);
    world.sandbox.add_sku(hourly("vast", coin(price))).unwrap();
    let plan = world.plan(stack(json!({"size": "vast"}))).await.unwrap();
    assert_eq!(json!(plan.cost.totals[0].amount), "64851834634135149600");
    assert_says(plan.text, &["64851834634135.1496 PWR/hour"]);
}

#[tokio::test(start_paused = true)]
async fn hourly_prices_become_daily_when_any_item_is_daily() {
    let found = cost(hourly("cpu", pwr(2 * HOURLY)), hourly("disk", pwr(99 * HOURLY))).await;
    assert_eq!((found.period, found.totals), (BillingUnit::Hour, vec![pwr(105 * HOURLY)]));
    let found = cost(hourly("cpu", pwr(2 * HOURLY)), daily("disk", pwr(99 * DAILY))).await;
    assert_eq!((found.period, found.totals), (BillingUnit::Day, vec![pwr(6 * HOURLY * 24 + 99 * DAILY)]));
    let found = cost(daily("cpu", pwr(2 * DAILY)), hourly("disk", pwr(7 * HOURLY))).await;
    assert_eq!((found.period, found.totals), (BillingUnit::Day, vec![pwr(6 * DAILY + 7 * HOURLY * 24)]));
}

#[tokio::test(start_paused = true)]
async fn denoms_are_totalled_apart_in_the_order_first_seen() {
    let found = cost(hourly("cpu", mfx(2 * HOURLY)), hourly("disk", pwr(99 * HOURLY))).await;
    assert_eq!(found.totals, [mfx(6 * HOURLY), pwr(99 * HOURLY)]);
}

#[tokio::test(start_paused = true)]
async fn an_unpriced_item_leaves_a_subtotal_a_count_and_a_warning() {
    let damages: [fn(&mut Sku); 4] = [
        |sku| sku.base_price = None,
        |sku| sku.base_price.as_mut().unwrap().amount = "1.5".to_owned(),
        |sku| sku.base_price.as_mut().unwrap().denom = " ".to_owned(),
        |sku| sku.unit = 9,
    ];
    for damage in damages {
        let world = World::new();
        world.wire.edit_sku("storage-10g", damage);
        let plan = world.plan(flat(json!({"size": "vault-small", "storage": "storage-10g"}))).await.unwrap();
        assert_eq!((plan.cost.period, plan.cost.totals, plan.cost.unpriced), (BillingUnit::Hour, vec![mfx(36_000)], 1));
        assert_eq!((plan.readiness.status, plan.readiness.suggested_actions), (ReadinessStatus::Warn, vec![]));
        assert_says(plan.text, &["storage-10g, unpriced", "incomplete: 1 unpriced", "warning: 1 item unpriced"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_fee_that_is_paid_is_the_planned_one_in_a_token_that_the_wallet_has() {
    for (held, symbol) in [(mfx(TOKEN), "MFX"), (pwr(TOKEN), "PWR")] {
        let (world, host) = (World::new().wallet(std::slice::from_ref(&held), &[pwr(TOKEN)]), Host::new());
        world.deploy(web(), &host).await.unwrap();
        let plan = host.seen().plans.remove(0);
        let (paid, ceiling) = (&world.transactions()[0].fee, &plan.fees.ceiling[0]);
        assert_eq!((paid, &paid[0].denom), (&plan.fees.create_lease.coins, &held.denom));
        assert_eq!(ceiling.amount.saturating_u64(), (paid[0].amount.saturating_u64() * 11).div_ceil(10));
        assert_says(plan.text, &[&format!("{symbol}, once ({} gas)", plan.fees.create_lease.gas)]);
    }
}
