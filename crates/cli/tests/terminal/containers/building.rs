//! Projects that are built from source, with a real Podman and a real registry.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use serde_json::{Value, json};

use super::{
    podman::{Podman, Server, Tenant},
    registry::{self, Registry},
};
use crate::{
    mcp::client::{Client, OLDER, verdict},
    user::{Ran, eventually},
};

const SECRET: &str = "made-up-db-pass";
const DOCKERFILE: &str = r#"FROM docker.io/library/busybox:probe
COPY site /site
EXPOSE 80
CMD ["sh", "-c", "trap exit TERM; httpd -f -p 80 -h /site & wait"]
"#;
const COMPOSE: &str = r#"name: shop
services:
  web:
    build: .
    ports: ["8080:80"]
    volumes: [./site:/site]
    env_file: .env
"#;
/// Providers take no images from loopback unless their operator says so, which no plan can know.
const UP: &str = "up shop --yes --accept-risk likely-rejected";
const PUBLISH: &str = "up shop --yes --accept-risk likely-rejected --accept-risk publish";

fn developer(podman: &Podman) -> Tenant<'_> {
    let mut tenant = podman.user();
    tenant.user.set("PATH", "/usr/bin");
    tenant.user.set("PURSER_BUILDER", "podman");
    tenant.user.write("shop/Dockerfile", DOCKERFILE);
    tenant.user.write("shop/site/index.html", "first");
    tenant
}

/// A served sandbox, whose clients push as they would on a real network.
struct Network<'a> {
    podman: &'a Podman,
    registry: Arc<Registry>,
    variables: Vec<(String, String)>,
    _server: Server,
    owner: Tenant<'a>,
}

impl<'a> Network<'a> {
    fn start(podman: &'a Podman) -> Self {
        let owner = podman.user();
        let (server, variables) = owner.serve_inside(&format!("--allow-registry {}", registry::HOST));
        let variables = variables.into_iter().collect();
        Self { podman, registry: Registry::start(podman), variables, _server: server, owner }
    }

