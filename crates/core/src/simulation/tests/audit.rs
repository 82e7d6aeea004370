//! Each invariant can fail: evidence of a sound run is falsified, and the audit must object.

use crate::{
    Error, Journal, Scope,
    simulation::{
        audit::Broken,
        evidence::{Ending, Evidence},
        script::{App, Flow, Setting, Step},
        world::World,
    },
};

async fn broken(world: &World) -> Vec<Broken> {
    world.finish().await.violations.iter().map(|violation| violation.broken).collect()
}

async fn after_falsifying(falsify: impl FnOnce(&mut Evidence)) -> Vec<Broken> {
    let world = World::new(Setting::default());
    world.run(Flow::Up(App::WITH_CREDIT)).await.deployed();
    falsify(&mut world.evidence());
    broken(&world).await
}

#[tokio::test(start_paused = true)]
async fn credit_a_fee_or_a_price_beyond_the_approval_is_noticed() {
    let falsehoods: [fn(&mut Evidence); 3] = [
        |evidence| evidence.approvals[0].credit[0].amount = 1_999_999u64.into(),
        |evidence| evidence.approvals[0].fee_ceiling = Some(Vec::new()),
        |evidence| evidence.approvals[0].start.as_mut().unwrap().1.amount = 3599u64.into(),
    ];
    for falsify in falsehoods {
        assert_eq!(after_falsifying(falsify).await, [Broken::Unapproved]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_that_the_ledger_does_not_show_is_noticed() {
    let found = after_falsifying(|evidence| evidence.reports[0].ledgers.truncate(1)).await;
    assert_eq!(found, [Broken::FalseSuccess]);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_outlives_its_down_is_noticed() {
    let world = World::new(Setting::default());
    world.run(Flow::Up(App::PLAIN)).await;
    world.run(Flow::Down(App::PLAIN)).await;
    world.run(Flow::Up(App::PLAIN)).await;
    world.evidence().reports.pop();
    assert_eq!(broken(&world).await, [Broken::AliveAfterDown]);
}

#[tokio::test(start_paused = true)]
async fn a_denial_of_a_payment_is_noticed() {
    let found = after_falsifying(|evidence| evidence.reports[0].ending = Ending::Failed(Error::declined())).await;
    assert_eq!(found, [Broken::FalseNothingSent, Broken::HiddenPayment]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_and_a_fee_that_the_history_lacks_are_noticed() {
    let world = World::new(Setting::default());
    world.run(Flow::Up(App::PLAIN)).await;
    world.disk(1);
    world.evidence().signatures[0].machine = 1;
    assert_eq!(broken(&world).await, [Broken::WrongHistory, Broken::UnknownLease]);
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_resuming_leaves_open_is_noticed() {
    let world = World::new(Setting::default());
    world.run(super::crashing(Flow::Up(App::PLAIN), Step::Upload.before(0))).await;
    let scope = Scope::new(world.sandbox.chain_id(), world.sandbox.address());
    let _held = world.disk(0).try_lock(&scope, "app:app0").await.unwrap();
    assert_eq!(broken(&world).await, [Broken::Stuck]);
}
