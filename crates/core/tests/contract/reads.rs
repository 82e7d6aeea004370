//! What the reads and the progress say of an app's services, cost and past.

use purser_core::{Action, ReleaseOutcome, spec::AppSpec};
use purser_protocol::chain::LeaseState;
use purser_sandbox::{Fred, StartFailure};

use crate::support::*;

fn blog(image: &str) -> AppSpec {
    let web = json!({"image": image, "ports": {"80/tcp": {}}, "replicas": 2, "env": {"TOKEN": "hunter2hunter2"}});
    stack(json!({"services": {"web": web, "db": {"image": "postgres:17", "size": "docker-small"}}}))
}

#[tokio::test(start_paused = true)]
async fn a_status_gives_each_service_and_what_the_lease_has_cost() {
    let world = World::new();
    let lease = world.running(blog("nginx:1")).await;
    tokio::time::sleep(seconds(3660)).await;
    let status = world.purser().status(lease).await.unwrap();
    let web = json!({"name": "web", "size": "docker-nano", "replicas": 2, "domain": null});
    let db = json!({"name": "db", "size": "docker-small", "replicas": 1, "domain": null});
    assert_eq!(json!(status.app.services), json!([web, db]));
    assert!(status.cost_so_far.unwrap()[0].amount >= status.app.per_hour[0].amount);

    let before = World::new().purser().credit().await.unwrap().credit[0].balance.clone();
    world.close(lease, &Host::new()).await.unwrap();
    tokio::time::sleep(seconds(3660)).await;
    let charged = before.saturating_sub(&world.purser().credit().await.unwrap().credit[0].balance);
    assert_eq!(world.purser().status(lease).await.unwrap().cost_so_far.unwrap()[0].amount, charged);
}

#[tokio::test(start_paused = true)]
async fn a_pending_lease_has_cost_nothing_and_one_whose_credit_ran_out_an_unknown_amount() {
    let world = World::new();
    let pending = world.pending().await;
    assert_eq!(world.purser().status(pending).await.unwrap().cost_so_far, Some(Vec::new()));

    let world = World::new();
    let lease = world.running(web()).await;
    world.sandbox.close(lease, "credit exhausted").unwrap();
    let status = world.purser().status(lease).await.unwrap();
    assert_eq!((status.app.lease_state, status.cost_so_far), (LeaseState::Closed, None));
}

#[tokio::test(start_paused = true)]
async fn releases_and_the_history_say_what_changed_and_hold_no_value() {
    let world = World::new();
    let lease = world.up("blog", blog("nginx:1"), &Host::new()).await.unwrap().result.lease_uuid;
    world.up("blog", blog("nginx:2"), &Host::new()).await.unwrap();
    world.sandbox.fail_starts("nginx:3", Some(StartFailure::Exit)).unwrap();
    world.up("blog", blog("nginx:3"), &Host::new()).await.unwrap_err();

    let releases = world.purser().releases(lease).await.unwrap().releases;
    let rows: Vec<_> = releases.iter().map(|one| (one.number, one.images["web"].as_str(), one.outcome)).collect();
    use ReleaseOutcome::{Active, Failed, Superseded};
    assert_eq!(
        rows,
        [(1, "nginx:1", Superseded), (2, "nginx:2", Superseded), (3, "nginx:3", Failed), (4, "nginx:2", Active)]
    );
    let changes = releases.iter().map(|one| one.differences.as_ref().map(Vec::len));
    assert_eq!(changes.collect::<Vec<_>>(), [None, Some(1), Some(1), Some(0)]);
    assert!(releases[2].failure.is_some() && releases.iter().all(|one| one.created_at.is_some()));

    let history = world.purser().history().await.unwrap();
    assert!(history.iter().all(|entry| entry.name == "blog".parse().ok()));
    assert_eq!(history[0].changes, ["web: added, with nginx:1", "db: added, with postgres:17"]);
    assert_eq!(history[1].changes, ["web: image nginx:1 -> nginx:2"]);
    assert_omits(json!([json!(releases), json!(history)]), &["hunter2"]);
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_deploy_and_for_an_update_names_the_services() {
    let world = World::with(purser_sandbox::Options::default().start_time(seconds(10)));
    for image in ["nginx:1", "nginx:2"] {
        let host = Host::new();
        world.up("blog", blog(image), &host).await.unwrap();
        assert_eq!(host.events("polling_for_readiness")[0]["services"], json!(["web", "db"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_skus_id_is_a_size_for_the_app_and_for_a_service() {
    let world = World::new();
    let small = world.sandbox.sku(Fred::First, "docker-small").unwrap();
    assert_eq!(world.plan(flat(json!({"size": small}))).await.unwrap().lease_items[0].sku.sku_uuid, small);

    let spec = || stack(json!({"services": {"web": {"image": "nginx"}, "db": {"image": "redis", "size": small}}}));
    let host = Host::new();
    world.up("blog", spec(), &host).await.unwrap();
    assert_eq!(host.seen().plans[0].services[1].size, "docker-small");
    assert_eq!(world.up("blog", spec(), &host).await.unwrap().action, Action::Unchanged);
}

#[tokio::test(start_paused = true)]
async fn a_raw_manifest_is_deployed_as_it_is() {
    let single = json!({"image": "example/game:1", "ports": {"8080/tcp": {}, "53/udp": {}}, "tmpfs": ["/var/cache"]});
    for manifest in [single.clone(), json!({"services": {"game": single}})] {
        let spec = AppSpec::from_spec_or_manifest(&manifest, None).unwrap();
        assert_eq!(spec.manifest_json(None), manifest.to_string());
        let world = World::new();
        assert_eq!(world.up("game", spec, &Host::new()).await.unwrap().result.urls.len(), 1);
    }
    let both = json!({"image": "nginx", "port": 80, "ports": {"80/tcp": {}}});
    assert_eq!(AppSpec::from_spec_or_manifest(&both, None).unwrap_err().problems()[0].path, "ports");
}
