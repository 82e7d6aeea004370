//! The launcher starting a program again, so that the provider counts no failure.

use std::{thread, time::Duration};

use serde_json::json;

use super::engine::{Engine, Tenant};
use crate::user::eventually;

/// Starts a shell command in a service's container.
fn run_inside(engine: &Engine, service: &str, command: &str) {
    let request = json!({"Cmd": ["sh", "-c", command]}).to_string();
    let created = engine.ask("POST", &format!("/containers/{}/exec", engine.container_of(service)), &request);
    engine.ask("POST", &format!("/exec/{}/start", created["Id"].as_str().unwrap()), r#"{"Detach": true}"#);
}

fn log_of(tenant: &Tenant, service: &str) -> String {
    thread::sleep(Duration::from_millis(300));
    tenant.run(&format!("logs shop --service {service} --tail 10000")).exits(0).stdout
}

/// The writer prints each row's number only once it is committed.
fn ten_kills_of_a_database_under_load_cost_no_failure_and_no_committed_row(engine: &Engine) {
    let tenant = engine.developer();
    let compose = r#"
name: shop
services:
  db:
    image: postgres:15
    environment: {POSTGRES_HOST_AUTH_METHOD: trust}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck: {test: "pg_isready -h 127.0.0.1", interval: 1s, retries: 60}
  writer:
    image: postgres:15
    user: postgres
    depends_on: {db: {condition: service_healthy}}
    entrypoint:
      - sh
      - -c
      - |
        sql() { psql -h db -U postgres -qtAc "$$1" 2> /dev/null; }
        sql 'create table rows (n int primary key)'
        n=0; kept=0
        until [ -e /tmp/stop ]; do
          n=$$((n + 1))
          if sql "insert into rows values ($$n)"; then kept=$$kept,$$n; echo "committed $$n"; else sleep 0.3; fi
        done
        echo "lost $$(sql "select count(*) from unnest(array[$$kept]) n where n > 0 and n not in (table rows)") rows"
        exec sleep 999
volumes: {data: {}}
"#;
    tenant.user.write("compose.yaml", compose);
    tenant.run("up --yes").exits(0).hides("counts against the lease");
    let committed = || log_of(&tenant, "writer").matches("committed").count();
    for kill in 1..=10 {
        run_inside(engine, "db", "kill -9 $(head -n 1 $PGDATA/postmaster.pid)");
        eventually("the launcher has seen it", || log_of(&tenant, "db").contains(&format!("purser: restart {kill} ")));
        let before = committed();
        eventually("rows are committed again", || committed() > before + 2);
    }
    run_inside(engine, "writer", "touch /tmp/stop");
    eventually("the writer has counted", || log_of(&tenant, "writer").contains("lost "));
    assert!(log_of(&tenant, "writer").contains("lost 0 rows"));
    let status = tenant.json("status shop");
    assert_eq!([&status["failuresLeft"], &status["restarts"][0]["count"]], [3, 10]);
    assert_eq!(
        [&status["restarts"][0]["container"], &status["restarts"][0]["lastStatus"]],
        [&json!("db/0"), &json!(137)]
    );
}

fn a_crash_loop_is_reported_and_a_release_that_cannot_start_still_fails(engine: &Engine) {
    let tenant = engine.developer();
    let project = |script: &str, keys: &str| {
        let web = format!("image: 'busybox:musl', command: [sh, -c, '{script}'], {keys}");
        tenant.user.write("compose.yaml", format!("name: shop\nservices: {{web: {{{web}}}}}"));
    };
    let lives = "[ ! -e /tmp/broken -a ! -e /tmp/old.pid ] || exit 7; trap \"\" USR2; echo $$$$ > /tmp/pid; echo alive as $$$$; exec sleep 999";
    project(lives, "stop_grace_period: 1s");
    tenant.run("up --yes").exits(0);
    // A running app gains the launcher only with its next real change.
    project(lives, "stop_grace_period: 1s, restart: always");
    tenant.run("up --yes").exits(0).says("unchanged");
    assert!(log_of(&tenant, "web").contains("alive as 1\n"));
    project("exit 5", "restart: always");
    tenant.run("up --yes").exits(1).says("The last good manifest is back");
    project(lives, "restart: always");
    tenant.run("up --yes").exits(0).says("is updated");
    tenant.run("watch --once").exits(0);

    thread::sleep(Duration::from_secs(2));
    run_inside(engine, "web", "kill -USR2 1; touch /tmp/old.pid; sleep 1; kill $(cat /tmp/pid)");
    eventually("it runs again", || log_of(&tenant, "web").matches("alive").count() == 2);
    let once = "`web/0` has died and been restarted 1 time";
    tenant.run("ls").exits(0).prints("running").says(once);
    tenant.run("doctor shop").exits(0).prints(once);
    tenant.run("watch --once").exits(1).prints(once);
    tenant.run("watch --once").exits(0);

    run_inside(engine, "web", "touch /tmp/broken; kill $(cat /tmp/pid)");
    eventually("it loops", || log_of(&tenant, "web").contains("(4 in a row), after "));
    tenant.run("ls").exits(0).prints("it keeps crashing");
    tenant.run("doctor shop").exits(0).prints("keeps crashing").prints("with status 7");
    tenant.run("watch --once").exits(1).prints("keeps crashing");
    tenant.run("up --yes").exits(4).says("has died and been restarted");
    let status = tenant.json("status shop");
    assert_eq!([&status["running"], &status["failuresLeft"]], [&json!(false), &json!(2)]);
}

fn a_supervised_program_gets_its_stop_signal_and_may_use_up_the_processes(engine: &Engine) {
    let script = "mkfifo /tmp/fifo; for name in INT TERM; do trap \"echo got $name; exit 0\" $name; done
        (while sleep 999 & do true; done) 2> /dev/null; echo full; read -r _ <> /tmp/fifo";
    // Without GNU's env, a program that ignores INT is stopped with TERM.
    for (name, image, signal) in [("dash", "debian:bookworm-slim", "INT"), ("ash", "busybox:musl", "TERM")] {
        let tenant = engine.developer();
        let services = json!({name: {"image": image, "command": ["sh", "-c", script], "supervise": true}});
        tenant
            .user
            .write("purser.json", json!({"name": "shop", "size": "docker-small", "services": services}).to_string());
        tenant.run("up --yes").exits(0);
        eventually("it has every process", || log_of(&tenant, name).contains("full"));
        let id = engine.container_of(name);
        engine.ask("POST", &format!("/containers/{id}/kill?signal=SIGINT"), "");
        let state = || engine.ask("GET", &format!("/containers/{id}/json"), "")["State"].take();
        eventually("it has stopped", || state()["Running"] == false);
        assert_eq!(state()["ExitCode"], 0);
        assert!(log_of(&tenant, name).contains(&format!("got {signal}")), "{}", log_of(&tenant, name));
    }
}

on_each_engine!(
    ten_kills_of_a_database_under_load_cost_no_failure_and_no_committed_row,
    a_crash_loop_is_reported_and_a_release_that_cannot_start_still_fails,
    a_supervised_program_gets_its_stop_signal_and_may_use_up_the_processes,
);
