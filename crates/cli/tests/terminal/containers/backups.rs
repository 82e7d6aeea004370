//! Snapshots, with real PostgreSQL, restic and an S3 server. A deployment is dear, so each serves many checks.

use std::{fs, thread, time::Duration};

use purser_sandbox::{Fred, NewSku, PWR};
use serde_json::{Value, json};

use super::{
    bucket::{Bucket, CREDENTIALS},
    engine::{Engine, Tenant},
};
use crate::user::{Ran, eventually};

/// Runs the engine's own command.
fn engine_command(engine: &Engine, arguments: &[&str]) -> Ran {
    let programs = format!("{}/../../target/e2e/containers/bin:/usr/bin", env!("CARGO_MANIFEST_DIR"));
    let mut command = engine.inside(engine.program, "/".as_ref());
    let socket = format!("unix://{}", engine.socket().display());
    command.env("PATH", programs).env("HOME", engine.socket().parent().unwrap());
    Ran::from(command.env("DOCKER_HOST", &socket).env("CONTAINER_HOST", &socket).args(arguments).spawn().unwrap())
}

fn inside(engine: &Engine, service: &str, script: &str) -> Ran {
    engine_command(engine, &["exec", &engine.container_of(service), "sh", "-c", script])
}

fn log_of(engine: &Engine, service: &str) -> String {
    let log = engine_command(engine, &["logs", &engine.container_of(service)]);
    log.stdout + &log.stderr
}

#[track_caller]
fn await_lines(engine: &Engine, service: &str, text: &str, count: usize) {
    let mut last_count = usize::MAX;
    for _ in 0..400 {
        last_count = log_of(engine, service).matches(text).count();
        if last_count >= count {
            return;
        }
        thread::sleep(Duration::from_millis(500));
    }
    panic!("{last_count} of {count} lines have {text:?}:\n{}", log_of(engine, service));
}

#[track_caller]
fn await_another(engine: &Engine, service: &str, text: &str, cause: impl FnOnce()) {
    let before = log_of(engine, service).matches(text).count();
    cause();
    await_lines(engine, service, text, before + 1);
}

#[track_caller]
fn restic(bucket: &Bucket, key: &Value, arguments: &[&str]) -> String {
    Ran::from(bucket.restic(key).args(arguments).spawn().unwrap()).exits(0).stdout
}

fn snapshots(tenant: &Tenant) -> Vec<Value> {
    serde_json::from_value(tenant.json("backup ls")["snapshots"].take()).unwrap()
}

const BANK: &str = r#"
services:
  db:
    image: postgres:15
    command: [postgres, -c, min_wal_size=2MB, -c, max_wal_size=2MB, -c, fsync=off, -c, log_checkpoints=off]
    environment: {POSTGRES_PASSWORD: "${DB_PASSWORD}", POSTGRES_INITDB_ARGS: --wal-segsize=1 --no-sync}
    volumes: [data:/var/lib/postgresql/data, more:/srv/more]
    healthcheck: {test: pg_isready, interval: 1s, retries: 60}
  teller:
    image: postgres:15
    user: postgres
    deploy: {replicas: 2}
    environment: {PGPASSWORD: "${DB_PASSWORD}", PGHOST: db, PGCONNECT_TIMEOUT: 5}
    depends_on: {db: {condition: service_healthy}}
    stop_grace_period: 1s
    entrypoint:
      - sh
      - -c
      - |
        until psql -qc 'table accounts limit 0' || psql -qc 'create table accounts (id int primary key, balance int, note text);
          insert into accounts select n, 100, md5(n::text) from generate_series(1, 20000) n;
          create index on accounts (note); create extension amcheck'; do sleep 0.2; done > /dev/null 2>&1
        transfers() {
          echo 'select pg_advisory_lock(1);' # One replica writes at a time.
          while true; do
            echo 'begin; select 1 + floor(random() * 19000)::int as a \gset'
            echo 'update accounts set balance = balance - 7, note = md5(random()::text) where id between :a and :a + 99;'
            echo 'update accounts set balance = balance + 700 where id = :a + 500; commit; checkpoint; select pg_sleep(0.1);'
          done
        }
        while true; do transfers | psql -q > /dev/null; sleep 0.2; done
