//! An old decision is checked again before it acts.

use purser_core::{Action, Outcome, Verdict};
use purser_sandbox::{Fault, Fred};

use super::*;

async fn killed_resize(world: &World, image: &str, size: &str, after: &'static str) {
    world.kill_after(after, world.up("shop", sized(image, size), &Host::new())).await;
    world.wire.reset();
    pass(30).await;
}

#[tokio::test(start_paused = true)]
async fn a_replacement_is_called_off_if_another_machine_has_changed_the_app() {
    let world = world();
    let old = shop(&world, app("nginx:1")).await;
    killed_resize(&world, "nginx:1", "docker-large", "tx").await;
    shop(&world.on_another_machine(), app("postgres:17")).await;
    let [resumed] = resume(&world).await.try_into().unwrap();
    assert_eq!(resumed.outcome, Some(Outcome::Cancelled));
    assert_says(resumed.error.unwrap(), &["called off", "has been changed since", "is ended"]);
    assert_eq!((open(&world), world.leases()[0].holds_data(), world.wire.count(UPLOAD)), (vec![old], true, 0));
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_runs_already_is_ended_only_if_it_has_no_data() {
    for (image, open_leases) in [("nginx:1", 1), ("postgres:17", 2)] {
        let world = world();
        let old = shop(&world, app("nginx:2")).await;
        shop(&world, app("nginx:1")).await;
        killed_resize(&world, image, "docker-large", UPLOAD).await;
        world.on_another_machine().purser().rollback(old, &Host::new(), &world.options).await.unwrap();
        let [resumed] = resume(&world).await.try_into().unwrap();
        assert_says(resumed.error.unwrap(), &["called off"]);
        assert_eq!((open(&world)[0], open(&world).len()), (old, open_leases));
        assert!(resume(&world).await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_the_old_lease_is_no_change() {
    let world = world();
    let old = shop(&world, app("nginx:1")).await;
    killed_resize(&world, "nginx:1", "docker-large", "tx").await;
    world.on_another_machine().purser().restart(old, &Host::new(), &world.options).await.unwrap();
    assert_eq!(resume(&world).await[0].outcome, Some(Outcome::Done));
    assert_eq!(open(&world), [world.leases()[1].uuid]);
}

#[tokio::test(start_paused = true)]
async fn an_old_lease_whose_provider_is_silent_is_closed_only_if_its_loss_was_accepted() {
    for (image, is_closed) in [("nginx:1", false), ("postgres:17", true)] {
        let world = world();
        shop(&world, app(image)).await;
        killed_resize(&world, image, "vault-small", "tx").await;
        world.sandbox.inject(Fault::ProviderDown.at(Fred::First));
        assert_eq!(resume(&world).await[0].outcome, is_closed.then_some(Outcome::Done));
        assert_eq!(world.leases()[0].is_open(), !is_closed);
        world.sandbox.clear_faults();
        resume(&world).await;
        assert_eq!(open(&world), [world.leases()[1].uuid]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_app_can_leave_a_provider_that_hangs_for_longer_than_a_transaction_has_to_land() {
    let world = world_with(purser_sandbox::Options::default().block_time(seconds(1)));
    shop(&world, app("postgres:17")).await;
    let other = world.running(app("nginx:1")).await;
    world.sandbox.inject(Fault::Hang.at(Fred::First));
    let moved = world.up("shop", sized("postgres:17", "vault-small"), &Host::new()).await.unwrap();
    world.close(other, &Host::new()).await.unwrap();
    assert_eq!(open(&world), [moved.result.lease_uuid]);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_gave_way_to_one_that_failed_leaves_one_lease_after_resuming() {
    let world = world();
    let old = shop(&world, app("nginx:1")).await;
    killed_resize(&world, "nginx:1", "docker-large", UPLOAD).await;
    let broken = flat(json!({"image": "nginx:1", "size": "vault-small", "command": ["false"]}));
    assert!(world.up("shop", broken, &Host::new()).await.unwrap_err().unfinished().is_some());
    resume(&world).await;
    assert_eq!(open(&world), [old]);
}

#[tokio::test(start_paused = true)]
async fn the_same_file_after_a_call_off_is_planned_against_what_runs_now() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    killed_resize(&world, "nginx:1", "docker-large", "tx").await;
    shop(&world.on_another_machine(), app("postgres:17")).await;
    let resized = || sized("nginx:1", "docker-large");
    assert_needs(&world.up("shop", resized(), &Policy::approve()).await.unwrap_err(), "data-loss", &[PGDATA]);
    assert_eq!(world.up("shop", resized(), &Host::new()).await.unwrap().action, Action::Replaced);
}

#[tokio::test(start_paused = true)]
async fn repeating_a_deploy_with_another_edit_finishes_the_first_lease() {
    let edit = |password: &str| {
        let env = [("PASSWORD".to_owned(), password.to_owned())].into();
        Host::new().answering([Verdict::EditEnv { service: None, env }])
    };
    for killed_after in ["tx", UPLOAD] {
        let world = world();
        world.kill_after(killed_after, world.deploy(app("nginx:1"), &edit("first"))).await;
        world.deploy(app("nginx:1"), &edit("second")).await.unwrap();
        assert_says(text(world.only_lease().running), &["first"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_cannot_be_routed_at_once_is_said_to_go_dark_before_approval() {
    let (world, dark) = (world(), "will not answer for up to five minutes");
    let with_domain = |size| flat(json!({"image": "nginx:1", "size": size, "customDomain": DOMAIN}));
    assert_omits(plan(&world, with_domain("docker-small")).await.unwrap().text, &[dark]);
    shop(&world, app("nginx:1")).await;
    assert_says(plan(&world, with_domain("docker-small")).await.unwrap().text, &[dark]);
    shop(&world, with_domain("docker-small")).await;
    assert_says(plan(&world, with_domain("docker-large")).await.unwrap().text, &[dark]);
}

#[tokio::test(start_paused = true)]
async fn a_first_deploy_that_was_given_up_is_started_only_with_a_new_approval() {
    let (world, host) = (world(), Host::new().declining());
    world.kill_after("tx", world.up("shop", app("nginx:1"), &Host::new())).await;
    world.up("shop", app("nginx:2"), &host).await.unwrap_err();
    assert_says(&host.seen().plans[0].text, &["paid for with an earlier version", "image nginx:1 -> nginx:2"]);
    assert_eq!(world.only_lease().uploaded, None);
    assert_eq!(world.up("shop", app("nginx:2"), &Policy::approve()).await.unwrap().action, Action::Updated);
    assert_says(text(world.only_lease().running), &["nginx:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_first_deploy_that_was_given_up_for_a_mistyped_image_is_cured_by_the_next() {
    let world = world();
    world.kill_after("tx", world.up("shop", app("nginx:absent"), &Host::new())).await;
    let up = world.up("shop", app("nginx:2"), &Policy::approve()).await.unwrap();
    assert_eq!((up.action, open(&world)), (Action::Created, vec![up.result.lease_uuid]));
}
