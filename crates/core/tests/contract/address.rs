//! The app's own address, as its containers are given it.

use purser_core::{Action, Recovery, UpResult};
use purser_protocol::LeaseUuid;
use purser_sandbox::{NewImage, StartFailure};

use crate::support::*;

const UPDATE: &str = "provider/update";
const DOMAIN_URL: &str = "https://app.example.com";

fn shop() -> Marked {
    Marked::new().env("web", "URL", "<PURSER_URL>").env("web", "HOSTS", "<PURSER_HOST>,localhost")
}

fn world() -> World {
    let world = World::new();
    world.sandbox.publish_image("nginx:1.27", NewImage::default()).unwrap();
    world.sandbox.publish_image("postgres:17", NewImage::default().volume("/var/lib/postgresql/data")).unwrap();
    world
}

async fn up(world: &World, app: &Marked) -> UpResult {
    world.up("shop", app.spec(), &Host::new()).await.unwrap()
}

async fn providers_url(world: &World, lease: LeaseUuid) -> String {
    let urls = world.purser().status(lease).await.unwrap().urls;
    urls.iter().find(|url| url.contains("//web-")).unwrap().trim_end_matches('/').to_owned()
}

/// The addresses that `web` has been started with. A release that holds it back has none.
fn given(world: &World, lease: LeaseUuid) -> Vec<String> {
    let mut urls = variables_at_starts(world, lease, "URL");
    urls.dedup();
    urls
}