volumes: {data: {}, more: {}}
"#;

const CHECK_EACH: &str = r#"
for data in /restored/*/var/lib/postgresql/data; do
    [ ! -e $data/base.tar ] || tar -xf $data/base.tar -C $data
    rm -f $data/base.tar $data/postmaster.pid; chmod 700 $data
    pg_ctl -s -w -D $data -l /tmp/log -o '-c fsync=off' start || { cat /tmp/log; exit 1; }
    pg_amcheck --heapallindexed --parent-check --schema public postgres || exit 1
    psql -tAc "select 'sum', sum(balance), count(*), md5(string_agg(note, '' order by id)) from accounts"
    pg_ctl -s -w -D $data -m immediate stop
done"#;

/// A file outside the database's folder rules `pg_basebackup` out, so half of the snapshots are taken in a freeze.
fn ten_snapshots_of_a_database_under_writes_are_whole(engine: &Engine) {
    let (mut tenant, bucket) = (engine.developer(), engine.bucket());
    bucket.give_credentials(&mut tenant);
    let settings = bucket.settings_with("every: 1s, keep: 100");
    tenant.user.write(
        "compose.yaml",
        format!("name: bank\nx-purser: {{secrets: {{DB_PASSWORD: generate}}, {settings}}}{BANK}"),
    );
    let up = tenant.run("up --yes").exits(0).says("A new repository is created");
    up.says("The data of teller has no backup, since each replica").hides(CREDENTIALS[1].1);
    let key = tenant.json("backup key");
    eventually("the teller writes", || {
        inside(engine, "db", "psql -tAc 'select min(balance) < 100 from accounts'").stdout.trim() == "t"
    });
    // The snapshot that is under way may have begun before that.
    let early = log_of(engine, "db").matches(" is saved").count() + 1;
    await_lines(engine, "db", " is saved", early + 5);
    assert!(!log_of(engine, "db").contains("frozen"), "{}", log_of(engine, "db"));
    inside(engine, "db", "echo kept > /srv/more/file").exits(0);
    await_lines(engine, "db", "was frozen", 5);
    await_another(engine, "db", " is saved", || ());
    let log = log_of(engine, "db");
    assert!(!log.contains("failed"), "{log}");
    // This health check passes while the image still sets the database up, and nothing may be saved then.
    assert!(log.find("server stopped").unwrap() < log.find(" is saved").unwrap(), "{log}");
    assert_eq!(tenant.json("status")["backup"]["state"], "good");
    inside(engine, "teller", "cat /proc/1/environ")
        .exits(0)
        .hides(CREDENTIALS[1].1)
        .hides(key["password"].as_str().unwrap());
    let password = tenant.run("secret show DB_PASSWORD").exits(0).stdout;

    // With the lease closed, the wallet, the project and the bucket's credentials still lead to all of it.
    tenant.run("down bank --yes --accept-risk data-loss").exits(0);
    assert_eq!(tenant.json("backup key"), key);
    let secrets = restic(&bucket, &key, &["dump", "--tag", "purser=seal", "latest", "/purser-secrets.json"]);
    assert_eq!(serde_json::from_str::<Value>(&secrets).unwrap()["secrets"], json!({"DB_PASSWORD": password.trim()}));
    let all = snapshots(&tenant);
    let of_kind = |is_base: bool| all.iter().skip(early).filter(move |it| it["isBaseBackup"] == is_base).take(5);
    let folder = tempfile::tempdir().unwrap();
    for snapshot in of_kind(true).chain(of_kind(false)) {
        let id = snapshot["id"].as_str().unwrap();
        restic(&bucket, &key, &["restore", id, "--target", folder.path().join(id).to_str().unwrap()]);
    }
    let mount = format!("--volume={}:/restored", folder.path().display());
    let script =
        "chown -R postgres /restored && exec setpriv --reuid postgres --regid postgres --init-groups sh -c \"$0\"";
    let arguments = ["run", "--rm", "--network=none", &mount, "postgres:15", "sh", "-c", script, CHECK_EACH];
    let checked = engine_command(engine, &arguments).exits(0).stdout;
    let mut sums: Vec<_> = checked.lines().filter(|line| line.starts_with("sum|2000000|20000|")).collect();
    sums.sort_unstable();
    sums.dedup();
    assert_eq!(sums.len(), 10, "{checked}");
}

/// It keeps one number in a mapped file, and then in a written one. The mapped file's times stay as they were.
const COUNTER: &str = r#"
import mmap, os, time
open('/data/mapped', 'ab').truncate(12)
file = open('/data/mapped', 'r+b'); mapped = mmap.mmap(file.fileno(), 12)
written = os.open('/data/written', os.O_WRONLY | os.O_CREAT)
open('/tmp/ready', 'w')
for count in range(10**9):
    mapped[:] = b'%012d' % count; os.pwrite(written, b'%012d' % count, 0); time.sleep(0.01)
"#;

fn write_counter(tenant: &Tenant, settings: &str) {
    let app = json!({
        "image": "python:3.11-slim", "command": ["python3", "-c", COUNTER], "volumes": ["data:/data"], "restart": "no",
        "environment": {"AWS_ACCESS_KEY_ID": "the-apps-own", "RESTIC_PASSWORD_FILE": "/absent"},
        "healthcheck": {"test": "test -e /tmp/ready", "interval": "1s", "retries": 60}, "stop_grace_period": "5s",
    });
    tenant.user.write(
        "compose.yaml",
        format!("name: counter\nx-purser: {{{settings}}}\nservices: {{app: {app}}}\nvolumes: {{data: {{}}}}"),
    );
}

/// Stops restic while the app is frozen, so that the freeze lasts. A command that starts later is not frozen.
fn catch_in_a_freeze(engine: &Engine) {
    // One that has just ended takes the signal too, and so does one that an earlier freeze has left behind.
    let catch = "[ -s /tmp/.purser/frozen ] && read pid < /tmp/.purser/backup/process &&
        grep -q -e --force /proc/$pid/cmdline && kill -STOP $pid &&
        sleep 1 && grep -q 'State:.T' /proc/$pid/status && [ -s /tmp/.purser/frozen ]";
    eventually("it is caught in a freeze", || inside(engine, "app", catch).status == Some(0));
    inside(engine, "app", "cat /proc/$(cat /tmp/.purser/backup/process)/oom_score_adj").prints("1000");
    inside(engine, "app", "a=$(cat /data/written); sleep 0.2; [ $a = $(cat /data/written) ]").exits(0);
}

#[track_caller]
fn assert_counts(engine: &Engine) {
    inside(engine, "app", "a=$(cat /data/written); for _ in $(seq 600); do sleep 0.1; [ $a = $(cat /data/written) ] || exit 0; done; exit 1").exits(0);
}

fn no_fault_of_the_storage_loses_a_snapshot_or_leaves_the_app_frozen(engine: &Engine) {
    let (mut tenant, bucket) = (engine.developer(), engine.bucket());
    let settings = bucket.settings_with("every: 1s, keep: 2");
    write_counter(&tenant, "");
    tenant.run("plan").exits(0).prints("The data of app has no backup. Name a bucket under `x-purser.backup`.");
    write_counter(&tenant, &settings);
    tenant.run("up --yes").exits(2).says("need a value for AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY");

    // This user has no restic, so it runs in their engine.
    CREDENTIALS.iter().for_each(|(name, value)| tenant.user.set(name, value));
    write_counter(&tenant, &settings.replace("/backups", "/bakcups"));
    tenant.run("up --yes").exits(1).says("/bakcups/").says("The specified bucket does not exist");
    bucket.administer("ls own").exits(0).hides("bakcups");
    assert_eq!((tenant.json("ls --all"), engine.containers().len()), (json!([]), 0));
    write_counter(&tenant, &settings);
    bucket.give_credentials(&mut tenant);
    let size = NewSku::hourly(Fred::First, "docker-pico", purser_protocol::Coin::new(72_000u64, PWR));
    tenant.user.sandbox().add_sku(size.with_disk()).unwrap();
    let refused = tenant.run("up --yes --size docker-pico").exits(4).says("A new repository is created");
    refused.says("`app` did not start: backups need a size with 256 MiB of memory");
    tenant.run("down counter --yes --accept-risk data-loss").exits(0);
    write_counter(&tenant, &settings.replace("/backups", "/backups/mistyped"));
    tenant.run("up --yes").exits(3).says("`repository` is mistyped").says("This starts the app empty");
    bucket.administer("ls own/backups").exits(0).hides("mistyped");
    write_counter(&tenant, &settings);
    tenant.run("up --yes").exits(0).hides("A new repository");
    tenant.run("up --yes").exits(0).says("unchanged");
    let key = tenant.json("backup key");

    write_counter(&tenant, &settings.replace("[AWS", "[RESTIC_PASSWORD, AWS"));
    tenant.user.set("RESTIC_PASSWORD", "not-the-password");
    tenant.run("up --yes").exits(2).says("the password does not open the repository").hides("not-the-password");
    write_counter(&tenant, &settings);

    // The process that takes the snapshot dies.
    await_lines(engine, "app", " is saved", 3);
    catch_in_a_freeze(engine);
    let kill = "read pid < /tmp/.purser/backup/process; kill -9 $(cut -d' ' -f4 /proc/$pid/stat)";
    await_another(engine, "app", "its process was killed", || drop(inside(engine, "app", kill).exits(0)));
    assert_counts(engine);

    // The storage goes down in a freeze.
    catch_in_a_freeze(engine);
    bucket.stop();
    await_another(engine, "app", "the snapshot failed", || {
        inside(engine, "app", "kill -CONT $(cat /tmp/.purser/backup/process)").exits(0);
        assert_counts(engine);
    });
    thread::scope(|scope| {
        scope.spawn(|| tenant.run("backup ls").exits(1).says("connection refused"));
        tenant.run("status").exits(0).prints("running").says("Its backup has failed: `app` says: ");
    });

    bucket.start();
    await_another(engine, "app", "quota", || bucket.fill());
    tenant.run("watch --once").exits(1).prints("has a backup that has failed").prints("quota");
    assert_counts(engine);
    // Nothing is added while the bucket is full, and no fewer than two are kept.
    let kept = snapshots(&tenant);
    assert!((2..=4).contains(&kept.len()), "{kept:?}");
    let folder = tempfile::tempdir().unwrap();
    restic(&bucket, &key, &["restore", kept[1]["id"].as_str().unwrap(), "--target", folder.path().to_str().unwrap()]);
    let [mapped, written] = ["mapped", "written"]
        .map(|name| fs::read_to_string(folder.path().join("data").join(name)).unwrap().parse::<u64>().unwrap());
    assert!(written > 0 && (written..=written + 1).contains(&mapped), "{mapped} and {written}");

    // An update reaches a frozen app, and what restic could read only in part is no snapshot.
    bucket.make_room();
    catch_in_a_freeze(engine);
    inside(engine, "app", "touch /data/closed; chmod 0 /data/closed").exits(0);
    write_counter(&tenant, &bucket.settings_with("every: 1h, keep: 1"));
    tenant.run("up --yes").exits(0).says("every 1s, 2 kept -> every 1h, 1 kept");
    tenant.run("backup now --yes").exits(1).says("a file could not be read").says("/data/closed");
    assert!(snapshots(&tenant).iter().all(|snapshot| snapshot["tag"].is_null()));
    eventually("a lower `keep` frees room, although no snapshot can be taken", || snapshots(&tenant).len() == 1);
    inside(engine, "app", "rm -f /data/closed").exits(0);
    let taken = tenant.json("backup now --yes")["snapshots"].take();
    tenant.run("watch --once").exits(0).prints("No longer so");
    tenant.run("up --yes").exits(0).says("unchanged");

    hold_and_restore(engine, &tenant, taken[0]["id"].as_str().unwrap());
}

/// Runs what a held service would, in the app's container and as after a restart. `edits` change its settings.
fn held_task(engine: &Engine, task: &str, edits: &str) -> Ran {
    let script = format!(
        r#"PATH=/.purser/bin:$PATH; rm -f /tmp/.purser/backup/.purser-series
        printf '%s\n' "$PURSER_BACKUP_0" | sed '{edits}' | sh -s {task} mark 1"#
    );
    inside(engine, "app", &script).exits(0)
}

fn hold_and_restore(engine: &Engine, tenant: &Tenant, id: &str) {
    let restore = |id: &str| {
        let edits = format!(r#"s/^source=..$/source={id}/; /^with_source_paths/{{n; s|$| /data|}}"#);
        held_task(engine, "restore", &edits)
    };
    for _ in 0..2 {
        held_task(engine, "take_cold", "s/^tag=.now.*/tag=held/").prints("the task is done");
    }
    restore(id).prints("the volumes hold other data");
    inside(engine, "app", "find /data -mindepth 1 -delete").exits(0);
    restore(&"0".repeat(64)).prints("the task failed");
    inside(engine, "app", "test -s /data/.purser-restoring").exits(0);
    restore(id).prints("the task is done");
    inside(engine, "app", "test -s /data/mapped -a ! -e /data/.purser-restoring && echo newer > /data/mapped").exits(0);
    restore(id).prints("the task is done");
    inside(engine, "app", "cat /data/mapped").prints("newer");

    // Although only one snapshot is to be kept, those of volumes that were lost stay.
    let restart = |script| {
        inside(engine, "app", script).exits(0);
        engine_command(engine, &["restart", &engine.container_of("app")]);
    };
    await_another(engine, "app", " is saved", || {
        restart("find /data -mindepth 1 -delete");
        // The sandbox runs a health check only in a start of its own.
        eventually("it is healthy", || inside(engine, "app", "sh /tmp/.purser/check true").status == Some(0));
    });
    eventually("pruning is over", || inside(engine, "app", "! grep -qsx restic /proc/[0-9]*/comm").status == Some(0));
    let listed = snapshots(tenant);
    let kinds: Vec<_> = listed.iter().map(|snapshot| &snapshot["kind"]).collect();
    assert_eq!((&listed[0]["id"], kinds), (&json!(id), vec![&json!("live"), &json!("cold"), &json!("live")]));
    await_another(engine, "app", "/data is only half restored", || restart("echo id > /data/.purser-restoring"));
}