    /// Someone with the wallet and the project, an empty data folder, and no login.
    fn developer(&self) -> Tenant<'a> {
        let mut tenant = developer(self.podman);
        self.variables.iter().for_each(|(name, value)| tenant.user.set(name, value));
        tenant.user.set("CONTAINER_HOST", &format!("unix://{}", self.podman.socket().display()));
        tenant.user.set("PURSER_REGISTRY", &format!("{}/me/shop", registry::HOST));
        tenant.user.write("shop/compose.yaml", COMPOSE);
        tenant.user.write("shop/.env", format!("DB_PASSWORD={SECRET}"));
        tenant
    }

    fn developer_with_login(&self) -> Tenant<'a> {
        let tenant = self.developer();
        let logins = json!({"auths": {registry::HOST: {"auth": registry::LOGIN}}});
        tenant.user.write(".docker/config.json", logins.to_string());
        tenant
    }

    fn writes(&self) -> usize {
        self.registry.writes.load(SeqCst)
    }

    #[track_caller]
    fn assert_nothing_is_paid(&self) {
        assert!(self.owner.user.ledger().leases.is_empty());
    }

    fn running_image(&self) -> String {
        let manifest = self.owner.user.ledger().leases.remove(0).running.unwrap();
        serde_json::from_slice::<Value>(&manifest).unwrap()["services"]["web"]["image"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
fn run(tenant: &Tenant, line: &str) -> Ran {
    Ran::from(tenant.start_inside(line)).hides(SECRET).hides(registry::PASSWORD).hides(registry::LOGIN)
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn a_lone_dockerfile_runs_on_the_sandbox_with_no_registry() {
    let podman = Podman::start();
    let mut tenant = developer(&podman);
    tenant.user.set("PURSER_REGISTRY", "ghcr.io/me/unused");
    let up = tenant.run_checked("up shop --yes").exits(0).says("building `shop` with podman").says("COPY site /site");
    let address = up.hides("pushing").stdout.trim().to_owned();
    assert_eq!(podman.page(&address), "first");
    tenant.run_checked("up shop --yes").exits(0).says("unchanged").hides("building");

    tenant.user.write("shop/site/index.html", "second");
    tenant.run_checked("up shop --yes").exits(0).says("is updated");
    assert_eq!(podman.page(&address), "second");
    tenant.run_checked("up shop --yes --rebuild").exits(0).says("building").says("is updated");

    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY absent /"));
    tenant.run_checked("up shop --yes").exits(1).says("`shop`: the build failed").says("absent");
    assert_eq!(podman.page(&address), "second");
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn a_build_is_published_once_approved_and_is_then_unchanged_from_any_machine() {
    let podman = Podman::start();
    let network = Network::start(&podman);
    let tenant = network.developer_with_login();
    run(&tenant, "plan shop").exits(0).says("building `web`").prints("Anyone can then download it");
    run(&tenant, UP).exits(3).says("--accept-risk publish").hides("building");
    assert_eq!(network.writes(), 0);

    let address = run(&tenant, PUBLISH).exits(0).says("pushing").stdout.trim().to_owned();
    assert_eq!(podman.page(&address), "first");
    let first = network.running_image();
    assert!(first.contains("/me/shop:build-") && first.contains("@sha256:"), "{first}");

    // This machine has no engine, no login and no records.
    let mut elsewhere = network.developer();
    elsewhere.user.set("PATH", "");
    let writes = network.writes();
    run(&elsewhere, "up shop --yes").exits(0).says("unchanged").hides("building");
    elsewhere.user.write("shop/.env", "DB_PASSWORD=another-made-up-pass");
    run(&elsewhere, "up shop --yes").exits(0).says("is updated").hides("building");
    assert_eq!((network.writes(), network.running_image()), (writes, first.clone()));

    tenant.user.write("shop/site/index.html", "second");
    run(&tenant, "up shop --yes").exits(0).says("is updated").hides("publish");
    assert_eq!(podman.page(&address), "second");

    let second = network.running_image();
    run(&tenant, "up shop --yes --rebuild").exits(0).says("building").says("is updated");
    let rebuilt = network.running_image();
    assert!(rebuilt != second && rebuilt.split('@').next() == second.split('@').next(), "{rebuilt} {second}");
    run(&tenant, "up shop --yes").exits(0).says("unchanged");
    run(&tenant, "rollback shop --yes").exits(0);
    assert_eq!(network.running_image(), second);
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn a_secret_in_any_layer_or_in_the_history_stops_the_push() {
    let podman = Podman::start();
    let network = Network::start(&podman);
    let tenant = network.developer_with_login();
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY . /app\nRUN rm /app/.env"));
    run(&tenant, PUBLISH).exits(1).says("/app/.env is a file of variables").says("the value of `DB_PASSWORD`");

    let with_argument = COMPOSE.replace("build: .", "build: {args: [DB_PASSWORD]}");
    tenant.user.write("shop/compose.yaml", with_argument);
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}ARG DB_PASSWORD\nRUN echo got $DB_PASSWORD"));
    run(&tenant, PUBLISH).exits(1).says("got [REDACTED]").says("its history");
    assert_eq!(network.writes(), 0);
    network.assert_nothing_is_paid();

    tenant.user.write("shop/.dockerignore", ".env");
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY . /app"));
    run(&tenant, "plan shop").exits(0);
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn no_login_a_kill_during_the_push_and_a_private_repository_each_pay_nothing() {
    let podman = Podman::start();
    let network = Network::start(&podman);
    run(&network.developer(), PUBLISH).exits(1).says("run `podman login 127.0.0.1:5001`");
    network.assert_nothing_is_paid();

    let tenant = network.developer_with_login();
    network.registry.holds_writes.store(true, SeqCst);
    let mut up = tenant.start_inside(PUBLISH);
    eventually("the push begins", || network.writes() > 0);
    up.kill().and_then(|()| up.wait()).unwrap();
    network.registry.holds_writes.store(false, SeqCst);
    network.assert_nothing_is_paid();

    network.registry.is_private.store(true, SeqCst);
    run(&tenant, PUBLISH).exits(1).says("it is private").says("make the repository me/shop public");
    network.assert_nothing_is_paid();

    network.registry.is_private.store(false, SeqCst);
    run(&tenant, UP).exits(0).hides("building").hides("pushing");
    assert_eq!(network.owner.user.ledger().leases.len(), 1);
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn a_service_with_an_image_too_is_built_only_if_that_cannot_be_pulled() {
    let podman = Podman::start();
    let network = Network::start(&podman);
    let mut tenant = network.developer();
    tenant.user.set("PURSER_IMAGE_CHECK", "on");
    let with_image = |tag| format!("{COMPOSE}    image: {}/library/keeper:{tag}\n", registry::HOST);
    tenant.user.write("shop/compose.yaml", with_image("1"));
    run(&tenant, "plan shop").exits(0).prints("library/keeper:1").hides("building").hides("(publish)");
    tenant.user.write("shop/compose.yaml", with_image("absent"));
    run(&tenant, "plan shop").exits(0).says("building").prints("me/shop:build-");
}

#[test]
#[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
fn a_model_builds_nothing_until_a_person_agrees_and_never_gets_dotenv() {
    let podman = Podman::start();
    let mut tenant = developer(&podman);
    tenant.user.set("DOCKER_HOST", &format!("unix://{}", podman.socket().display()));
    tenant.user.set("PURSER_SANDBOX_CONTAINERS", "on");
    tenant.user.write(".env", "A=hunter2");
    tenant.user.write("site/index.html", "");
    tenant.user.write("Dockerfile", format!("{DOCKERFILE}COPY . /app\nRUN ls -A /app > /site/index.html"));
    let builds = || podman.ask("GET", "/images/json", "").to_string().matches("purser-build").count();
    let mut client = podman.inside_network(|| Client::start(&tenant.user, OLDER));
    let app = json!({"name": "site"});

    assert!(client.read("plan", app.clone())["text"].to_string().contains("Nothing was built"));
    let question = client.begin("up", &app).asks(&["verdict"], "This runs the commands in Dockerfile");
    client.answer(&question, verdict("no")).fails("OPERATION_CANCELLED", "nothing was built");
    assert_eq!(builds(), 0);

    let up = client.call("up", &app, [verdict("yes"), verdict("confirm"), verdict("yes")]).done();
    assert_eq!(podman.page(up["urls"][0].as_str().unwrap()), "Dockerfile\nhello.json\nshop\nsite");
}
