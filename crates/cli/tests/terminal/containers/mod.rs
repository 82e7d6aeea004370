//! The sandbox with real containers. Each test has an engine of its own.

#![cfg(target_os = "linux")]

/// Makes the tests `docker::NAME` and `podman::NAME` of each function that takes an engine.
macro_rules! on_each_engine {
    ($($name:ident),+ $(,)?) => {
        on_each_engine!(docker: $($name),+);
        on_each_engine!(podman: $($name),+);
    };
    ($program:ident: $($name:ident),+ $(,)?) => {
        mod $program {$(
            #[test]
            #[ignore = "end-to-end: needs root and e2e/containers/install.sh"]
            fn $name() {
                super::$name(&crate::containers::engine::Engine::start(stringify!($program)));
            }
        )+}
    };
}

mod backups;
mod bucket;
mod building;
mod conformance;
mod engine;
mod from_node;
mod launcher;
mod moving;
mod network;
mod own_project;
mod providers;
mod pruning;
mod registry;
mod relay;
mod restrictions;
mod secrets;
mod service;
mod supervising;
mod templates;
mod through_rclone;
mod tutorial;
mod wrong_port;

use std::{thread, time::Duration};

use engine::{Engine, Tenant};
use relay::Relay;
use serde_json::{Value, json};

use crate::user::{Ran, User, eventually};

const NOTHING: [usize; 3] = [0; 3];
/// A first process ignores TERM unless it asks for it, and a provider would then wait out its 30 seconds.
const SERVE: &str = "trap exit TERM; httpd -f -p 80 -h /tmp & wait";

/// Writes `site.json`: a service that runs `script` and then serves `/tmp`, with the keys of `more` on top.
fn site(tenant: &Tenant, script: &str, more: Value) {
    let mut spec = json!({
        "image": "busybox:probe", "port": 80, "size": "docker-nano", "stop_grace_period": "1s",
        "command": ["sh", "-ec", format!("{script}; {SERVE}")],
        "health_check": {"test": ["CMD", "wget", "-qO-", "http://127.0.0.1/"]},
    });
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    tenant.user.write("site.json", spec.to_string());
}

#[test]
fn an_engine_that_is_not_there_is_simulated_or_an_error_as_asked() {
    let user = User::new();
    let catalog = |mode: &str| {
        let mut command = user.command("catalog");
        command.env("DOCKER_HOST", format!("unix://{}", user.path("absent.sock").display()));
        Ran::from(command.env("PURSER_SANDBOX_CONTAINERS", mode).spawn().unwrap())
    };
    catalog("auto").exits(0).says("containers are simulated, not run: the container engine at").says("absent.sock");
    catalog("off").exits(0).says("containers are simulated, not run.").hides("absent.sock");
    catalog("on").exits(1).says("absent.sock cannot be used").says("PURSER_SANDBOX_CONTAINERS=off");
    catalog("maybe").exits(2).says("must be off, auto or on");
}

