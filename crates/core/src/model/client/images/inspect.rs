//! From an image's name to what a provider would run: an index, then a manifest, then a configuration.

use std::collections::{BTreeMap, BTreeSet};

use purser_protocol::{Http, ImageStart, LocalImage, MetaHash, manifest::ImageRef, text::clean};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::registry::{Repository, unknown};

/// An index may list other indexes.
const MAX_NESTING: usize = 3;
const UNREADABLE: &str = "it sent a reply that purser cannot read";
const CONFIGURATIONS: [&str; 3] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
    "application/octet-stream",
];

/// An image that a provider can pull and run, or that the sandbox has at hand.
#[derive(Clone)]
pub(crate) struct Image {
    /// That of its manifest for linux/amd64, or else the id that a container engine gave it.
    pub(crate) digest: String,
    /// That of its configuration, or again the engine's id.
    pub(crate) configuration_digest: String,
    /// Its `VOLUME`s, as written.
    pub(crate) volumes: Vec<String>,
    pub(crate) labels: BTreeMap<String, String>,
    /// What it `EXPOSE`s, such as `80/tcp`.
    pub(crate) ports: Vec<String>,
    pub(crate) start: ImageStart,
    /// What a container engine said of it, in place of a registry.
    pub(crate) local: Option<LocalImage>,
}

impl Image {
    pub(crate) fn of_local(local: LocalImage) -> Self {
        Self {
            digest: local.id.clone(),
            configuration_digest: local.id.clone(),
            volumes: local.volumes.clone(),
            labels: BTreeMap::new(),
            ports: local.ports.clone(),
            start: local.start.clone(),
            local: Some(local),
        }
    }

    pub(crate) fn tcp_ports(&self) -> Vec<u16> {
        self.ports.iter().filter_map(|port| port.strip_suffix("/tcp").unwrap_or(port).parse().ok()).collect()
    }
}

#[derive(Clone)]
pub(crate) enum ImageLookupFailure {
    Refused(ImageRefusal),
    /// Nothing was learnt, for this reason.
    Unknown(String),
}

/// Why no provider could run an image.
#[derive(Clone)]
pub(crate) enum ImageRefusal {
    Missing,
    /// Registries say this of a repository that does not exist, too.
    Private,
    /// It is only for these.
    Platforms(BTreeSet<String>),
    NotAnImage,
}

/// An index or a manifest, of OCI's or Docker's type.
#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    #[serde(default, rename = "mediaType")]
    media_type: String,
    digest: String,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Settings>,
}

#[derive(Default, Deserialize)]
struct Settings {
    #[serde(rename = "ExposedPorts")]
    ports: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "Volumes")]
    volumes: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "Labels")]
    labels: Option<BTreeMap<String, String>>,
}

impl Platform {
    /// Engines take what an image leaves unsaid to be their own.
    fn suits(&self) -> bool {
        matches!((&*self.os, &*self.architecture), ("linux" | "", "amd64" | "x86_64" | ""))
    }

    fn name(&self) -> String {
        clean(&format!("{}/{}", self.os, self.architecture))
    }
}

pub(super) async fn inspect(http: &dyn Http, image: &ImageRef) -> Result<Image, ImageLookupFailure> {
    let mut repository = Repository::of(image, http);
    let bytes = repository.get(&format!("manifests/{}", image.digest().or(image.tag()).unwrap_or("latest"))).await?;
    let mut document: Document = read(&bytes, image.digest())?;
    let mut digest = format!("sha256:{}", MetaHash::of(&bytes));
    for _ in 0..MAX_NESTING {
        let Some(entries) = &document.manifests else { break };
        let entry = choose(entries)?;
        digest.clone_from(&entry.digest);
        document = fetch(&mut repository, "manifests", entry).await?;
    }
    let descriptor = document.config.ok_or_else(|| unknown("its manifest is of a kind that purser cannot read"))?;
    if !CONFIGURATIONS.contains(&descriptor.media_type.as_str()) {
        return Err(ImageLookupFailure::Refused(ImageRefusal::NotAnImage));
    }
    let configuration: serde_json::Value = fetch(&mut repository, "blobs", &descriptor).await?;
    let Configuration { platform, config } =
        Configuration::deserialize(&configuration).map_err(|_| unknown(UNREADABLE))?;
    if !platform.suits() {
        return Err(ImageLookupFailure::Refused(ImageRefusal::Platforms([platform.name()].into())));
    }
    let Settings { ports, volumes, labels } = config.unwrap_or_default();
    let keys = |map: Option<BTreeMap<String, IgnoredAny>>| map.unwrap_or_default().into_keys().collect();
    Ok(Image {
        digest,
        configuration_digest: descriptor.digest,
        volumes: keys(volumes),
        labels: labels.unwrap_or_default(),
        ports: keys(ports),
        start: ImageStart::of(&configuration),
        local: None,
    })
}

/// The entry for linux/amd64, the plainest variant first; else one that names no platform.
fn choose(entries: &[Descriptor]) -> Result<&Descriptor, ImageLookupFailure> {
    let suitable = entries.iter().filter(|entry| entry.platform.as_ref().is_none_or(Platform::suits));
    let best = suitable.min_by_key(|entry| entry.platform.as_ref().map(|platform| &platform.variant).ok_or(()));
    best.ok_or_else(|| {
        // Attestations are listed as `unknown/unknown`.
        let platforms = entries.iter().flat_map(|entry| &entry.platform).filter(|platform| platform.os != "unknown");
        ImageLookupFailure::Refused(ImageRefusal::Platforms(platforms.map(Platform::name).collect()))
    })
}

/// What a descriptor points to. The image is known to exist by now, so a refusal here says nothing of it.
async fn fetch<T: DeserializeOwned>(
    repository: &mut Repository<'_>,
    kind: &str,
    Descriptor { digest, .. }: &Descriptor,
) -> Result<T, ImageLookupFailure> {
    if digest.strip_prefix("sha256:").is_none_or(|hex| hex.parse::<MetaHash>().is_err()) {
        return Err(unknown("it names a part by something other than a SHA-256 digest"));
    }
    match repository.get(&format!("{kind}/{digest}")).await {
        Err(ImageLookupFailure::Refused(_)) => Err(unknown("it lists a part of the image that it does not give")),
        bytes => read(&bytes?, Some(digest)),
    }
}

fn read<T: DeserializeOwned>(bytes: &[u8], digest: Option<&str>) -> Result<T, ImageLookupFailure> {
    if digest.is_some_and(|digest| digest != format!("sha256:{}", MetaHash::of(bytes))) {
        return Err(unknown("what it sent does not match its digest"));
    }
    serde_json::from_slice(bytes).map_err(|_| unknown(UNREADABLE))
}
