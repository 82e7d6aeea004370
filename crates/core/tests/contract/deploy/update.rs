//! `up` of an app whose manifest has changed.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_core::{Action, ErrorKind, MemoryJournal, Options, Outcome};
use purser_protocol::LeaseUuid;
use purser_sandbox::{Fault, Target};
use serde_json::Value;

use crate::support::*;

const UPDATE: &str = "provider/update";
/// Long enough for Fred v0.13 to start a stored manifest three times, and close the lease.
const SWEEPS: u64 = 3600;

fn version(tag: &str, size: &str) -> purser_core::spec::AppSpec {
    flat(json!({"image": format!("nginx:{tag}"), "size": size}))
}

fn nano(tag: &str) -> purser_core::spec::AppSpec {
    version(tag, "docker-nano")
}

fn tag(manifest: Option<Vec<u8>>) -> String {
    let manifest: Value = serde_json::from_slice(&manifest.expect("a manifest")).unwrap();
    manifest["image"].as_str().unwrap().trim_start_matches("nginx:").to_owned()
}

async fn blog(world: &World, size: &str) -> LeaseUuid {
    let lease = world.up("blog", version("1", size), &Host::new()).await.unwrap().result.lease_uuid;
    world.wire.reset();
    spend_tokens().await;
    lease
}

/// A new process would repeat a single-use token of the last few seconds, and its first command would be refused.
async fn spend_tokens() {
    tokio::time::sleep(seconds(15)).await;
}

