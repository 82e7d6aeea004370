//! Commands whose answer says little of their fate.

use purser_core::{Abort, Action, ErrorKind, Options};
use purser_sandbox::{Fault, Injection, Target};

use super::*;

fn strike_the_update(world: &World, fault: Injection) {
    world.wire.before(UPDATE, move |wire| wire.sandbox.inject(fault.times(1)));
}

async fn assert_runs_for_good(world: &World, image: &str, failures: u32) {
    pass(SWEEPS).await;
    let lease = world.only_lease();
    assert_eq!((lease.is_alive(), lease.fail_count), (true, failures));
    assert_says(text(lease.running), &[image]);
    assert_says(text(lease.stored), &[image]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_update_that_lands_late_or_is_forbidden_after_landing_fails_once_and_is_undone() {
    let late = |delay| Fault::LateDelivery.late_by(seconds(delay));
    for fault in [late(2), late(8), late(25), Fault::LateForbidden.into()] {
        let world = world();
        shop(&world, app("nginx:1")).await;
        strike_the_update(&world, fault);
        let error = world.up("shop", app("nginx:absent"), &Host::new()).await.unwrap_err();
        assert_eq!((error.kind(), error.unfinished()), (&ErrorKind::ReleaseFailed, None));
        assert_says(error, &["The last good manifest is back"]);
        assert_runs_for_good(&world, "nginx:1", 1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_good_update_that_lands_late_or_is_forbidden_after_landing_succeeds_with_one_release() {
    for size in ["docker-small", "vault-small"] {
        for fault in [Fault::LateDelivery, Fault::LateForbidden] {
            let world = world();
            shop(&world, sized("nginx:1", size)).await;
            strike_the_update(&world, fault.into());
            world.up("shop", sized("nginx:2", size), &Policy::approve()).await.unwrap();
            assert_runs_for_good(&world, "nginx:2", 0).await;
            assert_eq!(world.only_lease().starts.len(), 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_lands_late_or_is_forbidden_after_landing_starts_the_app() {
    for fault in [Fault::LateDelivery, Fault::LateForbidden] {
        let world = world();
        world.sandbox.inject(fault.times(1));
        world.up("shop", app("nginx:1"), &Policy::approve()).await.unwrap();
        assert!(world.only_lease().is_alive());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_a_proxy_that_passed_nothing_on_is_reported_once_that_is_certain() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    strike_the_update(&world, Fault::LostRequest.on(Target::Provider));
    world.wire.refuse(UPDATE, 403);
    assert_says(
        world.up("shop", app("nginx:2"), &Host::new()).await.unwrap_err(),
        &["was refused", "403", "as it was"],
    );
    assert_eq!(world.wire.count(UPDATE), 1);
}

#[tokio::test(start_paused = true)]
async fn whoever_resumes_watches_for_the_request_that_a_killed_process_left_on_its_way() {
    let world = world();
    shop(&world, app("nginx:1")).await;
    strike_the_update(&world, Fault::LateDelivery.into());
    world.kill_after(UPDATE, world.up("shop", app("nginx:absent"), &Host::new())).await;
    assert_eq!(world.up("shop", app("nginx:1"), &Host::new().declining()).await.unwrap().action, Action::Unchanged);
    assert_runs_for_good(&world, "nginx:1", 1).await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_was_given_up_is_never_sent_once_something_else_is_wanted() {
    for sequel in ["the old file", "a restart"] {
        let (world, abort) = (world(), Abort::new());
        let lease = shop(&world, app("nginx:1")).await;
        strike_the_update(&world, Fault::ServerError.on(Target::Provider));
        let interrupted = world.with_options(Options::default().abort(abort.clone()));
        world.wire.after(UPDATE, move |_| abort.abort());
        assert!(interrupted.up("shop", app("nginx:2"), &Host::new()).await.unwrap_err().unfinished().is_some());
        match sequel {
            "a restart" => _ = world.purser().restart(lease, &Host::new(), &world.options).await.unwrap(),
            _ => _ = world.up("shop", app("nginx:1"), &Host::new().declining()).await.unwrap(),
        }
        assert!(resume(&world).await.is_empty());
        assert_eq!(world.wire.count(UPDATE), 1, "{sequel}");
        assert_runs_for_good(&world, "nginx:1", 0).await;
    }
}