fn a_compose_app_serves_its_page_keeps_its_volume_and_outlives_a_bad_update(engine: &Engine) {
    let relay = Relay::to(engine.socket());
    let mut tenant = engine.user_at(relay.socket());
    tenant.mode = "auto";
    let compose = |web_image: &str, web_ends: &str| {
        let text = format!(
            r#"
name: shop
x-purser: {{size: docker-small}}
services:
  web:
    image: {web_image}
    ports: ["8080:80"]
    stop_grace_period: 1s
    depends_on: {{store: {{condition: service_healthy}}}}
    command: [sh, -ec, "wget -qO /tmp/index.html http://store:8000/; {web_ends}"]
  store:
    image: busybox:probe-volume
    volumes: ["data:/data"]
    stop_grace_period: 1s
    healthcheck: {{test: "wget -qO- http://127.0.0.1:8000/"}}
    command:
      - sh
      - -ec
      - |
        sleep 1; echo x >> /data/starts; echo x >> /tmp/starts
        echo kept $$(wc -l < /data/starts) lost $$(wc -l < /tmp/starts) > /tmp/index.html
        exec httpd -f -p 8000 -h /tmp
volumes: {{data: {{}}}}
"#
        );
        tenant.user.write("compose.yaml", text);
    };
    let kept = "A restart or an update keeps /data in `store`, and nothing outside an image's VOLUMEs.";
    compose("busybox:probe", SERVE);
    let up = tenant.run_checked("up --yes --verbose").exits(0).says("containers run for real").hides("pulling");
    let up = up.says(kept).says("busybox:probe-volume (linux/").says("local only").hides("could not vouch");
    let address = up.stdout.trim();
    assert!(address.starts_with("http://127.0.0.1:"), "{address}");
    assert_eq!(engine.page(address), "kept 1 lost 1");
    let ports = engine.containers().into_iter().filter_map(|container| container["Ports"].as_array().cloned());
    assert_eq!(ports.flatten().map(|port| port["IP"].clone()).collect::<Vec<_>>(), ["127.0.0.1"]);

    compose("busybox:probe", &format!("echo second version; {SERVE}"));
    assert_eq!(tenant.run_checked("up --yes --verbose").exits(0).says(kept).stdout.trim(), address);
    assert_eq!(engine.page(address), "kept 2 lost 1");
    tenant.run("logs shop").exits(0).prints("second version");

    // Like Fred, it stops the old containers before it starts the new ones, so nothing answers in between.
    compose("busybox:probe", "echo third version; touch /var/cache/site/page");
    let update = relay.hold("/containers/create", || tenant.start("up --yes"));
    engine.fetch(address).exits(1);
    Ran::from(update.release()).exits(1).says("web/0 | third version").says(r#"add `tmpfs: ["/var/cache/site"]`"#);
    // The store has started for the bad update, for the provider's rollback and for the good manifest sent again.
    assert_eq!(engine.page(address), "kept 5 lost 1");

    // Images are fetched first, so the old page answers while an update fails on a mistyped one.
    compose("busybox:prob", SERVE);
    let update = relay.hold("/images/create", || tenant.start("up --yes"));
    assert_eq!(engine.page(address), "kept 5 lost 1");
    Ran::from(update.release()).exits(1).says("pull failed").says("The last good manifest is back");
    // Only the good manifest, sent again, has replaced the containers.
    assert_eq!(engine.page(address), "kept 6 lost 1");

    // The two bad updates have left one failure.
    tenant.run("rollback shop --yes --accept-risk data-loss").exits(0);
    tenant.run("logs shop").exits(0).hides("second version");
    assert_eq!(engine.holdings(), [2, 1, 1]);
    tenant.run("down shop --yes --accept-risk data-loss").exits(0);
    assert_eq!(engine.holdings(), NOTHING);
}

fn each_usual_death_gets_a_hint_that_works(engine: &Engine) {
    let tenant = engine.user();
    let fails = |script: &str, more: Value| {
        site(&tenant, script, more);
        let failed = tenant.run("up site.json --yes --json").exits(1);
        assert_eq!(engine.holdings(), NOTHING);
        failed
    };
    let writes = "touch /var/cache/site/page";
    let chowns = "[ $(id -u) != 0 ] || chown 70 /tmp";
    let grows = "dd if=/dev/zero of=/dev/null bs=300M count=1";

    let tmpfs = r#"add `tmpfs: ["/var/cache/site"]` to the service `app`"#;
    let failed = fails(writes, json!({})).says("Read-only file system").says(tmpfs);
    let lease = failed.json()["error"]["details"]["lease_uuid"].take();
    tenant.run(&format!("doctor {}", lease.as_str().unwrap())).exits(0).prints(tmpfs);
    fails(chowns, json!({})).says(r#"add `user: "1000:1000"`"#);
    fails(grows, json!({})).says("ran out of memory, so give it a larger size");
    let check = json!({"test": ["CMD-SHELL", "echo not well; exit 3"], "interval": "1s", "retries": 1});
    fails("true", json!({"health_check": check})).says("unhealthy").says("check exited with status 3: not well");
    fails("true", json!({"command": ["/absent"]})).says("container creation failed").says("/absent");
    fails("true", json!({"image": "keeper:2"})).says("cannot pull docker.io/library/keeper:2").says("pull failed");

    let limits = "grep -E 'CapEff|NoNewPrivs' /proc/self/status; touch /var/tmp/x 2>&1 || true";
    let script = format!("{writes}; {grows}; ({limits}) > /tmp/index.html");
    site(&tenant, &script, json!({"tmpfs": ["/var/cache/site"], "size": "docker-small"}));
    let page = engine.page(&tenant.up("site.json"));
    assert_eq!(page, "CapEff:\t0000000000000000\nNoNewPrivs:\t1\ntouch: /var/tmp/x: Read-only file system");
    let id = engine.containers()[0]["Id"].take();
    let inspected = engine.ask("GET", &format!("/containers/{}/json", id.as_str().unwrap()), "");
    assert_eq!(inspected["HostConfig"]["PidsLimit"], 256);

    let more = json!({"user": "1000:1000", "image": "busybox:probe-volume", "size": "docker-small"});
    site(&tenant, &format!("{chowns}; id -u > /data/id; cp /data/id /tmp/index.html"), more);
    // With the image check off, nobody knows whether the image that it replaces held data.
    assert_eq!(engine.page(&tenant.up("site.json --accept-risk data-loss")), "1000");
}

fn a_pulled_image_runs_as_its_volumes_owner_and_its_data_is_retained_and_restored(engine: &Engine) {
    let tenant = engine.user();
    let script = "echo x >> /data/n; echo x >> /var/lib/keeper/seed; [ $(wc -l < /data/n) != 3 ]
        echo $(id -u) $(ls /data) $(cat /data/n /var/lib/keeper/seed) > /tmp/index.html";
    site(&tenant, script, json!({"image": "keeper:1", "size": "vault-small"}));
    let up = tenant.run("up site.json --yes --json").exits(0).says("pulled docker.io/library/keeper:1").json();
    let (lease, address) = (up["leaseUuid"].as_str().unwrap(), up["urls"][0].as_str().unwrap());
    assert_eq!(engine.page(address), "70 n x seed x");
    // What the sandbox has pulled is not local only.
    site(&tenant, "true", json!({"image": "keeper:1", "size": "vault-small"}));
    tenant.run_checked("plan site.json --verbose").exits(0).prints("could not vouch for keeper:1").hides("local only");
    tenant.run("restart site --yes").exits(0).hides("pulling");
    assert_eq!(engine.page(address), "70 n x x seed x");

    tenant.run("down site --yes --accept-risk data-loss").exits(0);
    assert_eq!(engine.holdings(), [0, 1, 0]);
    // The third start fails, and a restore that fails leaves the data for the next one.
    tenant.run(&format!("restore {lease} --yes")).exits(1).says("RestoreFailed");
    let restored = tenant.json(&format!("restore {lease} --yes"));
    assert!(engine.page(restored["urls"][0].as_str().unwrap()).starts_with("70 n x x x x seed"));
    tenant.run("sandbox reset").exits(0).says("Removed its containers");
    assert_eq!(engine.holdings(), NOTHING);
}

fn containers_outlast_kills_and_missing_engines_and_only_their_own_sandbox_removes_them(engine: &Engine) {
    let (tenant, mut neighbour) = (engine.user(), engine.user());
    engine.ask("POST", "/containers/create?name=stranger", r#"{"Image": "docker.io/library/busybox:probe-volume"}"#);
    site(&neighbour, "echo neighbour > /tmp/index.html", json!({"labels": {"purser.sandbox": "forged"}}));
    let theirs = neighbour.up("site.json");
    let others = engine.holdings();

    // Another socket may lead to the same engine. What was started through the first is not taken for a leftover.
    let relay = Relay::to(engine.socket());
    neighbour.socket = relay.socket();
    neighbour.run("ls").exits(0).says("shown as last seen");
    neighbour.socket = engine.socket();
    assert_eq!((engine.holdings(), engine.page(&theirs)), (others, "neighbour".to_owned()));

    // An app that was simulated stays so.
    tenant.user.run("up hello.json --yes").exits(0);
    tenant.run("status hello").exits(0).says("stays simulated").prints("sandbox.invalid");
    assert_eq!(engine.holdings(), others);

    // The next command adopts what a killed one started.
    site(
        &tenant,
        "echo mine > /tmp/index.html",
        json!({"health_check": {"test": ["NONE"]}, "labels": {"whose": "mine"}}),
    );
    let mut up = tenant.start("up site.json --yes");
    let is_mine = |container: &Value| container["Labels"]["whose"] == "mine";
    let running = || engine.containers().into_iter().find(|it| is_mine(it) && it["State"] == "running");
    eventually("the container runs", || {
        thread::sleep(Duration::from_millis(200));
        running().is_some()
    });
    up.kill().and_then(|()| up.wait()).unwrap();
    let id = running().unwrap()["Id"].take();
    let address = tenant.up("site.json");
    assert_eq!((engine.page(&address), &running().unwrap()["Id"]), ("mine".to_owned(), &id));

    tenant.user.run("status site").exits(0).says("shown as last seen").prints("running").prints(&address);
    engine.ask("POST", &format!("/containers/{}/kill", id.as_str().unwrap()), "");
    tenant.run("doctor site").exits(0).prints("billed, not running").prints("exited with status 137");
    tenant.run("restart site --yes").exits(0);
    assert_eq!(engine.page(&address), "mine");

    // What a command without the engine closes, the next one with it removes.
    tenant.user.run("down site --yes --accept-risk data-loss").exits(0);
    assert_ne!(engine.holdings(), others);
    tenant.run("ls").exits(0);
    assert_eq!(engine.holdings(), others);

    // A reset needs nothing from the store.
    site(&tenant, "touch /tmp/index.html", json!({"image": "busybox:probe-volume", "size": "docker-small"}));
    tenant.up("site.json");
    tenant.user.write("data/sandbox/state.sqlite", "no longer a database".repeat(100));
    tenant.run("sandbox reset").exits(0);
    assert_eq!((engine.holdings(), engine.page(&theirs)), (others, "neighbour".to_owned()));

    // A container of an image that was committed from one of ours has our labels, and is not ours.
    let original = engine.containers().into_iter().find(|it| it["State"] == "running").unwrap();
    engine.ask("POST", &format!("/commit?repo=copy&container={}", original["Id"].as_str().unwrap()), "{}");
    engine.ask("POST", "/containers/create?name=copy", r#"{"Image": "copy"}"#);
    let labels = engine.ask("GET", "/containers/copy/json", "")["Config"]["Labels"].take();
    assert_eq!(labels["purser.sandbox"], original["Labels"]["purser.sandbox"]);

    neighbour.user.run("sandbox reset").exits(0).says("containers or volumes remain at");
    neighbour.run("ls").exits(0);
    assert_eq!(engine.holdings(), [2, 1, 0]);
}

fn a_lease_that_is_closed_while_a_server_starts_it_leaves_nothing(engine: &Engine) {
    let relay = Relay::to(engine.socket());
    let (owner, mut client) = (engine.user_at(relay.socket()), engine.user());
    let (_server, variables) = owner.serve("");
    variables.iter().for_each(|(name, value)| client.user.set(name, value));
    site(&client, "touch /tmp/index.html", json!({"image": "busybox:probe-volume", "size": "docker-small"}));
    for request in ["/networks/create", "/volumes/create", "/containers/create?name="] {
        let mut up = relay.hold(request, || client.start("up site.json --yes"));
        up.child.kill().and_then(|()| up.child.wait()).unwrap();
        client.run("down site --yes --accept-risk data-loss").exits(0);
        // The server looks every second, so by now it has acted on the close.
        thread::sleep(Duration::from_secs(2));
        up.release().wait().unwrap();
        eventually(&format!("nothing is left of a start that was held at {request}"), || {
            thread::sleep(Duration::from_millis(200));
            engine.holdings() == NOTHING
        });
    }
}

on_each_engine!(
    a_compose_app_serves_its_page_keeps_its_volume_and_outlives_a_bad_update,
    each_usual_death_gets_a_hint_that_works,
    a_pulled_image_runs_as_its_volumes_owner_and_its_data_is_retained_and_restored,
    containers_outlast_kills_and_missing_engines_and_only_their_own_sandbox_removes_them,
    a_lease_that_is_closed_while_a_server_starts_it_leaves_nothing,
);
