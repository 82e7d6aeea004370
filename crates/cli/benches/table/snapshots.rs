//! How long an app stands still for a snapshot, beside the time that plain restic takes to save the same data.

use std::{
    fs,
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    building::{Machine, beside_engine, repository},
    process::{Peer, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
};

const MEGABYTES: u32 = 200;
const ADDRESS: &str = "192.0.2.10";
const CREDENTIALS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "made-up-id"), ("AWS_SECRET_ACCESS_KEY", "made-up-key")];

/// An app that writes every 10 ms, and logs each wait between two writes that is the longest so far.
struct Subject {
    name: &'static str,
    image: &'static str,
    folder: &'static str,
    program: &'static str,
    check: &'static str,
    /// It adds `$0` megabytes that cannot be compressed.
    fill: &'static str,
}

const SUBJECTS: [Subject; 2] = [
    Subject {
        name: "PostgreSQL",
        image: "postgres:15",
        folder: "/var/lib/postgresql/data",
        program: r#"(until pg_isready -qh 127.0.0.1; do sleep 0.1; done
            psql -qc 'create table if not exists ticks (at timestamptz)' -c "do '
                declare last timestamptz := clock_timestamp(); gap int; longest int := 0;
                begin loop
                    insert into ticks values (last); commit; perform pg_sleep(0.01);
                    gap := extract(epoch from clock_timestamp() - last) * 1000; last := clock_timestamp();
                    if gap > longest then longest := gap; raise notice ''waited %'', gap; end if;
                end loop; end'") &
            exec docker-entrypoint.sh postgres -c max_wal_size=64MB -c min_wal_size=32MB"#,
        check: "pg_isready -h 127.0.0.1",
        fill: r#"psql -qc 'create table bulk (bytes bytea)' -c 'alter table bulk alter bytes set storage external' \
            -c "insert into bulk select pg_read_binary_file('/dev/urandom', 0, 1000000) from generate_series(1, $0)""#,
    },
    Subject {
        name: "files",
        image: "python:3.11-slim",
        folder: "/data",
        program: r#"exec python3 -uc '
import time
last, longest, ticks = time.monotonic(), 0, open("/data/ticks", "ab", 0)
while True:
    ticks.write(b"."); time.sleep(0.01)
    gap, last = int((time.monotonic() - last) * 1000), time.monotonic()
    if gap > longest: longest = gap; print("waited", gap)'"#,
        check: "true",
        fill: "for n in $(seq $(($0 / 10))); do head -c 10000000 /dev/urandom > /data/$n; done",
    },
];

pub(crate) fn rows() -> Vec<Row> {
    beside_engine("docker", |machine| {
        output_of(Command::new("/bin/ip").args(["address", "add", ADDRESS, "dev", "lo"]));
        let row = |subject: &Subject| {
            let figures = SCALES.map(|scale| measure(machine, subject, MEGABYTES * scale));
            Row::new(
                format!("Longest pause in a snapshot of {} ({MEGABYTES} MB)", subject.name),
                Unit::Milliseconds,
                figures,
            )
        };
        SUBJECTS.iter().map(row).collect()
    })
}

fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

fn start_storage(folder: &Path) -> Peer {
    fs::create_dir_all(folder.join("storage/backups")).unwrap();
    let mut minio = Command::new(repository().join("target/e2e/containers/storage/minio"));
    minio.args(["server", "--quiet", "--address", &format!("{ADDRESS}:9000"), "storage"]).current_dir(folder);
    minio.env_clear().env("HOME", folder).env("MINIO_UPDATE", "off").env("MINIO_BROWSER", "off");
    let server =
        Peer::start(minio.env("MINIO_ROOT_USER", CREDENTIALS[0].1).env("MINIO_ROOT_PASSWORD", CREDENTIALS[1].1));
    while TcpStream::connect((ADDRESS, 9000)).is_err() {
        thread::sleep(Duration::from_millis(50));
    }
    server
}

fn measure(machine: &Machine, subject: &Subject, megabytes: u32) -> Figure {
    let folder = new_home();
    let project = folder.path();
    let _storage = start_storage(project);
    let bucket = format!("s3:http://{ADDRESS}:9000/backups");
    let spec = json!({
        "name": "shop", "size": "docker-large",
        "backup": {"repository": bucket, "credentials": CREDENTIALS.map(|(name, _)| name)},
        "services": {"app": {
            "image": subject.image, "volumes": [subject.folder], "command": ["sh", "-c", subject.program], "user": "999",
            "env": {"POSTGRES_HOST_AUTH_METHOD": "trust"}, "tmpfs": ["/var/run/postgresql"],
            "health_check": {"test": ["CMD-SHELL", subject.check], "interval": "1s", "retries": 120},
        }},
    });
    fs::write(project.join("purser.json"), spec.to_string()).unwrap();
    let run = |line: &str| {
        let mut command = purser(&project.join("data"));
        machine.equip(command.args(line.split(' ')).envs(CREDENTIALS), project);
        command
            .env("PURSER_SANDBOX_CONTAINERS", "on")
            .env("PURSER_IMAGE_CHECK", "on")
            .env("PURSER_ALLOW_LOOPBACK", "1");
        output_of(&mut command)
    };
    let docker = |arguments: &[&str]| {
        let mut command = Command::new("docker");
        machine.equip(command.env_clear().args(arguments).envs(CREDENTIALS), project);
        output_of(&mut command)
    };
    let container = || docker(&["ps", "--quiet", "--filter=name=-app-0"]).trim().to_owned();

    run("up --yes");
    docker(&["exec", &container(), "sh", "-ec", subject.fill, &megabytes.to_string()]);
    run("backup now --yes");
    let container = container();
    let log = docker(&["logs", &container]);
    let waits = log.lines().filter_map(|line| line.split_once("waited ")?.1.parse().ok());
    let pause = Duration::from_millis(waits.max().expect(&log));

    let plain = |arguments: &[&str]| {
        let variables = ["--env=AWS_ACCESS_KEY_ID", "--env=AWS_SECRET_ACCESS_KEY", "--env=RESTIC_PASSWORD=made-up"];
        let restic =
            [&container, "/.purser/restic", "--no-cache", "--pack-size=4", "--repo", &format!("{bucket}/plain")];
        let start = Instant::now();
        docker(&[&["exec"], &variables[..], &restic, arguments].concat());
        start.elapsed()
    };
    plain(&["init"]);
    let floor = plain(&["backup", subject.folder]);
    run("down shop --yes --accept-risk data-loss");
    Figure::of_times(pause, floor)
}
