//! Ending an app by its name.

use purser_core::{CloseResult, ErrorKind, FlowHooks, StopOutcome};
use purser_sandbox::{Fault, Fred};

use super::*;

async fn down(world: &World, hooks: &dyn FlowHooks<CloseResult>) -> Result<CloseResult, Error> {
    Box::pin(world.purser().close_app("shop", hooks, &world.options)).await
}

#[tokio::test(start_paused = true)]
async fn after_a_killed_replacement_nothing_brings_the_app_back() {
    for killed_after in [BROADCAST, "tx", UPLOAD, "provider/connection"] {
        for is_elsewhere in [false, true] {
            let world = world_with(purser_sandbox::Options::default().start_time(seconds(20)));
            shop(&world, app("nginx:1")).await;
            let bystander = world.up("blog", app("nginx:2"), &Host::new()).await.unwrap().result.lease_uuid;
            world.kill_after(killed_after, world.up("shop", sized("nginx:1", "docker-large"), &Host::new())).await;
            let machine = if is_elsewhere { world.on_another_machine() } else { world.clone() };
            down(&machine, &Policy::approve()).await.unwrap();
            resume(&world).await;
            assert_eq!(open(&world), [bystander], "{killed_after} {is_elsewhere}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn closing_the_old_lease_by_its_id_keeps_its_pending_successor_from_starting() {
    let world = world();
    let old = shop(&world, app("nginx:1")).await;
    world.kill_after("tx", world.up("shop", sized("nginx:1", "docker-large"), &Host::new())).await;
    world.close(old, &Policy::approve()).await.unwrap();
    assert_says(resume(&world).await[0].error.as_ref().unwrap(), &["taken down meanwhile"]);
    assert_eq!(open(&world), []);
}

#[tokio::test(start_paused = true)]
async fn a_refused_risk_leaves_both_leases_and_the_question_names_the_app() {
    let (world, host) = (world(), Host::new());
    let old = shop(&world, app("postgres:17")).await;
    world.kill_after("tx", world.up("shop", sized("postgres:17", "docker-large"), &Host::new())).await;
    assert_needs(&down(&world, &Policy::approve()).await.unwrap_err(), "data-loss", &["shop"]);
    assert_eq!(open(&world).len(), 2);
    assert_eq!(down(&world, &host).await.unwrap().lease_uuid, old);
    let asked: Vec<_> = host.seen().prompts.iter().map(|prompt| prompt.text[..12].to_owned()).collect();
    assert_eq!(asked, ["Close shop (", "Cancel shop "]);
    assert_eq!(down(&world, &host).await.unwrap().outcome, StopOutcome::AlreadyInactive);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_was_replaced_elsewhere_is_not_already_closed_while_its_provider_is_silent() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    shop(&world.on_another_machine(), sized("nginx:2", "docker-large")).await;
    world.sandbox.inject(Fault::ProviderDown);
    assert_eq!(*down(&world, &Host::new()).await.unwrap_err().kind(), ErrorKind::QueryFailed);
    world.sandbox.clear_faults();
    assert_eq!(down(&world, &Host::new()).await.unwrap().outcome, StopOutcome::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_later_lease_that_cannot_be_identified_is_not_passed_over() {
    let world = world();
    let old = shop(&world, app("nginx:1")).await;
    let elsewhere = world.on_another_machine();
    elsewhere.kill_after(UPLOAD, elsewhere.up("shop", sized("nginx:2", "vault-small"), &Host::new())).await;
    pass(30).await;
    world.sandbox.inject(Fault::ProviderDown.at(Fred::Second));
    let error = down(&world, &Policy::approve()).await.unwrap_err();
    assert_says(&error, &["may still have a lease", &format!("lease {old} of shop is closed")]);
    assert_eq!(error.sent(), Some(true));
}

#[tokio::test(start_paused = true)]
async fn an_older_lease_that_cannot_be_identified_is_not_passed_over_either() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    world.kill_after(UPLOAD, world.up("shop", sized("nginx:1", "vault-small"), &Host::new())).await;
    pass(30).await;
    world.sandbox.inject(Fault::ProviderDown.at(Fred::First));
    assert_says(down(&world.on_another_machine(), &Host::new()).await.unwrap_err(), &["may still have a lease"]);
}

#[tokio::test(start_paused = true)]
async fn once_a_pair_is_down_its_name_leads_to_the_lease_that_had_the_data() {
    for (killed_after, is_elsewhere) in [("tx", false), (UPLOAD, false), (UPLOAD, true)] {
        let world = world();
        let old = shop(&world, app("postgres:17")).await;
        world.kill_after(killed_after, world.up("shop", sized("postgres:17", "docker-large"), &Host::new())).await;
        pass(30).await;
        let machine = if is_elsewhere { world.on_another_machine() } else { world.clone() };
        down(&machine, &Host::new()).await.unwrap();
        assert_eq!(machine.purser().find_app("shop").await.unwrap(), old, "{killed_after} {is_elsewhere}");
    }
}
