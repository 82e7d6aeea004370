//! Images that a test has described. The providers pull them, and a client reads them as from an OCI registry.

use std::collections::BTreeMap;

use purser_protocol::{Method, Request, Response, manifest::ImageRef};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Sandbox, SandboxError, chain::sha256, front, world::World};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIGURATION_TYPE: &str = "application/vnd.oci.image.config.v1+json";

/// An image for [`Sandbox::publish_image`]. By default it is for linux/amd64, declares nothing, and runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct NewImage {
    pub(crate) volumes: Vec<String>,
    ports: Vec<String>,
    pub(crate) labels: BTreeMap<String, String>,
    build: u64,
    pub(crate) exits: bool,
}

impl NewImage {
    /// Adds a `VOLUME`.
    pub fn volume(mut self, path: &str) -> Self {
        self.volumes.push(path.to_owned());
        self
    }

    /// Adds an `EXPOSE`, such as `80/tcp`.
    pub fn port(mut self, port: &str) -> Self {
        self.ports.push(port.to_owned());
        self
    }

    /// Adds a `LABEL`.
    pub fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Makes it another build of the same image, which differs only in its digest.
    pub fn build(self, number: u64) -> Self {
        Self { build: number, ..self }
    }

    /// Makes its containers exit as they start.
    pub fn exits(self) -> Self {
        Self { exits: true, ..self }
    }

    fn configuration(&self, name: &ImageRef) -> Value {
        let set = |members: &[String]| Value::from_iter(members.iter().map(|member| (member.clone(), json!({}))));
        json!({
            "architecture": "amd64",
            "os": "linux",
            "config": {"Volumes": set(&self.volumes), "ExposedPorts": set(&self.ports), "Labels": self.labels},
            "rootfs": {"type": "layers", "diff_ids": []},
            "history": [{"comment": format!("build {} of {name}, exits: {}", self.build, self.exits)}],
        })
    }
}

/// What the registry has under a name.
#[derive(Serialize, Deserialize)]
pub(crate) enum Listing {
    /// With its digest.
    Published(String),
    Withdrawn,
}

impl Sandbox {
    /// Puts an image under a name such as `postgres:17`, in place of any that was there, and gives its digest.
    ///
    /// Simulated containers of that name then follow it. The sandbox also answers a registry's routes for it.
    pub fn publish_image(&self, name: &str, image: NewImage) -> Result<String, SandboxError> {
        let name = tagged(name)?;
        self.with(|world| {
            let configuration = image.configuration(&name).to_string();
            let descriptor = json!({
                "mediaType": CONFIGURATION_TYPE,
                "digest": world.keep_blob(&configuration),
                "size": configuration.len(),
            });
            let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": descriptor, "layers": []});
            let digest = world.keep_blob(&manifest.to_string());
            world.store.save(&format!("image/{digest}"), &image);
            world.store.save(&tag_key(&name), &Listing::Published(digest.clone()));
            digest
        })
    }

    /// Makes a name one that the registry lacks, and so one that no provider can pull.
    pub fn withdraw_image(&self, name: &str) -> Result<(), SandboxError> {
        let name = tagged(name)?;
        self.with(|world| world.store.save(&tag_key(&name), &Listing::Withdrawn))
    }
}

impl World<'_> {
    /// Nothing, if no test has spoken of this name.
    pub(crate) fn listing(&self, name: &ImageRef) -> Option<Listing> {
        match name.digest() {
            Some(digest) => self.published_image(digest).map(|_| Listing::Published(digest.to_owned())),
            None => self.store.load(&tag_key(name)),
        }
    }

    pub(crate) fn published_image(&self, digest: &str) -> Option<NewImage> {
        self.store.load(&format!("image/{digest}"))
    }

    /// The reply to a request for an image that a test has spoken of. The sandbox knows nothing of any other.
    pub(crate) fn registry(&self, request: &Request) -> Option<Response> {
        let registry = match request.url.host_str()? {
            "registry-1.docker.io" => "docker.io",
            host => host,
        };
        let (route, reference) = request.url.path().strip_prefix("/v2/")?.rsplit_once('/')?;
        let (repository, kind) = route.rsplit_once('/')?;
        let media_type = match (request.method, kind) {
            (Method::Get, "manifests") => MANIFEST_TYPE,
            (Method::Get, "blobs") => CONFIGURATION_TYPE,
            _ => return None,
        };
        let digest = if reference.starts_with("sha256:") {
            reference.to_owned()
        } else {
            match self.listing(&format!("{registry}/{repository}:{reference}").parse().ok()?)? {
                Listing::Published(digest) => digest,
                Listing::Withdrawn => {
                    let error = json!({"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"});
                    return Some(front::json(404, &json!({"errors": [error]})));
                }
            }
        };
        let reply = Response::new(200, self.store.get(&format!("blob/{digest}"))?);
        Some(reply.with_header("content-type", media_type).with_header("docker-content-digest", digest))
    }

    fn keep_blob(&mut self, text: &str) -> String {
        let digest = format!("sha256:{}", hex::encode(sha256(text)));
        self.store.set(&format!("blob/{digest}"), Some(text.into()));
        digest
    }
}

fn tagged(name: &str) -> Result<ImageRef, SandboxError> {
    let name = name.parse::<ImageRef>().map_err(|error| SandboxError::Refused(error.to_string()))?;
    if name.digest().is_some() {
        return Err(SandboxError::Refused("name the image by a tag; its digest follows from what it holds".into()));
    }
    Ok(name)
}

fn tag_key(name: &ImageRef) -> String {
    format!("tag/{}/{}:{}", name.registry(), name.path(), name.tag().unwrap_or("latest"))
}
