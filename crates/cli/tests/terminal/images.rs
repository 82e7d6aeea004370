//! Looking at images, against a real registry on loopback.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
};

use purser_protocol::MetaHash;
use serde_json::{Value, json};

use crate::user::User;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/e2e/registry/docker-registry");
const OCI: [&str; 3] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
];
const DOCKER: [&str; 3] = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
];

struct Registry {
    child: Child,
    host: String,
}

impl Registry {
    /// Serves the user's folder `store`, with these lines added to its settings.
    fn start(user: &User, settings: &str) -> Self {
        user.write("registry.yml", format!("version: 0.1\nhttp: {{addr: '127.0.0.1:0'}}\nstorage: {{filesystem: {{rootdirectory: store}}}}\n{settings}"));
        let mut command = Command::new(PROGRAM);
        command.args(["serve", "registry.yml"]).current_dir(user.path("")).env_clear();
        let mut child =
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("run e2e/registry/install.sh");
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = lines.find_map(|line| Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned()));
        thread::spawn(move || lines.count());
        Self { child, host: host.expect("the registry did not start") }
    }

    /// Pushes `name:tag` for these architectures, under an index if there are several.
    fn push(&self, image: &str, [index, manifest, config]: [&str; 3], architectures: &[&str], volume: &str) {
        let (name, tag) = image.split_once(':').unwrap();
        let base = format!("http://{}/v2/{name}", self.host);
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let put = |url: String, media_type: &str, body: Value| {
            let body = body.to_string();
            let digest = format!("sha256:{}", MetaHash::of(body.as_bytes()));
            agent.put(url.replace("DIGEST", &digest)).content_type(media_type).send(&body).unwrap();
            json!({"mediaType": media_type, "digest": digest, "size": body.len()})
        };
        let entries = architectures.iter().map(|architecture| {
            let upload = agent.post(format!("{base}/blobs/uploads/")).send_empty().unwrap();
            let url = format!("{}&digest=DIGEST", upload.headers()["location"].to_str().unwrap());
            let settings = json!({"os": "linux", "architecture": architecture, "config": {"Volumes": {volume: {}}}});
            let body =
                json!({"schemaVersion": 2, "mediaType": manifest, "config": put(url, config, settings), "layers": []});
            let mut entry = put(format!("{base}/manifests/{tag}"), manifest, body);
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            entry
        });
        if let entries @ [_, _, ..] = &entries.collect::<Vec<_>>()[..] {
            put(
                format!("{base}/manifests/{tag}"),
                index,
                json!({"schemaVersion": 2, "mediaType": index, "manifests": entries}),
            );
        }
    }

    /// Writes `app.json`, whose one service expects `/data` to persist.
    fn write_spec(&self, user: &User, image: &str) {
        let service = json!({"image": format!("{}/{image}", self.host), "volumes": ["/data"]});
        user.write("app.json", json!({"size": "docker-small", "services": {"db": service}}).to_string());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn looking_user() -> User {
    let mut user = User::new();
    user.set("PURSER_IMAGE_CHECK", "on");
    user.set("PURSER_ALLOW_LOOPBACK", "1");
    user
}

#[test]
#[ignore = "end-to-end: needs docker-registry"]
fn a_real_registry_tells_what_exists_runs_and_persists() {
    let mut user = looking_user();
    let registry = Registry::start(&user, "");
    for types in [OCI, DOCKER] {
        for (architectures, volume, says) in [
            (&["amd64"][..], "/data", "keeps /data in `db`"),
            (&["arm64", "amd64"], "/srv", "(ephemeral-data): `db` expects /data to persist"),
            (&["arm64"], "/data", "only for linux/arm64."),
            (&["arm64", "s390x"], "/data", "only for linux/arm64, linux/s390x."),
        ] {
            registry.push("db:1", types, architectures, volume);
            registry.write_spec(&user, "db:1");
            user.run("plan app.json --verbose").exits(0).prints(says).hides("could not vouch");
        }
    }
    for missing in ["db:2", "other:1"] {
        registry.write_spec(&user, missing);
        user.run("plan app.json").exits(0).prints("is not in its registry");
    }
    user.run("plan app.json --no-image-check").exits(0).prints("the image check is off");
    user.set("PURSER_ALLOW_LOOPBACK", "0");
    user.run("plan app.json --verbose").exits(0).prints("the address guard refused");
}

#[test]
#[ignore = "end-to-end: needs docker-registry"]
fn a_real_registry_may_want_a_password_or_keep_its_blobs_elsewhere() {
    let user = looking_user();
    Registry::start(&user, "").push("db:1", OCI, &["amd64"], "/srv");

    let private = Registry::start(&user, "auth: {htpasswd: {realm: test, path: htpasswd}}");
    private.write_spec(&user, "db:1");
    user.run("plan app.json").exits(0).prints("is private or does not exist");

    let store = TcpListener::bind("127.0.0.1:0").unwrap();
    let redirect = format!("{{name: redirect, options: {{baseurl: 'http://{}'}}}}", store.local_addr().unwrap());
    let root = user.path("store");
    thread::spawn(move || {
        let (mut connection, _) = store.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let blob = fs::read_to_string(root.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
        std::io::Write::write_all(
            &mut connection,
            format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{blob}", blob.len()).as_bytes(),
        )
    });
    let redirecting = Registry::start(&user, &format!("middleware: {{storage: [{redirect}]}}"));
    redirecting.write_spec(&user, "db:1");
    user.run("up app.json --yes").exits(3).says("--accept-risk ephemeral-data");
    assert!(user.ledger().transactions.is_empty());
}