fn is_held(world: &World) -> bool {
    let running = world.leases().into_iter().filter_map(|lease| lease.running.clone().filter(|_| lease.is_open()));
    running.map(|manifest| String::from_utf8(manifest).unwrap()).any(|manifest| manifest.contains(r#"\"held\":true"#))
}

#[tokio::test(start_paused = true)]
async fn a_first_deploy_holds_the_app_back_until_its_name_is_known() {
    let (world, host) = (world(), Host::new());
    let result = world.up("shop", shop().spec(), &host).await.unwrap();
    let lease = result.result.lease_uuid;
    let url = providers_url(&world, lease).await;
    assert_eq!(given(&world, lease), ["", &url]);
    assert_eq!(running_variable(&world, "web", "HOSTS"), format!("{},localhost", &url["https://".len()..]));
    assert_says(&host.seen().plans[0].text, &["Held back", "db, web"]);
    assert_eq!((result.action, host.seen().prompts.len(), is_held(&world)), (Action::Created, 1, false));
    assert_eq!(world.messages(), ["CreateLease"]);
    assert_eq!(up(&world.on_another_machine(), &shop()).await.action, Action::Unchanged);
    let rollback = Box::pin(world.purser().rollback(lease, &host, &world.options)).await;
    assert_says(rollback.unwrap_err(), &["no earlier release"]);
}

#[tokio::test(start_paused = true)]
async fn a_stated_domain_is_known_beforehand_so_nothing_is_held() {
    let world = world();
    let lease = up(&world, &shop().domain(DOMAIN)).await.result.lease_uuid;
    assert_eq!(variables_at_starts(&world, lease, "URL"), [DOMAIN_URL]);
    let resized = shop().with(&["services", "web", "replicas"], json!(2));
    let lease = up(&world, &resized).await.result.lease_uuid;
    assert_eq!(variables_at_starts(&world, lease, "URL"), [DOMAIN_URL]);
}

#[tokio::test(start_paused = true)]
async fn an_app_is_not_offered_a_start_without_the_domain_that_it_was_told_of() {
    let world = world();
    world.wire.after("tx", |wire| wire.refuse("Simulate", 400));
    let host = Host::new();
    world.up("shop", shop().domain(DOMAIN).spec(), &host).await.unwrap_err();
    let offered = host.seen().offered;
    assert!(offered.contains(&Recovery::RetrySetDomain) && !offered.contains(&Recovery::SalvageWithoutDomain));
}

#[tokio::test(start_paused = true)]
#[ignore = "slow, so it runs with the end-to-end suite"]
async fn a_first_deploy_or_a_replacement_that_is_killed_at_any_point_ends_at_the_right_address() {
    for is_replacement in [false, true] {
        for request in ["tx", UPLOAD, "provider/connection", UPDATE] {
            for resumes in [false, true] {
                let case = format!("replacement: {is_replacement}, killed after {request}, resumed: {resumes}");
                let world = world();
                if is_replacement {
                    up(&world, &shop().with(&["services", "web", "replicas"], json!(2))).await;
                }
                world.kill_after(request, world.up("shop", shop().spec(), &Host::new())).await;
                let host = Host::new().declining();
                if resumes {
                    let resumed = Box::pin(world.purser().resume(&host, &world.options)).await.unwrap();
                    assert!(resumed.iter().all(|one| one.error.is_none()), "{case}: {resumed:?}");
                } else {
                    world.up("shop", shop().spec(), &host).await.unwrap_or_else(|error| panic!("{case}: {error}"));
                }
                let lease = world.leases().pop().unwrap().uuid;
                let url = providers_url(&world, lease).await;
                assert_eq!(given(&world, lease), ["", &url], "{case}");
                assert_eq!((running_variable(&world, "web", "URL"), is_held(&world)), (url, false), "{case}");
                assert_eq!(world.leases().len(), 1 + usize::from(is_replacement), "{case}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_machine_starts_an_app_that_was_left_held() {
    let world = world();
    world.kill_after("provider/connection", world.up("shop", shop().spec(), &Host::new())).await;
    assert!(is_held(&world));
    // The sandbox runs no launcher here, so this stands in for the line that it prints.
    let line = "purser: this service is held until the app's next release";
    world.wire.edit_json("provider/logs", move |body| body["logs"] = json!({"web/0": line}));
    let status = world.purser().status(world.only_lease().uuid).await.unwrap();
    assert_eq!((status.running, status.status.as_str()), (false, "billed; held back"));
    let lease = up(&world.on_another_machine(), &shop()).await.result.lease_uuid;
    assert_eq!(given(&world, lease), ["", &providers_url(&world, lease).await]);
    assert_eq!((is_held(&world), world.messages().len()), (false, 1));
    assert!(world.purser().status(lease).await.unwrap().running);
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_fails_at_its_address_leaves_the_old_lease_running() {
    let world = world();
    let old = up(&world, &shop()).await.result.lease_uuid;
    world.wire.before(UPDATE, |wire| wire.sandbox.fail_starts("broken-mode", Some(StartFailure::Exit)).unwrap());
    world.wire.after(UPDATE, |wire| {
        wire.before(UPDATE, |wire| wire.sandbox.fail_starts("broken-mode", None).unwrap());
    });
    let resized = shop().with(&["services", "web", "replicas"], json!(2)).env("web", "MODE", "broken-mode");
    assert_says(world.up("shop", resized.spec(), &Host::new()).await.unwrap_err(), &["called off"]);
    assert_eq!(running_variable(&world, "web", "URL"), providers_url(&world, old).await);
}

#[tokio::test(start_paused = true)]
async fn a_domain_in_the_file_reaches_the_app_only_once_the_lease_holds_it() {
    let world = world();
    let lease = up(&world, &shop()).await.result.lease_uuid;
    let url = providers_url(&world, lease).await;
    let changed = shop().domain(DOMAIN).env("web", "MODE", "live");
    world.kill_after(BROADCAST, world.up("shop", changed.spec(), &Host::new())).await;
    assert_eq!(given(&world, lease), ["", &url]);
    world.up("shop", changed.spec(), &Host::new().declining()).await.unwrap();
    assert_eq!(given(&world, lease), ["", &url, DOMAIN_URL]);

    Box::pin(world.purser().rollback(lease, &Host::new(), &world.options)).await.unwrap();
    assert_eq!(given(&world, lease), ["", &url, DOMAIN_URL]);
    assert_eq!(variables_at_starts(&world, lease, "HOSTS").len(), 5);
}

#[tokio::test(start_paused = true)]
async fn setting_and_clearing_a_domain_gives_the_app_its_new_address_under_one_approval() {
    let world = world();
    let lease = up(&world, &shop()).await.result.lease_uuid;
    let url = providers_url(&world, lease).await;
    let (other, host) = (world.on_another_machine(), Host::new());
    let set = json!({"action": "set", "leaseUuid": lease, "fqdn": DOMAIN, "serviceName": "web"});
    other.domain(set.clone(), &host).await.unwrap();
    assert_eq!((running_variable(&world, "web", "URL"), host.seen().prompts.len()), (DOMAIN_URL.to_owned(), 1));
    assert_says(&host.seen().prompts[0].summary, &["restarts at once"]);
    assert_eq!(up(&world, &shop()).await.action, Action::Unchanged);

    let clear = json!({"action": "clear", "leaseUuid": lease});
    other.kill_after(BROADCAST, other.domain(clear, &host)).await;
    Box::pin(other.purser().resume(&host, &world.options)).await.unwrap();
    assert_eq!(running_variable(&world, "web", "URL"), url);

    other.kill_after(BROADCAST, other.domain(set.clone(), &host)).await;
    other.domain(set, &host).await.unwrap();
    assert_eq!(given(&world, lease), ["", &url, DOMAIN_URL, &url, DOMAIN_URL]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_app_is_given_its_new_address_and_never_rolled_back_to_the_old_one() {
    let world = world();
    let retained = shop().with(&["size"], json!("vault-small"));
    let old = up(&world, &retained).await.result.lease_uuid;
    world.close(old, &Host::new()).await.unwrap();
    tokio::time::sleep(seconds(60)).await;
    let (other, host) = (world.on_another_machine(), Host::new());
    let lease = Box::pin(other.purser().restore(old, &host, &world.options)).await.unwrap().lease_uuid;
    assert_eq!(running_variable(&world, "web", "URL"), providers_url(&world, lease).await);
    assert_eq!((variables_at_starts(&world, lease, "URL").len(), host.seen().prompts.len()), (2, 1));
    assert_eq!(up(&other, &retained).await.action, Action::Unchanged);
    assert!(Box::pin(other.purser().rollback(lease, &host, &world.options)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_gives_no_name_leaves_the_app_held_and_says_so() {
    let world = world();
    world.wire.edit_json("provider/connection", |body| {
        *body = serde_json::from_str(&body.to_string().replace("\"fqdn\"", "\"unknown\"")).unwrap();
    });
    assert_says(world.up("shop", shop().spec(), &Host::new()).await.unwrap_err(), &["needs a lasting address"]);
    assert!(is_held(&world));
}
