//! An S3 server on an engine's machine, at an address that its containers reach too.

use std::{
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use tempfile::TempDir;

use super::engine::{Engine, Server, Tenant};
use crate::user::{Ran, eventually};

/// It is set aside for examples, and the engine's machine has no way out.
pub(super) const ADDRESS: &str = "192.0.2.10";
pub(super) const CREDENTIALS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "made-up-key-id"), ("AWS_SECRET_ACCESS_KEY", "made-up-bucket-secret")];

pub(super) struct Bucket<'a> {
    engine: &'a Engine,
    server: Mutex<Option<Server>>,
    folder: TempDir,
}

pub(super) fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/e2e/containers/storage").join(name)
}

impl Engine {
    pub(super) fn take_storage_address(&self) {
        let mut add = self.inside("/bin/ip", Path::new("/"));
        Ran::from(add.args(["address", "add", ADDRESS, "dev", "lo"]).spawn().unwrap()).exits(0);
    }

    pub(super) fn bucket(&self) -> Bucket<'_> {
        self.take_storage_address();
        let bucket = Bucket { engine: self, server: Mutex::default(), folder: tempfile::tempdir().unwrap() };
        bucket.start();
        eventually("the bucket is made", || bucket.administer("mb own/backups").status == Some(0));
        bucket
    }
}

impl Tenant<'_> {
    /// Puts restic and rclone on their `PATH`.
    pub(super) fn find_storage_programs(&mut self) {
        self.user.set("PATH", &format!("{}:{}:/usr/bin", program("").display(), program("../bin").display()));
    }
}

impl Bucket<'_> {
    /// The key `backup` of `x-purser`, with its value, on one line.
    pub(super) fn settings(&self) -> String {
        self.settings_with("")
    }

    /// `more` is such as `every: 1s, keep: 2`.
    pub(super) fn settings_with(&self, more: &str) -> String {
        let credentials = CREDENTIALS.map(|(name, _)| name).join(", ");
        format!("backup: {{repository: 's3:http://{ADDRESS}:9000/backups', credentials: [{credentials}], {more}}}")
    }

    /// Puts the credentials among a developer's variables, and restic on their `PATH`.
    pub(super) fn give_credentials(&self, tenant: &mut Tenant) {
        CREDENTIALS.iter().for_each(|(name, value)| tenant.user.set(name, value));
        tenant.find_storage_programs();
    }

    pub(super) fn start(&self) {
        let mut minio = self.engine.inside(program("minio"), self.folder.path());
        minio.args(["server", "--quiet", "--address", &format!("{ADDRESS}:9000"), "data"]);
        minio.env("HOME", self.folder.path()).env("MINIO_UPDATE", "off").env("MINIO_BROWSER", "off");
        minio.env("MINIO_ROOT_USER", CREDENTIALS[0].1).env("MINIO_ROOT_PASSWORD", CREDENTIALS[1].1);
        *self.server.lock().unwrap() = Some(Server(minio.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()));
        self.engine.inside_network(|| eventually("it listens", || TcpStream::connect((ADDRESS, 9000)).is_ok()));
    }

    pub(super) fn stop(&self) {
        self.server.lock().unwrap().take();
    }

    /// From now on it takes no data. Once MinIO has counted what it holds, it takes no lock either.
    pub(super) fn fill(&self) {
        self.administer("quota set own/backups --size 1KiB").exits(0);
    }

    pub(super) fn make_room(&self) {
        self.administer("quota clear own/backups").exits(0);
    }

    /// Runs MinIO's own client, to which the server is `own`.
    pub(super) fn administer(&self, line: &str) -> Ran {
        let mut client = self.engine.inside(program("mc"), self.folder.path());
        client.args(line.split(' ')).arg("--config-dir=client").env("HOME", self.folder.path());
        client.env("MC_HOST_own", format!("http://{}:{}@{ADDRESS}:9000", CREDENTIALS[0].1, CREDENTIALS[1].1));
        Ran::from(client.spawn().unwrap())
    }

    /// Plain restic, with what `backup key --json` has printed.
    pub(super) fn restic(&self, key: &serde_json::Value) -> Command {
        let mut restic = self.engine.inside(program("restic"), self.folder.path());
        restic.env("RESTIC_REPOSITORY", key["repository"].as_str().unwrap()).envs(CREDENTIALS);
        restic.env("RESTIC_PASSWORD", key["password"].as_str().unwrap()).args(["--no-cache", "--no-lock"]);
        restic
    }
}
