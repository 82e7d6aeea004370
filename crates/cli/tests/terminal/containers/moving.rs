//! An app's data, through a change of size, of provider, and the loss of its lease.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use purser_sandbox::Fred;
use serde_json::Value;

use super::{
    engine::{Engine, Tenant},
    network::Network,
    own_project::with_project,
};
use crate::user::{Ran, eventually};

/// The project on a machine of its own, with these keys under `x-purser` of the app, of `web` and of `db`.
fn write_settings(tenant: &Tenant, backup: &str, size: &str, web: &str, db: &str) {
    let app = format!("{{size: {size}, secrets: {{POSTGRES_PASSWORD: generate}}, {backup}}}");
    let settings = format!("name: guestbook\nx-purser: {app}\nservices: {{web: {{{web}}}, db: {{{db}}}}}");
    tenant.user.write("guestbook/compose.purser.yaml", settings);
}

/// Runs a command while rows are sent to the address, and adds those that the app acknowledged.
fn under_writes(engine: &Engine, address: &str, rows: &mut Vec<String>, command: impl FnOnce() -> Ran) -> Ran {
    let is_over = AtomicBool::new(false);
    let before = rows.len();
    let write = || {
        let settings = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let browser: ureq::Agent = settings.timeout_global(Some(Duration::from_secs(3))).build().into();
        for attempt in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let row = format!("row-{before}-{attempt}.");
            if browser.post(address).send_form([("body", &*row)]).is_ok_and(|reply| reply.status() == 302) {
                rows.push(row);
            }
            thread::sleep(Duration::from_millis(100));
        }
    };
    let ran = thread::scope(|scope| {
        scope.spawn(|| engine.inside_network(write));
        let ran = command();
        is_over.store(true, Ordering::Relaxed);
        ran
    });
    assert!(rows.len() > before, "no write was acknowledged: {}", ran.stderr);
    ran
}

#[track_caller]
fn address_with(engine: &Engine, rows: &[String], ran: Ran) -> String {
    let address = ran.exits(0).stdout.trim().to_owned();
    let page = engine.page(&address);
    let lost: Vec<_> = rows.iter().filter(|row| !page.contains(*row)).collect();
    assert!(lost.is_empty(), "{} of {} rows are lost: {lost:?}", lost.len(), rows.len());
    address
}

fn own_project_keeps_every_acknowledged_write_through_two_moves_and_the_loss_of_its_lease(engine: &Engine) {
    const UP: &str = "up guestbook --yes";
    let (network, bucket) = (Network::start(engine), engine.bucket());
    let new_machine = || {
        let mut tenant = with_project(network.developer());
        tenant.repository = None;
        bucket.give_credentials(&mut tenant);
        tenant
    };
    let (tenant, backup) = (new_machine(), bucket.settings());
    let mut rows = Vec::new();
    write_settings(&tenant, &backup, "docker-small", "", "");
    let address = address_with(engine, &rows, tenant.run(UP));

    let replicas = "deploy: {replicas: 2}";
    write_settings(&tenant, &backup, "docker-small", replicas, "x-purser: {size: docker-large}");
    let moved = under_writes(engine, &address, &mut rows, || tenant.run(UP));
    let address = address_with(engine, &rows, moved.says("The data of db moves with it"));

    write_settings(&tenant, &backup, "vault-small", replicas, "");
    let moved = under_writes(engine, &address, &mut rows, || tenant.run(UP));
    address_with(engine, &rows, moved.says("provider"));
    let leases = network.owner.user.ledger().leases;
    assert_eq!(leases.iter().map(|lease| lease.is_open()).collect::<Vec<_>>(), [false, false, true]);

    let sandbox = network.owner.user.sandbox();
    sandbox.set_retention(Fred::Second, false).unwrap();
    sandbox.close(leases[2].uuid, "backend storage lost").unwrap();
    drop(tenant);
    let tenant = new_machine();
    write_settings(&tenant, &backup, "vault-small", "", "");
    tenant.run(UP).exits(3).says("This starts the app empty, although it has a backup").says("purser restore");
    let restored = tenant.run("restore guestbook -f guestbook/compose.yaml -f guestbook/compose.purser.yaml --yes");
    address_with(engine, &rows, restored.says("db starts on the snapshot"));
}

