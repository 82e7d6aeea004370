//! Apps by name.

use futures_util::future::join_all;
use purser_core::{Action, Options};
use purser_protocol::chain::LeaseState;
use serde_json::Value;

use crate::support::*;

fn running_manifest(world: &World) -> Value {
    serde_json::from_slice(&world.leases().pop().unwrap().running.unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn up_labels_every_service_with_the_name_and_a_plain_deploy_adds_nothing() {
    let world = World::new();
    world.running(web()).await;
    assert_eq!(running_manifest(&world), json!({"image": "nginx:1.27", "ports": {"80/tcp": {}}}));
    let up = json!(world.up("blog", stack(json!({})), &Host::new()).await.unwrap());
    assert_eq!([&up["name"], &up["action"], &up["leaseState"]], ["blog", "created", "LEASE_STATE_ACTIVE"]);
    for service in ["web", "db"] {
        assert_eq!(running_manifest(&world)["services"][service]["labels"], json!({"purser.app": "blog"}));
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_up_asks_and_sends_nothing_even_from_another_machine() {
    let world = World::new();
    let spec = flat(json!({"customDomain": DOMAIN}));
    let first = world.up("blog", spec.clone(), &Host::new()).await.unwrap();
    for world in [world.clone(), world.on_another_machine().with_options(Options::default().fund(pwr(TOKEN)))] {
        let host = Host::new();
        let again = world.up("blog", spec.clone(), &host).await.unwrap();
        assert_eq!((again.action, &again.result, host.seen().asked), (Action::Unchanged, &first.result, vec![]));
    }
    assert_eq!(world.messages(), ["CreateLease", "SetItemCustomDomain"]);
    assert_eq!(world.purser().history().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_second_plain_deploy_is_another_lease_with_a_warning() {
    let (world, host) = (World::new(), Host::new());
    let first = world.running(web()).await;
    assert_ne!(world.deploy(web(), &host).await.unwrap().lease_uuid, first);
    assert_says(&host.seen().plans[0].text, &[&format!("warning: Lease {first} already runs this manifest")]);
}

#[tokio::test(start_paused = true)]
async fn a_pending_lease_of_the_same_manifest_is_started_and_no_other_is_made() {
    let (world, host) = (World::new(), Host::new());
    let lease = world.pending().await;
    assert_eq!(world.on_another_machine().deploy(web(), &host).await.unwrap().lease_uuid, lease);
    assert_says(&host.seen().plans[0].text, &["is paid for and pending"]);
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn up_sets_a_new_domain_on_the_same_lease_and_says_what_becomes_of_the_old() {
    let world = World::new();
    world.up("blog", flat(json!({"customDomain": "old.example.com"})), &Host::new()).await.unwrap();
    let host = Host::new();
    let up = world.up("blog", flat(json!({"customDomain": DOMAIN})), &host).await.unwrap();
    assert_eq!((up.action, world.only_lease().items[0].custom_domain.as_str()), (Action::Updated, DOMAIN));
    assert_says(&host.seen().plans[0].text, &["old.example.com is released"]);

    let host = Host::new();
    assert_eq!(world.up("blog", web(), &host).await.unwrap().action, Action::Unchanged);
    assert_says(&host.events("deployment_plan_rendered")[0], &["keeps app.example.com"]);
}

#[tokio::test(start_paused = true)]
async fn up_of_an_app_that_has_stopped_is_no_success() {
    let world = World::new();
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.sandbox.crash(lease).unwrap();
    let error = world.up("blog", web(), &Host::new()).await.unwrap_err();
    assert_says(&error, &["ContainerExited"]);
    assert_eq!((error.lease(), error.unfinished(), world.messages().len()), (Some(lease), None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_closed_apps_name_can_be_used_again() {
    let world = World::new();
    let old = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.close(old, &Host::new()).await.unwrap();
    assert_eq!(world.purser().find_app("blog").await.unwrap(), old);
    let new = world.up("blog", web(), &Host::new()).await.unwrap();
    assert_eq!((new.action, world.purser().find_app("blog").await.unwrap()), (Action::Created, new.result.lease_uuid));
    let states: Vec<_> = world.purser().all_apps().await.unwrap().iter().map(|app| app.lease_state).collect();
    assert_eq!(states, [LeaseState::Closed, LeaseState::Active]);
}

#[tokio::test(start_paused = true)]
async fn another_machine_finds_apps_by_their_labels() {
    let world = World::new();
    let blog = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.running(web()).await;
    let purser = world.on_another_machine().purser();
    let names: Vec<_> = purser.apps().await.unwrap().into_iter().map(|app| app.name).collect();
    assert_eq!(json!(names), json!(["blog", null]));
    assert_eq!(purser.find_app(" blog ").await.unwrap(), blog);
    assert_says(purser.find_app("blgo").await.unwrap_err(), &["did you mean `blog`?", "1 lease with no known name"]);
}

#[tokio::test(start_paused = true)]
async fn ups_at_once_get_one_lease_for_each_name() {
    let host = Host::new();
    for (names, is_one_machine, leases) in
        [(["a", "b", "c", "d"], true, 4), (["a", "b", "c", "d"], false, 4), (["a"; 4], true, 1), (["a"; 4], false, 1)]
    {
        let latency = std::time::Duration::from_millis(40);
        let world = World::with(purser_sandbox::Options::default().block_time(seconds(1)).latency(latency));
        let machines = names.map(|_| if is_one_machine { world.clone() } else { world.on_another_machine() });
        let ups = join_all(machines.iter().zip(names).map(|(machine, name)| machine.up(name, web(), &host))).await;
        let created = ups.into_iter().filter(|up| up.as_ref().unwrap().action == Action::Created).count();
        assert_eq!((world.leases().len(), created), (leases, leases), "{names:?} {is_one_machine}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_app_whose_provider_is_down_fails_soon_with_nothing_to_resume() {
    let world = World::new();
    let lease = world.up("blog", web(), &Host::new()).await.unwrap().result.lease_uuid;
    world.sandbox.inject(purser_sandbox::Fault::ProviderDown);
    let start = tokio::time::Instant::now();
    let error = world.up("blog", web(), &Host::new()).await.unwrap_err();
    assert!(start.elapsed() < seconds(10));
    assert_eq!((error.lease(), error.is_partial(), error.unfinished()), (Some(lease), false, None));
    assert_says(error, &["Nothing was sent"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_stands_for_no_earlier_lease_while_its_deploy_may_yet_land() {
    let (world, host) = (World::new(), Host::new());
    let old = world.up("blog", web(), &host).await.unwrap().result.lease_uuid;
    world.close(old, &host).await.unwrap();
    world.sandbox.hold_mempool(true).unwrap();
    tokio::time::timeout(seconds(2), world.up("blog", web(), &host)).await.unwrap_err();
    assert!(world.purser().find_app("blog").await.unwrap_err().unfinished().is_some());
    world.sandbox.hold_mempool(false).unwrap();
    tokio::time::sleep(seconds(2)).await;
    assert_eq!(world.purser().find_app("blog").await.unwrap(), world.leases()[1].uuid);
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_the_next_up_claims_for_an_interrupted_one_is_an_update() {
    let (world, host, spec) = (World::new(), Host::new(), flat(json!({"customDomain": DOMAIN})));
    world.up("blog", web(), &host).await.unwrap();
    world.sandbox.hold_mempool(true).unwrap();
    tokio::time::timeout(seconds(2), world.up("blog", spec.clone(), &host)).await.unwrap_err();
    world.sandbox.hold_mempool(false).unwrap();
    assert_eq!(world.up("blog", spec, &host).await.unwrap().action, purser_core::Action::Updated);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_deploy_stays_resumable_if_the_one_that_would_replace_it_is_not_approved() {
    let (world, host) = (World::new(), Host::new());
    world.sandbox.hold_mempool(true).unwrap();
    tokio::time::timeout(seconds(2), world.up("blog", web(), &host)).await.unwrap_err();
    world.sandbox.hold_mempool(false).unwrap();
    let reserved = flat(json!({"customDomain": "mine.first.sandbox.invalid"}));
    assert!(world.up("blog", reserved, &host).await.unwrap_err().unfinished().is_some());
    assert_eq!(world.purser().resume(&host, &purser_core::Options::default()).await.unwrap().len(), 1);
    assert!(world.only_lease().ready);
}
