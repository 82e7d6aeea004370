//! Projects that are built from source, with a real engine and a real registry.

use serde_json::json;

use super::{
    engine::{Engine, Tenant},
    network::Network,
    registry,
};
use crate::{
    mcp::client::{Client, OLDER, verdict},
    user::Ran,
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
const UP: &str = "up shop --yes";
const PUBLISH: &str = "up shop --yes --accept-risk publish";

fn with_dockerfile(tenant: Tenant) -> Tenant {
    tenant.user.write("shop/Dockerfile", DOCKERFILE);
    tenant.user.write("shop/site/index.html", "first");
    tenant
}

fn with_project(tenant: Tenant) -> Tenant {
    tenant.user.write("shop/compose.yaml", COMPOSE);
    tenant.user.write("shop/.env", format!("DB_PASSWORD={SECRET}"));
    with_dockerfile(tenant)
}

#[track_caller]
fn run(tenant: &Tenant, line: &str) -> Ran {
    tenant.run(line).hides(SECRET).hides(registry::PASSWORD).hides(registry::LOGIN)
}

fn a_lone_dockerfile_runs_on_the_sandbox_with_no_registry(engine: &Engine) {
    let mut tenant = with_dockerfile(engine.developer());
    tenant.repository = Some("ghcr.io/me/unused");
    let up = tenant.run("up shop --yes").exits(0).says("COPY site /site");
    let up = up.says(&format!("building `shop` with {}", engine.program));
    let address = up.hides("pushing").stdout.trim().to_owned();
    assert_eq!(engine.page(&address), "first");
    tenant.run("up shop --yes").exits(0).says("unchanged").hides("building");

    tenant.user.write("shop/site/index.html", "second");
    tenant.run("up shop --yes").exits(0).says("is updated");
    assert_eq!(engine.page(&address), "second");
    tenant.run("up shop --yes --rebuild").exits(0).says("building").says("is updated");
    tenant.checks_images = false;
    let before = engine.containers()[0]["ImageID"].take();
    tenant.run("up shop --yes --rebuild").exits(0).says("is updated");
    assert_ne!(engine.containers()[0]["ImageID"], before);
    tenant.run("up shop --yes").exits(0).says("unchanged");

    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY absent /"));
    tenant.run("up shop --yes").exits(1).says("`shop`: the build failed").says("absent");
    assert_eq!(engine.page(&address), "second");
}

fn a_build_is_published_once_approved_and_is_then_unchanged_from_any_machine(engine: &Engine) {
    let network = Network::start(engine);
    let tenant = with_project(network.developer_with_login());
    run(&tenant, "plan shop").exits(0).says("building `web`").prints("Anyone can then download it");
    run(&tenant, UP).exits(3).says("--accept-risk publish").hides("building");
    assert_eq!(engine.registry().writes(), 0);

    let address = run(&tenant, PUBLISH).exits(0).says("pushing").stdout.trim().to_owned();
    assert_eq!(engine.page(&address), "first");
    let first = network.running_image("web");
    assert!(first.contains("/me/shop:build-") && first.contains("@sha256:"), "{first}");

    // This machine has no engine, no login and no records.
    let mut elsewhere = with_project(network.developer());
    elsewhere.user.set("PATH", "");
    let writes = engine.registry().writes();
    run(&elsewhere, "up shop --yes").exits(0).says("unchanged").hides("building");
    elsewhere.user.write("shop/.env", "DB_PASSWORD=another-made-up-pass");
    run(&elsewhere, "up shop --yes").exits(0).says("is updated").hides("building");
    assert_eq!((engine.registry().writes(), network.running_image("web")), (writes, first.clone()));

    tenant.user.write("shop/site/index.html", "second");
    run(&tenant, "up shop --yes").exits(0).says("is updated").hides("publish");
    assert_eq!(engine.page(&address), "second");

    let second = network.running_image("web");
    run(&tenant, "up shop --yes --rebuild").exits(0).says("building").says("is updated");
    let rebuilt = network.running_image("web");
    assert!(rebuilt != second && rebuilt.split('@').next() == second.split('@').next(), "{rebuilt} {second}");
    run(&tenant, "up shop --yes").exits(0).says("unchanged");
    run(&tenant, "rollback shop --yes").exits(0);
    assert_eq!(network.running_image("web"), second);
}

fn a_secret_in_any_layer_or_in_the_history_stops_the_push(engine: &Engine) {
    let network = Network::start(engine);
    let tenant = with_project(network.developer_with_login());
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY . /app\nRUN rm /app/.env"));
    run(&tenant, PUBLISH).exits(1).says("/app/.env is a file of variables").says("the value of `DB_PASSWORD`");

    let with_argument = COMPOSE.replace("build: .", "build: {args: [DB_PASSWORD]}");
    tenant.user.write("shop/compose.yaml", with_argument);
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}ARG DB_PASSWORD\nRUN echo got $DB_PASSWORD"));
    run(&tenant, PUBLISH).exits(1).says("got [REDACTED]").says("its history");
    assert_eq!(engine.registry().writes(), 0);
    network.assert_nothing_is_paid();

    tenant.user.write("shop/.dockerignore", ".env");
    tenant.user.write("shop/Dockerfile", format!("{DOCKERFILE}COPY . /app"));
    run(&tenant, "plan shop").exits(0);

    // From here on, the layers below the edit are known to be clean.
    tenant.user.write("shop/site/index.html", SECRET);
    for _ in 0..2 {
        run(&tenant, "plan shop").exits(1).says("/site/index.html holds the value of `DB_PASSWORD`");
    }
    assert!(!engine.ask("GET", "/images/json", "").to_string().contains("purser-search"));
}

