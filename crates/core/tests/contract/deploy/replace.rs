//! `up` of an app whose sizes, services or replicas have changed.

use purser_core::{Action, ErrorKind, Options, Policy, RiskKind, spec::AppSpec};
use purser_protocol::{LeaseUuid, chain::LeaseState};
use purser_sandbox::Fault;

use crate::support::*;

const MOVE: &str = "SetItemCustomDomain+SetItemCustomDomain";

fn sized(size: &str) -> AppSpec {
    flat(json!({"size": size, "customDomain": DOMAIN}))
}

async fn blog(world: &World, spec: AppSpec) -> LeaseUuid {
    world.up("blog", spec, &Host::new()).await.unwrap().result.lease_uuid
}

fn open(world: &World) -> Vec<LeaseUuid> {
    world.leases().iter().filter(|lease| lease.is_open()).map(|lease| lease.uuid).collect()
}

#[tokio::test(start_paused = true)]
async fn the_successor_starts_then_gets_the_domain_and_only_then_is_the_old_lease_closed() {
    let (world, host) = (World::new(), Host::new());
    let old = blog(&world, sized("docker-nano")).await;
    let up = world.on_another_machine().up("blog", sized("docker-small"), &host).await.unwrap();
    assert_eq!((up.action, open(&world)), (Action::Replaced, vec![up.result.lease_uuid]));
    assert_eq!(world.messages()[2..], ["CreateLease", MOVE, "CloseLease"]);
    assert_eq!([up.result.custom_domain.unwrap().as_str(), &world.leases()[1].items[0].custom_domain], [DOMAIN; 2]);
    assert_says(json!(host.events("notice")), &["needs a DNS record: CNAME app-"]);

    let plan = &host.seen().plans[0];
    assert_eq!((plan.action, &plan.replaces[..]), (Action::Replaced, &[old][..]));
    assert_says(&plan.risks[0], &["data-loss", "could not be checked"]);
    let cost = "0.864 PWR a day, in place of 0.0864 PWR";
    assert_says(&plan.text, &["size docker-nano -> docker-small", cost, "starts empty", "share the service names"]);
    assert_says(&plan.text, &["moves to the new lease", "for this app"]);
    assert_omits(&plan.text, &["adds another"]);
    assert_eq!(plan.credit[0].per_day, 864_000.into());
}

