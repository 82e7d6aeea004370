//! A developer's project as it runs under Docker Compose: Flask, a migration, PostgreSQL, and nginx with a mounted
//! configuration. It is deployed unchanged.

use std::{env, fs, path::Path, process::Command};

use super::{
    engine::{Engine, Tenant},
    network::Network,
    registry,
};
use crate::user::Ran;

const SECRETS: [&str; 2] = ["made-up-db-pass", "made-up-dev-key"];
const UP: &str = "up guestbook --yes";
const PUBLISH: &str = "up guestbook --yes --accept-risk publish";

pub(super) fn with_project(tenant: Tenant) -> Tenant {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let project = Path::new(&folder).join("cases/own-project");
    assert!(Command::new("cp").arg("-R").arg(project).arg(tenant.user.path("guestbook")).status().unwrap().success());
    tenant
}

fn edit(tenant: &Tenant, file: &str, old: &str, new: &str) {
    let path = tenant.user.path("guestbook").join(file);
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(old), "{file} lacks {old:?}");
    fs::write(path, text.replace(old, new)).unwrap();
}

#[track_caller]
fn run(tenant: &Tenant, line: &str) -> Ran {
    tenant.run(line).hides(SECRETS[0]).hides(SECRETS[1]).hides(registry::PASSWORD).hides(registry::LOGIN)
}

/// Sends the page's form, and gives the page that follows.
fn store_row(engine: &Engine, address: &str, row: &str) -> String {
    engine.inside_network(|| {
        let browser: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        browser.post(address).send_form([("body", row)]).unwrap().body_mut().read_to_string().unwrap()
    })
}

#[track_caller]
fn assert_shows(page: &str, version: &str) {
    assert!(page.starts_with(&format!("<h1>Guestbook {version} ")) && page.contains("<p>['kept']</p>"), "{page}");
}

fn it_stores_a_row_on_the_sandbox_with_only_an_engine(engine: &Engine) {
    let tenant = with_project(engine.developer());
    let up = run(&tenant, UP).exits(0).hides("pushing");
    assert_shows(&store_row(engine, up.stdout.trim(), "kept"), "v3");
    run(&tenant, UP).exits(0).says("unchanged").hides("building");
    assert_eq!(engine.registry().writes(), 0);
}

fn each_edit_reaches_the_page_and_keeps_the_row_and_nothing_private_is_pushed(engine: &Engine) {
    let (network, registry) = (Network::start(engine), engine.registry());
    let tenant = with_project(network.developer_with_login());
    let address = run(&tenant, PUBLISH).exits(0).says("pushing").stdout.trim().to_owned();
    assert_shows(&store_row(engine, &address, "kept"), "v3");

    let writes = registry.writes();
    let elsewhere = with_project(network.developer());
    run(&elsewhere, UP).exits(0).says("unchanged").hides("building").hides("pushing");
    assert_eq!(registry.writes(), writes);

    edit(&tenant, "app.py", r#"VERSION = "v3""#, r#"VERSION = "v4""#);
    run(&tenant, UP).exits(0).says("pushing").says("is updated");
    assert_shows(&engine.page(&address), "v4");

    let writes = registry.writes();
    edit(&tenant, "nginx/default.conf", "listen 80;", "listen 80;\n  location /edited { return 200 $uri; }");
    run(&tenant, UP).exits(0).says("is updated").hides("building").hides("pushing");
    assert_eq!(engine.page(&format!("{address}edited")), "/edited");
    assert_shows(&engine.page(&address), "v4");
    assert_eq!(registry.writes(), writes);
    assert_eq!(network.owner.user.ledger().leases.len(), 1);

    let texts = [r#"VERSION = "v4""#, SECRETS[0], SECRETS[1], "proxy_pass http://web:8000"];
    assert_eq!(texts.map(|text| registry.has_been_pushed(text)), [true, false, false, false]);
}

fn whatever_stops_the_push_or_the_pull_says_what_to_do_and_pays_nothing(engine: &Engine) {
    let (network, registry) = (Network::start(engine), engine.registry());
    let mut without_engine = with_project(network.developer_with_login());
    without_engine.user.set("PATH", "");
    run(&without_engine, PUBLISH).exits(1).says("install Docker with its buildx plugin, or Podman");

    let careless = with_project(network.developer_with_login());
    edit(&careless, "Dockerfile", "EXPOSE", "COPY . .\nRUN rm .env\nEXPOSE");
    run(&careless, PUBLISH).exits(1).says("/app/.env is a file of variables").says("list such files in .dockerignore");

    let login = format!("run `{} login ghcr.io`", engine.program);
    assert_eq!(registry.writes(), 0);
    run(&with_project(network.developer()), PUBLISH).exits(1).says(&login).says("Nothing was paid");

    let tenant = with_project(network.developer_with_login());
    registry.kill_during_push(|| tenant.start(PUBLISH));

    registry.set_private(true);
    run(&tenant, PUBLISH).exits(1).says("it is private").says("change its visibility to Public");
    network.assert_nothing_is_paid();

    registry.set_private(false);
    run(&tenant, "plan guestbook").exits(0).hides("building").hides("(publish)");
}

on_each_engine!(
    it_stores_a_row_on_the_sandbox_with_only_an_engine,
    each_edit_reaches_the_page_and_keeps_the_row_and_nothing_private_is_pushed,
    whatever_stops_the_push_or_the_pull_says_what_to_do_and_pays_nothing,
);