fn a_restored_app_never_starts_with_its_old_address(engine: &Engine) {
    let tenant = engine.developer();
    let script = "echo $$URL >> /data/index.html; trap exit TERM; httpd -f -p 80 -h /data & wait";
    let compose = format!(
        "name: site
x-purser: {{size: vault-small}}
services:
  web:
    image: busybox:probe-volume
    command: [sh, -c, \"{script}\"]
    environment: {{URL: '${{PURSER_URL}}'}}
    healthcheck: {{test: [CMD, test, -s, /data/index.html], interval: 1s}}
    ports: ['8080:80']"
    );
    tenant.user.write("compose.yaml", compose);
    let first = tenant.up("");
    tenant.run("down site --yes --accept-risk data-loss").exits(0);
    let second = tenant.run("restore --yes").exits(0).stdout.trim().to_owned();
    assert_eq!(engine.page(&second), [&first, &second].map(|url| url.trim_end_matches('/')).join("\n"));
}

/// `diary` notes each start in its page, and `reader`, which starts after it, fails if the word says so.
fn write_diary(tenant: &Tenant, backup: &str, size: &str, word: &str) {
    let compose = format!(
        "name: diary
x-purser: {{size: {size}, {backup}}}
services:
  diary:
    image: busybox:probe-volume
    command: [sh, -c, 'echo {word} >> /data/index.html; trap exit TERM; httpd -f -p 80 -h /data & wait']
    healthcheck: {{test: [CMD, wget, -qO-, 'http://127.0.0.1/'], interval: 1s}}
    ports: ['8080:80']
  reader:
    image: busybox:probe
    command: [sh, -c, '[ {word} != failing ] || exit 1; trap exit TERM; sleep 999 & wait']
    healthcheck: {{test: [CMD, sleep, '0.5'], interval: 1s}}
    depends_on: {{diary: {{condition: service_healthy}}}}"
    );
    tenant.user.write("compose.yaml", compose);
}

fn an_app_goes_back_with_what_a_failed_start_wrote_and_then_back_in_time(engine: &Engine) {
    let (mut tenant, bucket) = (engine.developer(), engine.bucket());
    bucket.give_credentials(&mut tenant);
    let backup = bucket.settings_with("keep: 1");
    let snapshots = || serde_json::from_value::<Vec<Value>>(tenant.json("backup ls")["snapshots"].take()).unwrap();
    write_diary(&tenant, &backup, "vault-small", "first");
    let address = tenant.up("");

    write_diary(&tenant, &backup, "docker-small", "failing");
    tenant.run("up --yes").exits(1).says("has gone back to the old lease").says("The old lease runs the app");
    assert_eq!(engine.page(&address), "first\nfailing\nfirst");

    // The newest snapshot is soon of the data in use, although none is due. As its series' first, it pushes none out.
    eventually("the old lease saves", || snapshots().last().is_some_and(|last| last["kind"] == "live"));
    let cold = snapshots().into_iter().find(|snapshot| snapshot["kind"] == "cold").unwrap();
    let restored = tenant.run(&format!("restore --from {} --yes", cold["id"].as_str().unwrap())).exits(0);
    assert_eq!(engine.page(restored.stdout.trim()), "first\nfirst");

    let moved = tenant.run("move --yes").exits(0);
    assert_eq!(engine.page(moved.stdout.trim()), "first\nfirst\nfirst");
}

on_each_engine!(
    own_project_keeps_every_acknowledged_write_through_two_moves_and_the_loss_of_its_lease,
    a_restored_app_never_starts_with_its_old_address,
);

mod on_one_engine {
    use super::*;

    on_each_engine!(docker: an_app_goes_back_with_what_a_failed_start_wrote_and_then_back_in_time);
}