fn a_secret_file_and_a_mounted_file_in_the_context_reach_the_app_and_no_blob(engine: &Engine) {
    let (network, registry) = (Network::start(engine), engine.registry());
    let tenant = with_project(network.developer_with_login());
    let mounts = "    volumes: [./greeting:/etc/site/greeting]\n    secrets: [key]\nsecrets: {key: {file: key.txt}}\n";
    tenant.user.write("shop/compose.yaml", COMPOSE.replace("    volumes: [./site:/site]\n", "") + mounts);
    tenant.user.write("shop/greeting", "a mounted greeting\n");
    tenant.user.write("shop/key.txt", "hunter2\n");
    tenant.user.write("shop/.dockerignore", ".env");
    let serving = "cat /etc/site/greeting /run/secrets/key > /tmp/index.html; httpd -f -p 80 -h /tmp";
    let dockerfile = DOCKERFILE.replace("httpd -f -p 80 -h /site", serving);

    tenant.user.write("shop/Dockerfile", format!("{dockerfile}COPY key.txt /app/"));
    run(&tenant, PUBLISH).exits(1).says("/app/key.txt holds the secret /run/secrets/key").hides("hunter2");
    assert_eq!(registry.writes(), 0);

    tenant.user.write("shop/Dockerfile", format!("{dockerfile}COPY . /app"));
    let up = run(&tenant, PUBLISH).exits(0).says("the build does not get").hides("hunter2");
    assert_eq!(engine.page(up.stdout.trim()), "a mounted greeting\nhunter2");
    let pushed = ["env_file", "a mounted greeting", "hunter2"].map(|text| registry.has_been_pushed(text));
    assert_eq!(pushed, [true, false, false]);
}

fn a_service_with_an_image_too_is_built_only_if_that_cannot_be_pulled(engine: &Engine) {
    let network = Network::start(engine);
    let tenant = with_project(network.developer());
    let with_image = |tag| format!("{COMPOSE}    image: library/keeper:{tag}\n");
    tenant.user.write("shop/compose.yaml", with_image("1"));
    run(&tenant, "plan shop").exits(0).prints("library/keeper:1").hides("building").hides("(publish)");
    tenant.user.write("shop/compose.yaml", with_image("absent"));
    run(&tenant, "plan shop").exits(0).says("building").prints("me/shop:build-");
}

fn a_model_builds_nothing_until_a_person_agrees_and_never_gets_dotenv(engine: &Engine) {
    let mut tenant = with_dockerfile(engine.developer());
    tenant.user.set("DOCKER_HOST", &format!("unix://{}", engine.socket().display()));
    tenant.user.set("PURSER_SANDBOX_CONTAINERS", "on");
    tenant.user.write(".env", "A=hunter2");
    tenant.user.write(".dockerignore", ".docker*\n.config\n.local");
    tenant.user.write("site/index.html", "");
    tenant.user.write("Dockerfile", format!("{DOCKERFILE}COPY . /app\nRUN ls -A /app > /site/index.html"));
    let builds = || engine.ask("GET", "/images/json", "").to_string().matches("purser-build").count();
    let mut client = engine.inside_network(|| Client::start(&tenant.user, OLDER));
    let app = json!({"name": "site"});

    assert!(client.read("plan", app.clone())["text"].to_string().contains("Nothing was built"));
    let question = client.begin("up", &app).asks(&["verdict"], "This runs the commands in Dockerfile");
    client.answer(&question, verdict("no")).fails("OPERATION_CANCELLED", "nothing was built");
    assert_eq!(builds(), 0);

    let up = client.call("up", &app, [verdict("yes"), verdict("confirm"), verdict("yes")]).done();
    assert_eq!(engine.page(up["urls"][0].as_str().unwrap()), "Dockerfile\nhello.json\nshop\nsite");
}

on_each_engine!(
    a_lone_dockerfile_runs_on_the_sandbox_with_no_registry,
    a_build_is_published_once_approved_and_is_then_unchanged_from_any_machine,
    a_secret_in_any_layer_or_in_the_history_stops_the_push,
    a_secret_file_and_a_mounted_file_in_the_context_reach_the_app_and_no_blob,
    a_service_with_an_image_too_is_built_only_if_that_cannot_be_pulled,
    a_model_builds_nothing_until_a_person_agrees_and_never_gets_dotenv,
);