async fn assert_runs_for_good(world: &World, expected: &str) {
    tokio::time::sleep(seconds(SWEEPS)).await;
    let lease = world.only_lease();
    assert!(lease.is_open() && lease.ready, "{lease:?}");
    assert_eq!([tag(lease.running), tag(lease.stored)], [expected; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_changed_manifest_is_updated_in_place_for_no_fee_from_any_machine() {
    let world = World::new();
    let lease = blog(&world, "docker-nano").await;
    // The last goes back to the manifest whose hash the chain has.
    for (world, next) in [(world.clone(), "2"), (world.on_another_machine(), "3"), (world.on_another_machine(), "1")] {
        let (world, host) = (world.with_options(Options::default().fund(pwr(TOKEN))), Host::new());
        let up = world.up("blog", nano(next), &host).await.unwrap();
        assert_eq!((up.action, up.result.lease_uuid, up.result.urls.len()), (Action::Updated, lease, 1));
        assert_eq!(
            (host.seen().asked, tag(world.only_lease().running)),
            (vec![Hook::Plan, Hook::Confirm], next.into())
        );
        assert_eq!(world.up("blog", nano(next), &Host::new().declining()).await.unwrap().action, Action::Unchanged);
    }
    assert_eq!(world.messages(), ["CreateLease"]);
}

#[tokio::test(start_paused = true)]
async fn the_plan_shows_a_diff_without_values() {
    let (world, host) = (World::new(), Host::new().declining());
    let old = flat(json!({"env": {"KEPT": "s3cret-a", "PASSWORD": "s3cret-b", "GONE": "s3cret-c"}}));
    world.up("blog", old, &Host::new()).await.unwrap();
    let env = json!({"PASSWORD": "s3cret-d", "KEPT": "s3cret-a", "NEW": "s3cret-e"});
    let new = flat(json!({"image": "nginx:1.28", "port": 8080, "env": env, "args": ["--key", "s3cret-f"]}));
    assert_eq!(*world.up("blog", new, &host).await.unwrap_err().kind(), ErrorKind::Declined);
    let plan = &host.seen().plans[0];
    let expected = [
        "app: image nginx:1.27 -> nginx:1.28",
        "app: variables added: NEW",
        "app: variables changed: PASSWORD",
        "app: variables removed: GONE",
        "app: public ports added: 8080/tcp",
        "app: public ports removed: 80/tcp",
        "app: arguments changed",
    ];
    assert_eq!((plan.action, &plan.changes[..]), (Action::Updated, &expected.map(String::from)[..]));
    assert_says(&plan.text, &["is updated in place", expected[0], "the same as now", "containers are recreated"]);
    assert_omits(json!([plan, host.seen().prompts]), &["s3cret"]);
    assert_eq!(world.wire.count(UPDATE), 0);
}

#[tokio::test(start_paused = true)]
async fn another_order_of_services_or_keys_is_no_change() {
    let world = World::new();
    let (web, db) = (json!({"image": "nginx:1", "env": {"A": "1", "B": "2"}}), json!({"image": "postgres:17"}));
    world.up("blog", stack(json!({"services": {"web": web, "db": db}})), &Host::new()).await.unwrap();
    let web = json!({"env": {"B": "2", "A": "1"}, "image": "nginx:1", "init": false});
    let again = stack(json!({"services": {"db": db, "web": web}}));
    let up = world.on_another_machine().up("blog", again, &Host::new().declining()).await.unwrap();
    assert_eq!(up.action, Action::Unchanged);
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_is_an_error_and_leaves_the_last_good_manifest() {
    for size in ["docker-nano", "vault-small"] {
        let exits = flat(json!({"image": "nginx:2", "command": ["false"], "size": size}));
        for (bad, reason) in [(version("absent", size), "ImagePullFailed"), (exits, "UpdateFailed")] {
            let world = World::new();
            let lease = blog(&world, size).await;
            let error = world.up("blog", bad, &Host::new()).await.unwrap_err();
            assert_fails(&error, "RELEASE_FAILED", json!({"lease_uuid": lease, "running": true, "operation_id": null}));
            assert_says(&error, &[reason, "The last good manifest is back"]);
            assert_runs_for_good(&world, "1").await;
            assert_eq!(world.purser().history().await.unwrap()[1].outcome, Some(Outcome::Failed));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_good_manifest_is_put_back_by_whatever_runs_after_a_kill() {
    for sequel in ["resume", "the same up", "the old file elsewhere", "restart", "rollback elsewhere"] {
        let (world, host, options) = (World::new(), Host::new(), Options::default());
        let lease = blog(&world, "docker-nano").await;
        world.kill_after(UPDATE, world.up("blog", nano("absent"), &host)).await;
        assert_eq!(tag(world.only_lease().stored), "absent");
        let elsewhere = world.on_another_machine();
        match sequel {
            "resume" => {
                assert_eq!(world.purser().resume(&host, &options).await.unwrap()[0].outcome, Some(Outcome::Failed))
            }
            "the same up" => {
                assert_eq!(world.up("blog", nano("absent"), &host).await.unwrap_err().code(), "RELEASE_FAILED")
            }
            "restart" => _ = world.purser().restart(lease, &host, &options).await.unwrap(),
            "rollback elsewhere" => _ = elsewhere.purser().rollback(lease, &host, &options).await.unwrap(),
            _ => assert_eq!(elsewhere.up("blog", nano("1"), &host).await.unwrap().action, Action::Updated),
        }
        assert_runs_for_good(&world, "1").await;
        assert_eq!(world.only_lease().fail_count, 1, "{sequel}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_goes_silent_after_a_failure_leaves_the_update_to_be_resumed() {
    let (world, host) = (World::new(), Host::new());
    blog(&world, "docker-nano").await;
    world.wire.after("provider/provision", |wire| wire.sandbox.inject(Fault::ProviderDown));
    let error = world.up("blog", nano("absent"), &host).await.unwrap_err();
    assert_says(&error, &["ImagePullFailed", "not yet back"]);
    assert!(error.unfinished().is_some());
    world.wire.reset();
    world.purser().resume(&host, &Options::default()).await.unwrap();
    assert_runs_for_good(&world, "1").await;
}

#[tokio::test(start_paused = true)]
async fn the_plan_warns_when_one_more_failure_could_close_a_lease_without_data() {
    let mut world = World::new();
    world.network = world.network.with_disk("docker-nano", false);
    blog(&world, "docker-nano").await;
    let mut warned = Vec::new();
    for next in ["absent", "absent", "2"] {
        let host = Host::new();
        drop(world.up("blog", nano(next), &host).await);
        warned.push(host.seen().plans[0].text.contains("warning: This lease has had 2 failures"));
    }
    assert_eq!(warned, [false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn an_update_whose_request_or_reply_is_lost_is_made_once_under_one_key() {
    for size in ["docker-nano", "vault-small"] {
        for fault in [Fault::LostRequest, Fault::LostReply, Fault::ServerError, Fault::GatewayTimeout, Fault::ProxyPage]
        {
            let world = World::new();
            let lease = blog(&world, size).await;
            world.wire.before(UPDATE, move |wire| wire.sandbox.inject(fault.on(Target::Provider).times(1)));
            world.up("blog", version("2", size), &Host::new()).await.unwrap();
            let mut keys: Vec<_> = world.wire.sent().into_iter().filter(|sent| sent.name == UPDATE).collect();
            keys.dedup_by_key(|sent| sent.request.headers.iter().find(|(name, _)| name == "idempotency-key").cloned());
            let restarted = world.purser().restart(lease, &Host::new(), &Options::default()).await.unwrap();
            assert_eq!((keys.len(), restarted.release), (1, 3), "{size} {fault}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_the_provider_refuses_changes_nothing() {
    let world = World::new();
    blog(&world, "docker-nano").await;
    let error = world.up("blog", flat(json!({"image": "quay.io/me/app:1"})), &Host::new()).await.unwrap_err();
    assert_says(&error, &["was refused", "not allowed", "as it was"]);
    assert_eq!((error.unfinished(), tag(world.only_lease().stored)), (None, "1".into()));
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_update_never_undoes_a_later_one() {
    let (world, host) = (World::new(), Host::new());
    blog(&world, "docker-nano").await;
    world.wire.before(UPDATE, |wire| wire.sandbox.inject(Fault::LostRequest.on(Target::Provider).times(1)));
    world.kill_after(UPDATE, world.up("blog", nano("2"), &host)).await;
    world.on_another_machine().up("blog", nano("3"), &host).await.unwrap();
    let resumed = world.purser().resume(&host, &Options::default()).await.unwrap();
    assert_eq!((resumed[0].outcome, tag(world.only_lease().running)), (Some(Outcome::Cancelled), "3".into()));
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_does_not_answer_never_leads_to_a_second_lease() {
    let world = World::new();
    blog(&world, "docker-nano").await;
    world.sandbox.inject(Fault::ProviderDown);
    let yes = purser_core::Policy::approve();
    assert_eq!(*world.up("blog", nano("2"), &yes).await.unwrap_err().kind(), ErrorKind::Unconfirmed);
    let error = world.on_another_machine().up("blog", nano("2"), &yes).await.unwrap_err();
    assert_fails(&error, "OPERATION_CANCELLED", json!({"risk": "unidentified-lease"}));
    assert_eq!(world.leases().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_lease_whose_provider_has_lost_its_app_is_not_updated_or_replaced() {
    let world = World::new();
    let lease = blog(&world, "docker-nano").await;
    world.sandbox.drop_workload(lease).unwrap();
    let error = world.up("blog", nano("2"), &Host::new()).await.unwrap_err();
    assert_eq!((error.kind(), error.lease(), world.leases().len()), (&ErrorKind::AppExists, Some(lease), 1));
}

#[tokio::test(start_paused = true)]
async fn an_update_and_a_domain_take_one_approval_and_the_saved_manifest_follows() {
    let (mut world, host) = (World::new(), Host::new());
    let shelf = world.shelf.insert(Default::default()).clone();
    blog(&world, "docker-nano").await;
    let spec = flat(json!({"image": "nginx:2", "customDomain": DOMAIN}));
    let up = world.up("blog", spec, &host).await.unwrap();
    assert_eq!((up.action, host.seen().plans.len()), (Action::Updated, 1));
    assert_eq!((&*world.only_lease().items[0].custom_domain, &*tag(world.only_lease().running)), (DOMAIN, "2"));
    world.purser().rollback(up.result.lease_uuid, &host, &Options::default()).await.unwrap();
    let saved = json!(shelf.saved.lock().unwrap().last());
    assert_eq!([&saved["image"], &saved["size"], &saved["custom_domain"]], ["nginx:1", "docker-nano", DOMAIN]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_goes_to_the_last_other_manifest_past_restarts_and_failures() {
    let (world, options) = (World::new(), Options::default());
    let lease = blog(&world, "docker-nano").await;
    assert_says(world.purser().rollback(lease, &Host::new(), &options).await.unwrap_err(), &["no earlier release"]);
    world.up("blog", nano("2"), &Host::new()).await.unwrap();
    world.purser().restart(lease, &Host::new(), &options).await.unwrap();
    world.up("blog", nano("absent"), &Host::new()).await.unwrap_err();

    let host = Host::new().declining();
    assert_eq!(*world.purser().rollback(lease, &host, &options).await.unwrap_err().kind(), ErrorKind::Declined);
    assert_says(&host.seen().prompts[0].text, &["back to release 1", "nginx:2 -> nginx:1", "does not go back"]);
    world.on_another_machine().purser().rollback(lease, &Host::new(), &options).await.unwrap();
    assert_runs_for_good(&world, "1").await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_or_rollback_that_is_run_again_after_a_kill_happens_once() {
    let (world, host, options) = (World::new(), Host::new(), Options::default());
    let lease = blog(&world, "docker-nano").await;
    world.up("blog", nano("2"), &host).await.unwrap();
    spend_tokens().await;
    world.kill_after("provider/restart", world.purser().restart(lease, &host, &options)).await;
    assert_eq!(world.purser().restart(lease, &host, &options).await.unwrap().release, 3);
    spend_tokens().await;
    world.kill_after(UPDATE, world.purser().rollback(lease, &host, &options)).await;
    assert_eq!(world.purser().rollback(lease, &host, &options).await.unwrap().release, 4);
    assert_eq!(tag(world.only_lease().running), "1");
}

#[tokio::test(start_paused = true)]
async fn a_restart_starts_a_crashed_app_and_refuses_a_closed_one() {
    let (world, host, options) = (World::new(), Host::new(), Options::default());
    let lease = world.running(web()).await;
    world.sandbox.crash(lease).unwrap();
    world.purser().restart(lease, &host, &options).await.unwrap();
    assert!(world.only_lease().ready);
    world.close(lease, &host).await.unwrap();
    assert_says(world.purser().restart(lease, &host, &options).await.unwrap_err(), &["is closed"]);
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_good_manifest_that_cannot_be_put_back_does_not_stand_in_the_way_of_another() {
    let (world, host) = (World::new(), Host::new());
    blog(&world, "docker-nano").await;
    // purser deploys no such manifest, but another client may have.
    let env = Value::from_iter((0..8).map(|number| (format!("LARGE_{number}"), "x".repeat(100_000))));
    let large = BASE64_STANDARD.encode(flat(json!({"env": env})).manifest_json(Some(&"blog".parse().unwrap())));
    world.wire.edit_json("provider/releases", move |body| {
        body.pointer_mut("/releases/0/manifest").into_iter().for_each(|manifest| *manifest = json!(large));
    });
    let error = world.up("blog", nano("absent"), &host).await.unwrap_err();
    assert_says(&host.seen().plans[0].text, &["cannot be put back"]);
    assert_says(error.next_step().unwrap(), &["deploy a manifest that works now"]);
    world.up("blog", nano("2"), &host).await.unwrap();
    assert_runs_for_good(&world, "2").await;
}

#[tokio::test(start_paused = true)]
async fn a_journal_in_memory_is_a_warning_on_every_change_and_not_on_a_mere_look() {
    const WARNING: &[&str] = &["The journal is in memory"];
    let (mut world, host) = (World::new(), Host::new());
    let lease = blog(&world, "docker-nano").await;
    world.journal = Arc::new(MemoryJournal::default());
    let same = world.purser().plan(Some("blog".parse().unwrap()), nano("1"), &host, &world.options).await.unwrap();
    assert_omits(same.text, WARNING);
    world.up("blog", nano("2"), &host).await.unwrap();
    assert_says(&host.seen().plans[0].text, WARNING);
    spend_tokens().await;
    world.purser().rollback(lease, &host, &world.options).await.unwrap();
    assert_says(&host.seen().prompts[1].text, WARNING);
}
