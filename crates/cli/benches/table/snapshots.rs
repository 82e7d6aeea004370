//! How long an app stands still for a snapshot, beside the time that plain restic takes to save the same data.

use std::{
    env, fs,
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    building::{Machine, beside_engine, repository},
    process::{Peer, new_home, purser},
    report::{Figure, Row, SCALES, Unit},
};

const ADDRESS: &str = "192.0.2.10";
const CREDENTIALS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "made-up-id"), ("AWS_SECRET_ACCESS_KEY", "made-up-key")];

/// The usual size of the data. `PURSER_MEGABYTES` names another.
pub(crate) fn usual_megabytes() -> u32 {
    env::var("PURSER_MEGABYTES").map_or(200, |number| number.parse().unwrap())
}

/// An app that writes every 10 ms, and logs each wait between two writes that is the longest so far.
pub(crate) struct Subject {
    name: &'static str,
    image: &'static str,
    pub(crate) folder: &'static str,
    program: &'static str,
    check: &'static str,
    /// It adds `$0` megabytes that cannot be compressed.
    fill: &'static str,
}

pub(crate) const SUBJECTS: [Subject; 2] = [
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
        let row = |subject: &Subject| {
            let figures = SCALES.map(|scale| measure(machine, subject, usual_megabytes() * scale));
            Row::new(
                format!("Longest pause in a snapshot of {} ({} MB)", subject.name, usual_megabytes()),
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
    output_of(Command::new("/bin/ip").args(["address", "replace", ADDRESS, "dev", "lo"]));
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

/// A subject that runs on the sandbox, with a bucket of its own.
pub(crate) struct BackedUpApp<'a> {
    machine: &'a Machine,
    _storage: Peer,
    folder: TempDir,
}

impl<'a> BackedUpApp<'a> {
    pub(crate) fn start(machine: &'a Machine, subject: &Subject, megabytes: u32) -> Self {
        let folder = new_home();
        let (project, bucket) = (folder.path(), bucket());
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
        let app = Self { machine, _storage: start_storage(project), folder };
        app.purser("up --yes");
        app.inside(&["sh", "-ec", subject.fill, &megabytes.to_string()]);
        app.purser("backup now --yes");
        app
    }

    pub(crate) fn purser(&self, line: &str) -> String {
        let mut command = purser(&self.folder.path().join("data"));
        self.machine.equip(command.args(line.split(' ')).envs(CREDENTIALS), self.folder.path());
        command.env("PURSER_SANDBOX_CONTAINERS", "on").env("PURSER_IMAGE_CHECK", "on");
        let programs = repository().join("target/e2e/containers");
        command.env("PATH", format!("{0}/storage:{0}/bin:/usr/bin", programs.display()));
        let start = Instant::now();
        let said = output_of(command.env("PURSER_ALLOW_LOOPBACK", "1"));
        eprintln!("  purser {line}: {:.1?}", start.elapsed());
        said
    }

    fn docker(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("docker");
        self.machine.equip(command.env_clear().args(arguments).envs(CREDENTIALS), self.folder.path());
        output_of(&mut command)
    }

    fn container(&self) -> String {
        self.docker(&["ps", "--quiet", "--latest", "--filter=name=-app-0"]).trim().to_owned()
    }

    pub(crate) fn inside(&self, program: &[&str]) -> String {
        let variables = ["--env=AWS_ACCESS_KEY_ID", "--env=AWS_SECRET_ACCESS_KEY", "--env=RESTIC_PASSWORD=made-up"];
        self.docker(&[&["exec"], &variables[..], &[&self.container()], program].concat())
    }

    /// Waits until the launcher has saved a snapshot and runs no restic, which would slow plain restic down.
    pub(crate) fn await_quiet(&self) {
        let has_saved = || self.docker(&["logs", &self.container()]).contains(" is saved");
        let is_idle = || {
            thread::sleep(Duration::from_millis(500));
            self.inside(&["cat", "/tmp/.purser/backup/process"]).is_empty()
        };
        while !(is_idle() && has_saved() && is_idle() && is_idle()) {}
    }

    /// The time that plain restic takes in the app's container, with a repository of its own.
    pub(crate) fn restic(&self, arguments: &[&str]) -> Duration {
        let restic = ["/.purser/restic", "--no-cache", "--pack-size=4", "--repo", &format!("{}/plain", bucket())];
        let start = Instant::now();
        self.inside(&[&restic, arguments].concat());
        start.elapsed()
    }

    pub(crate) fn end(self) {
        self.purser("down shop --yes --accept-risk data-loss");
    }
}

fn bucket() -> String {
    format!("s3:http://{ADDRESS}:9000/backups")
}

fn measure(machine: &Machine, subject: &Subject, megabytes: u32) -> Figure {
    let app = BackedUpApp::start(machine, subject, megabytes);
    let log = app.docker(&["logs", &app.container()]);
    let waits = log.lines().filter_map(|line| line.split_once("waited ")?.1.parse().ok());
    let pause = Duration::from_millis(waits.max().expect(&log));
    app.await_quiet();
    app.restic(&["init"]);
    let floor = app.restic(&["backup", subject.folder]);
    app.end();
    Figure::of_times(pause, floor)
}