fn a_service_refuses_a_size_with_no_disk_and_that_is_remembered(engine: &Engine) {
    let tenant = engine.developer();
    let price = purser_protocol::Coin::new(3600u64, PWR);
    tenant.user.sandbox().add_sku(NewSku::hourly(Fred::First, "unheard-of", price)).unwrap();
    let compose = r#"
name: shop
x-purser: {size: unheard-of}
services:
  store:
    image: keeper:1
    command: [httpd, -f, -p, "8000", -h, /etc]
    healthcheck: {test: "wget -qO- http://127.0.0.1:8000/passwd", interval: 1s}
    stop_grace_period: 1s
  web:
    image: keeper:1
    command: [sh, -ec, "wget -qO- http://store:8000/passwd; exec sleep 999"]
    healthcheck: {test: "true", interval: 1s}
    depends_on: {store: {condition: service_healthy}}
    stop_grace_period: 1s
"#;
    tenant.user.write("compose.yaml", compose);
    tenant.run("up --yes").exits(4).says("`store` did not start: its size has no disk");
    tenant.run("ls").exits(0).prints("its size does not suit it");
    tenant.run("plan --name other").exits(0).prints("`unheard-of` has no disk");
    tenant.run("up --yes").exits(3).says("ephemeral-data");
    tenant.run("up --yes --accept-risk ephemeral-data").exits(0);
    tenant.run("logs shop").exits(0).prints("keeper:x:70");
    assert_eq!(tenant.json("status")["failuresLeft"], 3);
}

on_each_engine!(
    ten_snapshots_of_a_database_under_writes_are_whole,
    no_fault_of_the_storage_loses_a_snapshot_or_leaves_the_app_frozen,
    a_service_refuses_a_size_with_no_disk_and_that_is_remembered,
);
