//! Backups to the kinds of storage that restic reaches through rclone.

use std::{
    fs,
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use super::{
    bucket::{ADDRESS, program},
    engine::{Engine, Server, Tenant},
};
use crate::user::{Ran, eventually};

fn serve(engine: &Engine, folder: &Path, port: u16, line: &str) -> Server {
    let mut rclone = engine.inside(program("rclone"), folder);
    rclone.arg("serve").args(line.split(' ')).args([&format!("--addr={ADDRESS}:{port}"), "served"]).env("HOME", folder);
    let server = Server(rclone.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    engine.inside_network(|| eventually("it listens", || TcpStream::connect((ADDRESS, port)).is_ok()));
    server
}

fn write_diary(tenant: &Tenant, repository: &str, credentials: &str) {
    let compose = format!(
        "name: diary
x-purser: {{size: docker-small, backup: {{repository: '{repository}', credentials: [{credentials}]}}}}
services:
  diary:
    image: keeper:1
    command: [sh, -c, 'echo start >> /data/index.html; trap exit TERM; httpd -f -p 8000 -h /data & wait']
    healthcheck: {{test: [CMD, wget, -qO-, 'http://127.0.0.1:8000/'], interval: 1s}}
    ports: ['8080:8000']"
    );
    tenant.user.write("compose.yaml", compose);
}

fn an_app_moves_by_sftp_and_is_then_backed_up_by_webdav(engine: &Engine) {
    let (mut tenant, folder) = (engine.developer(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    engine.take_storage_address();
    fs::create_dir(folder.join("served")).unwrap();
    for (name, kind) in [("user", "ed25519"), ("server", "ed25519"), ("server-ecdsa", "ecdsa")] {
        let mut keygen = Command::new("ssh-keygen");
        assert!(keygen.args(["-q", "-N", "", "-t", kind, "-f", name]).current_dir(folder).status().unwrap().success());
    }
    let saved_on_windows = |name: &str| fs::read_to_string(folder.join(name)).unwrap().replace('\n', "\r\n");
    let known_as = |name: &str| format!("[{ADDRESS}]:2022 {}", saved_on_windows(name));
    let server = serve(engine, folder, 2022, "sftp --key=server --key=server-ecdsa --authorized-keys=user.pub");

    write_diary(&tenant, &format!("sftp://me@{ADDRESS}:2022/backups"), "SSH_PRIVATE_KEY, SSH_KNOWN_HOSTS");
    tenant.user.set("SSH_PRIVATE_KEY", &format!("\u{feff}{}", saved_on_windows("user")));
    tenant.user.set("SSH_KNOWN_HOSTS", &known_as("user.pub"));
    tenant.run("up --yes").exits(2).says("put restic 0.17 or later on PATH, and rclone too");
    tenant.find_storage_programs();
    tenant.run("up --yes").exits(1).says("knownhosts: key mismatch");
    tenant.user.set("SSH_KNOWN_HOSTS", &known_as("server.pub"));
    tenant.run("up --yes").exits(0).says("A new repository is created at sftp://me@");
    let moved = tenant.run("move --yes").exits(0);
    assert_eq!(engine.page(moved.stdout.trim()), "start\nstart");

    // The folder on the server is an ordinary repository.
    let key = tenant.json("backup key");
    let (_, place) = key["repository"].as_str().unwrap().split_once(":2022/").unwrap();
    let mut restic = engine.inside(program("restic"), &folder.join("served"));
    restic.env("RESTIC_PASSWORD", key["password"].as_str().unwrap());
    restic.args([
        "--no-cache",
        "--no-lock",
        "--repo",
        place,
        "dump",
        "--tag=purser=data",
        "latest",
        "/data/index.html",
    ]);
    Ran::from(restic.spawn().unwrap()).exits(0).prints("start");

    drop(server);
    tenant.run("backup ls").exits(1).says("connection refused");
    let _server = serve(engine, folder, 2080, "webdav");
    write_diary(&tenant, "rclone::webdav:more", "RCLONE_WEBDAV_URL");
    tenant.user.set("RCLONE_WEBDAV_URL", &format!("http://{ADDRESS}:2080"));
    tenant.run("up --yes").exits(0).says("created at rclone::webdav:more/").says(&format!(" on {ADDRESS}"));
    eventually("it has a snapshot", || tenant.json("backup ls")["snapshots"][0]["service"] == "diary");
}

on_each_engine!(docker: an_app_moves_by_sftp_and_is_then_backed_up_by_webdav);