#[tokio::test(start_paused = true)]
async fn other_services_replicas_or_a_provider_replace_too() {
    let web = json!({"image": "nginx:1.27", "ports": {"80/tcp": {}}});
    let twice = json!({"services": {"web": {"image": "nginx:1.27", "replicas": 2}, "db": {"image": "postgres:17"}}});
    for (change, said) in [
        (json!({"services": {"web": web}}), "db: removed"),
        (twice, "web: replicas 1 -> 2"),
        (json!({"size": "vault-small"}), "provider "),
    ] {
        let (world, host) = (World::new(), Host::new());
        blog(&world, stack(json!({}))).await;
        assert_eq!(world.up("blog", stack(change), &host).await.unwrap().action, Action::Replaced);
        assert_says(host.seen().plans[0].changes.join("\n"), &[said]);
        assert_eq!((open(&world).len(), host.seen().plans[0].risks.len()), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn destroying_named_volumes_is_a_risk_that_any_machine_can_see() {
    let world = World::new();
    let services = json!({"web": {"image": "nginx:1"}, "db": {"image": "mysql:8", "volumes": ["/var/lib/mysql"]}});
    let old = blog(&world, stack(json!({"size": "docker-small", "services": services}))).await;
    let (elsewhere, without_db) =
        (world.on_another_machine(), stack(json!({"services": {"web": {"image": "nginx:1"}}})));
    let yes = Policy::approve();
    for error in [
        elsewhere.up("blog", without_db.clone(), &yes).await.unwrap_err(),
        elsewhere.close(old, &yes).await.unwrap_err(),
    ] {
        assert_says(error, &["data-loss", "db (/var/lib/mysql)"]);
    }
    assert_eq!(world.messages(), ["CreateLease"]);
    elsewhere.up("blog", without_db, &yes.accept_risk(RiskKind::DataLoss)).await.unwrap();
    assert_eq!(world.leases()[0].state, LeaseState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_lease_whose_provider_is_silent_is_replaced_only_at_a_risk() {
    let world = World::new();
    blog(&world, web()).await;
    world.sandbox.inject(Fault::ProviderDown);
    let error = world.up("blog", flat(json!({"size": "vault-small"})), &Policy::approve()).await.unwrap_err();
    assert_says(error, &["data-loss", "did not say what it runs"]);
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_fails_leaves_the_old_lease_with_its_domain() {
    let world = World::new();
    let old = blog(&world, sized("docker-nano")).await;
    let broken = flat(json!({"size": "docker-small", "customDomain": DOMAIN, "command": ["false"]}));
    let error = world.up("blog", broken, &Host::new()).await.unwrap_err();
    assert_eq!((error.kind(), error.unfinished()), (&ErrorKind::LeaseEnded(LeaseState::Rejected), None));
    assert_says(error, &[&format!("It has not closed lease {old}")]);
    assert_eq!((open(&world), &*world.leases()[0].items[0].custom_domain), (vec![old], DOMAIN));
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_dies_before_the_handover_keeps_the_old_lease_open_until_it_runs_again() {
    let (world, host) = (World::new(), Host::new());
    let old = blog(&world, web()).await;
    world.wire.after("provider/connection", |wire| {
        wire.sandbox.crash(wire.sandbox.ledger().unwrap().leases[1].uuid).unwrap();
    });
    let error = world.up("blog", flat(json!({"size": "docker-small"})), &host).await.unwrap_err();
    assert!(error.unfinished().is_some() && open(&world).contains(&old), "{error}");
    tokio::time::sleep(seconds(400)).await;
    world.purser().resume(&host, &Options::default()).await.unwrap();
    assert_eq!(open(&world), [world.leases()[1].uuid]);
}

#[tokio::test(start_paused = true)]
async fn a_domain_that_the_spec_does_not_name_goes_to_the_service_of_the_same_name() {
    let world = World::new();
    blog(&world, stack(json!({"customDomain": DOMAIN, "serviceName": "web"}))).await;
    blog(&world, stack(json!({"size": "docker-small"}))).await;
    assert_eq!(world.leases()[1].items[0].custom_domain, DOMAIN);
    let host = Host::new();
    world.up("blog", web(), &host).await.unwrap();
    assert_says(&host.seen().plans[0].text, &["app.example.com is released"]);
}

#[tokio::test(start_paused = true)]
async fn a_runner_with_no_journal_finishes_a_replacement_that_another_began() {
    for killed_after in ["tx", UPLOAD, "provider/connection"] {
        let (world, host) = (World::new(), Host::new());
        blog(&world, sized("docker-nano")).await;
        let spec = flat(json!({"image": "nginx:2", "size": "docker-small", "customDomain": DOMAIN}));
        world.kill_after(killed_after, world.up("blog", spec.clone(), &host)).await;
        let up = world.on_another_machine().up("blog", spec, &host).await.unwrap();
        assert_eq!((up.action, open(&world)), (Action::Replaced, vec![world.leases()[1].uuid]));
        world.purser().resume(&host, &Options::default()).await.unwrap();
        assert_eq!(world.messages()[2..], ["CreateLease", MOVE, "CloseLease"], "{killed_after}");
    }
}

#[tokio::test(start_paused = true)]
async fn going_back_to_the_old_file_after_a_kill_keeps_the_old_lease() {
    for killed_after in ["tx", "provider/connection"] {
        let (world, host) = (World::new(), Host::new());
        let old = blog(&world, sized("docker-nano")).await;
        world.kill_after(killed_after, world.up("blog", sized("docker-small"), &host)).await;
        assert_eq!(blog(&world, sized("docker-nano")).await, old);
        assert!(world.purser().resume(&host, &Options::default()).await.unwrap().is_empty());
        assert_eq!((open(&world), &*world.leases()[0].items[0].custom_domain), (vec![old], DOMAIN));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_update_of_a_successor_leaves_its_handover_to_be_resumed() {
    let (world, host) = (World::new(), Host::new());
    blog(&world, sized("docker-nano")).await;
    world.kill_after(UPLOAD, world.up("blog", sized("docker-small"), &host)).await;
    let mistyped = flat(json!({"image": "nginx:absent", "size": "docker-small", "customDomain": DOMAIN}));
    assert_says(
        world.up("blog", mistyped, &host).await.unwrap_err(),
        &["ImagePullFailed", "other lease is still open"],
    );
    world.purser().resume(&host, &Options::default()).await.unwrap();
    assert_eq!((open(&world), &*world.leases()[1].items[0].custom_domain), (vec![world.leases()[1].uuid], DOMAIN));
}
